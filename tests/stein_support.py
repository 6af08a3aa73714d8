"""Designs, raw matrices and simulated losses for the tests of Stein rules."""

from dataclasses import dataclass, replace

import numpy as np
import statsmodels.api as sm

from sm_biased.core.calibration import Calibration
from sm_biased.core.loss import resolve_loss
from sm_biased.core.outcome import Truth
from sm_biased.core.robust import RobustCovariance
from tests.support import collinear_frame, design_of, draws

FRAMES = {
    "well": collinear_frame(nobs=20, slopes=7, correlation=0.1, seed=1),
    "ill": collinear_frame(nobs=20, slopes=7, correlation=0.999, seed=2),
}
DESIGNS = {name: design_of(frame) for name, frame in FRAMES.items()}


def least_squares(frame, **options):
    return sm.OLS(frame["y"], sm.add_constant(frame.drop(columns="y"))).fit(**options)


def fitted(rule, frame):
    design = design_of(frame)
    return rule.apply(design, design.observed)


def with_covariance(design, covariance):
    """The observed outcome under a robust covariance of the coefficients."""
    matrix = design.factor @ np.asarray(covariance) @ design.factor.T
    return replace(design.observed, robust=RobustCovariance(matrix, Calibration(design.df_resid)))


def truth_along(design, direction, distance):
    """A truth ``distance`` error deviations from zero slopes, along a vector of scores."""
    return Truth(1.5 * distance * direction / np.linalg.norm(direction), 1.5**2)


@dataclass
class Simulation:
    """Errors in the scores, in error deviations, of a rule and of OLS on the same draws."""

    outcome: object
    errors: np.ndarray
    ols_errors: np.ndarray

    def excess(self, root):
        return np.sum((self.errors @ root.T) ** 2 - (self.ols_errors @ root.T) ** 2, axis=-1)


def simulate(rule, design, truth, count=20_000):
    outcome = draws(design, truth, count)
    scores, deviation = rule.apply(design, outcome).params @ design.factor.T, np.sqrt(truth.scale)
    errors = [(values - truth.scores) / deviation for values in (scores, outcome.scores)]
    return Simulation(outcome, *errors)


def excess_loss(rule, design, truth, loss="prediction", count=20_000):
    """Each draw's loss less OLS's."""
    return simulate(rule, design, truth, count).excess(resolve_loss(design, loss).root)


def t_ratio(sample):
    return sample.mean(axis=0) / sample.std(axis=0) * np.sqrt(len(sample))
