"""BLAS gets its threads back, whatever ends a call."""

import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info, threadpool_limits

from sm_biased.utility import threads
from sm_biased.utility.threads import one_blas_thread


def counts():
    return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}


def nested():
    with one_blas_thread(), one_blas_thread() as offered:
        return offered


def interrupt_at(line):
    """The exception that ends `nested` on reaching so many lines, if it has that many."""
    reached = itertools.count()

    def trace(frame, event, argument):
        is_ours = frame.f_code.co_filename == threads.__file__
        if event == "line" and is_ours and next(reached) == line:
            raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        nested()
    except KeyboardInterrupt as error:
        return error
    finally:
        sys.settrace(before)
    return None


def test_an_interrupt_at_any_line_is_made_good_by_the_next_call(monkeypatch):
    # Unlike a real signal, tracing can strike between a lock's block and its release.
    monkeypatch.setattr(threads, "_lock", threading.RLock())
    with threadpool_limits(2, "blas"):
        line = 0
        while error := interrupt_at(line):  # A notebook, too, keeps the traceback alive.
            assert nested() == 2 and counts() == {2}, error.__traceback__
            line += 1
    assert line > 20


def test_the_last_of_several_calls_gives_the_threads_back():
    with threadpool_limits(2, "blas"):
        with one_blas_thread(), ThreadPoolExecutor(4) as pool:
            assert set(pool.map(lambda _: nested(), range(200))) == {2}
            assert counts() == {1}
        assert counts() == {2}
