"""XML by the standard parser. The DTD is cut off first, so that nothing is ever fetched or expanded."""

from __future__ import annotations

import contextlib
import re
from typing import NoReturn
from xml.etree.ElementTree import Element, ParseError, XMLParser
from xml.parsers import expat

from .. import _core
from ..arguments import Floats
from ..errors import FormatError

DEEPEST = 100
BLANKS = " \t\r\n"
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'

# JavaBayes writes the declaration in capitals, and pasting often leaves blank lines before it. XML allows neither.
_OPENING = re.compile(rb"""\s*<\?xml(?:[^>]{0,200}?encoding\s*=\s*["']([\w.-]+))?[^>]*>""", re.IGNORECASE)
_MARKS = {b"\xef\xbb": "utf-8-sig", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\r": "&#13;", "\n": "&#10;"})
_CHUNK = 1 << 22  # Ctrl-C is heard between chunks


def _plain(tag: str) -> str:
    return tag.rpartition("}")[2].lower()


class _RootFound(Exception):
    """Stops the parser at the end of the prolog."""


class Document:
    """The tree of the file `source`, with tags in lower case and without namespaces.

    The fast parser keeps no lines. So the place of an element is its `id`, and its line is found only for a message.
    """

    def __init__(self, data: bytes, source: str, *, is_utf8: bool = False) -> None:
        self.source = source
        try:
            self._body = self._without_dtd(self._as_utf8(data, is_utf8))
            parser = XMLParser(encoding="utf-8")
            for start in range(0, len(self._body), _CHUNK):
                parser.feed(self._body[start : start + _CHUNK])
            self.root: Element = parser.close()
        except (ParseError, expat.ExpatError) as error:
            line = error.position[0] if isinstance(error, ParseError) else error.lineno
            self._fail_at(line, f"broken XML: {expat.ErrorString(error.code)}")
        level = [self.root]
        plain: dict[str, str] = {}
        for _ in range(DEEPEST):
            below: list[Element] = []
            for element in level:
                element.tag = tag = plain.get(element.tag) or plain.setdefault(element.tag, _plain(element.tag))
                if len(element) and tag != "extensions":  # GeNIe's layout, which is most of a file and is never read
                    below += element
            if not (level := below):
                return
        self.fail(level[0], f"elements are nested more than {DEEPEST} deep")

    def _as_utf8(self, data: bytes, is_utf8: bool) -> bytes:
        """Return the text without its byte order mark or declaration, either of which tells its encoding."""
        opening = _OPENING.match(data)
        declared = opening[1].decode() if opening and opening[1] and not is_utf8 else "utf-8"
        try:
            data = data.decode(_MARKS.get(data[:2], declared)).encode()
        except (LookupError, ValueError) as error:
            line = 1 + (data.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0)
            self._fail_at(line, f"the text is not in the encoding that it declares: {error}")
        opening = _OPENING.match(data)
        return b"\n" * opening[0].count(b"\n") + data[opening.end() :] if opening else data

    def _without_dtd(self, data: bytes) -> bytes:
        parser = expat.ParserCreate("utf-8")

        def entity(name: str, *_: object) -> None:
            self._fail_at(parser.CurrentLineNumber, f"the entity {name!r} is not allowed; only XML's own entities are")

        def start(*_: object) -> None:
            nonlocal data
            data = b"\n" * (parser.CurrentLineNumber - 1) + data[parser.CurrentByteIndex :]
            raise _RootFound

        parser.EntityDeclHandler, parser.StartElementHandler = entity, start
        with contextlib.suppress(_RootFound):
            parser.Parse(data, True)
        return data

    def _line(self, place: int) -> int:
        parser, lines = expat.ParserCreate("utf-8"), []
        parser.StartElementHandler = lambda *_: lines.append(parser.CurrentLineNumber)
        parser.Parse(self._body, True)
        return next(line for line, element in zip(lines, self.root.iter()) if id(element) == place)

    def _fail_at(self, line: int, cause: str) -> NoReturn:
        raise FormatError(f"{self.source}, line {line}: {cause}") from None

    def fail(self, element: Element, cause: str) -> NoReturn:
        self._fail_at(self._line(id(element)), cause)

    def new_draft(self) -> _core.NetworkDraft:
        return _core.NetworkDraft(self.source, self._line)

    def optional(self, parent: Element, tag: str) -> Element | None:
        found = parent.findall(tag)
        if len(found) > 1:
            self.fail(found[1], f"<{parent.tag}> has a second <{tag}>")
        return found[0] if found else None

    def one(self, parent: Element, tag: str) -> Element:
        found = self.optional(parent, tag)
        return self.fail(parent, f"<{parent.tag}> has no <{tag}>") if found is None else found

    def text(self, element: Element) -> str:
        if len(element):
            self.fail(element[0], f"<{element.tag}> should hold only text, but has a <{element[0].tag}>")
        return (element.text or "").strip(BLANKS)

    def texts(self, parent: Element, *tags: str) -> list[str]:
        return [self.text(child) for child in parent if child.tag in tags]

    def numbers(self, element: Element) -> Floats:
        text = self.text(element)
        try:
            return _core.read_numbers(text, self.source, 1)
        except FormatError:
            pass
        return _core.read_numbers(element.text or "", self.source, self._line(id(element)))  # fails, with its line


def attribute(element: Element, key: str, default: str = "") -> str:
    """Return the attribute whose name is `key` in any case."""
    for name, value in element.items():
        if name.lower() == key:
            return value
    return default


def can_hold(text: str) -> bool:
    """Return whether `text` reads back unchanged from inside an element."""
    return text == text.strip(BLANKS) and not _NOT_IN_XML.search(text)


def escape(text: str) -> str:
    return text.translate(_ESCAPES)
