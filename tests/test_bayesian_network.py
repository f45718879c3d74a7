import itertools
import pickle

import numpy as np
import pytest

import factorix as fx
from factorix.models import Deterministic, NoisyMax, NoisyOr

TABLE = np.array([[[0.1, 0.9], [0.2, 0.8], [0.3, 0.7]], [[0.4, 0.6], [1.0, 0.0], [0.6, 0.4]]])
STATES = {"A": ["y", "x"], "B": [2, 0, 1], "C": ["on", "off"]}
ROWS = {
    (a, b): dict(zip(STATES["C"], TABLE[i, j])) for i, a in enumerate(STATES["A"]) for j, b in enumerate(STATES["B"])
}


def with_table(table, parents=("A", "B"), **states):
    cpds = {"C": table, "A": {"y": 0.3, "x": 0.7}, "B": {2: 0.5, 0: 0.3, 1: 0.2}}
    return fx.BayesianNetwork(cpds, {"C": list(parents)} if parents else (), states)


def random_network(seed, size=6):
    random = np.random.default_rng(seed)
    order = random.permutation(size).tolist()
    parents = {i: [j for j in order[:at] if random.random() < 0.4] for at, i in enumerate(order)}
    counts = random.integers(2, 4, size)
    cpds = {i: random.dirichlet(np.ones(counts[i]), counts[parents[i]]) for i in range(size)}
    joint = np.einsum(*[part for i in cpds for part in (cpds[i], [*parents[i], i])], range(size))
    return fx.BayesianNetwork(cpds, parents), cpds, parents, joint


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.reshape(6, 2).tolist(),
        dict(reversed(ROWS.items())),
        {a: {b: ROWS[a, b] for b in (0, 1, 2)} for a in "xy"},
        {"x": TABLE[1], "y": {str(b): list(ROWS["y", b].values()) for b in (0, 1, 2)}},
    ],
)
def test_every_form_of_table_means_the_same(table):
    net = with_table(table)
    assert net.cpd("C").values == pytest.approx(TABLE)
    assert (net.parents("C"), net.children("A"), net.edges) == (["A", "B"], ["C"], [("A", "C"), ("B", "C")])
    assert net.states("B") == [2, 0, 1]


def test_frames_are_read_by_label_in_wide_and_long_form():
    pd = pytest.importorskip("pandas")
    wide = pd.DataFrame(ROWS).T.rename_axis(["A", "B"]).iloc[::-1]
    long = wide.rename_axis(columns="C").stack()
    for table in (wide, wide.reset_index(), long, long.rename("p").reset_index()):
        net = with_table(table, parents=())
        assert net.cpd("C").values == pytest.approx(TABLE)
        assert net.states("C") == STATES["C"]
    for table in (wide.swaplevel(), wide.rename_axis([None, None]), wide[["off", "on"]]):
        assert with_table(table, C=STATES["C"]).cpd("C").values == pytest.approx(TABLE)
    prior = pd.Series({"b": 0.25, "a": 0.75})
    for table in (prior, prior.to_frame(), prior.to_frame().T):
        assert fx.BayesianNetwork({"X": table}).cpd("X")["a"] == 0.75
    with pytest.raises(fx.InvalidInput, match="given A=x, B=1 is listed twice"):
        with_table(pd.concat([wide, wide]))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.T, r"'C' needs shape \(2, 3, 2\) for \(A, B, C\)|C given A=y, B=2 sum"),
        (TABLE[:, :2], r"'C' needs shape \(2, 3, 2\) for \(A, B, C\), not \(2, 2, 2\)"),
        (ROWS | {("x", 0): [0.5, 0.4]}, "C given A=x, B=0 sum to 0.9"),
        (ROWS | {("x", 0): [1.5, -0.5]}, "'C' given A=x, B=0 has -0.5"),
        (ROWS | {("x", 0): [np.nan, 1]}, "'C' given A=x, B=0 has nan"),
        (ROWS | {("x", 0): [1]}, "given A=x, B=0 has 1 probabilities for 2"),
        (ROWS | {("x", 0): {"of": 1}}, "given A=x, B=0: 'C' has no state 'of'"),
        (ROWS | {("z", 0): [1, 0]}, "'A' has no state 'z'"),
        ({key: row for key, row in ROWS.items() if key != ("y", 1)}, "given A=y, B=1 is missing"),
        ({"x": 0.5, "y": 0.5}, "given A=x needs an entry for each state of 'B'"),
        (NoisyOr([0.5, 0.5]), "'B' has 3 states"),
        (NoisyMax([np.eye(2), [[1, 0], [0.5, 0.4], [0, 1]]]), "'C' given B=0 must be probabilities that sum to 1"),
        (Deterministic(lambda a, b: 1 / b), "'C' given A=y, B=0 failed"),
    ],
)
def test_a_bad_table_names_the_node_and_the_row(table, message):
    with pytest.raises(fx.FactorixError, match=message):
        with_table(table)


def test_a_bad_graph_is_named():
    cpds = dict.fromkeys("ABC", np.eye(2))
    with pytest.raises(fx.InvalidInput, match="cycle: A -> B -> C -> A"):
        fx.BayesianNetwork(cpds, [("A", "B"), ("B", "C"), ("C", "A")])
    with pytest.raises(fx.UnknownName, match="'D' is a parent of 'A'"):
        fx.BayesianNetwork(cpds, {"A": "D"})
    with pytest.raises(fx.InvalidInput, match="order"):
        fx.BayesianNetwork(cpds, {"A": {"B", "C"}})
    roots = {i: [0.5, 0.5] for i in range(45)}
    with pytest.raises(fx.TooLarge, match="'all'.*45 parents"):
        fx.BayesianNetwork(roots | {"all": Deterministic(max)}, {"all": list(roots)})


def test_rounding_is_forgiven():
    assert fx.BayesianNetwork({"A": [0.333] * 3}).cpd("A").values == pytest.approx([1 / 3] * 3, abs=1e-15)


@pytest.mark.parametrize(
    ("states", "on"),
    [(["no", "yes"], None), (["yes", "no"], None), ([True, False], None), (["ill", "well"], "ill")],
)
def test_noisy_or_finds_the_state_that_is_on(states, on):
    node = NoisyOr({"A": 0.8, "B": 0.5}, leak=0.1, on=on and dict.fromkeys("ABC", on))
    net = fx.BayesianNetwork({"A": [0.5, 0.5], "B": [0.5, 0.5], "C": node}, states=dict.fromkeys("ABC", states))
    yes, no = states[::-1] if states[0] == "no" else states
    for a, b in itertools.product([yes, no], repeat=2):
        assert net.cpd("C")[a, b, no] == pytest.approx(0.9 * 0.2 ** (a == yes) * 0.5 ** (b == yes))


def test_a_noisy_or_of_a_hundred_parents_needs_no_table():
    causes = {f"cause {i}": [0.99, 0.01] for i in range(100)}
    net = fx.BayesianNetwork(causes | {"effect": NoisyOr(dict.fromkeys(causes, 0.5))})
    assert fx.infer(net).marginal("effect")[0] == pytest.approx(0.995**100)
    assert fx.BayesianNetwork({name: net.cpd(name) for name in net.names}).cpd("effect") == net.cpd("effect")


def test_noisy_max_takes_the_highest_proposal():
    random = np.random.default_rng(0)
    first, second, leak = (random.dirichlet(np.ones(3), size) for size in (2, 3, None))
    node = NoisyMax({"A": dict(zip("yx", first)), "B": second}, dict(zip(["none", "mild", "bad"], leak)))
    net = with_table(node, parents=(), C=["none", "mild", "bad"])
    at_most = first.cumsum(1)[:, None] * second.cumsum(1) * leak.cumsum()
    assert net.cpd("C").values.cumsum(2) == pytest.approx(at_most)


def test_xor_is_exact_by_default():
    noisy = [[0.9, 0.1], [0.1, 0.9]]
    cpds = {"A": [0.5, 0.5], "B": noisy, "C": noisy, "D": Deterministic(lambda b, c: b ^ c)}
    result = fx.infer(fx.BayesianNetwork(cpds, {"B": "A", "C": "A", "D": ["B", "C"]}))
    assert result.exact
    assert result.marginal("D")[1] == pytest.approx(0.18)


def test_evidence_survives_do():
    cpds = {"U": [0.5, 0.5], "Z": [0.5, 0.5], "X": [[0.8, 0.2], [0.2, 0.8]], "Y": Deterministic(lambda x, z: x & z)}
    net = fx.BayesianNetwork(cpds, {"X": ["U"], "Y": ["X", "Z"]})
    result = fx.infer(net.do({"X": 1}), {"Z": 1})
    assert (result.marginal("Y")[1], result.marginal("U")[1]) == pytest.approx((1, 0.5))
    assert net.parents("X") == ["U"]


@pytest.mark.parametrize("seed", range(8))
def test_do_is_the_truncated_product(seed):
    net, cpds, parents, _ = random_network(seed)
    done = net.do({4: {0: 0.25, 1: 0.75}, 2: 1})
    cpds |= {2: np.eye(cpds[2].shape[-1])[1], 4: np.array([0.25, 0.75, 0])[: cpds[4].shape[-1]]}
    parents |= {2: [], 4: []}
    joint = np.einsum(*[part for i in cpds for part in (cpds[i], [*parents[i], i])], range(6))
    assert fx.infer(done).marginal(range(6)).values == pytest.approx(joint)
    assert net.do({}).edges == net.edges


@pytest.mark.parametrize("seed", range(8))
def test_d_separation_is_independence_for_random_tables(seed):
    net, _, parents, joint = random_network(seed)
    for a, b in itertools.combinations(range(6), 2):
        others = [i for i in range(6) if i not in (a, b)]
        for given in itertools.chain.from_iterable(itertools.combinations(others, size) for size in range(5)):
            p = joint.sum(tuple(set(others) - set(given)), keepdims=True)
            p /= p.sum((a, b), keepdims=True)
            independent = abs(p - p.sum(a, keepdims=True) * p.sum(b, keepdims=True)).max() < 1e-13
            assert net.d_separated(a, b, given) == independent
    moral = {tuple(sorted(pair)) for i in parents for pair in itertools.combinations([i, *parents[i]], 2)}
    assert net.moral_graph().edges == sorted(moral)
    for i in range(6):
        blanket = net.markov_blanket(i)
        assert net.d_separated(i, set(range(6)) - {i, *blanket}, blanket)
        assert set(net.ancestors(i)) == {j for parent in parents[i] for j in [parent, *net.ancestors(parent)]}
        assert net.descendants(i) == [j for j in range(6) if i in net.ancestors(j)]
    with pytest.raises(fx.InvalidInput, match="two of the three"):
        net.d_separated(0, 1, [1])


def test_pickling_keeps_the_types_of_names():
    net = pickle.loads(pickle.dumps(with_table(ROWS)))
    assert (net.states("B"), net.parents("C")) == ([2, 0, 1], ["A", "B"])
    assert np.exp(fx.infer(net, {"B": 0}).log_z) == pytest.approx(0.3)


def dynamic():
    random = np.random.default_rng(0)
    shapes = {("Y", 0): (3, 2), ("X", 0): (3,), ("X", 1): (2, 3, 3), ("Z", 0): (2,), ("Z", 1): (3, 2, 2)}
    cpds = {key: random.dirichlet(np.ones(shape[-1]), shape[:-1]) for key, shape in shapes.items()}
    parents = {("Y", 0): [("X", 0)], ("X", 1): [("Y", 0), ("X", 0)], ("Z", 1): [("X", 1), ("Z", 0)]}
    return fx.DynamicBayesianNetwork(cpds, parents, {"X": ["c", "a", "b"]}), cpds


@pytest.mark.parametrize("length", [1, 2, 4])
def test_an_unrolled_network_is_the_one_written_out(length):
    model, tables = dynamic()
    cpds, parents = {}, {}
    for t in range(length):
        cpds |= {("Y", t): tables["Y", 0], ("X", t): tables["X", min(t, 1)], ("Z", t): tables["Z", min(t, 1)]}
        parents["Y", t] = [("X", t)]
        if t:
            parents |= {("X", t): [("Y", t - 1), ("X", t - 1)], ("Z", t): [("X", t), ("Z", t - 1)]}
    plain = fx.BayesianNetwork(cpds, parents, {("X", t): ["c", "a", "b"] for t in range(length)})
    evidence = {("Z", length - 1): 1, ("X", 0): "a"}
    for net in (model.unroll(length), pickle.loads(pickle.dumps(model.unroll(length)))):
        assert (net.names, net.edges) == (plain.names, plain.edges)
        assert fx.infer(net, evidence).to_numpy() == pytest.approx(fx.infer(plain, evidence).to_numpy())
        assert ("X", length) not in net


def test_a_long_network_stores_each_table_once():
    net = dynamic()[0].unroll(20_000)
    assert net._core.to_arrays()["numbers"].size == 6 + 3 + 18 + 2 + 12
    net.cpd(("Y", 0)).values[0] = [1, 0]
    assert net.cpd(("Y", 19_999))["c", 0] == 1
    assert net.d_separated(("Y", 0), ("Y", 19_999), [("X", 9), ("Z", 9)])
    assert not net.d_separated(("Y", 0), ("Y", 19_999), ("Y", 9))
    assert net.do({("X", 5): "b"}).parents(("X", 5)) == []


def test_a_bad_dynamic_network_is_named():
    with pytest.raises(fx.InvalidInput, match="back in time"):
        fx.DynamicBayesianNetwork({("A", 0): np.eye(2), ("A", 1): [1, 0]}, [(("A", 1), ("A", 0))])
    with pytest.raises(fx.UnknownName, match="'A' has no table for slice 0"):
        fx.DynamicBayesianNetwork({("A", 1): [1, 0]})
    with pytest.raises(fx.InvalidInput, match=r"\('A', 1\) needs shape \(2,\)"):
        fx.DynamicBayesianNetwork({("A", 0): [1, 0], ("A", 1): [1, 0, 0]})
    with pytest.raises(fx.TooLarge):
        dynamic()[0].unroll(10**12)


def test_a_query_counts_a_leaf_whose_rows_no_longer_sum_to_one():
    model = fx.BayesianNetwork({"A": [0.5, 0.5], "B": [[0.5, 0.5], [0.5, 0.5]]}, [("A", "B")])
    engine = fx.JunctionTree(model)
    assert engine.infer(query=["A"]).marginal("A")[1] == pytest.approx(0.5)
    model.cpd("B").values[1] = [1, 2]
    for result in (engine.infer(query=["A"]), fx.infer(model, query=["A"])):
        assert (result.marginal("A")[1], result.log_z) == pytest.approx((0.75, np.log(2)))
    assert engine.infer_batch(np.array([[-1, -1]]), query=["A"]).marginal("A")[0, 1] == pytest.approx(0.75)
    fitted = fx.fit(model, {"A": [0, 1]}, fixed=["B"], max_iter=1, tol=0)
    assert fitted.log_likelihood[-1] == pytest.approx(np.log(fx.infer(fitted.model).marginal("A").values).sum())


def test_a_noisy_or_that_is_on_in_its_first_state_stays_a_rule():
    causes = {f"cause {k}": {"yes": 0.1, "no": 0.9} for k in range(60)}
    effect = fx.NoisyOr(dict.fromkeys(causes, 0.2), leak=0.05)
    net = fx.BayesianNetwork(causes | {"effect": effect}, states={"effect": ["yes", "no"]})
    for model in (net, fx.BayesianNetwork({name: net.cpd(name) for name in net.names})):
        assert fx.infer(model).marginal("effect")["no"] == pytest.approx(0.95 * 0.98**60)


def test_annotations_survive_do_and_moralising():
    net = fx.BayesianNetwork({"A": [0.5, 0.5], "B": fx.Deterministic(lambda a: a)}, [("A", "B")])
    net.annotations["A"].title = "Cause"
    assert net.annotations["B"].deterministic
    assert net.do({"A": 1}).annotations["A"].title == net.moral_graph().annotations["A"].title == "Cause"
