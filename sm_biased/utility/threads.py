"""Our use of BLAS's threads.

On the thin blocks of a tall regression they only get in each other's way. So BLAS is held to one
thread while we work, and as many of our own take a range of the rows each.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar
from weakref import WeakSet

import scipy.linalg  # noqa: F401 (its own BLAS must be loaded before they are listed)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

# From this many columns BLAS's own threads do well.
WIDE = 256
CELLS_PER_THREAD = 1_000_000  # With fewer, starting a thread costs more than it saves.

_is_sharing = ContextVar("within over_ranges", default=False)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


# BLAS's threads are shared by the whole process, so the calls under way must share a record.
_lock = threading.RLock()
_holds: WeakSet[Any] = WeakSet()
_taken: list[int] = []  # Each library's threads, from before we took them until they are back.


@contextmanager
def one_blas_thread(width: int = 0) -> Iterator[int]:
    """Hold BLAS to one thread unless the work is wide. Yields how many we may use instead."""
    if width >= WIDE:
        return (threads for threads in [1])
    hold = _hold()
    with _lock:
        _holds.add(hold)
    return hold


def _hold() -> Iterator[int]:
    """Take the threads, and give them back unless another call still holds them.

    A count of the calls would be wrong for good after a KeyboardInterrupt between two lines. This
    asks each whether it is still waiting at its ``yield``, and what one leaves the next restores.
    """
    libraries = _blas().lib_controllers
    try:
        with _lock:
            _taken[:] = _taken or [library.get_num_threads() for library in libraries]
            for library, count in zip(libraries, _taken):
                if count > 1:
                    library.set_num_threads(1)
            threads = min(_taken, default=1)
        yield threads
    finally:
        with _lock:
            if not any(hold.gi_suspended for hold in _holds):
                for library, count in zip(libraries, _taken):
                    if count > 1:
                        library.set_num_threads(count)
                _taken.clear()


def over_ranges(work: Callable[[slice], T], rows: int, width: int) -> list[T]:
    """``work`` on a few consecutive ranges that cover the rows, side by side."""
    with one_blas_thread(width) as threads:
        threads = 1 if _is_sharing.get() else threads
        count = max(min(threads, rows * width // CELLS_PER_THREAD), 1)
        if count == 1:
            return [work(slice(0, rows))]
        edges = [rows * part // count for part in range(count + 1)]

        def run(span: slice) -> T:
            _is_sharing.set(True)
            return work(span)

        first, *others = (slice(*pair) for pair in pairwise(edges))
        with ThreadPoolExecutor(len(others)) as pool:
            # The context also carries numpy's handling of floating-point errors.
            waiting = [pool.submit(copy_context().run, run, span) for span in others]
            return [copy_context().run(run, first), *(one.result() for one in waiting)]
