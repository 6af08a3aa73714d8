"""The models' recursive fit."""

from collections.abc import Mapping

import pandas as pd
from numpy.typing import ArrayLike

from ..inputs.sample import Sample
from ..inputs.stats import SufficientStats
from ..restrictions.restriction import RestrictionLike
from ..rules.information.kalman import recursive_coefficients
from ..rules.information.mixed import Mixed
from ..utility.checks import NotApplicable


class RecursiveMixin:
    """Gives a model `fit_recursive`."""

    stats: SufficientStats
    _sample: Sample

    def fit_recursive(
        self,
        restriction: RestrictionLike = None,
        cov: ArrayLike | None = None,
        *,
        sd: ArrayLike | None = None,
        relative: bool = False,
        drift: Mapping[str, float] | ArrayLike | None = None,
        transition: ArrayLike | None = None,
        scale: float | None = None,
    ) -> pd.DataFrame:
        """Update the coefficients row by row with the Kalman (1960) filter.

        The columns must be independent, and no effects absorbed. Coefficients cannot move under a
        full ``sigma``.

        Parameters
        ----------
        restriction, cov, sd, relative : optional
            The prior, as for `rules.Mixed`. It is flat wherever they say nothing, so without them
            this is recursive least squares.
        drift : mapping or matrix, optional
            Lets coefficients take a random step before each row: names with the standard
            deviations of their steps, or the covariance matrix of all the steps.
        transition : matrix, optional
            Multiplies the coefficients before each step. By default the identity.
        scale : float, optional
            The error variance. By default that of OLS on all the rows or, if the coefficients move,
            its maximum-likelihood estimate.

        Returns
        -------
        DataFrame
            The estimate from the prior and the rows so far, for each row used; NaN until they
            determine every coefficient. Without drift the last row is the mixed estimate.
        """
        if self.stats.effects:
            raise NotApplicable("Absorbed effects rest on later rows too. Write them as dummies.")
        sample = self._sample.repeated
        flat = restriction is None and cov is None and sd is None
        rule = None if flat else Mixed(restriction, cov, sd=sd, relative=relative)
        path = recursive_coefficients(
            self.stats.design, sample.rows, rule, drift=drift, transition=transition, scale=scale
        )
        return path.set_axis(sample.selection.labels)
