"""What the estimators of one fit share, whatever the source of the base estimate."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, TypeAlias

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import ModelWarning

from ..core.design import Design
from ..core.inference import ols_inference
from ..core.outcome import Outcome
from ..core.robust import RobustCovariance
from ..covariance.residual_check import ResidualCheck
from ..utility.arrays import FloatArray, unit_rows
from ..utility.checks import NotApplicable, listing

if TYPE_CHECKING:
    from .member import Member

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
    def absorbed(self) -> tuple[str, ...]:
        """The names of any absorbed factors."""
        return ()

    @property
    def n_clusters(self) -> tuple[int, ...]:
        """How many clusters there are in each way."""
        return ()

    @property
    def degrees(self) -> FloatArray:
        """Each coefficient's degrees of freedom; NaN if it has no test."""
        df = ols_inference(self.design, self.outcome).reference().df
        return np.where(self.design.identified, df, np.nan)

    @property
    def reference_note(self) -> str:
        """The reference behind a robust fit's tests and intervals, in a few words."""
        robust, df = self.outcome.robust, self.outcome.df_interval
        if robust is None:
            return ""
        textbook, assumes = "normal" if np.isinf(df) else f"t({df:.0f})", robust.calibration.assumes
        if not assumes:
            return f"textbook {textbook} and F, not calibrated"
        if robust.textbook_contrasts:
            return f"textbook {textbook}, as saved; fit again to calibrate it"
        if np.isinf(df):
            return "normal for single contrasts; joint tests are calibrated"
        return f"calibrated for {assumes}"

    @property
    def cautions(self) -> list[str]:
        """Whatever undermines the standard errors. It goes wherever they are printed."""
        design, robust, check, found = self.design, self.outcome.robust, self.residual_check, []
        if check and check.robust:
            found.append(
                f"The residuals show {check.finding}, which the standard errors and tests ignore: "
                f"fit again with {check.advice}."
            )
        if robust is None:
            return found
        unknown = np.isnan(self.degrees + ols_inference(design, self.outcome).standard_errors())
        if (unknown := unknown & design.identified).any():
            names, subject = (
                listing(np.array(design.names)[unknown], 3),
                "each" if unknown.sum() > 1 else "it",
            )
            reason = robust.why_hidden(unit_rows(design.root[unknown]))
            found.append(f"No test or interval for {names}: {subject} {reason}.")
        return found

    @property
    def risk_outcome(self) -> Outcome:
        """The outcome with the covariance by which risks are judged, whatever the rules saw."""
        check = self.residual_check
        return (
            replace(self.outcome, robust=check.robust) if check and check.robust else self.outcome
        )

    def stored_covariance(
        self, members: Collection["Member"], with_draws: bool = True
    ) -> RobustCovariance | None:
        """The robust covariance without rows, with the references that these members use."""
        design, robust = self.design, self.outcome.robust
        if robust is None:
            return None
        owned = [member.rule.hypothesis(design) for member in members]
        hypotheses = list(filter(None, [design.hypothesis(), design.zero_slopes, *owned]))
        for hypothesis in hypotheses:
            with suppress(NotApplicable):
                hypothesis.require_testable(self.outcome)
                hypothesis.reference(self.outcome)
        sharing = (member.inference for member in members if member.inference.robust is robust)
        singles = (hypothesis.basis.T for hypothesis in hypotheses if hypothesis.rank == 1)
        loadings = [design.root, *(one.loadings[:, : design.rank] for one in sharing), *singles]
        return robust.stored(np.unique(np.vstack(loadings), axis=0), with_draws)

    def by_name(self, values: np.ndarray, columns: list[str] | None = None) -> Labelled:
        """A copy of an array with a row per coefficient, labelled if the input was."""
        return self._label(values, self.design.layout.index, columns)

    def _label(self, values: np.ndarray, index: pd.Index, columns: list[str] | None) -> Labelled:
        if not self.labelled:
            return np.array(values)
        if values.ndim == 1:
            return pd.Series(values, index, copy=True)
        return pd.DataFrame(values, index, columns, copy=True)
