"""Names and numbers as pictures and pages show them."""

import html
import re

BAR, OBSERVED_BAR, TRACK = "#3b78b5", "#d9822b", "#e6e9ee"
_LONGEST = 60
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def as_text(name: object) -> str:
    """Return markup that shows `name` literally, cut short if it is very long."""
    text = _UNPRINTABLE.sub("\ufffd", str(name))
    return html.escape(text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…")


def percent(p: float) -> str:
    """Return a probability as a percentage, in which only the impossible is 0% and only the certain is 100%."""
    if p in (0, 1):
        return f"{p:.0%}"
    return "&lt;0.1%" if p < 0.0005 else "&gt;99.9%" if p >= 0.9995 else f"{p:.1%}"
