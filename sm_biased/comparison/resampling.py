"""Cross-validation, the bootstrap and sensitivity of a fit."""

from .fit import Views


class ResamplingViews(Views):
    """Cross-validation, the bootstrap and sensitivity of a fit."""
