"""Whose effects a marginal effect averages. In ``Y ~ T * a`` a row's effect is linear in its a."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sm_biased as smb

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"a": RNG.normal(size=200), "T": RNG.integers(2, size=200)}).assign(
    w=lambda d: np.exp(d["a"]),
    n=lambda d: 1 + 3 * (d["a"] > 0),
    Y=lambda d: d["T"] * (1 + 2 * d["a"]) + RNG.normal(size=200),
)


def fit(**options):
    return smb.BiasedRegression.from_formula("Y ~ T * a", DATA, **options).fit({})


@pytest.mark.parametrize(
    ("model", "call", "shares"),
    [
        ({"weights": "w"}, {}, DATA["w"]),
        ({"weights": DATA["w"].to_numpy()}, {}, DATA["w"]),
        ({"weights": "w"}, {"data": DATA}, DATA["w"]),
        ({"weights": "w"}, {"weights": 1}, None),
        ({"weights": "w", "freq_weights": "n"}, {"data": DATA}, DATA["w"] * DATA["n"]),
        ({"freq_weights": "n"}, {"weights": "T"}, DATA["T"] * DATA["n"]),
        ({"sigma": "w"}, {}, None),
        ({}, {"weights": DATA["w"][::-1]}, DATA["w"]),
        ({}, {"data": DATA, "weights": "n"}, DATA["n"]),
    ],
)
def test_the_average_is_weighted_as_the_model_is_or_as_asked(model, call, shares):
    result = fit(**model)
    expected = result.params["T"] + result.params["T:a"] * np.average(DATA["a"], weights=shares)
    assert_allclose(result.marginal_effects("T", **call)["estimate"], expected)


@pytest.mark.parametrize("weights", ["w", DATA["w"]])
def test_other_rows_are_not_given_equal_weights_in_silence(weights):
    with pytest.raises(ValueError, match="weights=1 to count them equally"):
        fit(weights=weights).marginal_effects("T", DATA[["T", "a"]])
