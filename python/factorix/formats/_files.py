"""Bytes to and from paths: gzip by the suffix ``.gz``, and writes that are whole or not at all."""

from __future__ import annotations

import contextlib
import os
import stat
from typing import TypeAlias

from .. import _core
from ..errors import FileError, FormatError, InvalidInput, InvalidType

PathLike: TypeAlias = str | os.PathLike[str]


class MissingFile(FileError, FileNotFoundError):
    """A file or folder that does not exist."""


def name_of(path: PathLike) -> str:
    """Return the path as text."""
    if not isinstance(path, str | os.PathLike):
        raise InvalidType(f"expected a path, not {type(path).__name__}")
    return os.fsdecode(path)


def printable(name: str) -> str:
    """Return a path as messages show it, even if the file system's name for it is not UTF-8."""
    return name.encode(errors="replace").decode()


def suffix_of(name: str) -> str:
    """Return the suffix before any ``.gz``, in lower case and without its dot."""
    return os.path.splitext(name.lower().removesuffix(".gz"))[1][1:]


def _failure(verb: str, name: str, error: OSError) -> FileError:
    kind = MissingFile if isinstance(error, FileNotFoundError) else FileError
    return kind(f"cannot {verb} {printable(name)}: {error.strerror or error}")


def _unzipped(data: bytes, name: str) -> bytes:
    import gzip
    import io
    import zlib

    text = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while text.write(file.read(1 << 20)):
                _core.require_memory(2 * text.tell(), f"{name}: the unpacked text")
    except (OSError, EOFError, zlib.error) as error:
        raise FormatError(f"{name}: broken gzip data: {error}") from None
    return text.getvalue()


def read_bytes(name: str, encoding: str | None = None) -> bytes:
    """Return the content of a file, unpacked, and turned into UTF-8 if its `encoding` is given."""
    try:
        with open(os.path.expanduser(name), "rb") as file:
            _core.require_memory(os.fstat(file.fileno()).st_size, f"reading {printable(name)}")
            data = file.read()
    except OSError as error:
        raise _failure("read", name, error) from None
    if name.lower().endswith(".gz"):
        data = _unzipped(data, printable(name))
    try:
        return data if encoding is None else data.decode(encoding).encode()
    except LookupError as error:
        raise InvalidInput(str(error)) from None
    except UnicodeError as error:
        raise FormatError(f"{printable(name)}: {error}") from None


def write_bytes(name: str, data: bytes) -> None:
    """Write beside the target and rename, so that it is either whole or as it was."""
    if name.lower().endswith(".gz"):
        import gzip

        data = gzip.compress(data, compresslevel=6, mtime=0)
    path = os.path.expanduser(name)
    try:
        mode = os.stat(path).st_mode if os.path.exists(path) else None
        if mode is None or (stat.S_ISREG(mode) and os.access(path, os.W_OK)):
            _replace(os.path.realpath(path), data, mode)
        else:  # a pipe or a device, which must not be replaced; or something for `open` to refuse
            with open(path, "wb") as file:
                file.write(data)
    except OSError as error:
        raise _failure("write", name, error) from None


def _replace(target: str, data: bytes, mode: int | None) -> None:
    scratch = os.path.join(os.path.dirname(target), f".factorix-{os.urandom(8).hex()}.part")
    try:
        with open(scratch, "xb") as file:
            file.write(data)
        if mode is not None:
            os.chmod(scratch, stat.S_IMODE(mode))
        os.replace(scratch, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(scratch)
        raise
