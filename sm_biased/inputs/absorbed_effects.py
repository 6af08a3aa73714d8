"""The fixed effects of a data set, with the labels of their levels."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.moments import EffectsCost
from ..core.rows import Rows
from ..least_squares.absorbed.absorption import EffectsSolution
from ..least_squares.absorbed.fixed_effects import FixedEffects
from ..least_squares.absorbed.level_sums import LevelSums
from ..least_squares.absorbed.variances import centred_variances
from ..least_squares.absorbed.within import Within
from ..storage.archive import State
from ..utility.arrays import FloatArray, IntArray
from ..utility.checks import NeedsRows, listing, suggest
from .absorbed_levels import Levels
from .labels import require_one_spelling

# Saving finds the effects' variances, unless the factors meet in more cells than this.
QUICK_CELLS = 10_000_000


@dataclass(frozen=True, eq=False)
class LabelledEffects:
    """The effects on every column, from which those under any slopes follow.

    Attributes
    ----------
    counts : list of ndarray
        The rows at each level, singletons included.
    absorption : EffectsSolution or None
        The solved system, which can be as large as the data and is not saved.
    rows : Rows or None
        Only the codes and weights of all the rows, if three factors' variances may need them.
    singleton_rows : Rows or None
        The same for the singletons of two or more factors, which link their levels to the rest.
    noise : dict of ndarray
        For factors that movers identify, each level's error variance, once the rows are removed.
    """

    levels: Levels
    within: Within
    counts: list[IntArray]
    rank_is_exact: bool
    absorption: EffectsSolution | None = None
    rows: Rows | None = None
    singleton_rows: Rows | None = None
    noise: dict[str, FloatArray] = field(default_factory=dict)
    _variances: dict[str, FloatArray] = field(default_factory=dict)

    @classmethod
    def solve(
        cls,
        levels: Levels,
        sums: LevelSums,
        precision: FloatArray | float,
        rows: Rows | None = None,
    ) -> "LabelledEffects":
        """Find the effects from the sums of all the rows. ``precision`` is as in `Layout`."""
        for name, labels in levels.items():
            require_one_spelling(labels, name, declared="C(" in name)
        within, absorption = Within.solve(sums)
        if not within.counts[0].any():
            raise ValueError(
                f"There are no rows to fit: each is alone at its level of {listing(levels)}, and "
                'an effect would fit it exactly. Absorb coarser factors. For "or" write I(a | b).'
            )
        lengths = np.hypot(sums.size, np.sqrt(absorption.crossings.weights[0].sum()) * sums.origin)
        rounding = within.cost.rounding + np.append(precision * lengths[:-1], 0.0)
        within = replace(within, cost=replace(within.cost, rounding=rounding))
        effects = cls(levels, within, sums.levels.counts, absorption.rank_is_exact, absorption)
        if rows is None or len(levels) == 1:
            return effects
        rows = _levels_only(rows.codes, rows.weights)
        singletons = rows.take(~within.kept(rows)) if effects.singletons else None
        return replace(effects, rows=rows if len(levels) > 2 else None, singleton_rows=singletons)

    @property
    def singletons(self) -> int:
        """Rows left out because an effect of their own fits them."""
        return int(self.counts[0].sum() - self.within.counts[0].sum())

    def position(self, name: str) -> int:
        """Which of the factors has this name."""
        if name not in self.levels:
            raise ValueError(f"No absorbed factor is named {name!r}. {suggest(name, self.levels)}")
        return list(self.levels).index(name)

    def variances(self, name: str) -> FloatArray:
        """The variances of a factor's centred effects, given the slopes, over the error's."""
        if name not in self._variances:
            if self.absorption is None:
                raise NeedsRows(
                    f"The standard errors of the effects of {name} were too costly to find when "
                    "this was saved. Fit again, and call group_effects before saving."
                )
            position = self.position(name)
            self._variances[name] = centred_variances(self.absorption, position, self.rows)
        return self._variances[name]

    def without_system(self) -> "LabelledEffects":
        """A copy without anything that grows with the rows."""
        return replace(self, absorption=None, rows=None, singleton_rows=None)

    def without_rows(self) -> "LabelledEffects":
        """`without_system`, after finding the effects' variances where that is quick."""
        system = self.absorption and self.absorption.system
        for name in self.levels if not system or system.table_cells <= QUICK_CELLS else ():
            with suppress(NeedsRows):
                self.variances(name)
        return self.without_system()

    def to_state(self, with_rows: bool) -> State:
        """The saved form."""
        singletons = self.singleton_rows if with_rows else None
        effects, cost = self.within.effects, self.within.cost
        return {
            "levels": self.levels,
            "origin": effects.origin,
            "values": effects.values,
            "null_vectors": effects.null_vectors,
            "counts": self.counts,
            "kept": self.within.counts,
            "rank": cost.rank,
            "rank_is_exact": self.rank_is_exact,
            "rounding": cost.rounding,
            "constant": cost.as_columns,
            "variances": self.without_rows()._variances,
            "singletons": singletons and [singletons.codes, singletons.weights],
            "noise": self.noise,
        }

    @classmethod
    def from_state(cls, state: State) -> "LabelledEffects":
        """The inverse of `to_state`."""
        sizes = tuple(int(np.count_nonzero(counts)) for counts in state["kept"])
        cost = EffectsCost(state["rank"], sizes, state["rounding"], as_columns=state["constant"])
        effects = FixedEffects(state["origin"], state["values"], state["null_vectors"])
        return cls(
            state["levels"],
            Within(effects, state["kept"], cost),
            state["counts"],
            state["rank_is_exact"],
            singleton_rows=state["singletons"] and _levels_only(*state["singletons"]),
            noise=state["noise"],
            _variances=state["variances"],
        )


def _levels_only(codes: tuple[IntArray, ...], weights: FloatArray | None) -> Rows:
    nothing = np.empty((len(codes[0]), 0))
    return Rows(nothing, nothing, weights, codes=codes)
