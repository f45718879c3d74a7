"""What people add to a model for other people: titles, comments and layout. None of it changes an answer."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .errors import InvalidType
from .names import Names


@dataclass(slots=True)
class Annotation:
    """The notes on one variable, submodel or model. Each can be changed, and can also be read as ``note["title"]``.

    Attributes
    ----------
    title, comment : str
    position : tuple of numbers
        A point (x, y), or a box (left, top, right, bottom), in pixels from the top left. Empty if there is none.
    colour : str
        Such as ``"#e5f6f7"``.
    submodel : str
        The key in `Annotations.submodels` of the one that holds this.
    state_titles : list of str
        One for each state, if there are any.
    deterministic : bool
        Whether to save the table as a function of the parents, for as long as it is one.
    extras : dict
        By format, whatever else a file said. It is written back only to that format.
    """

    title: str = ""
    comment: str = ""
    position: tuple[float, ...] = ()
    colour: str = ""
    submodel: str = ""
    state_titles: list[str] = field(default_factory=list)
    deterministic: bool = False
    extras: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        return dict(zip(self.__dataclass_fields__, _fields_of(self)))[name]

    def __bool__(self) -> bool:
        return any(_fields_of(self))

    def given(self) -> dict[str, Any]:
        """Return the fields that are not empty."""
        return {name: value for name, value in zip(self.__dataclass_fields__, _fields_of(self)) if value}

    def __repr__(self) -> str:
        return f"Annotation({', '.join(f'{k}={v!r}' for k, v in self.given().items() if k != 'extras')})"


_fields_of = operator.attrgetter(*Annotation.__dataclass_fields__)


@dataclass
class Notes:
    """All the annotations of one model."""

    model: Annotation = field(default_factory=Annotation)
    variables: dict[Hashable, Annotation] = field(default_factory=dict)
    submodels: dict[str, Annotation] = field(default_factory=dict)


class Annotations(Mapping[Any, Annotation]):
    """A model's `Annotation` for each variable. Any variable can be looked up, but only those with notes are listed.

    Examples
    --------
    >>> net = fx.BayesianNetwork({"Dose": [0.5, 0.5]})
    >>> net.annotations["Dose"].title = "Daily dose"
    >>> dict(net.annotations)
    {'Dose': Annotation(title='Daily dose')}
    """

    def __init__(self, names: Names, read: Callable[[], Notes] = Notes) -> None:
        # Most of a file is layout that most programs never look at, so `read` is called only on first use.
        self._names, self._read = names, read
        self._held: Notes | None = None

    @property
    def _notes(self) -> Notes:
        if self._held is None:
            self._held, self._read = self._read(), Notes
        return self._held

    @property
    def model(self) -> Annotation:
        """The notes on the model as a whole."""
        return self._notes.model

    @property
    def submodels(self) -> dict[str, Annotation]:
        """The groups into which the variables are sorted, by identifier."""
        return self._notes.submodels

    def __getitem__(self, key: Any) -> Annotation:
        return self._notes.variables.setdefault(self._names.key(self._names.index(key)), Annotation())

    def __setitem__(self, key: Any, note: Annotation) -> None:
        if not isinstance(note, Annotation):
            raise InvalidType(f"expected an Annotation, not {type(note).__name__}")
        self._notes.variables[self._names.key(self._names.index(key))] = note

    def __contains__(self, key: Any) -> bool:
        return self._names.find(key) is not None and bool(self[key])

    def __iter__(self) -> Iterator[Hashable]:
        return iter([key for key, note in self._notes.variables.items() if note])

    def __len__(self) -> int:
        return sum(map(bool, self._notes.variables.values()))

    def copy(self) -> Annotations:
        """Return annotations that can be changed without changing these."""
        twin = Annotations(self._names, self._read)
        twin._held = copy.deepcopy(self._held)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Annotations:
        return self.copy()

    def __getstate__(self) -> dict[str, Any]:
        return {"_names": self._names, "_read": Notes, "_held": self._notes}

    def __repr__(self) -> str:
        return f"Annotations({dict(self)})"
