"""Brute-force sampling from raw rows, and rules such as a user might write."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

import sm_biased as smb
from sm_biased import rules
from sm_biased.core.moments import Moments
from sm_biased.utility.layout import Layout
from tests.support import collinear_frame, formula_of

RESTRICTION = "x1 = x2, x3 = 0, x4 = 0.1"
MATRIX = np.array([[0, 1, -1, 0, 0, 0], [0, 0, 0, 1, 0, 0], [0, 0, 0, 0, 1, 0.0]])
VALUE = np.array([0, 0, 0.1])


def model(**options):
    frame = collinear_frame(30, correlation=0.8)
    return smb.BiasedRegression.from_formula(formula_of(frame), frame, **options)


def orthonormal_stats(restricted, count, df_resid):
    """Statistics with X'X = I, and the restriction that the first coefficients are zero."""
    factor = np.eye(count + 1)
    factor[:, -1] = 1.0
    moments = Moments(df_resid + count, float(df_resid + count), np.zeros(count + 1), factor)
    layout = Layout("y", tuple(f"x{j}" for j in range(count)), hasconst=False)
    return smb.SufficientStats(moments, layout), (np.eye(count)[:restricted], np.zeros(restricted))


def raw_errors(exog, truth, scale, count=60_000):
    """Errors of the textbook estimators on rows of normal noise. ``truth`` may vary by draw."""
    rng = np.random.default_rng(7)
    nobs, width = exog.shape
    endog = truth @ exog.T + np.sqrt(scale) * rng.standard_normal((count, nobs))
    inverse, df = np.linalg.inv(exog.T @ exog), nobs - width
    ols = endog @ exog @ inverse
    rss = np.sum((endog - ols @ exog.T) ** 2, axis=1, keepdims=True)
    miss = ols @ MATRIX.T - VALUE
    solved = miss @ np.linalg.inv(MATRIX @ inverse @ MATRIX.T)
    step, wald = solved @ MATRIX @ inverse, np.sum(miss * solved, axis=1, keepdims=True)
    centred = exog[:, 1:] - exog[:, 1:].mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)

    def ridge(k):
        matrix = exog.T @ exog + np.multiply.outer(k, np.diag([0, *norms**2]))
        return np.linalg.solve(matrix, (endog @ exog)[..., None])[..., 0]

    estimates = {
        "ols": ols,
        "restricted": ols - step,
        "pretest": ols - step * (wald / 3 < stats.f.isf(0.05, 3, df) * rss / df),
        "stein": ols - step * np.minimum(1, rss / (df + 2) / wald),
        "fixed": ridge(np.full(count, 0.2)),
        "ridge": ridge(5 * rss[:, 0] / df / np.sum((ols[:, 1:] * norms) ** 2, axis=1)),
    }
    return {name: estimate - truth for name, estimate in estimates.items()}


def textbook_rules():
    return {
        "restricted": rules.Restricted(),
        "pretest": rules.Pretest(),
        "stein": rules.Stein(),
        "fixed": rules.Ridge(0.2),
        "ridge": rules.Ridge(),
    }


def assert_is_mean_of(value, draws, std_err=0.0):
    noise = np.hypot(draws.std(axis=0) / np.sqrt(len(draws)), std_err)
    assert np.all(np.abs(value - draws.mean(axis=0)) <= 4.2 * noise + 1e-10)


@dataclass(frozen=True, eq=False)
class OneSamplePretest(rules.Rule):
    """Written for one sample: given many, it would test on their mean F."""

    def apply(self, design, outcome):
        hypothesis = design.hypothesis()
        keep = np.mean(hypothesis.fvalue(outcome)) < 2
        return rules.Estimate(hypothesis.target(outcome.scores) if keep else outcome.params)


@dataclass(frozen=True, eq=False)
class RowPretest(rules.Rule):
    """A pre-test of zero slopes that ignores everything but the rows."""

    needs_rows = True

    def apply(self, design, outcome):
        rows = outcome.require_rows("RowPretest")
        endog, exog = rows.whiten(rows.endog), rows.whiten(rows.exog)
        full, rss = np.linalg.lstsq(exog, endog, rcond=None)[:2]
        mean, total = np.linalg.lstsq(exog[:, :1], endog, rcond=None)[:2]
        fvalue = (total - rss) / design.n_slopes / (rss / design.df_resid)
        return rules.Estimate(np.pad(mean, (0, design.n_slopes)) if fvalue[0] < 2 else full)


@dataclass(frozen=True, eq=False)
class Opaque(rules.Rule):
    """Another rule without its formulas."""

    inner: rules.Rule

    def apply(self, design, outcome):
        return self.inner.apply(design, outcome)
