"""A focus summary against a plain one, and the risk tables on 500 rows and 10 columns."""

from functools import partial

from harness import frame, race, seconds

import sm_biased as smb


def summary(formula, data, focus=None):
    return str(smb.BiasedRegression.from_formula(formula, data).fit(focus=focus).summary())


def main():
    met = []
    for nobs, slopes, count in [(420, 6, 1), (5000, 500, 1), (5000, 500, 200)]:
        given, focus = frame(nobs, slopes), [f"x{column + 1}" for column in range(count)]
        label = f"Summary with {count} in focus against none, {nobs:,} x {slopes}"
        met.append(race(label, partial(summary, *given, focus), partial(summary, *given), 1 / 3))
    model = smb.BiasedRegression.from_formula(*frame(500, 10))
    for cov_type in ("nonrobust", "HC3"):
        result = model.fit(focus="x1", cov_type=cov_type)
        for name in ("risk", "risk_curve", "risk_by_bias", "risk_band"):
            print(f"{f'{name}, {cov_type}, 500 x 10':<58}{seconds(getattr(result, name)):>9.4f} s")
    return all(met)


if __name__ == "__main__":
    raise SystemExit(not main())
