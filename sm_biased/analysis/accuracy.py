"""The moments of each estimator's error, at coefficients of the user's choice."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.design import Design
from ..core.loss import psd_root
from ..fit.base import Fit
from ..fit.member import Member
from ..risk.experiment import Experiment
from ..risk.matrices import Assessment, Scenario
from ..utility.arrays import FloatArray
from ..utility.checks import check_number, listing, suggest
from .risk_setting import (
    check_simulation,
    common_hypothesis,
    each_estimator,
    risk_outcome,
)

Coefficients: TypeAlias = ArrayLike | Mapping[str, float]


def assess(
    fit: Fit,
    members: Mapping[str, Member],
    params: Coefficients,
    scale: float | None,
    prior_cov: Coefficients | None,
    draws: int | None,
    seed: int,
    errors: str,
) -> dict[str, Assessment]:
    """Exact where the rule has a formula, and otherwise simulated."""
    design, robust = fit.design, risk_outcome(fit, errors).robust
    scale = None if scale is None else check_number("scale", scale, 0, strict=True)
    experiment = Experiment.of(design, fit.outcome, common_hypothesis(fit, members), robust, scale)
    mean = design.factor @ read_params("params", params, design.names)
    scenario = Scenario(experiment, mean, _read_spread(prior_cov, design))
    options = check_simulation(draws, seed)

    def assessed(member: Member) -> Assessment:
        return scenario.exact(member.rule) or scenario.simulated(member.rule, *options)

    return {name: one for name, one in each_estimator(members, assessed, None).items() if one}


def read_params(name: str, given: Coefficients, names: tuple[str, ...]) -> FloatArray:
    """A finite number for each coefficient: by name from a mapping or Series, else in order."""
    if isinstance(given, pd.Series) and not given.index.equals(pd.RangeIndex(len(given))):
        given = given.to_dict()
    if isinstance(given, Mapping):
        given = {str(key): value for key, value in given.items()}
        if unknown := [key for key in given if key not in names]:
            hint = suggest(unknown[0], names)
            raise ValueError(f"{name} names {unknown[0]!r}, which is no coefficient. {hint}")
        if absent := [key for key in names if key not in given]:
            raise ValueError(f"{name} needs a value for every coefficient; add {listing(absent)}.")
        given = [given[key] for key in names]
    values = np.atleast_1d(given)
    is_numeric = values.dtype.kind in "iuf"
    if not (is_numeric and values.shape == (len(names),) and np.isfinite(values).all()):
        raise ValueError(
            f"{name} must be {len(names)} finite numbers, for {listing(names)}; got {values}."
        )
    return values.astype(float)


def _read_spread(given: Coefficients | None, design: Design) -> FloatArray:
    """The root, in scores, of a prior covariance given as a matrix or as variances."""
    if given is None:
        return np.zeros((0, design.rank))
    shape = (len(given),) if isinstance(given, Mapping) else np.shape(given)
    if len(shape) < 2:
        variances = given if shape else np.full(len(design.names), given)
        given = np.diag(read_params("prior_cov", variances, design.names))
    return psd_root("prior_cov", given, design.names) @ design.factor.T
