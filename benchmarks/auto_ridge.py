"""AutoRidge against scikit-learn's ElasticNetCV, and ridge on a wide design against its Ridge.

Run: python benchmarks/auto_ridge.py
"""

from harness import arrays, peak_bytes, race
from sklearn.linear_model import ElasticNetCV, Ridge

import sm_biased as smb
from sm_biased import rules

MOST_WIDE_BYTES = 100e6


def compare(rule, peer, nobs, slopes, target):
    """Whether the target is met, and the extra memory of our fit."""
    endog, exog = arrays(nobs, slopes)
    columns = exog[:, 1:].copy()

    def ours():
        return smb.BiasedRegression(endog, exog).fit_rule(rule).params

    label = f"{rule} against {type(peer).__name__}, {nobs:,} x {slopes:,}"
    met, memory = race(label, ours, lambda: peer.fit(columns, endog), target), peak_bytes(ours)
    print(f"    extra memory {memory / 1e6:.1f} MB, beside X's {exog.nbytes / 1e6:.1f} MB")
    return met, memory


def main():
    tall = [
        compare(rules.AutoRidge(), ElasticNetCV(), *shape, 10)
        for shape in [(10_000, 20), (500_000, 50)]
    ]
    wide = [
        compare(rules.Ridge(1.0), Ridge(), 100, 5_000, 0.1),
        compare(rules.AutoRidge(), ElasticNetCV(), 100, 5_000, 10),
    ]
    return all(met for met, _ in tall + wide) and all(size <= MOST_WIDE_BYTES for _, size in wide)


if __name__ == "__main__":
    raise SystemExit(not main())
