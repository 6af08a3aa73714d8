"""A consumption function with lagged income, theory restrictions and serially correlated errors."""

import numpy as np
import statsmodels.api as sm

import sm_biased as smb


def main():
    macro = sm.datasets.macrodata.load_pandas().data
    lags = {f"income{lag}": np.log(macro["realdpi"]).shift(lag) for lag in range(5)}
    data = macro.assign(**lags, money=np.log(macro["m1"] / macro["cpi"]))
    long_run = " + ".join(lags)
    formula = f"np.log(realcons) ~ {long_run} + money + realint + unemp"
    model = smb.BiasedRegression.from_formula(formula, data)

    # A unit long-run propensity, lags on a line, and no effect of money.
    theory = [f"{long_run} = 1", smb.polynomial_lag(list(lags), degree=1), "money = 0"]
    classical = model.fit(restriction=theory)
    robust = model.fit(restriction=theory, cov_type="HAC", cov_kwds={"maxlags": 8})
    print(robust.summary())
    print("\nClassical test:", classical.hypothesis)
    print("\nThe long-run propensity under each estimator, tested against 1:")
    print(robust.linear_combination(f"{long_run} = 1").round(4))

    no_lags = model.fit(restriction="income1 = income2 = income3 = income4 = 0", cov_type="HAC")
    print("\nWhether the lags matter depends on the HAC lag:")
    print(no_lags.sensitivity(alpha=[0.05], maxlags=[2, 4, 8, 16])["decision"].loc["pretest"])
    return classical, robust


if __name__ == "__main__":
    main()
