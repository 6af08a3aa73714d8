"""What every rule must satisfy. Rules are found, not listed, so a new one is tested at once."""

import contextlib
import inspect
import pickle
import re
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import sm_biased as smb
from sm_biased import rules
from sm_biased.core.loss import resolve_loss
from tests.information_support import prose
from tests.support import collinear_frame, design_of, draws, formula_of

pytestmark = pytest.mark.filterwarnings("ignore::sm_biased.SingularDesignWarning")

FRAME = collinear_frame(40, 6, correlation=0.5, seed=2)
FORMULA = formula_of(FRAME)

# A rule's example takes the first of these sets of arguments that suits it.
THREE = "x1 = x2 = x3 = 0"
ARGUMENTS = [
    {},
    {"n_components": 3},
    {"restriction": THREE},
    {"restriction": THREE, "cov": 0.01 * np.eye(3)},
    {"restriction": THREE, "radius": 0.3},
    {"focus": "x1"},
    {"constraints": "x1 >= 0"},
    {"constraints": "x1 >= 0, x2 >= 0, x3 <= 0, x4 >= 0"},
]


def example(kind):
    design = design_of(FRAME)
    for arguments in ARGUMENTS:
        with contextlib.suppress(TypeError, ValueError):
            kind(**arguments).apply(design, design.observed)
            return kind(**arguments)
    raise AssertionError(f"Add arguments that suit {kind.__name__}.")


KINDS = [getattr(rules, name) for name in rules.__all__]
KINDS = [
    k
    for k in KINDS
    if inspect.isclass(k) and issubclass(k, rules.Rule) and not inspect.isabstract(k)
]


@pytest.fixture(params=KINDS, ids=lambda kind: kind.__name__)
def rule(request):
    return example(request.param)


def fit(rule, frame=FRAME, formula=FORMULA, weights=None, **options):
    return smb.BiasedRegression.from_formula(formula, frame, weights=weights).fit_rule(
        rule, **options
    )


def nearby_truth(design):
    return design.truth(design.observed.params / 3, 1.3)


def test_a_batch_equals_a_loop(rule):
    design = design_of(FRAME)
    flat = draws(design, nearby_truth(design), 6)
    outcome = design.outcome(flat.scores.reshape(2, 3, -1), flat.rss.reshape(2, 3))
    batch = rule.apply(design, outcome)
    errors = rule.inference(design, outcome, batch).standard_errors()
    for index in np.ndindex(2, 3):
        one = design.outcome(outcome.scores[index], np.array(outcome.rss[index]))
        single = rule.apply(design, one)
        assert_allclose(batch.params[index], single.params, rtol=1e-7, atol=1e-10)
        expected = rule.inference(design, one, single).standard_errors()
        assert_allclose(errors[index], expected, rtol=1e-7, atol=1e-10)


def test_exact_moments_and_risk_estimates_equal_simulated_ones(rule):
    design = design_of(FRAME)
    truth, count = nearby_truth(design), 2_000 if rule.is_costly else 40_000
    outcome = draws(design, truth, count)
    errors = rule.apply(design, outcome).params @ design.factor.T - truth.scores

    def assert_mean(values, expected):
        limit = 4.5 * values.std(axis=0) / np.sqrt(count) + 1e-9
        assert np.all(np.abs(values.mean(axis=0) - expected) <= limit)

    assert np.isfinite(errors).all()
    if (moments := rule.error_moments(design, truth)) is not None:
        assert_mean(errors, moments.bias)
        assert_mean(errors[:, :, None] * errors[:, None, :], moments.mse)
    loss = resolve_loss(design, "standardized")
    if (estimated := rule.risk_estimate(design, outcome, loss)) is not None:
        assert_mean(estimated - np.sum((errors @ loss.root.T) ** 2, axis=1) / truth.scale, 0)


def test_units_and_origins_do_not_matter_where_the_rule_says_so(rule):
    if not rule.is_equivariant:
        pytest.skip("the rule depends on units, and says so")
    units = np.array([300, 1e-3, 2, 5e4, 0.1, 7, 1])
    moved = fit(rule, (FRAME + np.arange(1, 8) * 20) * units)
    assert_allclose(moved.fittedvalues / 300 - 20, fit(rule).fittedvalues, atol=1e-6)


def test_results_print_and_survive_saving(rule):
    result = fit(rule)
    loaded = pickle.loads(pickle.dumps(result))
    assert type(loaded.rule) is type(rule)
    assert str(loaded.summary()) == str(result.summary())
    assert max(map(len, str(result.summary()).splitlines())) <= 80
    assert_frame_equal(loaded.tidy(), result.tidy())
    assert_allclose(fit(loaded.rule).params, result.params)


def test_a_robust_covariance_reaches_the_errors_and_voids_an_exact_guarantee(rule):
    robust = fit(rule, cov_type="HC3")
    assert " nan" not in str(robust.summary())
    free = robust.bse > 0
    assert not np.isclose(robust.bse[free], fit(rule).bse[free], rtol=1e-6).any()
    assert isinstance(rule, rules.OLS) or not (robust.guarantee.loss and robust.guarantee.exact)


@pytest.mark.parametrize(
    "kind",
    [rules.MultipleStein, rules.WALS, rules.Berger, rules.King, rules.InequalityStein,
     rules.GPrior, partial(rules.BayesPretest, average=True)],
)  # fmt: skip
def test_a_rule_built_on_classical_errors_keeps_its_estimate_under_hac(kind):
    rule = example(kind)
    robust = fit(rule, cov_type="HAC", cov_kwds={"maxlags": 3})
    assert_allclose(robust.params, fit(rule).params, rtol=1e-12)
    assert robust.guarantee.loss is None and robust.guarantee.text.startswith("No guarantee")
    assert re.search("classical errors|errors are classical|not credible", prose(robust))


def test_weights_of_one_change_nothing(rule):
    assert_allclose(fit(rule, weights=np.ones(40)).params, fit(rule).params, atol=1e-9)


@pytest.mark.parametrize(
    ("frame", "formula"),
    [
        (FRAME, FORMULA + " - 1"),
        (FRAME, "y ~ 1"),
        (FRAME, "y ~ x1"),
        (FRAME.assign(g=list("abcd") * 10), FORMULA + " + g - 1"),
        (FRAME.assign(twin=2 * FRAME["x6"]), FORMULA + " + twin"),
        (FRAME.assign(y=FRAME["x1"] - FRAME["x5"]), FORMULA),
        (FRAME.assign(y=0.0), FORMULA),
        (FRAME[:8], FORMULA),
        (FRAME[:5], FORMULA),
    ],
    ids=["origin", "mean", "one slope", "dummies", "singular", "perfect", "zero", "1 df", "wide"],
)
def test_awkward_designs_give_a_finite_fit_or_a_reason(rule, frame, formula):
    try:
        result = fit(rule, frame, formula)
    except ValueError as error:
        assert error.__traceback__.tb_next and len(str(error).split()) > 8
        assert not isinstance(error, np.linalg.LinAlgError)
        return
    assert np.isfinite(result.fittedvalues).all()
    assert result.ssr >= result.ols.ssr
    assert " nan" not in str(result.summary())
