"""What a formula reads from one frame, lined up row by row."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..storage.archive import State
from ..utility.arrays import BoolArray
from .columns import get_column, precision_of
from .complete_rows import complete_rows
from .error_model import ByRow, ErrorModel, Groups
from .formulas.evaluation import evaluate, find_missing
from .formulas.expression import Expression
from .formulas.values import Value
from .selection import DataTable, Selection, Subset

BY_ROW = ("subset", "weights", "sigma", "groups", "freq_weights")
OPTIONS = (*BY_ROW, "missing")


@dataclass(frozen=True, eq=False)
class Recipe:
    """The arguments of ``from_formula`` that say how to read a frame.

    ``arrays`` are those of the caller's variables that the formula uses as columns.
    """

    subset: Subset = None
    weights: ByRow = None
    sigma: ByRow = None
    groups: Groups = None
    freq_weights: ByRow = None
    missing: str = "drop"
    arrays: Mapping[Hashable, object] = field(default_factory=dict)

    @property
    def portable(self) -> State:
        """The arguments that apply to any rows: column names and constants, but not values."""
        given = {name: getattr(self, name) for name in OPTIONS}
        return {name: v for name, v in given.items() if isinstance(v, str | int | float | None)}

    @property
    def columns(self) -> list[str]:
        """The data columns that the arguments name."""
        return [value for name in BY_ROW if isinstance(value := getattr(self, name), str)]

    def read(self, frame: pd.DataFrame, columns: Iterable[Hashable]) -> "Variables":
        """Read ``columns`` in all the rows, and weights and groups in those of the subset."""
        frame = frame.copy(deep=False)
        whole, found = Selection(frame.index, True, frame), {}
        for label in columns:
            values = self.arrays[label] if label in self.arrays else get_column(frame, label)
            found[label] = whole.align(values, str(label))
        selection = whole.subset(self.subset)
        table = DataTable(found, len(frame), selection.positions)
        errors = ErrorModel.read(
            selection, self.weights, self.sigma, self.groups, self.freq_weights
        )
        return Variables(table, errors, self.missing)


@dataclass(frozen=True, eq=False)
class Variables:
    """A formula's columns and the selected rows, before incomplete ones are dropped."""

    table: DataTable
    errors: ErrorModel
    missing: str

    @property
    def usable(self) -> BoolArray:
        """Rows that have weight, and a group if there are groups."""
        return self.errors.counted & ~find_missing(self.errors.gaps, len(self.errors.selection))

    def evaluate(
        self, expressions: Mapping[str, Expression]
    ) -> tuple[dict[str, Value], dict[str, BoolArray], BoolArray]:
        """Each factor's value; where those, weights and groups are missing; the rows to keep."""
        values, gaps = evaluate(expressions, self.table, self.usable)
        gaps |= self.errors.gaps
        return values, gaps, complete_rows(self.errors, gaps, self.missing)

    def precisions(self, expressions: Mapping[str, Expression]) -> dict[str, float]:
        """The `precision_of` each factor that reads a column in float32."""
        found = {label: np.max(precision_of(one)) for label, one in self.table.columns.items()}
        return {
            code: found[label]
            for code, item in expressions.items()
            for label in item.columns.values()
            if found[label]
        }
