"""Ridge and its relatives."""

from .ordinary import Ridge

__all__ = ["Ridge"]
