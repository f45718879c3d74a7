"""Whatever a release saved opens whole, and answers as it did then."""

import json
import pickle
from pathlib import Path

import pytest

import factorix as fx
from released_objects import answers

STORED = [
    pytest.param(listing.parent / name, *expected, id=f"{listing.parent.name}/{name}")
    for listing in sorted(Path(__file__).parent.glob("released/*/answers.json"))
    for name, expected in json.loads(listing.read_text(encoding="utf-8")).items()
]


def leaves(value):
    if isinstance(value, dict):
        value = list(value.items())
    return [leaf for part in value for leaf in leaves(part)] if isinstance(value, list | tuple) else [value]


@pytest.mark.parametrize(("path", "class_name", "expected"), STORED)
def test_what_a_release_saved_gives_the_same_answers(path, class_name, expected):
    thing = pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else fx.load(path)
    assert type(thing).__name__ == class_name
    assert leaves(answers(thing)) == pytest.approx(leaves(expected), abs=1e-7)
