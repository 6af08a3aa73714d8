"""The ridge rule behind a fit's paths, and what other programs call its penalty."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..fit.base import Labelled
from ..fit.member import Member
from ..fit.regression import RegressionFit
from ..rules import Liu, Ridge
from ..rules.ridge.conventions import penalty_multiple
from ..utility.arrays import FloatArray
from ..utility.checks import Inherited, NotApplicable, check_number, given

OPTIONS = ("scaling", "unpenalized", "penalty_factors", "target", "subject_to", "almost_unbiased")
# A value for each of OPTIONS, or INHERITED for that of the fit's own estimate.
Options: TypeAlias = tuple[object, ...]


def inherited_options(members: Mapping[str, Member], kind: type) -> dict[str, Any]:
    """How the first rule of a kind penalises, apart from how much."""
    if (member := _first(members, kind)) is None:
        return {}
    names = ("k", *OPTIONS) if kind is Liu else OPTIONS
    return {name: getattr(member.rule, name) for name in names}


def _first(members: Mapping[str, Member], kind: type) -> Member | None:
    return next((member for member in members.values() if isinstance(member.rule, kind)), None)


def ridge_rule(members: Mapping[str, Member], options: Options) -> Ridge:
    """The rule whose k a path varies."""
    return Ridge(0.0, **inherited_options(members, Ridge) | given(**dict(zip(OPTIONS, options))))


def liu_rule(members: Mapping[str, Member], k: float | Inherited, options: Options) -> Liu:
    """The rule whose d a path varies."""
    return Liu(1.0, **inherited_options(members, Liu) | given(k=k, **dict(zip(OPTIONS, options))))


def k_to(
    fit: RegressionFit,
    members: Mapping[str, Member],
    program: str,
    k: float | None,
    options: Options,
) -> float | Labelled:
    """The penalty at which another program gives the same coefficients."""
    if k is None:
        if (member := _first(members, Ridge)) is None:
            raise ValueError("These results have no Ridge estimate, so give the k to convert.")
        k = float(member.estimate.tuning["k"])
    multiple = _multiple(fit, ridge_rule(members, options), program)
    penalty = np.where(multiple > 0, check_number("k", k, 0), 0.0) * multiple
    return fit.by_name(penalty) if penalty.ndim else float(penalty)


def k_from(
    fit: RegressionFit,
    members: Mapping[str, Member],
    program: str,
    penalty: ArrayLike,
    options: Options,
) -> float:
    """The inverse of `k_to`."""
    multiple = _multiple(fit, ridge_rule(members, options), program)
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
    """The other program's penalty for k = 1."""
    if (rows := fit.outcome.rows) is not None and rows.sigma_root is not None:
        raise NotApplicable("A fit with sigma has no known equivalent in other programs.")
    return penalty_multiple(fit.design, rule, program)
