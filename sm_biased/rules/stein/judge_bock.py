"""Judge and Bock's family of minimax rules, and its members named after Berger and Hill."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.canonical import SCALINGS, canonical
from ...core.design import Design
from ...core.directions import Directions
from ...core.loss import NAMED_LOSSES, Loss, LossLike, check_loss
from ...core.outcome import ErrorMoments, Outcome, Truth
from ...core.rule import Guarantee
from ...core.shrinkage import Shrinkage, Smooth, Threshold
from ...core.standardization import standardize
from ...restrictions.restriction import RestrictionLike
from ...utility.arrays import FloatArray, divide
from ...utility.checks import NotApplicable, check_flag, check_number, choose
from .james_stein import check_strength, require_stein_rank
from .weighted import WeightedRule

# Each pattern is a power of the loss weights.
PATTERNS = {"equal": 0, "weights": 1, "inverse": -1}
Pattern = str | Sequence[float]
Numerator = Callable[[FloatArray], FloatArray | float]


class JudgeBockRule(WeightedRule):
    """The factors ``1 - kappa h / v``; see `JudgeBock`. Berger's choice is the default."""

    positive_part: bool
    strength: float

    def __post_init__(self) -> None:
        check_flag("positive_part", self.positive_part)
        check_strength(self.strength)
        self._set(loss=check_loss(self.loss))

    def minimax_bound(self, weights: FloatArray, df_resid: int) -> float:
        """The largest h at which the rule is no worse than OLS, or 0 if there is none.

        ``weights`` are those of the loss. It refers to kappa and omega with a largest value of 1.
        """
        weights = np.asarray(weights, dtype=float)
        kappa, omega = self.emphasis(weights)
        gains = weights * kappa
        room = max(gains.sum() - 2 * gains.max(), 0.0)
        return float(2 * room / ((df_resid + 2) * np.max(gains * kappa / omega)))

    def shrinkage(self, weights: FloatArray, df_resid: int, kappa: float) -> Shrinkage:
        bound = self.minimax_bound(weights, df_resid)
        if not bound:
            raise NotApplicable(
                "The minimax bound is zero: one direction carries half or more of the weighted "
                "loss, so no rule of this form is safe. Use loss='prediction', or Berger."
            )
        constant = kappa * self.strength * bound / 2
        return Threshold(constant if self.positive_part else 0.0, constant)

    def factors(self, design: Design, outcome: Outcome) -> tuple[FloatArray, dict[str, FloatArray]]:
        factors, tuning = super().factors(design, outcome)
        bound = self.minimax_bound(self.coordinates(design)[0], design.df_resid)
        bounds = np.full(np.shape(outcome.rss), bound)
        return factors, tuning | {"h": self.strength * bounds / 2, "minimax_bound": bounds}

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        return Guarantee.dominates(design, outcome, self.loss_label(design), self.strength)


@dataclass(frozen=True, eq=False)
class JudgeBock(JudgeBockRule):
    r"""The general minimax Stein rule for a weighted loss (Judge and Bock, 1983, eq. 5.20).

    Parameters
    ----------
    restriction : restriction, optional
        Three or more. By default those given to ``fit``, else all slopes are zero.
    loss : {"prediction", "coefficients", "standardized"} or matrix
        The loss under which the rule is to dominate OLS. It must weigh three or more restricted
        directions, and those that it ignores are left alone.
    kappa, omega : {"equal", "weights", "inverse"} or sequence of float
        How hard each direction is shrunk, and how much it counts as evidence against the
        restriction: all alike, in proportion to its weight in the loss, or inversely so. Or give a
        positive number for each direction, the heaviest first. Only ratios matter. The default is
        the loss-weighted scalar rule of Hansen (2016).
    positive_part : bool
        Stop each direction at the restricted fit. That can only lower the risk.
    strength : float
        h in units of half the minimax bound. The guarantee needs a strength of at most 2.
    h : callable, optional
        In place of ``strength``, a function from an array of v to h(v). The rule is minimax if h
        never falls and stays within the bound, which is for you to check. Its risk is simulated.

    Notes
    -----
    Write the departure from the restriction in independent coordinates :math:`z_i` of variance
    :math:`\sigma^2`, to which the loss gives weights :math:`q_i`. Each is multiplied by
    :math:`1 - \kappa_i h / v`, where :math:`v = \sum \omega_i z_i^2 / RSS`. The rule is minimax for

    .. math:: 0 \le h \le \frac{2 (\sum q_i \kappa_i - 2 \max q_i \kappa_i)}
              {(n + 2) \max (q_i \kappa_i^2 / \omega_i)}.

    The results' ``tuning`` holds ``h`` and ``minimax_bound``.
    """

    restriction: RestrictionLike = None
    loss: LossLike = "prediction"
    kappa: Pattern = "equal"
    omega: Pattern = "weights"
    positive_part: bool = True
    strength: float = 1.0
    h: Numerator | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_numerator(self.h, self.strength)
        self._set(kappa=_checked("kappa", self.kappa), omega=_checked("omega", self.omega))

    def emphasis(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        return _values("kappa", self.kappa, weights), _values("omega", self.omega, weights)

    def shrinkage(self, weights: FloatArray, df_resid: int, kappa: float) -> Shrinkage:
        if self.h is None:
            return super().shrinkage(weights, df_resid, kappa)
        return numerator_shrinkage(self.h, self.positive_part, kappa)

    def factors(self, design: Design, outcome: Outcome) -> tuple[FloatArray, dict[str, FloatArray]]:
        factors, tuning = super().factors(design, outcome)
        if self.h is not None:
            size = self._scaled(design, outcome) ** 2 @ self._profile(design).omega
            tuning["h"] = _evaluated(self.h, size)
        return factors, tuning

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        if self.h is None:
            return super().guarantee(design, outcome)
        bound = self.minimax_bound(self.coordinates(design)[0], design.df_resid)
        return numerator_guarantee(design, outcome, bound)

    def error_moments(self, design: Design, truth: Truth) -> ErrorMoments | None:
        return super().error_moments(design, truth) if self.h is None else None

    def risk_estimate(self, design: Design, outcome: Outcome, loss: Loss) -> FloatArray | None:
        return super().risk_estimate(design, outcome, loss) if self.h is None else None


def check_numerator(h: Numerator | None, strength: float) -> None:
    """A user's function h, which takes the place of a rule's constant."""
    if h is not None and not callable(h):
        raise ValueError(f"h must be a function; got {h!r}. For a constant h, set strength.")
    if h is not None and strength != 1:
        raise ValueError(
            f"Give h or strength, not both; got strength={strength!r}. Scale h itself."
        )


def numerator_shrinkage(h: Numerator, positive_part: bool, kappa: float = 1.0) -> Smooth:
    """The share removed, ``kappa h(v) / v``."""
    most = 1.0 if positive_part else np.inf
    return Smooth(lambda size: np.minimum(divide(kappa * _evaluated(h, size), size, 0.0), most))


def numerator_guarantee(design: Design, outcome: Outcome, bound: float) -> Guarantee:
    """No finite check shows that a function is monotone, so this only states the condition."""
    if outcome.robust is not None:
        return Guarantee.none(design)
    return Guarantee(f"No guarantee unless your h never falls and stays in [0, {bound:.4g}].")


def _evaluated(h: Numerator, size: FloatArray) -> FloatArray:
    values = np.asarray(h(size), dtype=float)
    if values.shape not in ((), np.shape(size)) or not np.isfinite(values).all():
        raise ValueError(
            f"h must give a finite number for each entry of an array; got {values!r}. "
            "Write it with numpy functions, such as np.minimum."
        )
    return np.broadcast_to(values, np.shape(size))


def _checked(name: str, pattern: Pattern) -> Pattern:
    if isinstance(pattern, str) or np.ndim(pattern) != 1:
        return choose(name, pattern, PATTERNS)
    return [check_number(f"Each {name}", value, 0, strict=True) for value in pattern]


def _values(name: str, pattern: Pattern, weights: FloatArray) -> FloatArray:
    values = weights ** PATTERNS[pattern] if isinstance(pattern, str) else np.array(pattern)
    if len(values) != len(weights):
        raise ValueError(
            f"{name} needs a number for each of the {len(weights)} restricted directions that the "
            f"loss weighs; got {len(values)}."
        )
    tied = np.isclose(weights[1:], weights[:-1], rtol=1e-8, atol=0)
    if not np.allclose(values[1:][tied], values[:-1][tied], rtol=1e-7, atol=0):
        raise NotApplicable(
            f"{name} differs between directions that the loss weighs equally, and so cannot tell "
            "apart. Give those the same value, or use a loss with distinct weights."
        )
    return values / values.max()


@dataclass(frozen=True, eq=False)
class Berger(JudgeBockRule):
    r"""The Stein rule that is minimax under any loss, however collinear the design (Berger, 1976).

    It is `JudgeBock` with :math:`\kappa_i = \omega_i = 1/q_i`, and takes its ``restriction``,
    ``loss``, ``positive_part`` and ``strength``.

    Towards zero it is :math:`[I - a\,RSS\,Q^{-1} S / (b' S Q^{-1} S b)]\,b`, with :math:`S = X'X`
    and :math:`a = (J - 2) / (n + 2)`. Under prediction loss that is `Stein`. Under coefficient loss
    it shrinks the well-estimated directions most, so it is no cure for collinearity.
    """

    restriction: RestrictionLike = None
    loss: LossLike = "prediction"
    positive_part: bool = True
    strength: float = 1.0


@dataclass(frozen=True, eq=False)
class Hill(JudgeBockRule):
    r"""Berger's rule for a loss that is a power of the regressors' correlation matrix (Hill, 1979).

    Parameters
    ----------
    power : float
        m in the loss :math:`S^m`, from -4 to 4. Zero is standardized loss and 1 prediction loss.
        Only above 1 are weak components shrunk most, as by ridge.
    positive_part, strength
        As for `JudgeBock`.
    scaling : {"correlation", "none"}
        As for `Ridge`. Judge and Bock's S is the raw X'X: that is ``"none"`` in a model with
        ``hasconst=False``.

    Notes
    -----
    On the chosen scale the slopes are :math:`[I - a\,RSS\,S^{1-m} / (b' S^{2-m} b)]\,b`, with
    :math:`a = (p - 2) / (n + 2)` (Judge and Bock, 1983, eq. 7.10).
    """

    power: float = 2.0
    positive_part: bool = True
    strength: float = 1.0
    scaling: str = "correlation"
    restriction = None
    loss = "standardized"  # The case m = 0, whose directions every other power shares.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("power", self.power, -4, 4)
        self._set(scaling=choose("scaling", self.scaling, SCALINGS))

    @property
    def is_equivariant(self) -> bool:
        return self.scaling == "correlation"

    def coordinates(self, design: Design) -> tuple[FloatArray, Directions]:
        require_stein_rank(design.n_slopes)
        components = canonical(design, self.scaling)
        return components.eigenvalues ** (self.power - 1), components

    def loss_label(self, design: Design) -> str:
        return component_loss_label(design, self.scaling, self.power)


def component_loss_label(design: Design, scaling: str, power: float = 0.0) -> str:
    """The name of the loss whose matrix is a power of Z'Z, for the Z of a scaling."""
    if power == 1:
        return NAMED_LOSSES["prediction"]
    if scaling == "correlation":
        general = f"the loss (X'X)^{power:g} on the correlation scale"
        return general if power else NAMED_LOSSES["standardized"]
    is_raw = design.n_slopes == len(design.names) and not standardize(design, scaling).recodings
    if is_raw:
        return f"the loss (X'X)^{power:g}" if power else NAMED_LOSSES["coefficients"]
    return f"the loss (Z'Z)^{power:g} for the unscaled columns Z that ridge penalises"
