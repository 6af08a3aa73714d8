"""Stein's true risk for four nonlinear or instrumented estimators, beside the printed figure.

Each has a constant, one sure and eight doubtful coefficients, on 500 rows. The loss is the mean
of the inverse covariances that the fits report.
"""

import numpy as np
import statsmodels.api as sm
from scipy import special
from statsmodels.sandbox.regression.gmm import IV2SLS

import sm_biased as smb

ROWS, RESTRICTION = 500, np.eye(10)[2:]
INSTRUMENTS = sm.add_constant(np.random.default_rng(0).standard_normal((ROWS, 9)))


def two_stage(rng, params):
    errors, exog = rng.standard_normal(ROWS), INSTRUMENTS.copy()
    exog[:, 1] += 0.5 * errors + 0.5 * rng.standard_normal(ROWS)
    fit = IV2SLS(exog @ params + errors, exog, INSTRUMENTS).fit()
    return fit.params, fit.cov_params()


MODELS = {
    "logit": lambda rng, b: sm.Logit(
        rng.binomial(1, special.expit(INSTRUMENTS @ b)), INSTRUMENTS
    ).fit(disp=0),
    "Poisson": lambda rng, b: sm.Poisson(rng.poisson(np.exp(INSTRUMENTS @ b)), INSTRUMENTS).fit(
        disp=0
    ),
    "Huber, t(3) errors": lambda rng, b: sm.RLM(
        INSTRUMENTS @ b + rng.standard_t(3, ROWS), INSTRUMENTS
    ).fit(),
    "2SLS": two_stage,
}


def simulated_risks(name, size, samples=1000):
    """Stein's risk when each doubtful coefficient is ``size``, and the median printed one."""
    rng, truth = np.random.default_rng(1), np.array([0.2, 0.5, *[size] * 8])
    fits = [smb.shrink(MODELS[name](rng, truth), restriction=RESTRICTION) for _ in range(samples)]
    errors = np.array([fit.params_table[["base", "stein"]].to_numpy().T - truth for fit in fits])
    precision = np.mean([np.linalg.inv(fit.cov_params()) for fit in fits], axis=0)
    base, stein = np.einsum("sej,jk,sek->e", errors, precision, errors)
    printed = [fit.risk_curve(fit.hypothesis.noncentrality)["stein"].item() for fit in fits[:200]]
    return stein / base, np.median(printed)


if __name__ == "__main__":
    for name in MODELS:
        cells = (simulated_risks(name, size) for size in (0, 0.03, 0.06, 0.12, 0.25, 0.5))
        print(f"| {name} |", " | ".join(f"{true:.2f} ({shown:.2f})" for true, shown in cells), "|")
