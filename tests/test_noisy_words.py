"""Which state of a noisy-OR's parent is on, by its words."""

import pytest

import factorix as fx


@pytest.mark.parametrize(("on", "off"), [("positive", "negative"), ("faulty", "no"), ("Yes", "fine"), (1, 0)])
@pytest.mark.parametrize("step", [1, -1])
def test_the_state_that_means_yes_is_on_in_either_order(on, off, step):
    tables = {"Test": dict([(on, 0.1), (off, 0.9)][::step]), "Alarm": fx.NoisyOr({"Test": 0.8})}
    assert fx.infer(fx.BayesianNetwork(tables)).marginal("Alarm")[1] == pytest.approx(0.08)


def test_a_letter_alone_is_no_word_for_no():
    tables = {"Sex": {"M": 0.9, "F": 0.1}, "Alarm": fx.NoisyOr({"Sex": 0.8})}
    assert fx.infer(fx.BayesianNetwork(tables)).marginal("Alarm")[1] == pytest.approx(0.08)
