"""The rules' own tests agree with the fit's, whichever covariance those use."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sm_biased import rules
from tests.information_support import model_of
from tests.support import collinear_frame

ROWS = np.arange(120)
FRAME = collinear_frame(nobs=120, slopes=4, correlation=0.5)


@pytest.fixture(params=[ROWS // 8, np.column_stack([ROWS // 8, ROWS % 7])], ids=["one", "two"])
def model(request):
    """Clustered in one way or in two. With two, tests do not use the reported covariance."""
    return model_of(FRAME, groups=request.param)


def test_the_test_of_one_inequality_is_the_one_sided_t_test(model):
    ols = model.fit({})
    wrong_sign = "x1 <= 0" if ols.params["x1"] > 0 else "x1 >= 0"
    found = model.fit_rule(rules.Inequality(wrong_sign)).tuning["pvalue"]
    assert_allclose(found, ols.pvalues["x1"] / 2, rtol=1e-6)


def test_the_test_of_an_exact_prior_is_the_f_test(model):
    found = model.fit_rule(rules.Mixed("x1 = 0, x2 = 0", sd=0)).tuning
    expected = model.fit({}).f_test("x1 = 0, x2 = 0")
    assert_allclose([found["fvalue"], found["pvalue"]], [expected.fvalue, expected.pvalue], 1e-6)
