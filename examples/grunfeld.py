"""Shrinking firm effects in Grunfeld's investment panel."""

import statsmodels.api as sm

import sm_biased as smb


def main():
    data = sm.datasets.grunfeld.load_pandas().data
    model = smb.BiasedRegression.from_formula("invest ~ value + capital + C(firm)", data)

    # The target is the pooled fit. Neither the test nor any fit depends on the base firm.
    pooled = model.fit(restriction="C(firm) = 0")
    print(pooled.summary())

    by_firm = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}
    try:
        model.fit(restriction="C(firm) = 0", **by_firm)
    except smb.NotApplicable as error:
        print(f"\nClustered by firm, equal firm effects cannot be tested. {error}")
    clustered = model.fit(**by_firm)
    print("\nThe slopes can, with ten degrees of freedom:")
    print(clustered.tidy().query("term in ['value', 'capital']").round(4))
    return pooled, clustered


if __name__ == "__main__":
    main()
