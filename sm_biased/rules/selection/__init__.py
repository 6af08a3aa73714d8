"""Pre-test and variable-selection rules."""

from .pretest import Pretest

__all__ = ["Pretest"]
