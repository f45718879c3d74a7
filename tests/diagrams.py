"""Random influence diagrams, and their answers by enumeration in numpy alone."""

import itertools
import math

import numpy as np

import factorix as fx


class Case:
    """Variables are numbered parents first. Tables have zeros, and utilities have both signs."""

    def __init__(self, seed, size=6, decisions=2, density=0.45):
        rng = np.random.default_rng(seed)
        self.counts = rng.choice([1, 2, 3], size, p=[0.05, 0.8, 0.15]).tolist()
        self.decisions = sorted(rng.choice(size, decisions, replace=False).tolist())
        self.parents = [[j for j in rng.permutation(i).tolist() if rng.random() < density][:2] for i in range(size)]
        self.tables = {}
        for i in set(range(size)) - set(self.decisions):
            table = rng.random([self.counts[j] for j in [*self.parents[i], i]])
            table[(table < 0.15) & (table < table.max(-1, keepdims=True))] = 0
            self.tables[i] = table / table.sum(-1, keepdims=True)
        self.scopes = [rng.choice(size, rng.integers(k == 0, 4), replace=False).tolist() for k in range(3)]
        self.utilities = [rng.normal(size=[self.counts[j] for j in scope]) * 10 for scope in self.scopes]
        self.weights = [1.0, 1.0, float(rng.normal())]
        self.shuffled = rng.permutation(size).tolist()

    def diagram(self):
        parents = {f"v{i}": [f"v{j}" for j in above] for i, above in enumerate(self.parents)}
        parents |= {f"u{k}": [f"v{j}" for j in scope] for k, scope in enumerate(self.scopes)}
        return fx.InfluenceDiagram(
            {f"v{i}": self.tables[i] for i in self.shuffled if i in self.tables},
            parents,
            decisions={f"v{d}": self.counts[d] for d in self.shuffled if d in self.decisions},
            utilities={f"u{k}": table for k, table in enumerate(self.utilities)},
            weights={"u2": self.weights[2]},
        )

    def ancestors(self, i):
        return {k for j in self.parents[i] for k in (j, *self.ancestors(j))}

    def knowledge(self, no_forgetting=True, in_order=False):
        known = {}
        for d in self.decisions:
            earlier = [e for e in known if no_forgetting and (in_order or e in self.ancestors(d))]
            known[d] = sorted({*self.parents[d], *earlier, *(j for e in earlier for j in known[e])})
        return known

    def joint(self, policies, weights=None):
        """`policies` has the scope and the table of each decision, and `weights` the evidence on any variables."""
        parts = [part for i, table in self.tables.items() for part in (table, [*self.parents[i], i])]
        parts += [part for scope, table in policies for part in (table, scope)]
        parts += [part for i, each in (weights or {}).items() for part in (each, [i])]
        return np.einsum(*parts, range(len(self.counts)))

    def total(self):
        everything, ones = list(range(len(self.counts))), np.ones(self.counts)
        terms = zip(self.weights, self.utilities, self.scopes)
        return sum(w * np.einsum(ones, everything, table, scope, everything) for w, table, scope in terms)

    def log_strategies(self, known):
        sizes = [math.prod(self.counts[j] for j in above) * math.log2(self.counts[d]) for d, above in known.items()]
        return sum(sizes[:-1])

    def best(self, known, weights=None):
        """Tries all policies of every decision but the last, whose rows do not affect each other."""
        *others, last = known
        total, best = self.total(), -np.inf
        shapes = [[self.counts[j] for j in known[d]] for d in others]
        every = [itertools.product(range(self.counts[d]), repeat=math.prod(s)) for d, s in zip(others, shapes)]
        for options in itertools.product(*every):
            policies = [
                ([*known[d], d], np.eye(self.counts[d])[np.reshape(chosen, shape)])
                for d, chosen, shape in zip(others, options, shapes)
            ]
            allowed = (weights or {}).get(last, np.ones(self.counts[last]))
            joint = self.joint([*policies, ([last], allowed)], weights)
            if joint.any():
                worth = np.einsum(joint * total, range(len(self.counts)), [*known[last], last])[..., allowed > 0]
                best = max(best, worth.max(-1).sum() / joint.sum() * allowed.sum())
        return best

    def followed(self, plan, weights=None):
        """The joint distribution under a plan's policies."""
        policies = [plan.policy(f"v{d}") for d in self.decisions]
        joint = self.joint([([int(name[1:]) for name in p.names], p.values) for p in policies], weights)
        return joint / joint.sum()


def wildcatter():
    """Raiffa's oil wildcatter, whose greatest expected utility is 22.5."""
    return fx.InfluenceDiagram(
        {
            "Oil": {"dry": 0.5, "wet": 0.3, "soaking": 0.2},
            "Result": [[[0.1, 0.3, 0.6], [0.3, 0.4, 0.3], [0.5, 0.4, 0.1]], [[1 / 3] * 3] * 3],
            "Weather": [0.5, 0.5],
        },
        {"Result": ["Test", "Oil"], "Drill": ["Result", "Weather"], "Cost": ["Test"], "Gain": ["Drill", "Oil"]},
        {"Result": ["closed", "open", "diffuse"]},
        decisions={"Test": ["yes", "no"], "Drill": ["yes", "no"]},
        utilities={"Cost": {"no": 0, "yes": -10}, "Gain": [[-70, 50, 200], [0, 0, 0]]},
    )
