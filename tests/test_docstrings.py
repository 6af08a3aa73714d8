"""The examples in the docstrings hold."""

import doctest
import importlib

import pytest

from docs.pages import EXAMPLE
from tests.support import ROOT

MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "sm_biased").rglob("*.py"))
    if ">>>" in path.read_text()
]

# The manual shows, in the first example of its API page, what every docstring may assume.
SET_UP = EXAMPLE.findall((ROOT / "docs" / "api.md").read_text(encoding="utf-8"))[0][0]


@pytest.mark.parametrize("name", MODULES)
def test_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = importlib.import_module(name)
    names = {}
    exec(SET_UP, names)
    failed, attempted = doctest.testmod(
        module, extraglobs=names, optionflags=doctest.NORMALIZE_WHITESPACE
    )
    assert attempted and not failed
