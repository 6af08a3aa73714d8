"""Ridge with more columns than rows."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg
from sklearn import linear_model

import sm_biased as smb
from sm_biased import rules
from sm_biased.core.rows import Rows
from sm_biased.least_squares.reduction import reduce_rows
from sm_biased.least_squares.solution import find_basis


def wide(nobs=20, width=60):
    rng = np.random.default_rng(0)
    return rng.standard_normal(nobs), rng.normal(1, 1, (nobs, width))


@pytest.mark.parametrize("width", [20, 60])
def test_columns_that_can_fit_anything_do_not_imply_a_constant(width):
    y, x = wide(width=width)
    expected = linear_model.Ridge(3.0, fit_intercept=False).fit(x, y).coef_
    assert_allclose(smb.RidgeRegression(y, x).fit(3.0, scaling="none").params, expected)


def test_a_full_set_of_dummies_still_does():
    y, x = wide()
    data = pd.DataFrame(x).add_prefix("x")
    terms, data = " + ".join(data.columns), data.assign(y=y, g=list("abcd") * 5)
    implied, explicit = (
        smb.RidgeRegression.from_formula(f"y ~ {start} g + {terms}", data).fit(1.0)
        for start in ("0 +", "")
    )
    new = data.assign(x1=0.0)
    assert_allclose(implied.predict(new), explicit.predict(new))


@pytest.mark.parametrize("repeated", [False, True])
def test_the_basis_solves_least_squares_and_spans_the_null_space(repeated):
    y, x = wide()
    x[:, 0], x[:, 1], x[0] = 1.0, 0.0, x[int(repeated)]
    x[0, :2] = 1.0, 0.0
    basis = find_basis(reduce_rows(Rows(y, x)), None, 0.0)
    assert basis.rank == 20 - repeated and not basis.null_space.identified.any()
    assert_allclose(x @ basis.params, x @ np.linalg.pinv(x) @ y)
    null = basis.null_space
    assert_allclose(linalg.subspace_angles(null.matrix, linalg.null_space(x)), 0, atol=1e-9)
    assert null.estimable(x).all() and not null.estimable(x + 1).any()


@pytest.mark.parametrize("free", [(), "x1"])
@pytest.mark.parametrize("kind", [rules.AutoRidge, rules.Ridge])
def test_a_rule_holds_no_matrix_of_columns_by_columns(kind, free):
    y, x = wide(width=2000)
    x[:, 0] = 1.0
    design = smb.BiasedRegression(y, x).stats.design
    rule = kind(unpenalized=free) if kind is rules.AutoRidge else kind("gcv", unpenalized=free)
    tracemalloc.start()
    rule.apply(design, design.observed)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * x.nbytes
