"""The examples in the rules' docstrings print what they show."""

import doctest

import pytest

from sm_biased.rules.ridge import auto
from sm_biased.rules.stein import multiple


@pytest.mark.parametrize("module", [auto, multiple])
def test_the_example_runs(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed
