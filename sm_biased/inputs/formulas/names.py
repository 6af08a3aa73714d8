"""What each name in a formula's code stands for, and advice when it stands for nothing."""

import ast
import builtins
import copy
import keyword
import re
import unicodedata
from collections.abc import Hashable, Mapping, Sized
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

from ...restrictions.terms import QUOTED_TEXT
from ...utility.checks import suggest
from ..columns import variable_names
from . import syntax
from .expression import BUILTINS, Expression

_PYTHON_VALUES = ("abs", "bool", "float", "int", "len", "object", "round", "str")
# The caller may change these after the fit, so the formula keeps copies.
_COPIED = (list, dict, set, np.ndarray, pd.Series, pd.DataFrame)
_EQUIVALENTS = {
    "poly": "That is formulaic's and R's. Write x + I(x**2), or bs(x, df=4) for a spline.",
    "lag": "That is formulaic's and R's. Write x.shift(1), or x.groupby(unit).shift(1) in a panel.",
    "ns": "That is R's. Write cr(x, df=4, constraints='center').",
    "i": "That is fixest's. Write C(g, Treatment(-1)) for i(g, ref=-1).",
    "factor": "That is R's. Write C(g).",
}


class NameResolver:
    """Finds a name among the data's columns and index levels, then in the caller's ``namespace``.

    If the frame ``is_whole``, and no chunk, a caller's array of its length is a column.
    """

    def __init__(self, frame: pd.DataFrame, namespace: Mapping[str, Any], is_whole: bool):
        self.namespace, self.is_whole, self.count = namespace, is_whole, len(frame)
        self.labels = {str(label): label for label in variable_names(frame)}

    @cached_property
    def _normalised(self) -> dict[str, Hashable]:
        """Python normalises the letters of a name, such as a micro sign to a Greek mu."""
        normalised = {unicodedata.normalize("NFKC", k): label for k, label in self.labels.items()}
        return normalised | self.labels

    def resolve(self, code: str) -> Expression:
        """The factor, with the columns and the caller's values that it uses."""
        if code.isidentifier() and code in self.labels:
            return Expression(code, {code: self.labels[code]})
        expression = Expression(code, summaries={} if self.is_whole else None)
        tree = syntax.parse(code)
        nodes, tables = list(ast.walk(tree)), syntax.lookup_tables(tree)
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        names = [node for node in nodes if isinstance(node, ast.Name)]
        bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
        bound |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
        for node in (node for node in names if node.id not in bound):
            name = node.id.removeprefix(syntax.QUOTED)
            value = self.namespace.get(name)
            if node in called:
                if callable(value) and value is not getattr(patsy.builtins, name, None):
                    expression.scope[name] = value
                elif name not in BUILTINS and not hasattr(builtins, name):
                    raise _unknown_function(name)
            elif name in self._normalised:
                spelt = name if code.isascii() else ast.get_source_segment(code, node) or name
                expression.columns[node.id] = self.labels.get(spelt, self._normalised[name])
            elif node not in tables and self._is_by_row(value, alone=name == code):
                expression.columns[node.id] = name
                if name != code and isinstance(value, np.ndarray | list):
                    expression.arrays += (node.id,)
            elif name in self.namespace and name != code:
                is_copied = isinstance(value, _COPIED)
                expression.scope[node.id] = copy.deepcopy(value) if is_copied else value
            elif name == code or name not in (*BUILTINS, *_PYTHON_VALUES):
                raise ValueError(
                    f"The formula uses {name!r}, which is not a column of the data. "
                    + suggest(name, self.labels)
                    + ' Write Q("...") round a name with spaces or signs.'
                )
        return expression

    def _is_by_row(self, value: object, alone: bool) -> bool:
        may_be = alone or isinstance(value, np.ndarray | pd.Series | pd.DataFrame | list)
        is_column = self.is_whole and may_be and pd.api.types.is_list_like(value)
        return is_column and isinstance(value, Sized) and len(value) == self.count

    def advice(self, formula: str) -> str | None:
        """What to write instead, if a formula that failed has a name that Python cannot read."""
        bare = re.sub(QUOTED_TEXT, '""', formula)
        if ticked := re.search(r"`([^`]*)`", bare):
            return f'Backticks are formulaic\'s. Write Q("{ticked[1]}") for {ticked[0]}.'
        for name in sorted(self.labels, key=len, reverse=True):
            is_odd = keyword.iskeyword(name) or not (name.isidentifier() or name in ("0", "1"))
            pattern = rf"(?<![\w.]){re.escape(name)}(?![\w.])"
            if is_odd and name.strip() and re.search(pattern, bare):
                return f'For the column {name!r} write Q("{name}").'
        return None


def _unknown_function(name: str) -> ValueError:
    cure = f"Write np.{name}." if hasattr(np, name) else "Define it, or pass it in eval_env=."
    return ValueError(
        f"The formula calls {name}(), which is not defined. {_EQUIVALENTS.get(name, cure)}"
    )
