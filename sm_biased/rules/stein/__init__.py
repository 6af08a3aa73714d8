"""Stein rules."""

from .james_stein import Stein

__all__ = ["Stein"]
