"""The UAI files of pyAgrum and pgmpy, whose tables are not in the format's order, are read rightly or refused."""

import numpy as np
import pytest

import factorix as fx


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("arcs", ["A->C<-B[3]", "C<-A[3];C<-B;C<-D[4];D->B", "A->B->C<-A", "A[3]"])
def test_a_network_of_pyagrum_has_its_own_marginals(tmp_path, arcs, line_end):
    gum = pytest.importorskip("pyagrum")
    network, path = gum.fastBN(arcs), tmp_path / "theirs.uai"
    gum.saveBN(network, str(path))
    path.write_bytes(line_end.join(path.read_bytes().splitlines()) + line_end)
    result, engine = fx.infer(fx.load(path)), gum.LazyPropagation(network)
    for node in network.nodes():
        np.testing.assert_allclose(result.marginal(node).values, engine.posterior(node).toarray(), atol=1e-5)


@pytest.mark.parametrize("line_end", ["\n", "\r", "\t\r\n"])
def test_an_edited_network_of_pyagrum_is_refused_if_the_order_matters(tmp_path, line_end):
    gum = pytest.importorskip("pyagrum")

    def trimmed(arcs):
        gum.saveBN(gum.fastBN(arcs), str(tmp_path / "theirs.uai"))
        return [line.rstrip() for line in (tmp_path / "theirs.uai").read_text().splitlines()]

    assert len(fx.loads("\n".join(trimmed("A->B->C")), "uai").vars) == 3
    lines = trimmed("A->C<-B[3]")
    with pytest.raises(fx.FormatError, match=r"fx\.from_pyagrum.*delete the comments"):
        fx.loads(line_end.join(["", *lines]), "uai")
    assert len(fx.loads("\n".join(line.partition("#")[0] for line in lines), "uai").vars) == 3


def test_a_field_of_pyagrum_is_refused(tmp_path):
    gum = pytest.importorskip("pyagrum")
    gum.saveMRF(gum.fastMRF("A--B[3]--C;C--D[4]"), str(tmp_path / "theirs.uai"))
    with pytest.raises(fx.FormatError, match="pyAgrum wrote this file"):
        fx.load(tmp_path / "theirs.uai")


def test_a_network_with_the_child_slowest_is_refused():
    body = "2  2 3  2  1 0  2 0 1  2 .4 .6  6 .1 .5 .2 .25 .7 .25"
    with pytest.raises(fx.FormatError, match=r"child changes slowest, as pgmpy.*BAYES to MARKOV"):
        fx.loads(f"BAYES {body}", "uai")
    assert fx.infer(fx.loads(f"MARKOV {body}", "uai")).log_z == pytest.approx(np.log(0.4 * 0.8 + 0.6 * 1.2))


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("BAYES\n3\n2 2 2\n3\n1 0   # A\n1 1\n3 0 1 2\n2 1 0\n2 0 1\n8 .1 .9 .2 .8 .3 .7 .4 .6\n", 0.2),  # comments
        ("BAYES 2  2 2  2  1 0  2 0 1  2 1 0  4 .3 .7 .7 .3", 0.3),  # either order would sum to 1
        ("BAYES 2  2 2  2  1 0  2 0 1  2 .5 0  4 .1 .3 .9 .7", 0.25),  # evidence has been multiplied in
    ],
)
def test_other_files_are_read_as_the_format_says(text, last):
    assert fx.infer(fx.loads(text, "uai")).to_numpy()[-1, 0] == pytest.approx(last)
