"""The decoder as users call it."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..arguments import Floats, floats, whole_number
from ..errors import ConvergenceWarning, InvalidInput
from ..labelled import aligned, in_order, is_pandas
from ..progress import ProgressLike, watched
from .exact import Bits, ExactDecoder
from .matrices import BinaryMatrix, Labels, bits_of, read_code, read_matrix

_NONE = np.zeros(0, np.uint8)


@dataclass(frozen=True, eq=False)
class Decoding:
    """What a decoder found. Each array has a row for each shot.

    Attributes
    ----------
    bits : ndarray or None
        The error, or the code word. Exact decoding of observables sums over the bits, and gives none.
    observables : ndarray or None
        Their values, if the decoder has any.
    satisfied : ndarray
        Whether the shot's checks hold, as they always do unless OSD is off.
    converged : ndarray
        Whether belief propagation met them with no help from OSD.
    iterations : ndarray
        The sweeps that it took.
    llr : ndarray or None
        With ``soft=True``, ln P(0) / P(1) for each bit: the beliefs after the last sweep, or the exact posterior.
    probability : ndarray or None
        From exact decoding, the posterior probability that the answer is right.
    """

    bits: Bits | None
    observables: Bits | None
    satisfied: NDArray[np.bool_]
    converged: NDArray[np.bool_]
    iterations: NDArray[np.uint32]
    llr: NDArray[np.floating[Any]] | None = None
    probability: Floats | None = None

    def __repr__(self) -> str:
        return f"<Decoding of {len(self.satisfied)} shots: {self.satisfied.sum()} meet their checks>"


class Decoder:
    """Decodes batches of syndromes, or of received words, of a binary linear code.

    Parameters
    ----------
    checks : array_like, sparse matrix, path, stim.DetectorErrorModel or stim.Circuit
        The parity-check matrix, with a row for each check; or an alist or .dem file. An error model brings its own
        priors and observables.
    priors : float or array_like, optional
        Each bit's chance of being 1. It may be left out if every call gives `llr`.
    observables : array_like or sparse matrix, optional
        A row for each parity of the bits that is wanted in their place, such as a quantum code's logical operators.
    method : {"bp", "jtree"}
        Sum-product belief propagation, then ordered-statistics decoding (OSD) where it fails. Or exact maximum
        likelihood, of the observables if there are any, for a code whose junction tree fits in `memory_limit`.
    max_iter : int
        Most sweeps for one shot.
    osd_order : int or None
        0 solves the checks with the most doubtful bits. A higher order also tries each other bit, and each pair of
        that many. None turns OSD off.
    threads : int
        Most threads to use; 0 for one on each processor.

    Examples
    --------
    >>> hamming = [[1, 0, 1, 0, 1, 0, 1], [0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1, 1]]
    >>> fx.Decoder(hamming, 0.01).decode_batch([[0, 1, 0], [0, 0, 1]])
    array([[0, 1, 0, 0, 0, 0, 0],
           [0, 0, 0, 1, 0, 0, 0]], dtype=uint8)
    """

    def __init__(
        self,
        checks: Any,
        priors: Any = None,
        observables: Any = None,
        *,
        method: Literal["bp", "jtree"] = "bp",
        max_iter: int = 30,
        osd_order: int | None = 10,
        threads: int = 0,
        memory_limit: float | str | None = None,
    ) -> None:
        if method not in ("bp", "jtree"):
            raise InvalidInput(f"a decoder's method must be 'bp' or 'jtree', not {method!r}")
        if memory_limit is not None and method != "jtree":
            raise InvalidInput("memory_limit is for method 'jtree'")
        code = read_code(checks)
        self._checks, self._observables, bits = code.checks, code.observables, code.checks.columns
        if observables is not None:
            self._observables = read_matrix(observables, "the observables", code.checks.column_labels)
            if self._observables.columns != bits:
                raise InvalidInput(
                    f"the observables need a column for each of the {bits} bits, not {self._observables.columns}"
                )
        self._priors = code.priors if priors is None else _checked_priors(priors, code.checks)
        self._method, self._memory_limit, self._threads = method, memory_limit, whole_number(threads, "threads")
        self._max_iter = whole_number(max_iter, "max_iter", 1, 2**32 - 1)
        self._osd_order = None if osd_order is None else whole_number(osd_order, "osd_order")
        self._plan()

    def _plan(self) -> None:
        chances = np.full(self.num_bits, 0.5) if self._priors is None else self._priors
        with np.errstate(divide="ignore"):
            self._llr = np.log1p(-chances) - np.log(chances)
        wanted = self._observables or BinaryMatrix(np.zeros(1, np.int64), np.zeros(0, np.int64), self.num_bits)
        options = self._max_iter, self._osd_order, self._threads
        self._core = _core.Decoder(
            self._checks.starts, self._checks.ones, self._llr, wanted.starts, wanted.ones, *options
        )
        self._trees: dict[bool, ExactDecoder] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("_llr", "_core", "_trees")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._plan()

    @property
    def num_checks(self) -> int:
        """The length of a syndrome."""
        return self._checks.rows

    @property
    def num_bits(self) -> int:
        """The length of a word, or the number of an error model's distinct errors."""
        return self._checks.columns

    def decode_batch(self, syndromes: Any = None, *, llr: Any = None, progress: ProgressLike = False) -> Bits:
        """Return a row for each shot: its observables if the decoder has any, and otherwise its bits.

        Parameters
        ----------
        syndromes : array_like, shape (shots, checks), optional
            By default all are zero, so that the answers are code words.
        llr : array_like, shape (shots, bits), optional
            Each shot's own ln P(0) / P(1) for each bit, in place of the priors. 0 is an erasure.

        Raises
        ------
        ImpossibleEvidence
            If no bits have some row's syndrome. With OSD off, shots that fail their checks give a warning instead.
        """
        found = self._solve(syndromes, llr, self._observables is None, False, progress)
        if self._osd_order is None and not found.satisfied.all():
            failed = np.flatnonzero(~found.satisfied)
            message = f"{len(failed)} shots fail their checks, first row {failed[0]}; `solve` lists them"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        answer = found.bits if self._observables is None else found.observables
        assert answer is not None
        return answer

    def decode(self, syndrome: Any = None, *, llr: Any = None) -> Bits:
        """Return `decode_batch`'s answer for a single shot. Many are far quicker in one batch."""
        syndromes, ratios = (
            None if one is None else one.to_frame().T if is_pandas(one) and one.ndim == 1 else [one]
            for one in (syndrome, llr)
        )
        return self.decode_batch(syndromes, llr=ratios)[0]  # type: ignore[no-any-return]

    def solve(
        self, syndromes: Any = None, *, llr: Any = None, soft: bool = False, progress: ProgressLike = False
    ) -> Decoding:
        """Decode as `decode_batch` does, and return all that is known of each shot; with `soft`, its beliefs too."""
        return self._solve(syndromes, llr, True, soft, progress)

    def _shots(self, syndromes: Any, llr: Any) -> tuple[int, Bits | None, Floats | None]:
        if llr is None and (syndromes is None or self._priors is None):
            raise InvalidInput("give syndromes or llr" if syndromes is None else "a decoder with no priors needs llr")
        if syndromes is not None:
            given = _rows(syndromes, self._checks.row_labels, self.num_checks, "the syndromes")
            syndromes = bits_of(given, "the syndromes")
        if llr is not None:
            llr = floats(_rows(llr, self._checks.column_labels, self.num_bits, "llr"), "llr")
        if syndromes is not None and llr is not None and len(syndromes) != len(llr):
            raise InvalidInput(f"there are {len(syndromes)} rows of syndromes, but {len(llr)} of llr")
        return len(llr if syndromes is None else syndromes), syndromes, llr

    def _solve(self, syndromes: Any, llr: Any, bits: bool, soft: bool, progress: ProgressLike) -> Decoding:
        count, syndromes, llr = self._shots(syndromes, llr)
        if self._method == "jtree":
            return self._exactly(
                np.zeros((count, self.num_checks), np.uint8) if syndromes is None else syndromes, llr, soft
            )
        given = _NONE if syndromes is None else syndromes, _NONE if llr is None else llr
        found, observables, flags, sweeps, beliefs = watched(
            progress, lambda listener: self._core.decode(count, *given, bits, soft, listener)
        )
        converged = flags.view(np.bool_)
        return Decoding(
            found.reshape(count, self.num_bits) if bits else None,
            None if self._observables is None else observables.reshape(count, self._observables.rows),
            converged | (self._osd_order is not None),
            converged,
            sweeps,
            beliefs.reshape(count, self.num_bits) if soft else None,
        )

    def _exactly(self, syndromes: Bits, llr: Floats | None, soft: bool) -> Decoding:
        bits_of(syndromes.view(np.int8), "the syndromes")
        if llr is not None and np.isnan(llr).any():
            raise InvalidInput(f"row {np.isnan(llr).any(axis=1).argmax()} of the log-likelihood ratios has NaN")
        if (key := llr is None) not in self._trees:
            options = {"threads": self._threads, "memory_limit": self._memory_limit}
            self._trees[key] = ExactDecoder(
                self._checks, self._observables, self._llr if key else np.zeros(self.num_bits), **options
            )
        tree, held = self._trees[key], np.ones(len(syndromes), np.bool_)
        likeliest = tree.likeliest_bits if self._observables is None else tree.likeliest_observables
        answer, probability = likeliest(syndromes, llr)
        bits, observables = (answer, None) if self._observables is None else (None, answer)
        beliefs = tree.llr(syndromes, llr) if soft else None
        return Decoding(bits, observables, held, held.copy(), np.zeros(len(held), np.uint32), beliefs, probability)

    def __repr__(self) -> str:
        observables = "" if self._observables is None else f", {self._observables.rows} observables"
        return f"<Decoder by {self._method}: {self.num_checks} checks, {self.num_bits} bits{observables}>"


def _checked_priors(priors: Any, checks: BinaryMatrix) -> Floats:
    if isinstance(priors, Mapping):
        priors = aligned(priors, [None], [checks.column_labels or range(checks.columns)], "the priors")
    chances = floats(in_order(priors, checks.column_labels, "the priors"), "the priors")
    if chances.shape not in ((), (checks.columns,)):
        raise InvalidInput(
            f"the priors must be one number, or one for each of {checks.columns} bits, not shape {chances.shape}"
        )
    chances = np.full(checks.columns, chances)
    if not (fine := (chances >= 0) & (chances <= 1)).all():
        raise InvalidInput(f"the prior of bit {fine.argmin()} is {chances[fine.argmin()]}; each must be from 0 to 1")
    return chances


def _rows(given: Any, labels: Labels, width: int, what: str) -> NDArray[Any]:
    """Return an array with `width` columns, in the order of `labels`."""
    given = in_order(given, labels, what)
    if isinstance(given, list | tuple):
        for row, values in enumerate(given):
            if not hasattr(values, "__len__") or len(values) != width:
                raise InvalidInput(f"row {row} of {what} must have {width} entries, not {values!r:.60}")
        given = np.asarray(given) if given else np.zeros((0, width))
    array = np.asarray(given.toarray() if hasattr(given, "toarray") else given)
    if array.ndim != 2 or array.shape[1] != width:
        raise InvalidInput(
            f"each row of {what} must have {width} entries, for shape (shots, {width}), not {array.shape}"
        )
    return array
