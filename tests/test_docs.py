"""Every example in the manual and the README runs, and prints what the page says it does."""

import pytest

from docs.pages import run_page
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_prints_what_it_shows(page, tmp_path):
    assert run_page(page, tmp_path) == []
