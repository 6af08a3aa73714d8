"""Ridge regression on Longley's data, from the choice of penalty to the table for a paper."""

from pathlib import Path

import statsmodels.api as sm

import sm_biased as smb
from sm_biased import rules


def main():
    data = sm.datasets.longley.load_pandas().data
    formula = "TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR"
    choices = {name: rules.Ridge(name) for name in ("hkb", "gcv", "loo")}
    result = smb.BiasedRegression.from_formula(formula, data).fit(
        choices | {"0.01": rules.Ridge(0.01)}
    )
    print(result.summary())

    print("\nEach choice as the lambda of R's lm.ridge:")
    for name in choices:
        print(f"{name}: {result.estimates[name].k_to('MASS'):.4f}")

    result.estimates["hkb"].plot_ridge_trace().savefig("longley_trace.png")
    Path("longley_ridge.tex").write_text(result.paper_table().as_latex(), encoding="utf-8")
    return result


if __name__ == "__main__":
    main()
