"""What other programs mean by the ridge penalty."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.standardization import standardize
from ..fit.base import Labelled
from ..fit.regression import RegressionFit
from ..rules.ridge.ordinary import Ridge
from ..utility.arrays import FloatArray
from ..utility.checks import NotApplicable, check_number, choose, listing

PROGRAMS = ("mass", "genridge", "lmridge", "glmnet", "scikit-learn", "sas", "statsmodels")
ALIASES = {"lm.ridge": "mass", "sklearn": "scikit-learn"}


def k_to(fit: RegressionFit, rule: Ridge, program: str, k: float) -> float | Labelled:
    """The penalty at which another program gives the same coefficients."""
    multiple = _multiple(fit, rule, program)
    penalty = np.where(multiple > 0, check_number("k", k, 0), 0.0) * multiple
    return fit.by_name(penalty) if penalty.ndim else float(penalty)


def k_from(fit: RegressionFit, rule: Ridge, program: str, penalty: ArrayLike) -> float:
    """The inverse of `k_to`."""
    multiple = _multiple(fit, rule, program)
    if not multiple.ndim:
        return check_number("penalty", penalty, 0) / float(multiple)
    if isinstance(penalty, pd.Series):
        penalty = penalty.reindex(fit.design.names)
    alpha = np.asarray(penalty, dtype=float)
    if alpha.shape in ((), multiple.shape):
        k = check_number("penalty", (alpha * np.ones_like(multiple)).sum() / multiple.sum(), 0)
        if np.allclose(alpha, k * multiple, rtol=1e-8, atol=0):
            return k
    raise ValueError(
        f"No k reproduces alpha={penalty!r}: statsmodels penalises the raw columns, and the "
        "intercept unless its alpha is 0. For one alpha on every column, build the model with "
        "hasconst=False and use scaling='none'; for unequal ones use penalty_factors."
    )


def _multiple(fit: RegressionFit, rule: Ridge, program: str) -> FloatArray:
    """The program's penalty for k = 1: a number, or for statsmodels one for each coefficient."""
    program = choose("program", program, [*PROGRAMS, *ALIASES])
    program = ALIASES.get(program, program)
    _require_convertible(fit, rule)
    design, moments, standardized = fit.design, fit.design.moments, rule.scaling == "correlation"
    if program == "statsmodels":
        return (design.scales**2 if standardized else design.slope_columns) / moments.weight
    if program == "scikit-learn" and not standardized:
        return np.array(1.0)
    if not design.has_constant:
        raise NotApplicable(
            f"{program} standardises differently without a constant, so it has no equivalent "
            "penalty. Add a constant, or convert to 'statsmodels'."
        )
    deviation = moments.spread[-1] / np.sqrt(moments.weight)
    if program == "glmnet":
        return np.array(deviation if standardized else deviation / moments.weight)
    if program != "scikit-learn" and (moments.log_weight or moments.weight != design.nobs):
        raise NotApplicable(
            f"A weighted fit has no known equivalent in {program}. Convert to 'glmnet', "
            "'scikit-learn' or 'statsmodels'."
        )
    if program == "lmridge":
        return np.array(1.0)
    if not standardized:
        raise NotApplicable(
            f"{program} always scales the columns, so scaling='none' has no equivalent there. "
            "Use scaling='correlation'."
        )
    return np.array(1.0 if program == "sas" else moments.weight)


def _require_convertible(fit: RegressionFit, rule: Ridge) -> None:
    """Refuse fits that no value of another program's penalty reproduces."""
    design, rows = fit.design, fit.outcome.rows
    if rows is not None and rows.sigma_root is not None:
        raise NotApplicable("A fit with sigma has no known equivalent in other programs.")
    is_aimed = rule.target is not None or rule.subject_to is not None
    if is_aimed or rule.multiples or rule.almost_unbiased or design.focus:
        raise NotApplicable(
            f"Only plain ridge, without a focus, has an equivalent in other programs; got {rule}."
        )
    if factors := [recoding.term.name for recoding in standardize(design).recodings]:
        raise NotApplicable(
            f"Other programs shrink a factor towards its base level, so no penalty of theirs "
            f"reproduces this fit of {listing(factors)}. Make the dummies columns of your own "
            "to penalise them as those programs do."
        )
    if design.constant is not None and np.any(design.slope_columns & (design.constant != 0)):
        raise NotApplicable(
            "The constant is implied by other columns, which other programs would penalise. "
            "Add a column of ones."
        )
