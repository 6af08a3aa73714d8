"""The risk of a fit's estimators."""

from .fit import Views


class RiskViews(Views):
    """The risk of a fit's estimators."""
