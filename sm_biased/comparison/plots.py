"""Plots of a fit."""

from .fit import Views


class PlotViews(Views):
    """Plots of a fit."""
