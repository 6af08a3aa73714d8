"""The examples in the docstrings of ``adapt`` and of what it stands on."""

import doctest
import importlib

import pytest


@pytest.mark.parametrize(
    "name", ["rules.adaptive.adaptation", "inputs.foreign.reader", "results.adapt"]
)
def test_docstring_examples(name):
    outcome = doctest.testmod(importlib.import_module(f"sm_biased.{name}"))
    assert outcome.attempted and not outcome.failed
