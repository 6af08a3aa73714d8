"""OLS, Stein, pre-test and ridge estimates for Longley's employment data."""

import statsmodels.api as sm

import sm_biased as smb

data = sm.datasets.longley.load_pandas().data
formula = "TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR"
print(smb.BiasedRegression.from_formula(formula, data).fit().summary())
