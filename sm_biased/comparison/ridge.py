"""The ridge path of a fit."""

from .fit import Views


class RidgeViews(Views):
    """The ridge path of a fit."""
