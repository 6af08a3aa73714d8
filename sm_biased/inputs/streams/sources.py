"""Rows that can be read more than once, a chunk at a time."""

import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pandas as pd

from ...utility.progress import with_progress
from ..columns import to_frame
from ..labels import ChunkError
from ..variables import Recipe

T = TypeVar("T")


@contextmanager
def naming_chunk(where: str) -> Iterator[None]:
    """Name the chunk in any error that does not name one yet."""
    try:
        yield
    except ChunkError:
        raise
    except Exception as error:
        kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
        raise ChunkError(f"In {where} (counting from 0): {kind}{error}") from error


@dataclass(frozen=True, eq=False)
class Pass(Generic[T]):
    """One reading of a source.

    ``read`` summarises a chunk, and is told what to call it in errors; only ``columns`` need be
    loaded. ``merge`` joins the summaries of neighbouring chunks. ``finish`` turns the summary of
    them all into the result; under Dask it runs on a worker, so only the result reaches the client.
    No more than ``most_held`` summaries wait to be joined, which matters if they are large.
    """

    label: str
    columns: list[Hashable]
    read: Callable[[pd.DataFrame, str], T]
    merge: Callable[[T, T], T]
    finish: Callable[[T], Any] = lambda summary: summary
    most_held: int = 64


class Source(ABC):
    """The user's ``data``, and the ``recipe`` by which to read each chunk."""

    def __init__(self, data: Any, recipe: Recipe, progress: bool):
        self.data, self.recipe, self.progress = data, recipe, progress
        self._count: int | None = None

    def run(self, job: Pass[T]) -> Any:
        """The finished summary of all the rows, or None if there are none."""
        count, result = self._fold(job)
        if self._count not in (None, count):
            raise RuntimeError(
                f"The data have changed since they were first read: they had {self._count:,} rows "
                f"and now have {count:,}. A function must open its source afresh and give the same "
                "rows at every call. If the data did change, make the statistics again."
            )
        self._count = count
        return result

    @abstractmethod
    def example(self) -> pd.DataFrame:
        """A frame that has the data's columns."""

    @abstractmethod
    def _fold(self, job: Pass[T]) -> tuple[int, Any]:
        """The number of rows, and what `run` returns."""


class Whole(Source):
    """One table in memory."""

    def example(self) -> pd.DataFrame:
        return to_frame(self.data)

    def _fold(self, job: Pass[T]) -> tuple[int, Any]:
        frame = self.example()
        return len(frame), job.finish(job.read(frame, "the data")) if len(frame) else None


class Chunks(Source):
    """A function that returns an iterator of frames."""

    _begun: Iterator[tuple[str, pd.DataFrame]] | None = None

    def example(self) -> pd.DataFrame:
        # The next pass carries on from here, so that the first chunk is not read twice.
        frames = self._frames()
        for first in frames:
            self._begun = itertools.chain(iter([first]), frames)
            return first[1]
        raise ValueError("There are no rows to fit: the chunks are empty, or there are none.")

    def _frames(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each chunk that has rows, with its name."""
        chunks = self.data() if callable(self.data) else self.data
        if not isinstance(chunks, Iterable) or hasattr(chunks, "columns"):
            raise TypeError(
                "The function must return an iterator of DataFrames, as pd.read_csv does with "
                f"chunksize=; got {type(chunks).__name__}."
            )
        chunks, end = iter(chunks), object()
        for where in map("chunk {}".format, itertools.count()):
            with naming_chunk(where):
                if (chunk := next(chunks, end)) is end:
                    return
                if not (hasattr(chunk, "columns") or isinstance(chunk, dict)):
                    raise ValueError(f"A chunk must be a DataFrame; got {type(chunk).__name__}.")
                frame = to_frame(chunk)
            if len(frame):
                yield where, frame

    def _fold(self, job: Pass[T]) -> tuple[int, Any]:
        frames, self._begun = self._begun or self._frames(), None
        count, stack = 0, []
        steps = with_progress(frames, None, job.label, self.progress)
        for number, (where, frame) in enumerate(steps, start=1):
            count += len(frame)
            with naming_chunk(where):
                stack.append(job.read(frame, where))
            # Merge summaries of equally many chunks, as a binary counter carries. That keeps
            # rounding errors small, and spares merging many clusters into each new chunk.
            while len(stack) > (1 if number % 2 == 0 else job.most_held):
                stack[-2:], number = [job.merge(*stack[-2:])], number // 2
        while len(stack) > 1:
            stack[-2:] = [job.merge(*stack[-2:])]
        return count, job.finish(stack[0]) if stack else None


def is_dask(data: object) -> bool:
    """Whether this is a Dask DataFrame, told without importing Dask."""
    return hasattr(type(data), "to_delayed") and hasattr(data, "columns")


def is_chunked(data: object) -> bool:
    """Whether the data come in pieces. Pieces that can be read only once are refused."""
    if isinstance(data, Iterator):
        raise TypeError(
            f"A {type(data).__name__} can be read only once, and the data may be needed again. "
            "Pass a function that makes it, such as lambda: pd.read_csv(path, chunksize=100_000)."
        )
    if isinstance(data, str | os.PathLike):
        raise TypeError(
            f"data must be a DataFrame, a function or a Dask DataFrame; got the path {data!r}. "
            "Pass a function that reads it, such as lambda: pd.read_csv(path, chunksize=100_000)."
        )
    return is_dask(data) or callable(data) or isinstance(data, list | tuple)
