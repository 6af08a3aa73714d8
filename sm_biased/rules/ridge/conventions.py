"""What other programs mean by the ridge penalty."""

import numpy as np

from ...core.design import Design
from ...core.standardization import standardize
from ...least_squares.regression_design import as_regression
from ...utility.arrays import FloatArray
from ...utility.checks import NotApplicable, choose, listing
from .ordinary import Ridge

PROGRAMS = ("mass", "genridge", "lmridge", "glmnet", "scikit-learn", "sas", "statsmodels")
ALIASES = {"lm.ridge": "mass", "sklearn": "scikit-learn"}


def penalty_multiple(design: Design, rule: Ridge, program: str) -> FloatArray:
    """The program's penalty for k = 1: a number, or for statsmodels one for each coefficient."""
    program = choose("program", program, [*PROGRAMS, *ALIASES])
    program = ALIASES.get(program, program)
    _require_convertible(design, rule)
    moments, standardized = (
        as_regression(design, "Converting k").moments,
        rule.scaling == "correlation",
    )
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


def _require_convertible(design: Design, rule: Ridge) -> None:
    """Refuse fits that no value of another program's penalty reproduces."""
    if (
        rule.multiples
        or design.focus
        or rule.almost_unbiased
        or not (rule.target is rule.subject_to is None)
    ):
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
