"""The .factorix format: a zip file of one JSON document and the arrays that it names. docs/formats.md describes it.

A public class is saved if it has a method ``_saved_fields()``, which returns a dict of values, arrays and other such
objects. It is made again by its class method ``_from_saved_fields(fields)``, or else as ``cls(**fields)``.
"""

from __future__ import annotations

import importlib
import io
import json
import math
import struct
import tokenize
import zipfile
import zlib
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from .. import _core
from ..annotation import Annotation, Notes
from ..errors import FactorixError, FormatError, InvalidType, MissingExtra, TooLarge
from ..factor import Factor
from ..graph import FactorGraph
from . import _graphs
from ._values import MAKERS, PLAIN, is_plain, taken_apart

VERSION = 1
_DOCUMENT = "model.json"
# We store members as they are. Another tool may compress them, but a small file must not stand for a huge one.
_MOST_INFLATION, _ALWAYS_ALLOWED = 20, 2**24
_BYTES_FOR_EACH_OF_JSON = 30  # as Python's objects; "[]," becomes 64 bytes and a pointer


def _public(name: str) -> type | None:
    """Return the class that the package exports under a name, if it is one that can be saved."""
    package = importlib.import_module(__name__.partition(".")[0])
    found = getattr(package, name) if name in package.__all__ else None
    can_be_saved = isinstance(found, type) and (
        hasattr(found, "_saved_fields") or issubclass(found, FactorGraph | Factor)
    )
    return found if can_be_saved else None


def _notes_fields(notes: Notes) -> dict[str, Any]:
    variables = {key: note.given() for key, note in notes.variables.items() if note}
    submodels = {key: note.given() for key, note in notes.submodels.items()}
    return {"model": notes.model.given(), "variables": variables, "submodels": submodels}


class _Writer:
    def __init__(self) -> None:
        self.arrays: list[Any] = []

    def encoded(self, value: Any) -> Any:
        if is_plain(value):
            return value
        if isinstance(value, list):
            return value if PLAIN.issuperset(map(type, value)) else list(map(self.encoded, value))
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self.arrays.append(value)
            return {"array": f"arrays/{len(self.arrays) - 1}.npy"}
        if hasattr(value, "_saved_fields") or isinstance(value, FactorGraph | Factor):
            return self._object(value)
        if type(value) is dict and all(type(key) is str for key in value):
            return {"fields": {key: self.encoded(each) for key, each in value.items()}}
        name, arguments = taken_apart(value)
        return {"type": name, "arguments": self.encoded(arguments)}

    def _object(self, model: Any) -> dict[str, Any]:
        name = next((each.__name__ for each in type(model).__mro__ if _public(each.__name__) is each), None)
        if name is None:
            raise InvalidType(f".factorix cannot hold a {type(model).__name__}, which is not one of Factorix's classes")
        fields = model._saved_fields() if hasattr(model, "_saved_fields") else _graphs.fields_of(model)
        encoded = {"class": name, **self.encoded(fields)}
        if (annotations := getattr(model, "__dict__", {}).get("annotations")) is not None:
            encoded["annotations"] = self.encoded(_notes_fields(annotations._notes))
        return encoded


def write(model: Any) -> bytes:
    if not hasattr(model, "_saved_fields") and not isinstance(model, FactorGraph | Factor):
        hint = "; save its .model" if hasattr(model, "model") else ""
        raise InvalidType(f"expected a model, a factor or a classifier, not {type(model).__name__}{hint}")
    writer, file = _Writer(), io.BytesIO()
    document = {"format": "factorix", "version": VERSION, "model": writer.encoded(model)}
    with zipfile.ZipFile(file, "w") as archive:  # members have no date, so that equal models give equal files
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document, allow_nan=False))
        for k, array in enumerate(writer.arrays):
            with archive.open(zipfile.ZipInfo(f"arrays/{k}.npy"), "w", force_zip64=array.nbytes > 2**30) as member:
                npy.write_array(member, np.asarray(array, order="C"), version=(1, 0), allow_pickle=False)
    return file.getvalue()


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self.archive, self.size = archive, size
        self.unread = set(archive.namelist())
        self.path = [_DOCUMENT]
        """Where in the document the reader is. After a failure, it is the place to report."""

    def decoded(self, value: Any) -> Any:
        if isinstance(value, list):
            return value if PLAIN.issuperset(map(type, value)) else list(map(self.decoded, value))
        if not isinstance(value, dict):
            return value
        if "array" in value:
            return self._array(value["array"])
        if "class" in value:
            return self._object(value)
        if "fields" in value:
            return {key: self._field(key, each) for key, each in value["fields"].items()}
        if value["type"] not in MAKERS:
            raise ValueError(f"there is no type {value['type']!r}")
        made = MAKERS[value["type"]](*self.decoded(value["arguments"]))
        if isinstance(made, range) and len(made) > max(self.size, _ALWAYS_ALLOWED // 8):
            raise ValueError(f"{made} has more states than the file has numbers")
        return made

    def _field(self, key: str, value: Any) -> Any:
        self.path.append(key)
        decoded = self.decoded(value)
        self.path.pop()
        return decoded

    def _array(self, name: str) -> Any:
        if name not in self.unread:
            raise ValueError(f"the member {name!r} is missing, or is used twice")
        self.unread.remove(name)
        data = self.archive.read(name)
        header = io.BytesIO(data)
        if npy.read_magic(header) != (1, 0):
            raise ValueError(f"{name} is not in version 1.0 of NumPy's format")
        shape, fortran_order, dtype = npy.read_array_header_1_0(header)
        if dtype.hasobject or not dtype.itemsize or math.prod(shape) * dtype.itemsize != len(data) - header.tell():
            raise ValueError(f"{name} does not hold the plain array that its header declares")
        return np.frombuffer(data, dtype, offset=header.tell()).reshape(shape, order="F" if fortran_order else "C")

    def _object(self, value: dict[str, Any]) -> Any:
        cls: Any = _public(value["class"])
        if cls is None:
            raise ValueError(f"this version of Factorix has no class {value['class']!r}")
        fields = self.decoded({"fields": value["fields"]})
        if hasattr(cls, "_from_saved_fields"):
            model = cls._from_saved_fields(fields)
        else:
            model = cls(**fields) if hasattr(cls, "_saved_fields") else _graphs.made_from(cls, fields)
        if "annotations" in value:
            notes, annotations = self._field("annotations", value["annotations"]), model.annotations
            annotations._notes.model = Annotation(**notes["model"])
            annotations.submodels.update({key: Annotation(**note) for key, note in notes["submodels"].items()})
            for key, note in notes["variables"].items():
                annotations[key] = Annotation(**note)
        return model


def _document(archive: zipfile.ZipFile, name: str, size: int) -> Any:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > max(_MOST_INFLATION * size, _ALWAYS_ALLOWED):
        raise TooLarge(f"{name}: it would unpack to over {_MOST_INFLATION} times its size; zip it without compression")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in archive.infolist()):
        raise ValueError("a member is compressed in an unusual way")
    # The arrays are held as read, as the core's arrays and as the model.
    needed = 3 * unpacked + _BYTES_FOR_EACH_OF_JSON * archive.getinfo(_DOCUMENT).file_size
    _core.require_memory(needed, f"reading {name}")
    document = json.loads(archive.read(_DOCUMENT))
    if document["format"] != "factorix" or "class" not in document["model"]:
        raise ValueError("it is not the document of a .factorix file")
    if document["version"] != VERSION:
        raise ValueError(f"it is in version {document['version']!r} of the format; upgrade Factorix to read it")
    return document["model"]


def read(file: BinaryIO, name: str) -> Any:
    file = file if file.seekable() else io.BytesIO(file.read())
    size, reader = file.seek(0, io.SEEK_END), None
    try:
        with zipfile.ZipFile(file) as archive:
            reader = _Reader(archive, size)
            return reader.decoded(_document(archive, name, size))
    except (TooLarge, MissingExtra):
        raise
    except (FactorixError, zipfile.BadZipFile, zlib.error, *_FROM_BAD_DATA) as error:
        place = f"{name}, at {' > '.join(reader.path)}" if reader else f"{name} is not a whole .factorix file"
        lacks = isinstance(error, KeyError) and not isinstance(error, FactorixError)
        raise FormatError(f"{place}: {'it lacks ' if lacks else ''}{error}") from None


_FROM_BAD_DATA = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RuntimeError,
    EOFError,
    OSError,
    SyntaxError,
    tokenize.TokenError,
    struct.error,
)
"""What the libraries and the constructors raise for a document or a zip file that is damaged."""
