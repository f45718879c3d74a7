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
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.base import compute, persist
from dask.delayed import delayed

from . import _core
from .arguments import Floats
from .data.encoding import Encoded
from .data.sources import as_table
from .data.table import Table

if TYPE_CHECKING:
    from .engines import Engine
    from .learning.rows import EStep, Job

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
        job: Job = _unpacked(parcel)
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


def distributed_e_step(job: Job, frame: Any) -> EStep:
    """Return the E-step over the partitions of a Dask DataFrame."""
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


def _infer_partition(
    frame: Any, parcel: bytes, wanted: list[int], columns: list[str], partition_info: Any = None
) -> Any:
    import pandas as pd

    engine: Engine = _unpacked(parcel)
    query = [engine._names.var(i) for i in wanted]
    batch = engine.infer_batch(_table(frame, partition_info["number"] if partition_info else 0), query=query)
    log_z = [batch.log_z] if columns[0] == "log_z" else []
    numbers = np.column_stack([*log_z, *map(batch.marginal, query)])
    return pd.DataFrame(numbers, index=frame.index, columns=columns).assign(impossible=batch.impossible)


def infer_batch(engine: Engine, frame: Any, query: Any = None) -> Any:
    """Return a lazy Dask DataFrame with the index of `frame`.

    Its columns are "log_z", if the method gives it; "NAME=STATE" for each state of each variable in `query`; and
    "impossible".
    """
    import pandas as pd

    names = engine._names
    wanted = list(range(len(names))) if query is None else list(dict.fromkeys(names.indices(query)))
    columns = ["log_z"] if _core.gives_log_z(engine.method) else []
    columns += [f"{names.key(i)}={state}" for i in wanted for state in names.states(i)]
    meta = pd.DataFrame(columns=columns, index=frame._meta.index, dtype=float).assign(impossible=np.zeros(0, bool))
    return frame.map_partitions(_infer_partition, _delayed(pickle.dumps(engine)), wanted, columns, meta=meta)
