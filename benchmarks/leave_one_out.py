"""Ridge tuned by exact leave-one-out, against scikit-learn's RidgeCV with 100 penalties.

Run: python benchmarks/leave_one_out.py
"""

import numpy as np
from harness import arrays, peak_bytes, race
from sklearn.linear_model import RidgeCV

import sm_biased as smb


def compare(nobs, slopes, target):
    endog, exog = arrays(nobs, slopes)
    columns, penalties = exog[:, 1:].copy(), np.logspace(-3, 6, 100)

    def ours():
        return smb.RidgeRegression(endog, exog).fit("loo").params_table

    label = f"Leave-one-out ridge, {nobs:,} x {slopes}"
    met = race(label, ours, lambda: RidgeCV(penalties).fit(columns, endog), target)
    print(
        f"    extra memory {peak_bytes(ours) / 1e6:.1f} MB, beside X's {exog.nbytes / 1e6:.1f} MB"
    )
    return met


def main():
    return all([compare(10_000, 20, 4), compare(1_000_000, 50, 20)])


if __name__ == "__main__":
    raise SystemExit(not main())
