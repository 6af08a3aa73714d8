"""Rules that use non-sample information."""

from .restricted import Restricted

__all__ = ["Restricted"]
