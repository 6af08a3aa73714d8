"""What a model with absorbed effects cannot take from statsmodels."""

import pytest

import sm_biased as smb


@pytest.mark.parametrize("method", ["loglike", "score", "hessian"])
def test_the_likelihood_says_why_it_is_refused(grunfeld, method):
    model = smb.BiasedRegression.from_formula("invest ~ value | firm", grunfeld)
    with pytest.raises(smb.NeedsRows, match="statsmodels has no absorbed effects"):
        getattr(model, method)([0.1])
