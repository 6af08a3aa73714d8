"""Sphinx settings. The figures come from running the pages that show them."""

import os
import runpy
from pathlib import Path

import sm_biased

project = "sm_biased"
author = "the sm_biased developers"
release = sm_biased.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "code"
exclude_patterns = ["_build"]
autodoc_member_order = "bysource"
autodoc_typehints = "none"
numpydoc_show_class_members = False
html_theme_options = {"page_width": "1100px", "sidebar_width": "230px", "code_font_size": "0.82em"}
html_show_copyright = False

os.environ["MPLBACKEND"] = "Agg"
here = Path(__file__).parent
(here / "generated").mkdir(exist_ok=True)
run_page = runpy.run_path(str(here / "pages.py"))["run_page"]
for page in here.glob("*.md"):
    if "](generated/" in page.read_text(encoding="utf-8"):
        run_page(page, here / "generated")

# The API page lists every rule without repeating the methods of the contract under each.
entries = [
    f".. auto{'class' if name[0].isupper() else 'function'}:: sm_biased.rules.{name}\n"
    for name in sorted(set(sm_biased.rules.__all__) - {"Rule"}, key=str.lower)
]
(here / "generated" / "rules.txt").write_text("\n".join(entries), encoding="utf-8")
