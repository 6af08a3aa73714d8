"""Tests that keep their level for another library's robust covariance.

We compute the same covariance from the source's rows, as for a regression of our own, and borrow
its references. Rules still see the source's covariance, and take it as known.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ..core.calibration import RISK_DRAWS, Calibration, variances_along
from ..core.noncentral import MANY, f_critical
from ..core.reference import ContrastReference, Reference
from ..core.robust import RobustCovariance
from ..covariance.saved import load_robust, save_robust
from ..storage.archive import State
from ..utility.arrays import BoolArray, FloatArray, divide, unit_rows
from ..utility.checks import NotApplicable
from .record import FittedModel
from .rows import SERIAL


class _SourceCalibration(Calibration):
    def trace_df(self, basis: FloatArray) -> float:
        with suppress(NotApplicable):
            return min(self.reference(basis).df_denom, MANY)
        return self.df_test


class EqualClusters(_SourceCalibration):
    """Student's and Hotelling's references, which need no rows but assume equal clusters."""

    def __init__(self, count: int):
        super().__init__(count - 1, "equal clusters; unequal ones reject too often")

    def reference(self, basis: FloatArray) -> Reference:
        if (rank := basis.shape[1]) > self.df_test:
            raise NotApplicable(f"There are too few clusters to test {rank} restrictions.")
        return Reference.hotelling(rank, self.df_test)

    def stored(self, contrasts: FloatArray, with_draws: bool = True) -> Calibration:
        return self


@dataclass(eq=False, kw_only=True)
class Borrowed(_SourceCalibration):
    """The calibration of our own fit of the source's rows, applied to the source's scores.

    The source's covariance is ``ratio`` times ``ours``. A contrast c of the source's scores is the
    contrast ``c @ transform`` of ours. If effects absorb the source's constant our fit lacks it,
    and a contrast with a weight ``c @ constant`` on it has no test.
    """

    ours: RobustCovariance
    ratio: float
    transform: FloatArray
    constant: FloatArray

    def has_constant(self, contrasts: FloatArray) -> BoolArray:
        return np.any(np.abs(contrasts @ self.constant) > 1e-6, axis=-1)

    def _basis(self, basis: FloatArray) -> FloatArray:
        return np.linalg.qr(self.transform.T @ basis)[0]

    def contrasts(self, contrasts: FloatArray) -> ContrastReference:
        reference = self.ours.calibration.contrasts(unit_rows(contrasts @ self.transform))
        return reference.rescaled(np.where(self.has_constant(contrasts), np.nan, self.ratio))

    def reference(self, basis: FloatArray) -> Reference:
        return self.ours.calibration.reference(self._basis(basis)).rescaled(self.ratio)

    def batches(self, basis: FloatArray) -> Iterator[FloatArray]:
        return (self.ratio * one for one in self.ours.calibration.batches(self._basis(basis)))

    def hidden_contrasts(self, basis: FloatArray) -> FloatArray:
        if self.has_constant(basis.T).any():
            return basis.T[self.has_constant(basis.T)]
        found = self.ours.calibration.hidden_contrasts(self._basis(basis))
        return unit_rows(found @ np.linalg.pinv(basis.T @ self.transform) @ basis.T)

    def stored(self, contrasts: FloatArray, with_draws: bool = True) -> Calibration:
        return replace(self, ours=self.ours.stored(contrasts @ self.transform, with_draws))


class SourceCovariance(RobustCovariance):
    """A source's covariance of its own scores, which is the identity.

    Risks take it to be wrong by one random factor, distributed so as to give the F test its level.
    """

    def _inflation(self, basis: FloatArray) -> tuple[float, float]:
        """The true variances over the tested ones, and the degrees of freedom of that ratio."""
        with suppress(NotApplicable):
            self.require_informative(basis)
            reference = self.joint_reference(basis, self.calibration.df_test)
            df = min(reference.df_denom, MANY)
            return reference.critical(0.05) / f_critical(0.05, basis.shape[1], df), df
        return 1.0, self.calibration.df_test

    def denoised(self, basis: FloatArray, rest: FloatArray, scale: float) -> FloatArray:
        return np.eye(len(basis)) * self.spectrum(basis)[0].mean() * self._inflation(basis)[0]

    def simulated(self, basis: FloatArray, rest: FloatArray, truth: FloatArray) -> RobustCovariance:
        inflation, df = self._inflation(basis)
        tails = (np.random.default_rng(0).permutation(RISK_DRAWS) + 0.5) / RISK_DRAWS
        factors = special.chdtri(df, tails) / df / inflation
        return self.with_estimates(factors[:, None, None] * truth)

    def tilt(self, basis: FloatArray) -> float:
        # The error of a regression coefficient in a Wishart matrix with Hotelling's df.
        return max(self._inflation(basis)[1] - 2, 1) ** -0.5

    def why_hidden(self, contrasts: FloatArray) -> str:
        if not isinstance(borrowed := self.calibration, Borrowed):
            return super().why_hidden(contrasts)
        if (is_constant := borrowed.has_constant(contrasts)).all():
            return "rests on the mean of the absorbed effects"
        return borrowed.ours.why_hidden(unit_rows(contrasts[~is_constant] @ borrowed.transform))


def source_covariance(
    source: FittedModel, cov: FloatArray, factor: FloatArray
) -> SourceCovariance | None:
    """``cov`` in the coordinates that ``factor`` gives, or None if textbook tests must serve."""
    if source.kind == "classical":
        return None
    try:
        return _rebuilt(source, cov, factor)
    except NotApplicable as error:
        if source.kind in SERIAL or (source.is_stripped and source.n_clusters):
            reason = "it has dropped its data; refit it with them" if source.is_stripped else error
            raise NotApplicable(
                f"The tests of this {source.label} fit cannot be calibrated: {reason}. For the "
                "textbook tests, which can reject far too often, pass calibrate=False to shrink, "
                "or df= to adapt."
            ) from None
    if source.n_clusters is None:
        return None
    return SourceCovariance(factor @ cov @ factor.T, EqualClusters(source.n_clusters))


def _rebuilt(source: FittedModel, cov: FloatArray, factor: FloatArray) -> SourceCovariance:
    """Fit the source's rows ourselves, check that the covariances agree, and borrow from ours."""
    rows = source.rows()
    regressors = rows.instrumented
    fit = rows.regress(regressors @ source.params + rows.residuals, regressors)
    ours, design = fit.outcome.robust, fit.design
    assert ours is not None
    columns = np.array(design.names, dtype=int)
    root, is_shared = np.zeros((len(cov), design.rank)), np.zeros(len(cov), dtype=bool)
    root[columns], is_shared[columns] = design.root, design.identified
    ratio = 1.0
    if len(rows.clusters) < 2:  # With two ways, each library has a factor for each of three terms.
        ratios = divide(np.diag(cov), variances_along(ours.matrix, root), np.inf)[is_shared]
        ratio = float(np.median(ratios))
        # Only the small-sample factor may differ; 2% allows for iterations that stopped short.
        if not (0 < ratio < np.inf and np.median(np.abs(ratios / ratio - 1)) < 0.02):
            raise NotApplicable("its covariance is not the one that its residuals give")
    is_compared, units = np.outer(is_shared, is_shared), np.sqrt(np.abs(np.diag(cov)))
    tested = np.where(is_compared, ratio * root @ ours.estimates @ root.T, cov)
    calibration = Borrowed(
        ours.calibration.df_test,
        ours.calibration.assumes,
        ours=ours,
        ratio=ratio,
        transform=factor @ root,
        constant=(factor * units)[:, ~is_shared],
    )
    reported = factor @ cov @ factor.T
    # Tests use our matrix only where it really differs, as with two ways or a singular jackknife.
    if np.all(np.abs(tested - cov) <= 1e-3 * np.outer(units, units)):
        return SourceCovariance(reported, calibration)
    return SourceCovariance(factor @ tested @ factor.T, calibration, reported=reported)


def coefficient_reference(model: FittedModel, column: int) -> ContrastReference:
    """The null distribution of one coefficient over its standard error."""
    if model.own_reference is not None:
        return model.own_reference.take(column)
    axes = np.eye(len(model.cov))
    factor = divide(axes, np.sqrt(np.abs(np.diag(model.cov))), 0.0)
    if (robust := source_covariance(model, model.cov, factor)) is None:
        return ContrastReference.textbook(model.df)
    return robust.contrast_reference(axes[[column]], robust.calibration.df_test).take(0)


def save_source_covariance(robust: RobustCovariance) -> State:
    """The saved form of what `RobustCovariance.stored` gave."""
    calibration = robust.calibration
    state = {
        "matrix": robust.estimates,
        "reported": robust.reported,
        "textbook_contrasts": robust.textbook_contrasts,
    }
    if not isinstance(calibration, Borrowed):
        return state | {"clusters": calibration.df_test + 1}
    parts = {
        "ratio": calibration.ratio,
        "transform": calibration.transform,
        "constant": calibration.constant,
    }
    return state | parts | {"ours": save_robust(calibration.ours)}


def load_source_covariance(state: State) -> SourceCovariance:
    """The inverse of `save_source_covariance`."""
    calibration: Calibration
    if ours := load_robust(state.get("ours")):
        parts = {name: state[name] for name in ("ratio", "transform", "constant")}
        calibration = Borrowed(
            ours.calibration.df_test, ours.calibration.assumes, ours=ours, **parts
        )
    else:
        calibration = EqualClusters(state["clusters"])
    return SourceCovariance(
        state["matrix"],
        calibration,
        reported=state["reported"],
        textbook_contrasts=state["textbook_contrasts"],
    )
