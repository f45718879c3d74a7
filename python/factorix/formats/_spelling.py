"""Strings, numbers and points as the text formats spell them."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterable, Sequence
from typing import TypeAlias

Properties: TypeAlias = list[tuple[str, str]]
"""Keys, and values in the syntax of a format."""

XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff\ud800-\udfff]")
_XML_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\r": "&#13;", "\n": "&#10;"})
_XML_MARKS = re.compile('[&<>"\r\n]')  # searching is far quicker than translating
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
_ESCAPE = re.compile(r'\\(?:([nr"\\])|(?:\r\n?|\n)[ \t]*)')
STRING = r'"(?:[^"\\]|\\[\s\S])*"'
_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?")


def xml_escaped(text: str) -> str:
    return text.translate(_XML_ESCAPES) if _XML_MARKS.search(text) else text


def line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def quoted(text: str) -> str:
    """Return a string of Hugin or Netica."""
    return f'"{text.translate(_ESCAPES)}"'


def unquoted(value: str) -> str:
    """Return the text of such a string, in which a backslash may also continue a line. A bare word is its own text."""
    if len(value) < 2 or value[0] != '"' or value[-1] != '"':
        return value
    meanings = {"n": "\n", "r": "\r", None: ""}
    return _ESCAPE.sub(lambda found: meanings.get(found[1], found[1]), line_feeds(value[1:-1]))


def number(value: float) -> int | float:
    """Return a whole number as an int."""
    return int(value) if math.isfinite(value) and abs(value) <= 2**53 and value == int(value) else float(value)


def spelt(values: Iterable[float], between: str, infinity: str = "inf") -> str:
    return between.join(str(number(value)) for value in values).replace("inf", infinity)


def position_in(text: str) -> tuple[float, ...]:
    """Return the point or the box that some text gives, or else nothing."""
    with contextlib.suppress(ValueError):
        found = tuple(number(float(word)) for word in _NUMBER.findall(text[:200]))
        if len(found) in (2, 4) and all(map(math.isfinite, found)):
            return found
    return ()


def point_of(position: Sequence[float]) -> tuple[int, int]:
    """Return a point, or the centre of a box, in whole pixels."""
    return round((position[0] + position[-2]) / 2), round((position[1] + position[-1]) / 2)
