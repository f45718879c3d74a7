"""Bytes to and from paths: gzip by the suffix ``.gz``, and writes that are whole or not at all."""

from __future__ import annotations

import contextlib
import io
import os
import stat
from collections.abc import Iterable, Iterator
from typing import BinaryIO, TypeAlias

from . import _core
from .errors import FileError, FormatError, InvalidType

PathLike: TypeAlias = str | os.PathLike[str]

_BINARY = getattr(os, "O_BINARY", 0)  # Windows would otherwise change line ends
_TO_READ, _TO_CREATE = os.O_RDONLY | _BINARY, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY
_SMALL = 10**6  # bytes that need no look at the memory limit
_IN_USE = 5, 32  # Windows's ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION


class MissingFile(FileError, FileNotFoundError):
    """A file or folder that does not exist."""


def name_of(path: PathLike) -> str:
    """Return the path as text."""
    try:
        name = os.fspath(path)
    except TypeError:
        raise InvalidType(f"expected a path, not {type(path).__name__}") from None
    return name if isinstance(name, str) else os.fsdecode(name)


def _expanded(name: str) -> str:
    return os.path.expanduser(name) if name.startswith("~") else name


def printable(name: str) -> str:
    """Return a path as messages show it, even if the file system's name for it is not UTF-8."""
    return name if name.isascii() else name.encode(errors="replace").decode()


def suffix_of(name: str) -> str:
    """Return the suffix before any ``.gz``, in lower case and without its dot."""
    _, dot, suffix = name.lower().removesuffix(".gz").rpartition(".")
    return suffix if dot and "/" not in suffix and os.sep not in suffix else ""


def _failure(verb: str, name: str, error: OSError) -> FileError:
    kind = MissingFile if isinstance(error, FileNotFoundError) else FileError
    # Windows refuses to replace a file that any program has open, and says only that access is denied.
    busy = verb == "write" and getattr(error, "winerror", None) in _IN_USE
    hint = "; if another program has it open, close it there" if busy else ""
    return kind(f"cannot {verb} {printable(name)}: {error.strerror or error}{hint}")


def _unzipped(data: bytes, name: str) -> bytes:
    import gzip
    import zlib

    text = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while text.write(file.read(1 << 20)):
                _core.require_memory(2 * text.tell(), f"{name}: the unpacked text")
    except (OSError, EOFError, zlib.error) as error:
        raise FormatError(f"{name}: broken gzip data: {error}") from None
    return text.getvalue()


@contextlib.contextmanager
def opened(name: str) -> Iterator[BinaryIO]:
    """Open a file to be read, and word any failure to read it."""
    try:
        with open(_expanded(name), "rb") as file:
            yield file
    except OSError as error:
        raise _failure("read", name, error) from None


def read_bytes(name: str) -> bytes:
    """Return the content of a file, unpacked."""
    try:  # with no file object, whose calls to the system take as long as parsing a small model does
        file = os.open(_expanded(name), _TO_READ)
        try:
            size = os.fstat(file).st_size
            if size > _SMALL:
                _core.require_memory(size, f"reading {printable(name)}")
            data = os.read(file, size + 1)
            if len(data) != size:  # a pipe has no size, and one call reads at most 2 GB
                data += io.FileIO(file, closefd=False).readall()
        finally:
            os.close(file)
    except OSError as error:
        raise _failure("read", name, error) from None
    return _unzipped(data, printable(name)) if name.lower().endswith(".gz") else data


def decoded(data: bytes, name: str, encoding: str | None = None) -> str:
    """Return the text of the file `name`. By default it is UTF-8, with or without a byte order mark."""
    try:
        return data.decode(encoding or "utf-8-sig")
    except LookupError as error:
        raise FormatError(f"{printable(name)}, line 1: {error}") from None
    except UnicodeError as error:
        line = 1 + data.count(b"\n", 0, getattr(error, "start", 0))
        cause = f"the text is not in {encoding or 'UTF-8'}: {error}"
        raise FormatError(f"{printable(name)}, line {line}: {cause}") from None


def read_text(name: str, encoding: str | None = None) -> str:
    """Return the content of a file, unpacked and decoded."""
    return decoded(read_bytes(name), name, encoding)


def write_bytes(name: str, data: bytes) -> None:
    """Write beside the target and rename, so that it is either whole or as it was."""
    write_parts(name, [data])


def write_parts(name: str, parts: Iterable[bytes]) -> None:
    """Write as `write_bytes` does, holding only one part at a time."""
    if name.lower().endswith(".gz"):
        import gzip

        parts = (gzip.compress(part, compresslevel=6, mtime=0) for part in parts)  # a gzip file may have many members
    path = _expanded(name)
    try:
        target, mode = path, _mode_of(path)
        if mode is not None and stat.S_ISLNK(mode):
            target, mode = os.path.realpath(path), os.stat(path).st_mode if os.path.exists(path) else None
        if mode is None or (stat.S_ISREG(mode) and os.access(path, os.W_OK)):
            _replace(target, parts, mode)
        else:  # a pipe or a device, which must not be replaced; or something for `open` to refuse
            with open(path, "wb") as file:
                file.writelines(parts)
    except FileError:  # from reading whatever the parts are made of
        raise
    except OSError as error:
        raise _failure("write", name, error) from None


def _mode_of(path: str) -> int | None:
    try:
        return os.lstat(path).st_mode
    except FileNotFoundError:
        return None


def _replace(target: str, parts: Iterable[bytes], mode: int | None) -> None:
    """Renaming over the old file is also what makes Linux write the new one out first, in case the power fails."""
    scratch = f"{target.removesuffix(os.path.basename(target))}.factorix-{os.urandom(8).hex()}.part"
    file = os.open(scratch, _TO_CREATE, 0o666 if mode is None else stat.S_IMODE(mode))
    try:
        try:
            for part in parts:
                rest = memoryview(part)
                while rest:
                    rest = rest[os.write(file, rest) :]
            if mode is not None and os.fstat(file).st_mode != mode:  # the umask has narrowed it
                os.chmod(scratch, stat.S_IMODE(mode))
        finally:
            os.close(file)
        os.replace(scratch, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(scratch)
        raise
