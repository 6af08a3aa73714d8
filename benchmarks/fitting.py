"""The fit, the summary and robust covariances, each beside its peer."""

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import arrays, frame, peak_bytes, race
from sklearn.linear_model import Ridge

import sm_biased as smb


def fit(endog, exog, **options):
    return smb.BiasedRegression(endog, exog).fit(**options).params_table


def race_ols(label, data, target, **options):
    return race(label, lambda: fit(*data, **options), lambda: sm.OLS(*data).fit(**options), target)


def race_summary(label, formula, data, target):
    return race(
        label,
        lambda: str(smb.BiasedRegression.from_formula(formula, data).fit().summary()),
        lambda: str(smf.ols(formula, data).fit().summary()),
        target,
    )


def main():
    endog, exog = tall = arrays(1_000_000, 50)
    slopes = np.ascontiguousarray(exog[:, 1:])
    met = [
        race(
            "Fit, 1,000,000 x 50 (scikit-learn Ridge)",
            lambda: fit(endog, exog),
            lambda: Ridge(1.0).fit(slopes, endog),
            2,
        )
    ]
    share = peak_bytes(lambda: fit(endog, exog)) / exog.nbytes
    print(f"  extra memory: {share:.2%} of X, target under 10%")
    groups = {"groups": np.random.default_rng(0).integers(0, 1000, len(endog))}
    met += [
        share < 0.1,
        race_ols("Fit, 1,000,000 x 50, index 1e6 (sm.OLS)", arrays(1_000_000, 50, 1e6), 10),
        race_ols("Fit, 10,000 x 20 (sm.OLS)", arrays(10_000, 20), 3),
        race_ols("Fit, 20,000 x 500 (sm.OLS)", arrays(20_000, 500), 5),
        race_summary("Formula to summary, 1,000,000 x 50 (smf.ols)", *frame(1_000_000, 50), 4),
        race_summary("Formula to summary, 100 x 6 (smf.ols)", *frame(100, 6), 1),
        race_ols("HC1 fit, 1,000,000 x 50 (sm.OLS)", tall, 10, cov_type="HC1"),
        race_ols(
            "Clustered fit, 1,000,000 x 50 (sm.OLS)", tall, 10, cov_type="cluster", cov_kwds=groups
        ),
    ]
    return all(met)


if __name__ == "__main__":
    raise SystemExit(not main())
