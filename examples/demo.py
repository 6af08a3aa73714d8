"""Murder rates in the 50 states, from five causes and their ten interactions."""

import statsmodels.api as sm

import sm_biased as smb


def main():
    states = sm.datasets.statecrime.load_pandas().data.drop("District of Columbia")
    formula = "murder ~ (poverty + single + hs_grad + urban + white)**2"
    result = smb.BiasedRegression.from_formula(formula, states).fit()
    print(result.summary())

    print("\nSquared error in predicting each state from the other 49, and against that of OLS:\n")
    errors = result.cross_validate(folds=len(states))
    print(errors[["mse", "ratio", "difference", "std_err"]].round(2))
    return errors


if __name__ == "__main__":
    main()
