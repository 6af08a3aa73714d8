"""The contract between an estimator and everything that uses one."""

import copy
import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..restrictions.restriction import RestrictionLike
from ..utility.arrays import BoolArray, FloatArray
from .design import Design
from .hypothesis import Hypothesis
from .inference import Inference, cautious_inference, ols_inference
from .loss import PREDICTION_LOSS, Loss
from .outcome import ErrorMoments, Outcome, Truth
from .standardization import undetermined_rows

EVERY_LOSS = "every loss"


@dataclass(frozen=True, eq=False)
class Estimate:
    """What `Rule.apply` returns. Leading axes of the arrays are draws.

    ``params``, (..., K), are the coefficients. ``tuning`` is what the rule chose in each draw, by
    name, such as ``k`` or a ``weight``.
    """

    params: FloatArray
    tuning: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Guarantee:
    """Whether risk is nowhere above OLS's for this design under normal errors.

    Attributes
    ----------
    text : str
        The claim, as a short sentence.
    loss : str or None
        The label of the loss under which it holds; None if there is no guarantee.
    exact : bool
        False if it holds only in large samples.
    """

    text: str = "No guarantee."
    loss: str | None = None
    exact: bool = True

    @classmethod
    def none(cls, design: Design) -> "Guarantee":
        """The claim of a rule whose risk is above the base estimate's at some coefficients."""
        return cls(f"No guarantee: it can be worse than {design.base.label}.")

    @classmethod
    def equal(cls, design: Design) -> "Guarantee":
        """The claim of a rule that returns the base estimate on this design."""
        return cls(f"Equal to {design.base.label}.", EVERY_LOSS)

    @classmethod
    def asymptotic(cls, design: Design, loss: str) -> "Guarantee":
        """The claim of a rule that dominates in large samples."""
        text = f"No worse than {design.base.label} under {loss}, but only asymptotically."
        return cls(text, loss, exact=False)

    @classmethod
    def dominates(
        cls, design: Design, outcome: Outcome, loss: str = PREDICTION_LOSS, strength: float = 1.0
    ) -> "Guarantee":
        """The claim of a rule that dominates given classical errors and a strength of 2 or less."""
        if strength > 2:
            return cls("No guarantee: the strength is above 2.")
        if outcome.robust is not None:
            return cls(f"No guarantee: to dominate {design.base.label} it needs classical errors.")
        return cls(f"Guaranteed no worse than {design.base.label} under {loss}.", loss)


class Rule(ABC):
    """An estimator: a map from the design and an OLS outcome to coefficients.

    Subclass it as a frozen dataclass and write `apply`. The fit, cross-validation, the bootstrap
    and simulated risk all call that one method. Everything else has a safe default.

    Examples
    --------
    >>> class Halved(rules.Rule):
    ...     def apply(self, design, outcome):
    ...         return rules.Estimate(design.hypothesis().blend(outcome, 0.5))
    >>> print(model.fit_rule(Halved()).params["AIRFLOW"].round(3))
    0.358
    """

    is_base: ClassVar[bool] = False

    @abstractmethod
    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        """The `Estimate` for each draw in ``outcome``, with the same leading axes.

        ``design`` is what stays the same from sample to sample, and ``outcome`` the OLS fit of one
        sample or of many. Raise `NotApplicable` if either rules the estimator out.
        """

    def apply_to_draws(
        self, design: Design, outcome: Outcome, residuals: FloatArray
    ) -> FloatArray | None:
        """The coefficients of many draws at once, for a rule that reads rows; None if it cannot.

        ``residuals``, (draws, rows), are whitened and take the place of the rows' response.
        """
        return None

    def simulated_as(self, design: Design) -> "Rule":
        """A quicker rule with the same risk on this design, but for a negligible difference."""
        return self

    @property
    def needs_rows(self) -> bool:
        """Whether `apply` reads ``outcome.rows``. If so it is given one draw at a time."""
        return False

    @property
    def needs_regressors(self) -> bool:
        """Whether the rule needs a regression's X'X or residuals, and not only a covariance."""
        return self.needs_rows

    @property
    def is_costly(self) -> bool:
        """Whether a thousand draws take too long for a summary to wait."""
        return self.needs_rows

    @property
    def is_equivariant(self) -> bool:
        """Whether, with its defaults, the fit ignores the units and origins of the variables."""
        return True

    @property
    def is_linear(self) -> bool:
        """Whether, given the error variance, the rule is linear in the base estimate."""
        return False

    @property
    def resolves_singularity(self) -> bool:
        """Whether a penalty or prior picks unique coefficients in a singular design."""
        return False

    @property
    def tested_restriction(self) -> RestrictionLike:
        """The equality restriction to test in the summary: by default a ``restriction`` field."""
        return getattr(self, "restriction", None)

    def undetermined(self, design: Design, exog: FloatArray) -> BoolArray:
        """Whether a singular design leaves each row's prediction arbitrary under this rule."""
        free = () if self.resolves_singularity else range(len(design.names))
        return undetermined_rows(design, exog, free)

    def hypothesis(self, design: Design) -> Hypothesis | None:
        """What the rule shrinks towards, and so what its risk is judged against.

        None for a rule, such as ridge, that has no restriction: the fit's then serves.
        """
        if self.tested_restriction is None and not hasattr(self, "restriction"):
            return None
        try:
            return design.hypothesis(getattr(self, "restriction", self.tested_restriction))
        except ValueError:  # A prior's rows may disagree, or reach what the data cannot.
            return None

    def inference(self, design: Design, outcome: Outcome, estimate: Estimate) -> Inference:
        """Standard errors and intervals. The default never covers less often than OLS."""
        return cautious_inference(design, outcome, estimate.params)

    def named_inferences(
        self, design: Design, outcome: Outcome, estimate: Estimate
    ) -> dict[str, Callable[..., Inference]]:
        """Other kinds of inference, which users must ask for by name, as ``kind=``.

        Each is built from the user's further keywords, and its note is issued as a warning.
        """
        return {}

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        """What the rule decided in one fit, as a sentence or two for the summary."""
        scalars = {name: value for name, value in estimate.tuning.items() if np.ndim(value) == 0}
        text = ", ".join(f"{name} = {_brief(value)}" for name, value in scalars.items())
        return f"{text}." if text else ""

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        """Whether the rule is never worse than OLS on this design."""
        return Guarantee.none(design)

    def dominates_despite(self, design: Design, outcome: Outcome, covariance: FloatArray) -> bool:
        """Whether the guarantee survives, in large samples, errors wrongly taken as classical.

        ``covariance`` is the one that the scores really have.
        """
        return False

    def error_moments(self, design: Design, truth: Truth) -> ErrorMoments | None:
        """Exact bias and MSE matrix under normal errors, or None if they must be simulated."""
        return None

    def risk_estimate(self, design: Design, outcome: Outcome, loss: Loss) -> FloatArray | None:
        """An unbiased estimate of risk over the error variance, or None if there is none."""
        return None

    def _set(self, **values: object) -> None:
        """Store checked fields from ``__post_init__`` of a frozen dataclass."""
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def __str__(self) -> str:
        """The call that makes this rule, without the arguments left at their defaults."""
        given = [(item.name, getattr(self, item.name), item.default) for item in fields_of(self)]
        arguments = [
            f"{name}={value!r}" for name, value, usual in given if repr(value) != repr(usual)
        ]
        return f"{type(self).__name__}({', '.join(arguments)})"


# This package's own rules by name, which is how a saved file refers to them.
BUILT_IN: dict[str, type[Rule]] = {}


def fields_of(rule: object) -> tuple[dataclasses.Field, ...]:
    """A rule's dataclass fields. A user's rule need not be a dataclass, and then has none."""
    return dataclasses.fields(rule) if dataclasses.is_dataclass(rule) else ()


def is_built_in(rule: Rule) -> bool:
    """Whether it is one of ours, and so keeps the whole contract. A user's subclass is not."""
    return BUILT_IN.get(type(rule).__name__) is type(rule)


def with_own_arrays(rule: Rule) -> Rule:
    """A built-in rule with its own copies of any arrays, which the user may later edit."""
    data = {
        name: value
        for name, value in vars(rule).items()
        if not (value is None or callable(value) or isinstance(value, str | int | float))
    }
    if not (data and is_built_in(rule)):
        return rule
    rule = copy.copy(rule)
    rule._set(**copy.deepcopy(data))
    return rule


def _brief(value: object) -> str:
    value = np.asarray(value).item()
    return f"{value:.4g}" if isinstance(value, float) else str(value)


@dataclass(frozen=True, eq=False)
class OLS(Rule):
    """Least squares, the benchmark for every other rule; or whatever else the base estimate is."""

    is_base = True

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        return Estimate(outcome.params)

    def inference(self, design: Design, outcome: Outcome, estimate: Estimate) -> Inference:
        return ols_inference(design, outcome)

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        return Guarantee.equal(design)

    def error_moments(self, design: Design, truth: Truth) -> ErrorMoments:
        return ErrorMoments(np.zeros(design.rank), truth.scale * np.eye(design.rank))

    def risk_estimate(self, design: Design, outcome: Outcome, loss: Loss) -> FloatArray:
        return np.full(np.shape(outcome.rss), np.sum(loss.root**2))
