"""Linear inequalities resolved on a design: their quadratic programme and their tests."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from ...core.design import Design
from ...core.directions import Directions
from ...core.hypothesis import Hypothesis, impose, require_estimable
from ...core.outcome import Outcome
from ...restrictions.relations import parse_relations, spell
from ...restrictions.restriction import Restriction, RestrictionLike, parse_restriction
from ...utility.arrays import BoolArray, FloatArray, divide, equal_rows, lengths, triangular
from ...utility.checks import NotApplicable, listing
from .fbar import fbar_pvalue, project, slack_probabilities
from .prior import no_restriction

TESTS = ("fbar", "pvalue", "equality_fbar", "equality_pvalue")


class Geometry(NamedTuple):
    """Unit normals in the scores, their limits, and the lengths that were divided out."""

    normals: FloatArray
    limits: FloatArray
    lengths: FloatArray


@dataclass(frozen=True, eq=False)
class Constraints:
    """``rows @ [params, -1] >= 0`` and ``equalities @ [params, -1] = 0``, on a design."""

    design: Design
    rows: FloatArray
    labels: list[str]
    equalities: FloatArray
    _faces: dict[bytes, Hypothesis] = field(default_factory=dict)

    def face(self, binding: BoolArray) -> Hypothesis:
        """The equalities together with the inequalities that bind."""
        key = binding.tobytes()
        if key not in self._faces:
            if len(self._faces) > 256:
                self._faces.clear()
            system = np.vstack([self.equalities, self.rows[binding]])
            self._faces[key] = impose(self.design, _restriction(system, self.design))
        return self._faces[key]

    @cached_property
    def base(self) -> Directions:
        """The equalities alone."""
        if not len(self.equalities):
            return no_restriction(self.design)
        return self.face(np.zeros(len(self.rows), dtype=bool))

    @cached_property
    def _geometry(self) -> Geometry:
        matrix, value, base = self.rows[:, :-1], self.rows[:, -1], self.base
        normals, limits = matrix @ base.free_loadings, value - matrix @ base.anchor
        size = lengths(normals, axis=1)
        # An inequality that the equalities already decide has a normal of zero, but for rounding.
        settled = size <= 1e-13 * (np.abs(matrix) @ lengths(base.free_loadings, axis=1))
        broken = settled & (limits > 1e-12 * (np.abs(value) + np.abs(matrix) @ np.abs(base.anchor)))
        if broken.any():
            raise self._infeasible(broken)
        size[settled] = 0.0
        normals = divide(normals, size[:, None], 0.0) @ base.free_basis.T
        return Geometry(normals, divide(limits, size, 0.0), size)

    @cached_property
    def live(self) -> BoolArray:
        """Rows that the equalities leave open."""
        return self._geometry.lengths > 0

    @property
    def normals(self) -> FloatArray:
        """A unit vector in the scores for each live row, pointing to its feasible side."""
        return self._geometry.normals[self.live]

    def slacks(self, scores: FloatArray) -> FloatArray:
        """Distance inside each live constraint once the equalities are imposed."""
        return scores @ self.normals.T - self._geometry.limits[self.live]

    @cached_property
    def independent(self) -> bool:
        """Whether the live rows can all bind at once, none implying another."""
        try:
            return any(self.live) and self.face(self.live).rank == self.base.rank + self.live.sum()
        except ValueError:
            return False

    def require_independent(self, purpose: str) -> None:
        """Refuse a method that needs the feasible set to be a cone."""
        if not self.independent:
            raise NotApplicable(
                f"{purpose} needs linearly independent inequalities, and these are not: "
                f"{listing(self.labels)}. Keep one side of each two-sided bound and drop "
                "inequalities that follow from the rest, or use Inequality."
            )

    def require_testable(self, outcome: Outcome) -> None:
        """Refuse the F-bar tests where they do not apply."""
        self.require_independent("The F-bar test")
        self.face(self.live).require_testable(outcome)

    def solve(self, outcome: Outcome) -> tuple[FloatArray, FloatArray]:
        """The constrained coefficients, and the multipliers of half the residual sum of squares."""
        scores = outcome.scores.reshape(-1, self.design.rank)
        params = outcome.params.reshape(len(scores), -1).copy()
        multipliers = np.zeros((len(scores), len(self.rows)))
        multipliers[:, self.live] = project(self.normals, self.slacks(scores))
        # Imposing the binding rows afresh makes a coefficient on its bound exactly that bound.
        for binding, draws in equal_rows(multipliers > 0):
            if binding.any() or self.base.rank:
                try:
                    params[draws] = self.face(binding).target(scores[draws])
                except ValueError:
                    raise self._infeasible(binding) from None
        multipliers = divide(multipliers, self._geometry.lengths, 0.0)
        return params.reshape(outcome.params.shape), multipliers.reshape(*np.shape(outcome.rss), -1)

    def _infeasible(self, rows: BoolArray) -> ValueError:
        together = " together with the equalities" if len(self.equalities) else ""
        return ValueError(
            f"The constraints are infeasible: no coefficients satisfy "
            f"{listing(np.array(self.labels)[rows])}{together}. Remove or correct one of them."
        )

    @cached_property
    def _span(self) -> Hypothesis:
        """The directions that the F-bar tests concern."""
        return replace(self.design.zero_slopes, basis=np.linalg.qr(self.normals.T)[0])

    @cached_property
    def _mixture_weights(self) -> FloatArray:
        return slack_probabilities(self.normals)

    def tests(self, outcome: Outcome, multipliers: FloatArray) -> dict[str, FloatArray]:
        """Both F-bar statistics and their p-values; in Wald's form under a robust covariance."""
        self.require_testable(outcome)
        slacks, reference = self.slacks(outcome.scores), self._span.reference(outcome)
        if (robust := outcome.robust) is None:
            deviation = np.sqrt(outcome.scale)[..., None]
            pushes = (multipliers * self._geometry.lengths)[..., self.live] / deviation
            outside, inside = _statistics(self.normals, slacks / deviation, pushes)
            weights = self._mixture_weights
        else:
            covariances = self.normals @ robust.per_draw(robust.estimates) @ self.normals.T
            covariances = np.broadcast_to(covariances, (*slacks.shape, len(self.normals)))
            roots, errors = _unit_roots(covariances)
            slacks, pushes = slacks / errors, np.empty_like(slacks)
            for draw in np.ndindex(slacks.shape[:-1]):
                pushes[draw] = project(roots[draw], slacks[draw])
            outside, inside = _statistics(roots, slacks, pushes)
            # The weights are costly and vary little, so draws share those of their mean covariance.
            mean = covariances.reshape(-1, *covariances.shape[-2:]).mean(axis=0)
            weights = slack_probabilities(_unit_roots(mean)[0])
        return {
            "fbar": outside,
            "pvalue": fbar_pvalue(outside, weights[::-1], reference),
            "equality_fbar": inside,
            "equality_pvalue": fbar_pvalue(inside, weights, reference),
        }

    @cached_property
    def bounds(self) -> FloatArray:
        """The least and greatest feasible value of each coefficient."""
        system = np.vstack([self.rows, self.equalities, -self.equalities])
        matrix, value = system[:, :-1], system[:, -1]
        bounds = np.tile([-np.inf, np.inf], (matrix.shape[1], 1))
        single = np.count_nonzero(matrix, axis=1) == 1
        # The solver's tolerances are absolute, so give it numbers near one.
        width = np.abs(matrix).max(axis=0)
        unit = divide(matrix, width, 0.0)
        height = lengths(unit, axis=1)
        limits = divide(value, height, 0.0)
        unit, reach = divide(unit, height[:, None], 0.0), np.abs(limits).max() or 1.0
        for column in np.flatnonzero(matrix[~single].any(axis=0)):
            for side, sign in enumerate((1, -1)):
                cost = sign * (np.arange(len(width)) == column)
                found = linprog(cost, -unit, -limits / reach, bounds=(None, None))
                if found.status == 0:
                    bounds[column, side] = found.x[column] * reach / width[column]
        for row, column in zip(*np.nonzero(matrix * single[:, None])):
            side, limit = int(matrix[row, column] < 0), value[row] / matrix[row, column]
            bounds[column, side] = (max, min)[side](bounds[column, side], limit)
        return bounds + 0.0  # Adding zero turns -0.0 into 0.0.


def _unit_roots(covariances: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Unit normals with the slacks' correlations as their products, and the standard errors."""
    roots = np.asarray(np.linalg.cholesky(covariances), dtype=float)
    errors = lengths(roots, axis=-1)
    return roots / errors[..., None], errors


def _statistics(
    normals: FloatArray, slacks: FloatArray, pushes: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The two F-bar statistics, from slacks and multipliers in units of their standard errors."""
    upper = triangular(normals.mT)
    step = pushes[..., None, :] @ upper.mT
    remaining = np.where(pushes > 0, 0.0, slacks + (step @ upper)[..., 0, :])
    rest = remaining[..., None, :] @ np.linalg.inv(upper)
    return np.sum(step**2, axis=(-2, -1)), np.sum(rest**2, axis=(-2, -1))


def _restriction(system: FloatArray, design: Design) -> Restriction:
    return Restriction(system[:, :-1], system[:, -1] + 0.0, design.names)


def read_constraints(design: Design, given: RestrictionLike) -> Constraints:
    """Read text, a list of texts, or ``(R, r)`` for ``R @ params >= r``."""
    texts = [given] if isinstance(given, str) else given
    if isinstance(texts, list | tuple) and texts and all(isinstance(text, str) for text in texts):
        relations = [each for text in texts for each in parse_relations(text, design.layout)]
        system = np.vstack([np.column_stack([each.matrix, each.value]) for each in relations])
        signs = np.array([each.operator for each in relations for _ in each.value])
    else:
        parsed = parse_restriction(given, design)
        system = np.column_stack([parsed.matrix, parsed.value])
        signs = np.full(len(system), ">=")
    require_estimable(design, _restriction(system, design))
    equalities, rows, signs = system[signs == "="], system[signs != "="], signs[signs != "="]
    if not len(rows):
        raise ValueError(
            f"The constraints need at least one <= or >=; got {given!r}. "
            "For equalities alone use Restricted."
        )
    labels = [_label(row, sign, design.names) for row, sign in zip(rows, signs)]
    rows = np.where(signs == ">=", 1, -1)[:, None] * rows
    constraints = Constraints(design, rows, labels, equalities)
    # Solve once at zero to detect contradictions, which large estimates could hide in rounding.
    constraints.solve(design.outcome(np.zeros(design.rank), np.zeros(())))
    return constraints


def _label(row: FloatArray, sign: str, names: tuple[str, ...]) -> str:
    """The row as text, turned round if need be so that ``0 <= a`` reads ``a >= 0``."""
    if row[:-1].max() <= 0:
        row, sign = 0.0 - row, {"<=": ">=", ">=": "<="}[sign]
    return f"{spell(row[:-1], names)} {sign} {row[-1]:.10g}"
