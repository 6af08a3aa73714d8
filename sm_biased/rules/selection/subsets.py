"""Variable selection by a criterion: the exact search and the stepwise one."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from ...core.design import Design
from ...core.outcome import Outcome
from ...core.rule import Estimate, Rule
from ...utility.arrays import BoolArray, FloatArray, equal_rows
from ...utility.checks import NotApplicable, check_count, check_flag, choose, listing
from ..ridge.penalty import Names, check_names
from .branch import Badness, Search
from .candidates import Candidates, Walk
from .criteria import CRITERIA, badness, criterion_value

MAX_TERMS = 40
DIRECTIONS = {"both": "Stepwise", "backward": "Backward", "forward": "Forward"}


@dataclass(frozen=True, eq=False)
class SelectionRule(Rule):
    """Least squares on the terms that a search picks; the others get exactly zero."""

    criterion: str = "aic"
    _: KW_ONLY
    keep: Names = ()
    hierarchy: bool = True

    is_costly = True
    needs_regressors = True

    def __post_init__(self) -> None:
        check_flag("hierarchy", self.hierarchy)
        criterion = choose("criterion", self.criterion, CRITERIA)
        self._set(criterion=criterion, keep=check_names("keep", self.keep))

    @abstractmethod
    def search(self, candidates: Candidates, scores: FloatArray, badness: Badness) -> BoolArray:
        """The chosen terms for each row of ``scores``, which are in units of the root of RSS."""

    def candidates(self, design: Design) -> Candidates:
        """The terms that may be dropped from this design."""
        return design.memo(
            "candidates", self, lambda: Candidates(design, self.keep, self.hierarchy)
        )

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        candidates, shape = self.candidates(design), np.shape(outcome.rss)
        outcome.require_noise()
        scores = outcome.scores.reshape(-1, design.rank)
        chosen = np.zeros((len(scores), 0), dtype=bool)
        if candidates.terms:
            relative = scores / np.sqrt(outcome.rss).reshape(-1, 1)
            chosen = self.search(candidates, relative, partial(badness, self.criterion, design))
        params = outcome.params.reshape(len(scores), -1).copy()
        extra, size = np.zeros(len(scores)), np.full(len(scores), float(design.rank))
        for subset, draws in equal_rows(chosen):
            if not subset.all():
                params[draws], extra[draws], size[draws] = candidates.fit(subset, scores[draws])
        chosen = chosen.reshape(*shape, len(candidates.terms))
        rss = outcome.rss + extra.reshape(shape)
        selected = candidates.columns(chosen)
        tuning = {
            "selected": selected,
            "n_terms": chosen.sum(axis=-1),
            "criterion": criterion_value(self.criterion, design, outcome, rss, size.reshape(shape)),
            "ssr": rss,
        }
        if not shape:
            terms = design.layout.terms
            tuning["terms"] = [term.name for term in terms if selected[term.columns].any()]
            tuning["dropped"] = [term.name for term in terms if not selected[term.columns].all()]
        return Estimate(params.reshape(outcome.params.shape), tuning)

    def _describe(self, method: str, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        tuning, count = estimate.tuning, len(self.candidates(design).terms)
        dropped = listing(tuning["dropped"])
        result = f"drops {dropped}" if dropped else f"so it equals {design.base.label}"
        text = (
            f"{method} by {CRITERIA[self.criterion]} ({tuning['criterion']:.6g}): keeps "
            f"{tuning['n_terms']} of {count} optional terms, {result}."
        )
        constant = np.zeros(len(design.names)) if design.constant is None else design.constant
        dummies = (constant != 0) & design.slope_columns
        if held := [term.name for term in design.layout.terms if dummies[term.columns].any()]:
            text += f" Always in, because it supplies the constant: {listing(held)}."
        if outcome.robust is not None:
            text += " The criterion takes no account of cov_type."
        return text


@dataclass(frozen=True, eq=False)
class BestSubset(SelectionRule):
    """Least squares on the best of all subsets of the terms.

    Parameters
    ----------
    criterion : {"aic", "bic", "cp", "pc", "adjusted-r2"}
    keep : str or list of str
        Terms that are in every model. The constant always is.
    hierarchy : bool
        Let an interaction in only with its margins, so that the choice does not depend on origins
        or base levels.
    size : int, optional
        Compare only the subsets with this many terms besides those kept.

    Notes
    -----
    A factor's columns enter and leave together. The search is exact, by branch and bound
    (Furnival and Wilson, 1974), and takes at most 40 optional terms. Standard errors and intervals
    allow for the selection, so they are no smaller than those of the full model.
    """

    _: KW_ONLY
    size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size is not None:
            self._set(size=check_count("size", self.size))

    def candidates(self, design: Design) -> Candidates:
        candidates = super().candidates(design)
        if (count := len(candidates.terms)) > MAX_TERMS:
            raise NotApplicable(
                f"BestSubset searches at most {MAX_TERMS} optional terms; got {count}. "
                "Use Stepwise, or force some terms in with keep."
            )
        if (self.size or 0) > count:
            raise NotApplicable(f"size is {self.size}, but only {count} terms are optional.")
        return candidates

    def search(self, candidates: Candidates, scores: FloatArray, badness: Badness) -> BoolArray:
        return Search(candidates, scores, badness, self.size).run()

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        method = "Best subset" if self.size is None else f"Best subset of size {self.size}"
        return self._describe(method, design, outcome, estimate)


@dataclass(frozen=True, eq=False)
class Stepwise(SelectionRule):
    """Least squares on the terms reached by taking the best single step until none helps.

    Parameters
    ----------
    criterion, keep, hierarchy : as for `BestSubset`
    direction : {"both", "backward", "forward"}
        ``"backward"`` drops terms from the full model, and ``"both"`` may also take them back, as
        R's ``step`` does. ``"forward"`` adds terms to those kept.

    Notes
    -----
    It has no limit on the number of terms, but can miss the best subset.
    """

    direction: str = "both"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(direction=choose("direction", self.direction, DIRECTIONS))

    def search(self, candidates: Candidates, scores: FloatArray, badness: Badness) -> BoolArray:
        return np.array([self._descend(candidates, draw, badness) for draw in scores])

    def _descend(self, candidates: Candidates, scores: FloatArray, badness: Badness) -> BoolArray:
        full = self.direction != "forward"
        walk, seen = Walk(candidates, scores, full), set()
        current = badness(np.array(walk.extra), np.array(walk.size))
        # Stop if rounding leads back to a subset.
        while (state := walk.chosen.tobytes()) not in seen:
            seen.add(state)
            extras, sizes = walk.neighbours()
            allowed = candidates.movable(walk.chosen)
            if self.direction != "both":
                allowed &= walk.chosen == full
            values = np.where(allowed, badness(extras, sizes), np.inf)
            if values[term := int(np.argmin(values))] < current:
                walk.move(term, extras[term], sizes[term])
                current = values[term]
        return walk.chosen

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        return self._describe(f"{DIRECTIONS[self.direction]} search", design, outcome, estimate)
