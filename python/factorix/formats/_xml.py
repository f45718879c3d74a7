"""XML as a small tree that remembers line numbers. Entities are refused, so nothing is fetched or blown up."""

from __future__ import annotations

import re
from typing import NoReturn
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..errors import FormatError

DEEPEST = 100
BLANKS = " \t\r\n"
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'

# JavaBayes writes the declaration in capitals, and pasting often leaves blank lines before it. XML allows neither.
_OPENING = re.compile(rb"""(\xef\xbb\xbf)?\s*<\?xml(?:[^>]*?encoding\s*=\s*["']([\w.-]+))?[^>]*>""", re.IGNORECASE)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\r": "&#13;", "\n": "&#10;"})


class Element:
    """An element of the file `source`. Its tag is in lower case, without a namespace prefix."""

    __slots__ = ("attributes", "children", "line", "pieces", "source", "tag")

    def __init__(self, tag: str, attributes: dict[str, str], source: str, line: int) -> None:
        self.tag = tag
        self.attributes = attributes
        self.source = source
        self.line = line
        self.children: list[Element] = []
        self.pieces: list[str] = []

    def fail(self, cause: str) -> NoReturn:
        raise FormatError(f"{self.source}, line {self.line}: {cause}")

    def attribute(self, key: str, default: str = "") -> str:
        """Return the attribute whose name is `key` in any case."""
        for name, value in self.attributes.items():
            if name.lower() == key:
                return value
        return default

    def all(self, *tags: str) -> list[Element]:
        return [child for child in self.children if child.tag in tags]

    def optional(self, tag: str) -> Element | None:
        found = self.all(tag)
        if len(found) > 1:
            found[1].fail(f"<{self.tag}> has a second <{tag}>")
        return found[0] if found else None

    def one(self, tag: str) -> Element:
        return self.optional(tag) or self.fail(f"<{self.tag}> has no <{tag}>")

    def _require_only_text(self) -> None:
        if self.children:
            self.children[0].fail(f"<{self.tag}> should hold only text, but has a <{self.children[0].tag}>")

    @property
    def text(self) -> str:
        self._require_only_text()
        return "".join(self.pieces).strip(BLANKS)

    def numbers(self) -> NDArray[np.float64]:
        self._require_only_text()
        return _core.read_numbers("".join(self.pieces), self.source, self.line)


def parse(data: bytes, source: str, *, is_utf8: bool = False) -> Element:
    """Return the root element. `is_utf8` overrides the encoding that the file declares."""
    parser = expat.ParserCreate("utf-8" if is_utf8 else None)
    document = Element("document", {}, source, 1)
    stack = [document]

    def refuse(cause: str) -> NoReturn:
        raise FormatError(f"{source}, line {parser.CurrentLineNumber}: {cause}")

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > DEEPEST:
            refuse(f"elements are nested more than {DEEPEST} deep")
        element = Element(tag.rpartition(":")[2].lower(), attributes, source, parser.CurrentLineNumber)
        stack[-1].children.append(element)
        stack.append(element)
        parser.CharacterDataHandler = element.pieces.append

    def end(_tag: str) -> None:
        stack.pop()
        parser.CharacterDataHandler = stack[-1].pieces.append

    def entity(name: str, *_details: object) -> None:
        refuse(f"the entity {name!r} is not allowed; only XML's own entities are")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
    # A default in a DTD is copied to every element, which would let a small file fill the memory.
    parser.specified_attributes = True
    try:
        if opening := _OPENING.match(data):
            declared = "utf-8" if is_utf8 or opening[1] or not opening[2] else opening[2].decode()
            parser.Parse("\n" * opening[0].count(b"\n") + data[opening.end() :].decode(declared), True)
        else:
            parser.Parse(data, True)
    except FormatError:
        raise
    except expat.ExpatError as error:
        raise FormatError(f"{source}, line {error.lineno}: broken XML: {expat.ErrorString(error.code)}") from None
    except (LookupError, ValueError) as error:
        line = 1 + (error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0)
        raise FormatError(f"{source}, line {line}: the text is not in the encoding it declares: {error}") from None
    return document.children[0]


def can_hold(text: str) -> bool:
    """Return whether `text` reads back unchanged from inside an element."""
    return text == text.strip(BLANKS) and not _NOT_IN_XML.search(text)


def escape(text: str) -> str:
    return text.translate(_ESCAPES)
