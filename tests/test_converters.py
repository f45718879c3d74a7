"""Models cross to pgmpy, pyAgrum and networkx, as objects and as files, and answers to pandas and xarray."""

from operator import methodcaller

import numpy as np
import pytest

import factorix as fx
from factorix import converters
from networks import JOINT, assert_same, example, joint, random_network

EVIDENCE = {"V2": "s8"}


def assert_posteriors(model, posterior_of, tolerance=1e-6):
    """`posterior_of(name)` is another library's answer given EVIDENCE."""
    weights = joint(model).take([1], axis=2)
    for axis in (0, 1, 3, 4, 5):
        expected = np.einsum(weights, range(6), [axis]) / weights.sum()
        np.testing.assert_allclose(posterior_of(f"V{axis}"), expected, atol=tolerance)


def field():
    a, b, c, lone = (fx.Var(label, states) for label, states in [(5, 2), (3, 3), (8, 2), (9, 2)])
    rng = np.random.default_rng(0)
    scopes = [[a, b], [b, a], [c, b, a], [c], []]
    factors = [fx.Factor(scope, rng.random([var.states for var in scope])) for scope in scopes]
    names = {a: "a", b: "b", c: "c", lone: "d"}
    return fx.FactorGraph(factors, [lone], names=names, states={var: list("zyx"[: var.states]) for var in names})


@pytest.mark.parametrize("library", ["pgmpy", "pyagrum", "networkx"])
def test_networks_and_fields_come_back_the_same(library):
    pytest.importorskip(library)
    there, back = getattr(converters, f"to_{library}"), getattr(converters, f"from_{library}")
    for model in (random_network(0, least_states=2), random_network(1), field()):
        copy = back(there(model))
        assert type(copy) is type(model)
        assert_same(copy, model, 1e-13)
    for convert in (there, back):
        with pytest.raises(TypeError):
            convert("model")


def test_pgmpy_gets_the_same_posteriors_from_objects_and_files(tmp_path):
    readwrite = pytest.importorskip("pgmpy.readwrite")
    from pgmpy.inference import VariableElimination

    def check(theirs):
        engine = VariableElimination(theirs)
        assert_posteriors(model, lambda name: engine.query([name], EVIDENCE, show_progress=False).values)

    model = random_network(3, least_states=2)
    check(converters.to_pgmpy(model))
    for kind in ("BIF", "XMLBIF", "NET", "XDSL"):
        path = str(tmp_path / f"model.{kind.lower()}")
        fx.save(model, path)
        check(getattr(readwrite, f"{kind}Reader")(path).get_model())
        getattr(readwrite, f"{kind}Writer")(converters.to_pgmpy(model)).write(path)
        assert_same(fx.load(path), model, 1e-3 if kind == "NET" else 1e-7)  # its NET writer keeps four decimals


def test_pgmpy_states_are_matched_by_name_and_keep_their_types():
    models = pytest.importorskip("pgmpy.models")
    from pgmpy.factors.discrete import TabularCPD

    theirs = models.DiscreteBayesianNetwork([("A", "B")])
    child = TabularCPD("B", 2, [[0.4, 0.8], [0.6, 0.2]], ["A"], [2], state_names={"A": [0, 2], "B": [True, False]})
    theirs.add_cpds(TabularCPD("A", 2, [[0.3], [0.7]], state_names={"A": [2, 0]}), child)
    assert fx.infer(converters.from_pgmpy(theirs), {"B": False}).marginal("A").values == pytest.approx([0.125, 0.875])


def test_pyagrum_gets_the_same_posteriors_from_objects_and_files(tmp_path):
    gum = pytest.importorskip("pyagrum")

    def check(theirs):
        assert_posteriors(model, lambda name: gum.getPosterior(theirs, target=name, evs=EVIDENCE).toarray())

    model = random_network(3, least_states=2)
    check(converters.to_pyagrum(model))
    for suffix in ("bif", "bifxml", "net"):  # it orders the parents in UAI and XDSL files otherwise than their owners
        path = str(tmp_path / f"model.{suffix}")
        fx.save(model, path)
        check(gum.loadBN(path))
        gum.saveBN(converters.to_pyagrum(model), path)
        assert_same(fx.load(path), model, 1e-5)
    theirs = converters.to_pyagrum(field())  # its engine does not keep the model alive
    engine = gum.ShaferShenoyMRFInference(theirs)
    engine.makeInference()
    marginal = engine.posterior("b").toarray()
    np.testing.assert_allclose(marginal, joint(field()).sum((1, 2, 3)) / joint(field()).sum())
    fx.save(model, tmp_path / "model.xdsl")
    assert gum.loadBN(str(tmp_path / "model.xdsl")).sizeArcs() == len(model.edges)


def test_plain_networkx_graphs_give_their_structure():
    networkx = pytest.importorskip("networkx")
    network = converters.from_networkx(networkx.DiGraph([("A", "C"), ("B", "C")]), states=["no", "yes"])
    assert sorted(network.edges) == [("A", "C"), ("B", "C")]
    np.testing.assert_allclose(joint(network), 1 / 8)
    pair = networkx.Graph([("a", "b", {"table": [[1, 2], [3, 4]]})])
    assert joint(converters.from_networkx(pair)).tolist() == [[1, 2], [3, 4]]
    assert converters.to_networkx(example(), "markov").number_of_edges() == 3
    with pytest.raises(fx.InvalidInput, match="cycle"):
        converters.from_networkx(networkx.DiGraph([("A", "B"), ("B", "A")]))


def test_answers_keep_their_names_in_pandas_and_xarray():
    pytest.importorskip("xarray")
    to_pandas, to_xarray, model = methodcaller("to_pandas"), methodcaller("to_xarray"), example()
    result, best = fx.infer(model), fx.most_probable(model)
    factor = result.marginal("C", "B")
    assert to_pandas(factor)["c1", "b2"] == to_xarray(factor).sel(B="b2", C="c1") == pytest.approx(JOINT[:, 2, 1].sum())
    assert to_pandas(result).values[4].tolist() == ["B", "b2", pytest.approx(0.5)]
    assert to_xarray(result)["B"].sel(B_state="b1") == pytest.approx(0.3)
    assert to_pandas(best).to_dict() == {key: array.item() for key, array in to_xarray(best).items()} == best.assignment
    assert to_pandas(fx.infer(fx.FactorGraph([fx.Factor(fx.Var(7, 2), [1, 3])]))).values[1].tolist() == [7, 1, 0.75]

    engine, rows = fx.JunctionTree(model), np.array([[0, 2, -1], [1, 0, -1]])
    batch, optima = engine.infer_batch(rows), engine.most_probable_batch(rows)
    assert to_pandas(batch)["C", "c0"].tolist() == pytest.approx([0.3, 0.4])
    assert to_xarray(batch)["C"].sel(C_state="c0").values == pytest.approx([0.3, 0.4])
    assert to_pandas(optima)["B"].tolist() == to_xarray(optima)["B"].values.tolist() == ["b2", "b0"]


def test_a_model_beyond_the_range_of_floats_is_not_converted_wrongly():
    with pytest.raises(fx.InvalidInput, match="conversion"):
        fx.to_networkx(fx.MarkovNetwork.from_energies({"A": [0, 5000]}))
    shifted = fx.from_networkx(fx.to_networkx(fx.MarkovNetwork.from_energies({"A": [2000, 2001]})))
    assert fx.infer(shifted).log_z == pytest.approx(np.logaddexp(-2000, -2001))
