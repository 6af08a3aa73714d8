"""The public summary of a data set: small, immutable and mergeable."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..core.archive import Saveable, State
from ..core.arrays import FloatArray
from ..core.checks import listing
from ..core.design import Design
from ..core.layout import Layout
from ..core.moments import Moments
from .columns import as_matrix, get_column, to_frame
from .encoder import Encoder
from .sample import Reading, column_name, read_arrays, read_formula
from .scope import caller_namespace


@dataclass(frozen=True, eq=False, repr=False)
class SufficientStats(Saveable, kind="statistics"):
    """All that the estimators need from the rows. Pass it to `compare`.

    Attributes
    ----------
    nobs : int
        Rows used.
    dropped : int
        Rows left out because they were incomplete or had zero weight.
    names : tuple of str
        The coefficients.
    """

    moments: Moments
    layout: Layout
    encoder: Encoder | None = None
    labelled: bool = True
    dropped: int = 0

    @classmethod
    def from_reading(cls, reading: Reading) -> "SufficientStats":
        labelled = reading.sample.selection.labelled
        return cls(reading.moments, reading.layout, reading.encoder, labelled, reading.dropped)

    @classmethod
    def from_arrays(
        cls,
        endog: Any,
        exog: Any,
        *,
        weights: Any = None,
        missing: str = "none",
        hasconst: bool | None = None,
    ) -> "SufficientStats":
        """Reduce a response and a design, given as to `BiasedRegression`."""
        options: Any = {"weights": weights, "missing": missing, "hasconst": hasconst}
        return cls.from_reading(read_arrays(endog, exog, **options))

    @classmethod
    def from_formula(
        cls, formula: str, data: Any, *, eval_env: Any = None, **options: Any
    ) -> "SufficientStats":
        """Reduce the variables of a formula."""
        return cls.from_reading(read_formula(formula, data, caller_namespace(eval_env), **options))

    @property
    def nobs(self) -> int:
        return self.moments.nobs

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.names

    @cached_property
    def design(self) -> Design:
        """The regressors as the rules see them."""
        return Design(self.moments, self.layout)

    def __repr__(self) -> str:
        return (
            f"<SufficientStats of {self.layout.endog_name} on {listing(self.names, 6)}: "
            f"{self.nobs:,} rows>"
        )

    def merge(self, other: "SufficientStats") -> "SufficientStats":
        """The statistics of both sets of rows together."""
        if self.names != other.names:
            raise ValueError("Statistics with different columns cannot be merged.")
        moments = self.moments.merge(other.moments)
        return replace(self, moments=moments, dropped=self.dropped + other.dropped)

    def new_design(
        self, data: Any, transform: bool, eval_env: Any
    ) -> tuple[FloatArray, pd.Index | None]:
        """The design for new rows, matched by column name, and their labels if they have any."""
        if isinstance(data, pd.Series):
            is_column = self.encoder is None and len(self.names) == 1 and data.name == self.names[0]
            data = data.to_frame() if is_column else data.to_frame().T.infer_objects()
        if self.encoder is not None and transform:
            frame = to_frame(data, "New data for a formula")
            exog, labels = self.encoder.transform(frame, eval_env or {}), frame.index
        elif isinstance(data, pd.DataFrame | dict) or hasattr(data, "to_pandas"):
            frame = to_frame(data).rename(columns=column_name)
            if self.labelled or set(self.names) <= set(frame.columns):
                frame = pd.DataFrame({name: get_column(frame, name).array for name in self.names})
            exog, labels = as_matrix(frame, "exog"), to_frame(data).index
        else:
            exog, labels = as_matrix(data, "exog"), None
            exog = (
                exog.reshape(-1, 1) if len(self.names) == 1 > exog.ndim - 1 else np.atleast_2d(exog)
            )
        if exog.ndim != 2 or exog.shape[1] != len(self.names):
            raise ValueError(
                f"New data need the {len(self.names)} columns {listing(self.names)}; "
                f"got shape {exog.shape}."
            )
        for row, column in np.argwhere(np.isinf(exog))[:1]:
            raise ValueError(f"{self.names[column]!r} is infinite in row {row} of the new data.")
        return exog, labels

    def _to_state(self) -> State:
        moments = self.moments
        return {
            "nobs": moments.nobs,
            "weight": moments.weight,
            "means": moments.means,
            "factor": moments.factor,
            "log_weight": moments.log_weight,
            "endog_name": self.layout.endog_name,
            "names": self.names,
            "hasconst": self.layout.hasconst,
            "formula": self.encoder and self.encoder.to_state(),
            "labelled": self.labelled,
            "dropped": self.dropped,
        }

    @classmethod
    def _from_state(cls, state: State) -> "SufficientStats":
        encoder = state["formula"] and Encoder.from_state(state["formula"])
        layout = Layout(state["endog_name"], state["names"], hasconst=state["hasconst"])
        return cls(
            Moments(*(state[key] for key in ("nobs", "weight", "means", "factor", "log_weight"))),
            encoder.layout(state["hasconst"]) if encoder else layout,
            encoder,
            state["labelled"],
            state["dropped"],
        )
