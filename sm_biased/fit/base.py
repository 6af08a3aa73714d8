"""What the estimators of one fit share, whatever the source of the base estimate."""

from dataclasses import dataclass, replace
from typing import ClassVar, TypeAlias

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import ModelWarning

from ..core.design import Design
from ..core.outcome import Outcome
from ..covariance.residual_check import ResidualCheck
from ..utility.arrays import FloatArray

# Results carry labels just when the input did.
Labelled: TypeAlias = pd.Series | pd.DataFrame | FloatArray


class InferenceWarning(ModelWarning):
    """Inference asked for by name that ignores bias or the choice made from the data."""


class SingularDesignWarning(ModelWarning):
    """Some columns of the design are combinations of others."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """The design, and the base estimate's outcome under the chosen covariance."""

    design: Design
    outcome: Outcome
    alpha: float
    labelled: bool = True
    has_default_estimators: bool = False
    base_name: ClassVar[str] = "base"

    @property
    def covariance_label(self) -> str:
        """The covariance as a table names it."""
        raise NotImplementedError

    @property
    def residual_check(self) -> ResidualCheck | None:
        """Whether the covariance is tenable. None if it should have been checked and was not."""
        return ResidualCheck()

    @property
    def has_unknown_variances(self) -> bool:
        """Whether some coefficients' errors may be of any size, as a cluster's own effect's may."""
        return False

    @property
    def sample_note(self) -> str:
        """What a paper's table says of the data."""
        return "" if self.design.nobs is None else f"{self.design.nobs} observations. "

    @property
    def risk_outcome(self) -> Outcome:
        """The outcome with the covariance by which risks are judged, whatever the rules saw."""
        check = self.residual_check
        return (
            replace(self.outcome, robust=check.robust) if check and check.robust else self.outcome
        )

    def by_name(self, values: np.ndarray, columns: list[str] | None = None) -> Labelled:
        """A copy of an array with a row per coefficient, labelled if the input was."""
        return self._label(values, self.design.layout.index, columns)

    def _label(self, values: np.ndarray, index: pd.Index, columns: list[str] | None) -> Labelled:
        if not self.labelled:
            return np.array(values)
        if values.ndim == 1:
            return pd.Series(values, index, copy=True)
        return pd.DataFrame(values, index, columns, copy=True)
