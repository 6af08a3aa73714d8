"""The public summary of a data set: small, immutable and mergeable."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..core.moments import Moments
from ..least_squares.regression_design import RegressionDesign
from ..storage.archive import Saveable, State
from ..utility.checks import INHERITED, Inherited, check_flag, given, listing
from ..utility.layout import Layout, Term
from ..utility.threads import one_blas_thread
from .absorbed_effects import LabelledEffects
from .absorbed_levels import Absorb
from .array_data import default_names, read_arrays
from .columns import Data
from .error_model import ByRow, Groups
from .formula_data import read_formula
from .formulas.encoder import Encoder
from .formulas.scope import Environment, caller_namespace
from .merging import require_mergeable, require_same_layout, require_same_meaning
from .sample import Reading, read_hasconst, within_layout
from .selection import Subset
from .streams.chunks import ChunkSummary, EncodedChunks, open_source, read_source
from .streams.sources import Source, Whole, is_chunked
from .variables import BY_ROW, OPTIONS, Recipe

_MOMENTS = ("nobs", "weight", "means", "factor", "log_weight", "remainder")


@dataclass(frozen=True, eq=False, repr=False)
class SufficientStats(Saveable, kind="statistics"):
    """All that the estimators need from the rows. Pass it to `compare`.

    Make it with `from_formula` or `from_arrays`. Its size depends on the columns alone. One from a
    formula refers to its data, so that a robust covariance can read them again; saving and
    pickling leave that reference out.

    Attributes
    ----------
    nobs : int
        Rows used.
    dropped : int
        Rows left out because they were incomplete, had zero weight or were singletons.
    names : tuple of str
        The coefficients.
    """

    moments: Moments
    layout: Layout
    encoder: Encoder | None = None
    labelled: bool = True
    dropped: int = 0
    # Those arguments of from_formula that also apply to new rows, such as a column of weights.
    options: State = field(default_factory=dict)
    # Where to read the rows again. Empty unless these cover every row.
    sources: tuple[Source, ...] = ()
    effects: LabelledEffects | None = None
    # Another library's formula, which turns new data into the design's columns. It is not saved.
    build_columns: Callable[[pd.DataFrame], pd.DataFrame] | None = None

    @classmethod
    def from_reading(cls, reading: Reading) -> "SufficientStats":
        """The statistics of data that have been read and checked."""
        labelled, recipe = reading.sample.selection.labelled, reading.recipe
        stats = cls(reading.moments, reading.layout, reading.encoder, labelled, reading.dropped)
        return replace(stats, options=recipe.portable if recipe else {}, effects=reading.effects)

    @classmethod
    def from_arrays(
        cls,
        endog: Data,
        exog: Data,
        *,
        weights: ByRow = None,
        freq_weights: ByRow = None,
        absorb: Absorb = None,
        missing: str = "none",
        hasconst: bool | None = None,
    ) -> "SufficientStats":
        """Reduce a response and a design, given as to `BiasedRegression`. No rows are kept."""
        reading = read_arrays(
            endog,
            exog,
            weights=weights,
            freq_weights=freq_weights,
            absorb=absorb,
            missing=missing,
            hasconst=hasconst,
            allow_empty=True,
        )
        return cls.from_reading(reading)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        subset: Subset = None,
        *,
        weights: ByRow = None,
        sigma: ByRow = None,
        groups: Groups = None,
        freq_weights: ByRow = None,
        missing: str = "drop",
        hasconst: bool | None = None,
        eval_env: Environment = None,
        progress: bool = True,
    ) -> "SufficientStats":
        """Reduce the variables of a formula, from data of any length.

        Parameters
        ----------
        formula : str
            For data in chunks each term must be computed row by row. Levels and stateful
            transforms, such as ``center(x)``, are first fixed over all the chunks.
        data : DataFrame, function or Dask DataFrame
            A function takes no arguments and returns a new iterator of DataFrames or Arrow batches
            at each call, as ``lambda: pd.read_csv(path, chunksize=100_000)`` does.
        subset, weights, sigma, groups, freq_weights, missing, hasconst, eval_env
            As for `BiasedRegression.from_formula`. For data in chunks the first five are column
            names.
        progress : bool
            Whether to show a bar when reading takes long, if tqdm is installed.

        Raises
        ------
        ChunkError
            If a chunk cannot be read or used. The message says which.
        RuntimeError
            If the number of rows changes between two readings.

        Examples
        --------
        >>> smb.SufficientStats.from_formula("STACKLOSS ~ AIRFLOW", lambda: [data[:9], data[9:]])
        <SufficientStats of STACKLOSS on Intercept, AIRFLOW: 21 rows>
        """
        namespace, hasconst = caller_namespace(eval_env), read_hasconst(hasconst)
        progress = check_flag("progress", progress)
        recipe = Recipe(subset, weights, sigma, groups, freq_weights, missing)
        if is_chunked(data):
            source = open_source(data, recipe, progress)
            return cls._from_chunks(*read_source(formula, source, namespace), hasconst, source)
        reading = read_formula(formula, data, namespace, recipe, hasconst)
        assert reading.recipe is not None
        return replace(cls.from_reading(reading), sources=(Whole(data, reading.recipe, progress),))

    @classmethod
    def _from_chunks(
        cls, encoder: Encoder, found: ChunkSummary, hasconst: bool | None, source: Source
    ) -> "SufficientStats":
        moments = found.reduced or Moments.empty(len(encoder.names))
        layout = encoder.layout(hasconst, found.precisions)
        layout = within_layout(layout, found.effects) if found.effects else layout
        dropped, options = found.count - found.kept, source.recipe.portable
        return cls(moments, layout, encoder, True, dropped, options, (source,), found.effects)

    @property
    def nobs(self) -> int:
        return self.moments.nobs

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.names

    @cached_property
    def design(self) -> RegressionDesign:
        """The regressors as the rules see them."""
        with one_blas_thread(len(self.names)):
            return RegressionDesign(self.moments, self.layout)

    def __repr__(self) -> str:
        return (
            f"<SufficientStats of {self.layout.endog_name} on {listing(self.names, 6)}: "
            f"{self.nobs:,} rows>"
        )

    def merge(self, other: "SufficientStats") -> "SufficientStats":
        """The statistics of both sets of rows together.

        Both must have the same response and columns, with the same levels and learned transforms,
        and neither may have absorbed effects. Both stay as they are.
        """
        if not isinstance(other, SufficientStats):
            raise TypeError(
                f"merge needs SufficientStats; got {type(other).__name__}. Add rows with update()."
            )
        self._refuse_effects()
        other._refuse_effects()
        if self.encoder and other.encoder:
            require_same_meaning(self.encoder, other.encoder)
        labelled = self.labelled or other.labelled
        require_same_layout(self.layout, other.layout, by_name=labelled)
        if (self.encoder is None) != (other.encoder is None):
            raise ValueError(
                "Statistics from a formula cannot be merged with statistics from arrays, whose "
                "columns may mean something else. Make both in the same way."
            )
        moments = self.moments.merge(other.moments)
        precision = np.maximum(self.layout.precision, other.layout.precision)
        layout = replace(self.layout, precision=precision)
        # Name the constant afresh: in a small part any column may have looked like it.
        if not labelled:
            two_rows = np.vstack([moments.means, moments.means + moments.spread])[:, :-1]
            layout = replace(layout, names=default_names(two_rows))
        readable = all(part.sources or not part.nobs for part in (self, other))
        sources = self.sources + other.sources if readable else ()
        options = dict(item for item in self.options.items() if item in other.options.items())
        dropped = self.dropped + other.dropped
        return SufficientStats(moments, layout, self.encoder, labelled, dropped, options, sources)

    def _refuse_effects(self) -> None:
        if self.effects:
            raise ValueError(
                "Statistics with absorbed effects take no more rows, which would change every "
                "effect. Pass all the chunks to one call of SufficientStats.from_formula."
            )

    def update(
        self,
        data: Data,
        *,
        subset: Subset | Inherited = INHERITED,
        weights: ByRow | Inherited = INHERITED,
        sigma: ByRow | Inherited = INHERITED,
        groups: Groups | Inherited = INHERITED,
        freq_weights: ByRow | Inherited = INHERITED,
        missing: str | Inherited = INHERITED,
        eval_env: Mapping[str, object] | None = None,
        progress: bool = True,
    ) -> "SufficientStats":
        """New statistics that include more rows; these stay as they are.

        The formula keeps the levels, centres and knots that it has learned. A new level is refused,
        and so are absorbed effects and terms that use other rows.

        Parameters
        ----------
        data : DataFrame, function or Dask DataFrame
        subset, weights, sigma, groups, freq_weights, missing
            As for `from_formula`, and by default the column names and the policy that it was given.
        eval_env : dict, optional
            Functions and tables of your own that a loaded formula uses.
        progress : bool
        """
        self._refuse_effects()
        options = subset, weights, sigma, groups, freq_weights, missing
        encoder, (source,) = self._reopen([data], eval_env, progress, options)
        require_mergeable(encoder)
        found = EncodedChunks(encoder, source.recipe, guards=encoder.guards).reduce(source)
        added = self._from_chunks(encoder, found, self.layout.hasconst, source)
        return replace(self, encoder=encoder).merge(added)

    def with_source(
        self,
        *data: Data,
        subset: Subset | Inherited = INHERITED,
        weights: ByRow | Inherited = INHERITED,
        sigma: ByRow | Inherited = INHERITED,
        groups: Groups | Inherited = INHERITED,
        freq_weights: ByRow | Inherited = INHERITED,
        missing: str | Inherited = INHERITED,
        eval_env: Mapping[str, object] | None = None,
        progress: bool = True,
    ) -> "SufficientStats":
        """The same statistics, told where their rows are, for a robust covariance after `load`.

        Parameters
        ----------
        *data : DataFrame, function or Dask DataFrame
            Sources that together hold all the rows, in any order. They are checked against the
            statistics when they are read.
        subset, weights, sigma, groups, freq_weights, missing, eval_env, progress
            As for `update`.
        """
        options = subset, weights, sigma, groups, freq_weights, missing
        encoder, sources = self._reopen(data, eval_env, progress, options)
        return replace(self, encoder=encoder, sources=sources)

    def _reopen(
        self,
        data: Iterable[Data],
        eval_env: Mapping[str, object] | None,
        progress: bool,
        arguments: tuple[object, ...],
    ) -> tuple[Encoder, tuple[Source, ...]]:
        """The encoder and the sources for new data. ``arguments`` are those named in `OPTIONS`."""
        if self.encoder is None:
            raise ValueError(
                "Statistics from arrays have no formula with which to read data. To add rows, use "
                "stats.merge(SufficientStats.from_arrays(endog, exog))."
            )
        options = self.options | given(**dict(zip(OPTIONS, arguments, strict=True)))
        if unknown := [name for name in BY_ROW if name not in options]:
            raise ValueError(
                f"Pass {unknown[0]}= for these rows too, or {unknown[0]}=None. For the earlier "
                "rows it was not one column's name, so it does not carry over."
            )
        recipe, progress = Recipe(**options), check_flag("progress", progress)
        sources = tuple(open_source(item, recipe, progress) for item in data)
        return self.encoder.supplied(eval_env or {}), sources

    def _to_state(self, with_rows: bool = False) -> State:
        """The saved form. Only beside the rows does it hold the caller's lookup tables."""
        return {key: getattr(self.moments, key) for key in _MOMENTS} | {
            "endog_name": self.layout.endog_name,
            "names": self.names,
            "hasconst": self.layout.hasconst,
            "formula": self.encoder and self.encoder.to_state(self.nobs if with_rows else 0),
            "terms": [
                [t.name, t.columns, t.factors, t.categorical, t.contrast, t.levels]
                for t in (() if self.encoder else self.layout.formula_terms)
            ],
            "precision": self.layout.precision,
            "labelled": self.labelled,
            "dropped": self.dropped,
            "options": self.options,
            "absorbed": self.effects and self.effects.to_state(with_rows),
            "total_squares": self.moments.absorbed and self.moments.absorbed.total,
        }

    @classmethod
    def _from_state(cls, state: State) -> "SufficientStats":
        encoder = state["formula"] and Encoder.from_state(state["formula"])
        terms = tuple(Term(*parts) for parts in state["terms"])
        layout = Layout(state["endog_name"], state["names"], terms, state["hasconst"])
        layout = encoder.layout(state["hasconst"]) if encoder else layout
        effects = state["absorbed"] and LabelledEffects.from_state(state["absorbed"])
        moments = Moments(*(state[key] for key in _MOMENTS))
        return cls(
            effects.within.with_cost(moments, state["total_squares"]) if effects else moments,
            replace(layout, precision=state["precision"]),
            encoder,
            state["labelled"],
            state["dropped"],
            state["options"],
            effects=effects,
        )
