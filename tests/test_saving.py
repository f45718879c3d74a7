"""A save spells each number as briefly as reads back exactly, and never spoils the file that it replaces."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorix as fx

DECIMALS = st.builds(round, st.floats(0, 1), st.integers(0, 12)) | st.floats(0, 2)


@given(st.lists(DECIMALS, min_size=1, max_size=30))
def test_numbers_read_back_exactly_and_have_no_spare_digit(numbers):
    numbers = [*numbers, 0.0, 1.0, 0.001, 0.999999999, 0.9999999999]
    words = fx.dumps(fx.FactorGraph([fx.Factor([fx.Var(0, len(numbers))], numbers)]), "uai").split()[-len(numbers) :]
    assert list(map(float, words)) == numbers
    assert all(len(word) <= len(repr(x).removesuffix(".0")) for word, x in zip(words, numbers))


@pytest.mark.parametrize("call", ["write", "replace"])
def test_a_save_that_fails_leaves_the_old_file_and_no_other(tmp_path, monkeypatch, call):
    def fail(*_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model.bif").write_bytes(b"old")
    with monkeypatch.context() as patch:
        patch.setattr(os, call, fail)
        with pytest.raises(fx.FileError, match="No space left"):
            fx.save(fx.BayesianNetwork({"A": [0.5, 0.5]}), path)
    assert [(each, each.read_bytes()) for each in tmp_path.iterdir()] == [(path, b"old")]


def test_a_save_goes_on_after_a_short_write(tmp_path, monkeypatch):
    network, write = fx.BayesianNetwork({"A": [0.5, 0.5]}), os.write
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", lambda file, data: write(file, data[:7]))
        fx.save(network, tmp_path / "model.bif")
    assert (tmp_path / "model.bif").read_bytes().decode() == fx.dumps(network, "bif")
