"""Dask DataFrames. Rows stay on their workers, each worker plans once, and only sufficient statistics move.

Every step is an ordinary task, so Dask does again whatever a lost worker held. Sums are taken in the order of the
partitions, so the answer does not depend on which worker did what.
"""

from __future__ import annotations

import functools
import operator
import pickle
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from dask.base import compute, persist
from dask.delayed import delayed

from . import _core
from .arguments import Floats
from .data.encoding import Encoded
from .data.sources import as_table
from .data.table import Table
from .frames import pandas

_delayed: Any = delayed
_compute: Any = compute
_persist: Any = persist
_FAN_IN = 16
_unpacking = threading.Lock()


@functools.lru_cache(maxsize=4)
def _cached(parcel: bytes) -> Any:
    return pickle.loads(parcel)


def _unpacked(parcel: bytes) -> Any:
    """Return this process's one copy of an engine or a job, along with its plan."""
    with _unpacking:
        return _cached(parcel)


def _table(frame: Any, partition: int) -> Table:
    table = as_table(frame)
    table.source = f"partition {partition}"
    return table


def map_tables(function: Callable[[Table], Any], frame: Any) -> Sequence[Any]:
    """Return what a function makes of each partition."""
    results: Sequence[Any] = _compute(
        *(_delayed(function)(_delayed(_table)(part, k)) for k, part in enumerate(frame.to_delayed()))
    )
    return results


class _Partition:
    """A partition's cells as state numbers. Its training set is made again if Dask moves it."""

    def __init__(self, parcel: bytes, frame: Any, number: int) -> None:
        job = _unpacked(parcel)
        encoder, self.weights = job.match(_table(frame, number))
        encoded = encoder.all()
        narrow = np.min_scalar_type(-int(job.model._names.counts.max(initial=1)))
        self.rows, self.variables = encoded.rows, encoded.variables
        self.columns = [column.astype(narrow) for column in encoded.columns]
        self.set: _core.TrainingSet | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"set": None}

    def __sizeof__(self) -> int:
        return 6 * sum(column.nbytes for column in self.columns)  # with the training set, so that Dask can spill

    def statistics(self, parcel: bytes, first_row: int, numbers: Floats) -> _core.Statistics:
        if self.set is None:
            rows = _unpacked(parcel).new_set()
            columns = [column.astype(np.int32) for column in self.columns]
            rows.add(Encoded(self.rows, self.variables, columns).cases(self.weights), first_row)
            self.set = rows
        return self.set(numbers)


def _total(*parts: _core.Statistics) -> _core.Statistics:
    return functools.reduce(operator.add, parts)


def distributed_e_step(job: Any, frame: Any) -> Callable[[Floats], _core.Statistics]:
    """Return the E-step of a fit's `Job` over the partitions of a Dask DataFrame."""
    parcel = _delayed(pickle.dumps(job))
    parcel, *parts = _persist(parcel, *(_delayed(_Partition)(parcel, p, k) for k, p in enumerate(frame.to_delayed())))
    first_rows = np.cumsum([0, *_compute(*(part.rows for part in parts))]).tolist()

    def statistics(numbers: Floats) -> _core.Statistics:
        tables = _delayed(numbers)
        sums = [_delayed(_Partition.statistics)(part, parcel, row, tables) for part, row in zip(parts, first_rows)]
        while len(sums) > 1:
            sums = [_delayed(_total)(*sums[k : k + _FAN_IN]) for k in range(0, len(sums), _FAN_IN)]
        total: _core.Statistics = sums[0].compute()
        return total

    return statistics


def _frame_of(arrays: Sequence[Any], columns: Sequence[tuple[str, type]], index: Any) -> Any:
    return pandas().DataFrame(dict(enumerate(arrays)), index).set_axis([name for name, _ in columns], axis=1)


def _answer_partition(
    frame: Any, parcel: bytes, columns: Sequence[tuple[str, type]], partition_info: Any = None
) -> Any:
    table = _table(frame, partition_info["number"] if partition_info else 0)
    return _frame_of(_unpacked(parcel)(table), columns, frame.index)


def map_rows(answer: Callable[[Table], Sequence[Any]], frame: Any, columns: Sequence[tuple[str, type]]) -> Any:
    """Return a lazy Dask DataFrame with the index of `frame`, whose `columns` are what `answer` makes of each part."""
    meta = _frame_of([np.zeros(0, dtype) for _, dtype in columns], columns, frame._meta.index)
    return frame.map_partitions(
        functools.partial(_answer_partition, columns=columns), _delayed(pickle.dumps(answer)), meta=meta
    )
