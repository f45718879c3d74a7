"""A .factorix file loses nothing, stays readable, and is safe to open."""

import io
import json
import pickle
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest

import factorix as fx
from factorix.formats import dumps, loads
from saved_models import MAKERS, described

pytestmark = pytest.mark.filterwarnings("error::factorix.errors.FileWarning")


@pytest.mark.parametrize("name", MAKERS)
def test_every_class_of_model_comes_back_whole(name):
    for seed in range(6):
        model = MAKERS[name](np.random.default_rng(seed))
        again = loads(dumps(model, "factorix"), "factorix")
        assert described(again) == described(model)
        assert described(pickle.loads(pickle.dumps(again))) == described(model)


def test_every_public_model_class_is_in_that_test():
    classes = [each for name in fx.__all__ if isinstance(each := getattr(fx, name), type)]
    saved = {each for each in classes if hasattr(each, "_saved_fields") or issubclass(each, fx.FactorGraph)}
    assert saved - {type(make(np.random.default_rng(0))) for make in MAKERS.values()} == set()


def flat(value):
    return [leaf for part in value for leaf in flat(part)] if isinstance(value, list | tuple) else [value]


STORED = sorted(Path(__file__).parent.glob("released/factorix-*/*.factorix"))


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_files_of_every_version_still_open(path):
    expected = json.loads(path.with_name("described.json").read_text(encoding="utf-8"))[path.stem]
    close = [pytest.approx(leaf, rel=1e-8) if isinstance(leaf, float) else leaf for leaf in flat(expected)]
    assert flat(described(fx.load(path))) == close


def test_a_loaded_model_can_be_written_to_and_a_spoilt_row_is_kept(tmp_path):
    model = fx.BayesianNetwork({"A": [0.5, 0.5]})
    model.cpd("A").values[0] = 3
    for name in ("model.factorix", "model.FACTORIX.gz"):
        fx.save(model, tmp_path / name)
        again = fx.load(tmp_path / name)
        again.cpd("A").values[1] = 1
        assert again.cpd("A").values.tolist() == [3, 1]
    assert np.load(tmp_path / "model.factorix")["arrays/0"].tolist() == [0]


def test_what_is_no_model_or_no_plain_name_is_refused():
    for thing in ([1], fx.fit([("a", "b")], {"a": [0, 1], "b": [0, 1]}), fx.BayesianNetwork({object(): [1]})):
        with pytest.raises(fx.InvalidInput, match="not (a )?(list|Fit; save its .model|object)"):
            dumps(thing, "factorix")


def members(name):
    with zipfile.ZipFile(io.BytesIO(dumps(MAKERS[name](np.random.default_rng(0)), "factorix"))) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def zipped(parts, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return file.getvalue()


def as_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("member", "change", "cause"),
    [
        ("model.json", (b'"version": 1', b'"version": 2'), "version 2.*upgrade"),
        ("model.json", (b"BayesianNetwork", b"TableFile"), "no class 'TableFile'"),
        ("model.json", (b'"Level"', b'"eval"'), "state_lists: there is no type 'eval'"),
        ("model.json", (b'"scope"', b'"other"'), "lacks 'scope'"),
        ("model.json", (b"arrays/1.npy", b"arrays/0.npy"), "used twice"),
        ("model.json", (b'"cause 1"', b'"cause 2"'), "a different name"),
        ("model.json", b"[" * 100_000, "recursion"),
        ("arrays/0.npy", as_npy(np.array([print], dtype=object)), "labels: arrays/0.npy does not hold the plain array"),
        ("arrays/0.npy", (b"(63,), }        ", b"(63000000000,),}"), "does not hold the plain array"),
        ("arrays/1.npy", as_npy(np.full(63, 3)), "needs"),
    ],
    ids=range(10),
)
def test_a_broken_file_gets_its_place_and_cause(member, change, cause):
    parts = members("network")
    parts[member] = parts[member].replace(*change) if isinstance(change, tuple) else change
    with pytest.raises(fx.FormatError, match=f"<text>, at model.json.*{cause}"):
        loads(zipped(parts), "factorix")


def test_another_tool_may_compress_a_file_but_not_into_a_bomb():
    parts = members("chain")
    assert isinstance(loads(zipped(parts, zipfile.ZIP_DEFLATED), "factorix"), fx.MarkovChain)
    with pytest.raises(fx.TooLarge, match="without compression"):
        loads(zipped(parts | {"model.json": b" " * 2**25}, zipfile.ZIP_DEFLATED), "factorix")


@pytest.mark.parametrize("name", ["graph", "network", "dynamic", "unrolled", "hidden"])
def test_damage_inside_the_zip_is_refused_or_gives_a_model_that_can_be_saved(name):
    rng, parts, refused = random.Random(0), members(name), 0
    for _ in range(120):
        member = rng.choice(list(parts))
        data = bytearray(parts[member])
        data[rng.randrange(len(data) // 2, len(data))] = rng.choice(b"\0\1\2\xff019-,")
        try:
            dumps(loads(zipped(parts | {member: bytes(data)}), "factorix"), "factorix")
        except (fx.FormatError, fx.TooLarge):
            refused += 1
    assert refused > 30
