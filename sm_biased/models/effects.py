"""`shrink_effects`: from estimates as users hold them to a ranked table."""

from ..effects.shrinking import shrink_within_groups
from ..effects.shrunk_effects import ShrunkEffects
from ..effects.units import ByUnit, Covariates


def shrink_effects(
    estimates: ByUnit,
    std_errs: ByUnit,
    covariates: Covariates | None = None,
    weights: ByUnit | None = None,
    alpha: float = 0.05,
) -> ShrunkEffects:
    """Shrink many noisy estimates, each by its own precision, and rank them.

    Parameters
    ----------
    estimates : Series, dict or array_like
        An unbiased estimate for each unit, such as a school. The index names the units, and
        other pandas arguments are matched to it. A unit with a missing cell is left unshrunk.
    std_errs : Series, dict, array_like or float
        Their standard errors. A unit with an infinite one is shrunk all the way.
    covariates : DataFrame, Series, dict or array_like, optional
        Shrink towards a regression on these and a constant, rather than towards the mean. Text
        and categorical columns become dummies.
    weights : Series, dict or array_like, optional
        Each unit's weight in that regression and in the moments of the effects; by default equal.
        ``1 / std_errs**2`` is more precise when standard errors differ widely.
    alpha : float
        The intervals cover at least ``1 - alpha`` of the true effects on average across units.

    Returns
    -------
    ShrunkEffects
        With ``table``, ``variance``, ``summary()`` and ``plot()``.

    Notes
    -----
    The method is that of Armstrong, Kolesár and Plagborg-Møller (2022). It assumes normal,
    independent errors, and effects whose moments do not depend on the standard errors.

    Examples
    --------
    >>> means = {"Ash": 3.0, "Birch": 2.5, "Cedar": -1.0, "Elm": -2.0, "Fir": 0.5}
    >>> found = smb.shrink_effects(means, [2.0, 0.5, 0.5, 1.0, 1.0])
    >>> found.table["rank"].to_dict()
    {'Ash': 2, 'Birch': 1, 'Cedar': 4, 'Elm': 5, 'Fir': 3}
    >>> round(found.variance, 2)
    2.44
    """
    return shrink_within_groups(estimates, std_errs, covariates, weights, alpha)
