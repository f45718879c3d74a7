"""A network keeps what it knows of its arcs and numbers through every format, so causal refusals survive a file."""

import numpy as np
import pytest

import factorix as fx

FORMATS = ["bif", "xmlbif", "net", "xdsl", "dne", "factorix"]
# A is never "b", so the file has no numbers for B given that.
NETICA = """bnet n {{ node A {{ states = (a, b); parents = (); probs = (1, 0); }};
node B {{ states = (x, y); parents = (A); probs = ((0.1, 0.9), ({0}, {0})); }};
node C {{ states = (u, v); parents = (); probs = (0.5, 0.5); }}; }};"""


def reloaded(network, format):
    return fx.loads(fx.dumps(network, format), format)


@pytest.mark.parametrize("format", FORMATS)
def test_a_variable_that_was_never_seen_stays_so(format):
    tables = {"U": [0.3, 0.7], "X": [[0.9, 0.1], [0.2, 0.8]], "Y": np.full((2, 2, 2), 0.5)}
    given = fx.BayesianNetwork(tables, {"X": ["U"], "Y": ["U", "X"]})
    network = reloaded(fx.fit(given, {"X": [0, 1, 1, 0], "Y": [0, 1, 0, 0]}).model, format)
    assert network.unseen_variables == ["U"]
    assert network._is_fitted
    assert not reloaded(given, format)._is_fitted
    with pytest.raises(fx.NotIdentifiable):
        network.do({"X": 1})


@pytest.mark.parametrize("format", FORMATS)
def test_arcs_of_unknown_direction_stay_so(format):
    learnt = fx.learn_structure({"wet": ["no", "yes"] * 20, "rain": ["no", "yes"] * 20, "coin": [0, 0, 1, 1] * 10})
    assert reloaded(learnt, format).undirected_edges == learnt.undirected_edges != []
    assert reloaded(learnt.do({"wet": "no", "rain": "no"}), format).undirected_edges == []


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("entry", ["0", "@imposs"])
@pytest.mark.filterwarnings("ignore::factorix.FileWarning")
def test_an_intervention_cannot_rest_on_a_row_that_the_file_left_out(entry, format):
    network = reloaded(fx.loads(NETICA.format(entry), "dne"), format)
    for each in network, network.do({"C": "u"}):
        with pytest.raises(fx.NotIdentifiable, match="'B' given A=b"):
            each.do({"A": "b"})
    assert fx.infer(network.do({"A": "a"})).marginal("B")["x"] == pytest.approx(0.1)
    assert fx.infer(network.do({"A": "b", "B": "x"})).marginal("B")["x"] == 1
    assert fx.infer(network.do({"A": "b"}, assume_tables=True)).marginal("B")["x"] == pytest.approx(0.5)
    network.cpd("B").values[1] = 0.3, 0.7
    assert fx.infer(network.do({"A": "b"})).marginal("B")["x"] == pytest.approx(0.3)
