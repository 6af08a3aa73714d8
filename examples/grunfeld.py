"""Shrinking firm effects in Grunfeld's investment panel."""

import statsmodels.api as sm

import sm_biased as smb


def main():
    data = sm.datasets.grunfeld.load_pandas().data
    model = smb.BiasedRegression.from_formula("invest ~ value + capital + C(firm)", data)

    # The target is the pooled fit. Neither the test nor any fit depends on the base firm.
    pooled = model.fit(restriction="C(firm) = 0")
    print(pooled.summary())

    # Clustered by firm, a firm's own effect rests on one cluster and has no test. The slopes do.
    clustered = model.fit(cov_type="CR3", cov_kwds={"groups": "firm"})
    print(clustered.paper_table(terms=["value", "capital"], stars=True))
    return pooled, clustered


if __name__ == "__main__":
    main()
