"""Diagnosis with a Bayesian network: what each finding does to the suspects, and seeing against doing.

    python examples/diagnosis.py [NETWORK [NAME=STATE ...]]

The built-in network is a toy about a car, with made-up numbers.
"""

import sys

import factorix as fx
from factorix.models import Deterministic, NoisyOr


def car():
    return fx.BayesianNetwork(
        {
            "Age": {"new": 0.6, "old": 0.4},
            "Battery": {"new": {"good": 0.98, "flat": 0.02}, "old": {"good": 0.85, "flat": 0.15}},
            "Starter": {"new": {"good": 0.99, "worn": 0.01}, "old": {"good": 0.9, "worn": 0.1}},
            "Tank": {"fuel": 0.95, "empty": 0.05},
            "Lights": {"good": {"bright": 0.97, "dim": 0.03}, "flat": {"bright": 0.05, "dim": 0.95}},
            "Gauge": Deterministic(lambda battery, tank: "up" if (battery, tank) == ("good", "fuel") else "down"),
            "Engine": NoisyOr({"Battery": 0.95, "Starter": 0.6, "Tank": 1.0}, leak=0.005),
        },
        parents={"Battery": ["Age"], "Starter": ["Age"], "Lights": ["Battery"], "Gauge": ["Battery", "Tank"]},
        states={"Engine": ["starts", "fails"]},
    )


def main(path=None, *findings):
    if path:
        result = fx.infer(fx.load(path), dict(finding.split("=", 1) for finding in findings))
        print(result.marginals())
        return result
    net, evidence = car(), {}
    for name, state in [("Engine", "fails"), ("Gauge", "down"), ("Lights", "bright")]:
        evidence[name] = state
        result = fx.infer(net, evidence)
        suspects = [("Battery", "flat"), ("Starter", "worn"), ("Tank", "empty")]
        print(f"{name}={state}:", ", ".join(f"{part} {bad} {result.marginal(part)[bad]:.2f}" for part, bad in suspects))
    print("Best explanation:", fx.most_probable(net, evidence).assignment)
    seen, done = fx.infer(net, {"Battery": "flat"}), fx.infer(net.do({"Battery": "flat"}))
    print(f"Finding the battery flat makes the car old with probability {seen.marginal('Age')['old']:.2f};")
    print(f"draining it leaves that at {done.marginal('Age')['old']:.2f}.")
    return result


if __name__ == "__main__":
    main(*sys.argv[1:])
