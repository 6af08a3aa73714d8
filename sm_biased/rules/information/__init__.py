"""Rules that use non-sample information."""

from .bayes import Bayes, GPrior
from .inequality import Inequality, InequalityStein
from .mixed import Ellipsoid, Mixed
from .restricted import Restricted

__all__ = ["Bayes", "Ellipsoid", "GPrior", "Inequality", "InequalityStein", "Mixed", "Restricted"]
