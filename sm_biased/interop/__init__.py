"""Other libraries' fitted results, read into one record without importing those libraries."""

from .influence import estimate_correlation
from .reader import read_result
from .record import FittedModel

__all__ = ["FittedModel", "estimate_correlation", "read_result"]
