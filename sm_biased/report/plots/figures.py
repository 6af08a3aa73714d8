"""The plots that the result classes call."""

from .coefficients import plot_coefficients
from .collinearity import plot_collinearity
from .risk import plot_risk

__all__ = ["plot_coefficients", "plot_collinearity", "plot_risk"]
