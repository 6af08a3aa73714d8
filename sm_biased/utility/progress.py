"""A progress bar for work that turns out to be long."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")
PATIENCE_SECONDS = 3


def with_progress(
    steps: Iterable[T], total: int | None, label: str, shown: bool = True
) -> Iterable[T]:
    """The same steps, with a bar once they have taken a few seconds, if tqdm is installed."""
    try:
        from tqdm import tqdm
    except ImportError:
        return steps
    return tqdm(steps, label, total, leave=False, delay=PATIENCE_SECONDS, disable=not shown)
