"""A Dask DataFrame as a source: each pass is a tree of tasks whose leaves are the partitions."""

from __future__ import annotations

import io
import pickle
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd
from patsy.util import no_pickling

from ...utility.checks import import_extra
from ...utility.progress import with_progress
from ..columns import get_column
from .sources import ChunkError, Pass, Source, T, naming_chunk

if TYPE_CHECKING:
    from dask.delayed import Delayed
    from distributed import Client

FAN_IN = 8  # The summaries that one task merges.

# A count of rows, and the packed summary of those rows if there are any.
PackedPart = tuple[int, bytes | None]


class Partitions(Source):
    """Runs on whichever scheduler Dask is set to, such as that of an open ``Client``."""

    def example(self) -> pd.DataFrame:
        return import_extra("dask.dataframe.utils", "dask").make_meta(self.data)

    def _fold(self, job: Pass[T]) -> tuple[int, Any]:
        dask = import_extra("dask", "dask")
        example = self.example()
        wanted = {get_column(example, label).name for label in [*job.columns, *self.recipe.columns]}
        # In any other order than the frame's own, Dask fails after categorize().
        frames = self.data[[label for label in example.columns if label in wanted]].to_delayed()
        packed = dask.delayed(_pack(job))
        level = leaves = [dask.delayed(_read)(packed, f, n) for n, f in enumerate(frames)]
        while len(level) > 1:
            starts = range(0, len(level), FAN_IN)
            level = [dask.delayed(_merge)(packed, *level[n : n + FAN_IN]) for n in starts]
        root = dask.delayed(_finish)(packed, level[0])
        client = getattr(dask.base.get_scheduler(), "__self__", None)
        if hasattr(client, "scheduler_info"):
            count, result = self._on_cluster(client, root, leaves, job.label)
        else:
            count, result = self._on_this_machine(root, leaves, job.label)
        return count, result and pickle.loads(result)

    def _on_cluster(
        self, client: Client, root: Delayed, leaves: list[Delayed], label: str
    ) -> PackedPart:
        from dask import delayed
        from distributed import as_completed

        # Watching a marker after each leaf, and not the leaf, lets the cluster free its result.
        markers = [delayed(bool)(leaf) for leaf in leaves]
        answer, *futures = client.compute([root, *markers])
        numbers = {future.key: number for number, future in enumerate(futures)}
        finished = as_completed(futures, loop=client.loop)
        try:
            for future in with_progress(finished, len(futures), label, self.progress):
                if future.status == "error":
                    with naming_chunk(f"partition {numbers[future.key]}"):
                        future.result()
            return answer.result()
        finally:
            client.cancel([answer, *futures])

    def _on_this_machine(self, root: Delayed, leaves: list[Delayed], label: str) -> PackedPart:
        from dask.callbacks import Callback

        waiting = {leaf.key: (number, leaf) for number, leaf in enumerate(leaves)}
        ticks: Iterator[Delayed] = iter(with_progress(leaves, len(leaves), label, self.progress))

        def note(key: Hashable, *_: object) -> None:
            if waiting.pop(key, None):
                next(ticks)

        try:
            with Callback(posttask=note):
                return root.compute()
        except ChunkError:
            raise
        except Exception:
            # These schedulers do not say which partition failed to load, so try those left.
            for number, leaf in waiting.values():
                with naming_chunk(f"partition {number}"):
                    leaf.compute()
            raise


def _read(job: bytes, frame: pd.DataFrame, number: int) -> PackedPart:
    where = f"partition {number}"
    with naming_chunk(where):
        return len(frame), _pack(pickle.loads(job).read(frame, where)) if len(frame) else None


def _merge(job: bytes, *parts: PackedPart) -> PackedPart:
    merge, total = pickle.loads(job).merge, None
    for summary in (pickle.loads(summary) for _, summary in parts if summary):
        total = summary if total is None else merge(total, summary)
    return sum(count for count, _ in parts), None if total is None else _pack(total)


def _finish(job: bytes, part: PackedPart) -> PackedPart:
    count, summary = part
    return count, summary and _pack(pickle.loads(job).finish(pickle.loads(summary)))


def _pack(value: object) -> bytes:
    """Bytes, which Dask leaves alone and from which every task, even a thread, gets a copy."""

    class Pickler(import_extra("cloudpickle", "dask").Pickler):  # type: ignore[misc]
        def reducer_override(self, item: object) -> object:
            # patsy's contrasts refuse to be pickled, but their attributes are plain data.
            if getattr(type(item), "__getstate__", None) is no_pickling:
                return object.__new__, (type(item),), vars(item)
            return super().reducer_override(item)

    buffer = io.BytesIO()
    Pickler(buffer).dump(value)
    return buffer.getvalue()
