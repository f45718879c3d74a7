"""Find the names that the headers declare in namespace factorix itself, outside `detail`."""

import re
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[1] / "cpp" / "include" / "factorix"
NOISE = r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|(?<!\w)'(?:\\.|[^'\\])'|^[ \t]*#(?:\\\n|[^\n])*|\[\[[^\]]*\]\]"""


def declared(head):
    """The names that a declaration introduces, given its text up to a brace or a semicolon."""
    head = head.replace("<<", "")
    for brackets, mark in ((r"\([^()]*\)", "@"), (r"<[^<>]*>", " ")):
        while re.search(brackets, head):
            head = re.sub(brackets, mark, head)
    if found := re.search(r"\b(?:struct|class|enum|using|namespace) +(?:class +)?(\w+)", head):
        return [found[1]]
    if "operator" in head or head.startswith("static_assert"):
        return []
    if "=" in head.split("@")[0]:  # constants
        return re.findall(r"(\w+) *=", head)
    return re.findall(
        r"(?<![:\w])([A-Za-z_]\w*) *$", head.split("@")[0]
    )  # not a member that is defined outside its class


def public_names():
    """Each name, with a file that declares it."""
    names = {}
    for path in sorted(INCLUDE.rglob("*.[hi]pp")):
        text = re.sub(NOISE, " ", path.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)
        scopes, head, parentheses = [], "", 0
        for token in re.split(r"([{};()])", text):
            parentheses += (token == "(") - (token == ")")
            if token not in ("{", "}", ";") or parentheses:
                head += token
                continue
            head = " ".join(head.split())
            if token != "}" and scopes == ["namespace factorix"] and head not in ("", "namespace detail"):
                names |= dict.fromkeys(set(declared(head)) - {"detail"}, path.relative_to(INCLUDE).as_posix())
            scopes = [*scopes, head] if token == "{" else scopes[:-1] if token == "}" else scopes
            head = ""
    return names
