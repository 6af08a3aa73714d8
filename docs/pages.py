"""Runs the examples on a page, for the tests and for the figures of the manual."""

import contextlib
import doctest
import io
import re
import sys
import types

# A Python block, and the text block right after it that shows its output, if there is one.
EXAMPLE = re.compile(
    r"^```python\n(.*?)^```\n(?:\s*^```text\n(.*?)^```$)?", re.DOTALL | re.MULTILINE
)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_page(page, folder):
    """Run the page's examples in ``folder``; return each output that differs from the page's."""
    module = sys.modules["page"] = types.ModuleType("page")
    differences = []
    with contextlib.chdir(folder):
        for code, shown in EXAMPLE.findall(page.read_text(encoding="utf-8")):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(compile(code, page.name, "exec"), vars(module))
            if shown and not doctest.OutputChecker().check_output(shown, printed.getvalue(), FLAGS):
                differences.append(
                    f"The page shows:\n{shown}\nThe code prints:\n{printed.getvalue()}"
                )
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
    return differences
