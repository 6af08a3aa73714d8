"""Ordinary ridge regression."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import FloatArray, divide
from ...core.canonical import SCALINGS, Canonical, canonical
from ...core.checks import check_number, choose
from ...core.design import Design
from ...core.outcome import Outcome
from ...core.rule import Estimate
from ...core.shapes import FactorRule

SELECTORS = {"hkb": "Hoerl-Kennard-Baldwin", "lawless-wang": "Lawless-Wang"}


@dataclass(frozen=True, eq=False)
class Ridge(FactorRule):
    """Minimise RSS plus k times the sum of squared standardised slopes.

    Parameters
    ----------
    k : float or str
        The penalty, or the name of a rule that chooses it.
    scaling : {"correlation", "none"}
        Centre the slopes' columns and give them unit length, or only centre them.
    """

    k: float | str = "hkb"
    scaling: str = "correlation"

    def __post_init__(self) -> None:
        named = isinstance(self.k, str)
        k = choose("k", self.k, SELECTORS) if named else check_number("k", self.k, 0)
        self._set(k=k, scaling=choose("scaling", self.scaling, SCALINGS))

    @property
    def is_equivariant(self) -> bool:
        return self.scaling == "correlation"

    @property
    def resolves_singularity(self) -> bool:
        return self.k != 0

    def directions(self, design: Design) -> Canonical:
        return canonical(design, self.scaling)

    def fixed_factors(self, design: Design) -> FloatArray | None:
        eigenvalues = self.directions(design).eigenvalues
        return None if isinstance(self.k, str) else eigenvalues / (eigenvalues + self.k)

    def factors(self, design: Design, outcome: Outcome) -> tuple[FloatArray, dict[str, FloatArray]]:
        components = self.directions(design)
        if isinstance(self.k, str):
            squares = components.departure(outcome.scores) ** 2
            size = np.sum(squares / components.eigenvalues if self.k == "hkb" else squares, axis=-1)
            k = divide(components.rank * outcome.scale, size, np.inf)
        else:
            k = np.full(np.shape(outcome.rss), self.k)
        factors = components.eigenvalues / (components.eigenvalues + k[..., None])
        return factors, {"k": k, "df": design.has_constant + factors.sum(axis=-1)}

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        chosen = f" ({SELECTORS[self.k]})" if isinstance(self.k, str) else ""
        scale = "correlation" if self.scaling == "correlation" else "original"
        return (
            f"k = {estimate.tuning['k']:.4g}{chosen} on the {scale} scale; "
            f"{estimate.tuning['df']:.2f} effective df of {design.rank}."
        )
