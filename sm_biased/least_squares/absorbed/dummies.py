"""Absorbed factors written out as columns, for a covariance that needs the whole hat matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.basis import RANK_TOLERANCE
from ...core.calibration import Calibration
from ...core.reference import Reference
from ...core.robust import RobustCovariance, spanned
from ...core.rows import Rows
from ...covariance.sketch import SketchCalibration
from ...utility.arrays import FloatArray
from ...utility.layout import Layout
from ..reduction import reduce_rows
from ..regression_design import RegressionDesign
from .within import less_effects


@dataclass(frozen=True, eq=False)
class WithDummies:
    """A design with the dummies beside its slopes. ``axes`` takes its scores to the slopes' own."""

    design: RegressionDesign
    exog: FloatArray
    axes: FloatArray

    @classmethod
    def of(cls, design: RegressionDesign, rows: Rows, nested: Sequence[bool]) -> "WithDummies":
        """The factors that are ``nested`` stay absorbed."""
        written = [codes for codes, stays in zip(rows.codes, nested) if not stays]
        dummies = np.vstack([np.unique(codes)[:, None] == codes for codes in written])
        staying = tuple(codes for codes, stays in zip(rows.codes, nested) if stays)
        dummies = rows.whiten(dummies.T.astype(float)).T
        dummies /= np.linalg.norm(dummies, axis=1, keepdims=True)
        dummies = less_effects(replace(rows, codes=staying), dummies)
        values, vectors = np.linalg.eigh(dummies @ dummies.T)
        extra = rows.unwhiten(dummies.T @ vectors[:, values > 1e-10])
        exog, cost = np.hstack([rows.exog @ design.root, extra]), design.moments.absorbed
        assert cost is not None
        rounding, count = np.append(np.full(exog.shape[1], RANK_TOLERANCE), 0.0), extra.shape[1]
        cost = replace(cost, rank=cost.rank - count, rounding=rounding, as_columns=count)
        moments = replace(reduce_rows(replace(rows, exog=exog)), absorbed=cost)
        names = tuple(map(str, range(exog.shape[1])))
        wide = RegressionDesign(moments, Layout("y", names, hasconst=False))
        return cls(wide, exog, wide.root[: design.rank])

    def rows(self, rows: Rows) -> Rows:
        """Rows of the narrow design, with any response, as rows of this one."""
        return replace(rows, exog=self.exog, codes=())

    def params(self, scores: FloatArray) -> FloatArray:
        """The fit of such a response, from its narrow scores. The dummies have nothing to fit."""
        return np.pad(scores, (0, self.exog.shape[1] - len(scores)))

    def narrowed(self, robust: RobustCovariance) -> RobustCovariance:
        """The part of a covariance that concerns the slopes."""
        calibration, alone = robust.calibration, robust.undetermined
        if isinstance(calibration, SketchCalibration):
            calibration = _SlopeCalibration(calibration, self.axes)
        return RobustCovariance(
            self.axes @ robust.estimates @ self.axes.T,
            calibration,
            undetermined=None if alone is None else spanned((self.axes @ alone).T),
        )


class _SlopeCalibration(Calibration):
    def __init__(self, wide: SketchCalibration, axes: FloatArray):
        super().__init__(wide.df_test)
        self._wide, self._axes = wide, axes

    @cached_property
    def expectation(self) -> FloatArray:  # type: ignore[override]
        return self._axes @ self._wide.expectation @ self._axes.T

    @cached_property
    def draws(self) -> FloatArray:  # type: ignore[override]
        return self._wide.draws_along(self._axes.T)

    def _fit(self, basis: FloatArray) -> Reference:
        return self._wide._fit(self._axes.T @ basis)

    def _batches(self, basis: FloatArray) -> Iterator[FloatArray]:
        return self._wide._batches(self._axes.T @ basis)

    def contrast_df(self, contrasts: FloatArray) -> FloatArray | None:
        return self._wide.contrast_df(contrasts @ self._axes)
