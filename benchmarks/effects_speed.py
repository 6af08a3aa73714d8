"""The trend and the flexible prior against the constant one, on a million units."""

from functools import partial

import numpy as np
from harness import race

import sm_biased as smb


def main(count=1_000_000):
    rng = np.random.default_rng(0)
    nobs = np.ceil(rng.lognormal(2.5, 1, count))
    errors = 3 / np.sqrt(nobs)
    estimates = rng.exponential(size=count) + 0.2 * np.log(nobs) + rng.normal(0, errors)
    shrink = partial(smb.shrink_effects, estimates, errors, nobs=nobs)
    met = [
        race(
            f'shrink_effects, {count:,} units: "{prior}" against "constant"',
            partial(shrink, prior=prior),
            partial(shrink, prior="constant"),
            1 / most,
        )
        for prior, most in {"trend": 2, "flexible": 5}.items()
    ]
    return all(met)


if __name__ == "__main__":
    main()
