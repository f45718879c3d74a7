"""Networks for the tests of files, converters and pictures, and their joint distributions by numpy alone."""

import numpy as np

import factorix as fx
from factorix.formats import loads

# P(C | A, B) has no symmetry, so that any mistake in the order of a table shows.
C_GIVEN_A_B = np.array([[[0.1, 0.9], [0.2, 0.8], [0.3, 0.7]], [[0.4, 0.6], [0.5, 0.5], [0.6, 0.4]]])
JOINT = np.einsum("a,b,abc->abc", [0.25, 0.75], [0.2, 0.3, 0.5], C_GIVEN_A_B)
ROWS = "0.1 0.9 0.2 0.8 0.3 0.7 0.4 0.6 0.5 0.5 0.6 0.4"
PLANES = "0.1 0.2 0.3 0.4 0.5 0.6 0.9 0.8 0.7 0.6 0.5 0.4"
BIF_HEAD = """network demo { }
variable A { type discrete [ 2 ] { a0, a1 }; }
variable B { type discrete [ 3 ] { b0, b1, b2 }; }
variable C { type discrete [ 2 ] { c0, c1 }; }
probability ( A ) { table 0.25, 0.75; }
probability ( B ) { table 0.2, 0.3, 0.5; }
"""
BIF = BIF_HEAD + f"probability ( C | A, B ) {{ table {PLANES}; }}\n"


def example():
    return loads(BIF, "bif")


def random_network(seed, names=None, states=None, least_states=1):
    """Parents come in any order, and may be declared after their children."""
    rng = np.random.default_rng(seed)
    names = names or [f"V{i}" for i in range(6)]
    variables = [fx.Var(i, len(states) if states else int(rng.integers(least_states, 5))) for i in range(len(names))]
    rank = rng.permutation(len(names))
    factors = []
    for i, var in enumerate(variables):
        parents = [variables[j] for j in rng.permutation(len(names)) if rank[j] < rank[i]][:3]
        factors.append(fx.Factor([*parents, var], rng.dirichlet(np.ones(var.states), [p.states for p in parents])))
    listed = {var: states or [f"s{9 - s}" for s in range(var.states)] for var in variables}
    graph = fx.FactorGraph(factors, names=dict(zip(variables, names)), states=listed)
    return fx.BayesianNetwork._wrap(graph._core.as_network(*graph._names.as_text()), graph._names)


def joint(model, order=None):
    """The product of all factors, with axes in the order of these names."""
    axis = {model.var(key): a for a, key in enumerate(order or model.names)}
    operands = [part for f in model.factors for part in (f.values, [axis[var] for var in f.vars])]
    operands += [part for var, a in axis.items() for part in (np.ones(var.states), [a])]
    return np.einsum(*operands, list(range(len(axis))))


def assert_same(copy, model, tolerance=1e-14):
    """The same names, states and joint distribution."""
    assert {key: copy.states(key) for key in copy.names} == {key: model.states(key) for key in model.names}
    np.testing.assert_allclose(joint(copy, model.names), joint(model), rtol=tolerance, atol=tolerance)
