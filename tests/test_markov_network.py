import itertools
import pickle

import numpy as np
import pytest

import factorix as fx
from factorix import generators

Network = fx.MarkovNetwork


def assert_has_energy(net, energy, states):
    """Compare with exp(-energy(x)) over all assignments, which checks Z as well as the distribution."""
    shape = [states] * len(net.vars)
    scores = -np.reshape([energy(np.array(x)) for x in np.ndindex(*shape)], shape)
    log_z = np.logaddexp.reduce(scores, axis=None)
    assert fx.infer(net).log_z == pytest.approx(log_z, abs=1e-8)
    np.testing.assert_allclose(net.joint().values, np.exp(scores - log_z), atol=1e-9)


@pytest.mark.parametrize("offset", [0, 5000, -5000])
def test_weighted_energies_of_any_level(offset):
    random = np.random.default_rng(0)
    one, two, three = (random.normal(size=[2] * axes) + offset for axes in (1, 2, 3))
    two[0, 1] = np.inf
    terms = {"A": one, ("B", "A"): two, ("A", "B", "C"): three}
    net = Network.from_energies(terms, {"A": ["y", "x"]}, unary_weight=2, pairwise_weight=0.5)
    for model in (net, net.over_maximal_cliques(), pickle.loads(pickle.dumps(net))):
        assert_has_energy(model, lambda x: 2 * one[x[0]] + 0.5 * two[x[1], x[0]] + three[tuple(x)], 2)
    assert net.energy({"A": "x", "B": 1, "C": 0}) == pytest.approx(2 * one[1] + 0.5 * two[1, 1] + three[1, 1, 0])


def test_energies_never_underflow_in_silence():
    net = Network.from_energies([("A", [0, 1200]), ("A", [1201, 0])])
    assert fx.infer(net).marginal("A")[1] == pytest.approx(1 / (1 + np.exp(-1)))
    assert Network.from_energies({"A": [0, 5000]}).energy({"A": 1}) == 5000
    with pytest.raises(fx.InvalidInput, match="variable 1 has an energy of nan"):
        Network.grid([[[0, 0], [0, np.nan]]])


@pytest.mark.parametrize("per_edge", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("kind", ["potts", "linear", "quadratic", "table"])
def test_an_image_grid_has_the_stated_energy(kind, sign, per_edge):
    random = np.random.default_rng(1)
    unary, gaps = random.normal(size=(2, 2, 3)) + 900, abs(np.subtract.outer(range(3), range(3)))
    cost = {"potts": gaps > 0, "linear": gaps, "quadratic": gaps**2, "table": random.normal(size=(3, 3))}[kind]
    across, down = (sign * random.random((2, 1)), sign * random.random((1, 2))) if per_edge else (sign, sign)
    net = Network.grid(
        unary,
        cost if kind == "table" else kind,
        unary_weight=2,
        pairwise_weight=(across, down) if per_edge else sign,
        cap=3,
    )
    cost = np.minimum(cost, 3)

    def energy(x):
        image = x.reshape(2, 2)
        pairs = (across * cost[image[:, :1], image[:, 1:]]).sum() + (down * cost[image[:1], image[1:]]).sum()
        return 2 * np.take_along_axis(unary, image[..., None], 2).sum() + pairs

    assert_has_energy(net, energy, 3)


def test_ising_and_potts_have_the_stated_energy():
    edges, coupling = np.array([[0, 1], [2, 1], [0, 2]]), np.array([0.5, -1, 2])
    field = np.random.default_rng(0).normal(size=(4, 3))
    ising, potts = (
        Network.ising(edges, coupling, field[:, 0], beta=0.7),
        Network.potts(edges, 3, coupling, field, beta=2),
    )
    assert_has_energy(ising, lambda x: -0.7 * (coupling @ (2 * x - 1)[edges].prod(1) + field[:, 0] @ (2 * x - 1)), 2)
    assert_has_energy(potts, lambda x: -2 * (coupling @ np.equal(*x[edges].T) + field[range(4), x].sum()), 3)
    assert fx.most_probable(Network.ising([(0, 1)]), {0: -1}).assignment == {0: -1, 1: -1}
    assert fx.infer(Network.potts([(0, 1), (1, 2)], 3, 1000)).log_z == pytest.approx(2000 + np.log(3))


@pytest.mark.parametrize("seed", range(12))
def test_cliques_and_separation_match_their_definitions(seed):
    random, n = np.random.default_rng(seed), 7
    edges = [pair for pair in itertools.combinations(range(n), 2) if random.random() < (seed + 1) / 12]
    net = Network({pair: random.random((2, 2)) + 0.1 for pair in edges}, dict.fromkeys(range(n), 2))
    subsets = [set(each) for size in range(1, n + 1) for each in itertools.combinations(range(n), size)]
    cliques = [each for each in subsets if set(itertools.combinations(sorted(each), 2)) <= set(edges)]
    assert net.edges == edges
    assert list(net.cliques()) == list(map(sorted, cliques))
    assert list(net.cliques(2)) == [sorted(each) for each in cliques if len(each) <= 2]
    assert net.maximal_cliques() == sorted(sorted(a) for a in cliques if not any(a < b for b in cliques))
    merged = net.over_maximal_cliques()
    assert [list(factor.names) for factor in merged.factors] == net.maximal_cliques()
    assert merged.log_score([1, 0, 0, 1, 1, 0, 1]) == pytest.approx(net.log_score([1, 0, 0, 1, 1, 0, 1]))
    statements = list(net.independencies("global"))
    for given in [set(), *(each for each in subsets if not each & {0, 1})]:
        open_edges = np.eye(n)
        for a, b in edges:
            open_edges[a, b] = open_edges[b, a] = not given & {a, b}
        apart = np.linalg.matrix_power(open_edges, n)[0, 1] == 0
        assert net.separated(0, 1, given) == apart
        assert any(set(each.given) == given and 0 in each.a and 1 in each.b for each in statements) == apart
    assert all(net.separated(*each) for kind in ("pairwise", "local") for each in net.independencies(kind))
    assert all(net.markov_properties().values())


def test_the_three_markov_properties_differ_where_there_are_zeros():
    def properties(edges, n):
        all_equal = np.zeros([2] * n)
        all_equal.flat[[0, -1]] = 0.5
        net = Network({edge: np.ones((2, 2)) for edge in edges}, dict.fromkeys(range(n), 2))
        return list(net.markov_properties(all_equal).values())

    assert properties([], 2) == [False, False, False]
    assert properties([(1, 2)], 3) == [True, False, False]
    assert properties([(0, 1), (2, 3)], 4) == [True, True, False]
    assert properties([(0, 1), (1, 2)], 3) == [True, True, True]


def test_cliques_of_a_large_star_and_a_large_complete_graph():
    star = np.column_stack([np.zeros(50_000, dtype=int), np.arange(1, 50_001)])
    assert Network.ising(star).maximal_cliques() == star.tolist()
    assert Network.ising(generators.regular_edges(300, 299)).maximal_cliques() == [list(range(300))]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Network({"A": [1, 2], ("A", "B"): np.ones((3, 2))}), "'A' has 2 states, but 3"),
        (lambda: Network({("A", "B"): [1, 2]}), "one axis for each"),
        (lambda: Network({"A": [1, -2]}), "are they energies"),
        (lambda: Network.ising([(0, 1)], [1, 2]), "one finite weight"),
        (lambda: Network.ising([(0, 0)]), "edge 0"),
        (lambda: Network.grid(np.ones((2, 2, 2)), "cubic"), "'potts', 'linear' or 'quadratic'"),
        (lambda: Network.grid(np.ones((2, 3, 2)), pairwise_weight=(np.ones((2, 3)), 1)), r"shape \(2, 2\)"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(fx.InvalidInput, match=message):
        make()


def test_what_cannot_fit_is_refused_before_it_is_allocated():
    for make in (lambda: Network.ising([(0, 10**12)]), Network.ising(generators.grid_edges(9)).joint):
        with pytest.raises(fx.TooLarge):
            make()


@pytest.mark.parametrize("form", ["array", "sparse", "mapping", "names", "frame"])
def test_a_qubo_has_the_energy_of_its_matrix(form):
    random = np.random.default_rng(0)
    matrix = random.normal(0, 1000, (4, 4)) * (random.random((4, 4)) < 0.7)
    matrix[0, 3], matrix[3, 0] = 5, -5
    names = list("abcd") if form in ("names", "frame") else range(4)
    if form == "sparse":
        given = pytest.importorskip("scipy.sparse").csr_array(matrix)
    elif form == "frame":
        given = pytest.importorskip("pandas").DataFrame(matrix, names, names).iloc[[2, 0, 3, 1], ::-1]
    else:
        given = matrix if form == "array" else {(names[i], names[j]): q for (i, j), q in np.ndenumerate(matrix)}
    net = Network.qubo(given)
    assert len(net.edges) == np.count_nonzero(np.triu(matrix + matrix.T, 1))
    for x in np.ndindex(2, 2, 2, 2):
        assert net.energy(dict(zip(names, x))) == pytest.approx(np.array(x) @ matrix @ x)


def test_a_qubo_names_its_faults():
    for given, cause in [([[1, 2]], "square"), ({"a": 1}, "pair"), ({("a", "b"): np.nan}, r"\('a', 'b'\)")]:
        with pytest.raises(fx.InvalidInput, match=cause):
            Network.qubo(given)


@pytest.mark.parametrize("make", [Network, Network.from_energies])
def test_labelled_tables_are_matched_by_label(make):
    pd = pytest.importorskip("pandas")
    states = {"A": ["no", "yes"], "B": ["x", "y", "z"]}
    plain = make({"A": [1, 9], ("A", "B"): [[1, 2, 3], [4, 5, 6]]}, states)
    frame = pd.DataFrame([[1, 2, 3], [4, 5, 6]], pd.Index(states["A"], name="A"), pd.Index(states["B"], name="B"))
    named = Network({("B", "A"): frame.to_numpy().T}, {"B": states["B"], "A": states["A"]}).factors[0]
    for table in [frame.iloc[::-1, [2, 0, 1]], frame.T, frame.stack().iloc[::-1], frame.T.to_dict(), named]:
        for declared in (states, None):
            net = make({"A": pd.Series({"yes": 9, "no": 1}), ("A", "B"): table}, declared)
            for case in [{"A": "no", "B": "z"}, {"A": "yes", "B": "x"}]:
                assert net.energy(case) == pytest.approx(plain.energy(case))
    with pytest.raises(fx.InvalidInput, match="some tables name the states of 'A'"):
        make({"A": [1, 9], ("A", "B"): frame})


def test_fields_and_couplings_are_matched_by_label():
    pd, nx = pytest.importorskip("pandas"), pytest.importorskip("networkx")
    edges = pd.DataFrame({"source": [0, 1, 2], "target": [1, 2, 0], "weight": [1.0, -2, 3]})
    field, shuffled = pd.Series([0.1, 0.2, 0.3]), edges.iloc[[2, 0, 1]]
    by_pair = edges.set_index(["source", "target"])["weight"]
    graph = nx.from_pandas_edgelist(shuffled)
    wanted = Network.ising([(0, 1), (1, 2), (2, 0)], [1, -2, 3], [0.1, 0.2, 0.3]).joint().values
    for given, coupling in [(shuffled, shuffled["weight"]), (shuffled, edges["weight"]), (graph, by_pair)]:
        np.testing.assert_allclose(Network.ising(given, coupling, field[::-1]).joint().values, wanted)
    with pytest.raises(fx.InvalidInput, match="no number for the edge"):
        Network.ising(graph, by_pair[:2])
    graph.add_node(3)
    assert len(Network.ising(graph).vars) == 4
