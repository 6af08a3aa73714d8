"""Turns what `adapt` is given into two estimates and their correlation."""

import math
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..interop import FittedModel, estimate_correlation, read_result
from ..restrictions.relations import find_symbol
from ..storage.archive import State
from ..utility.checks import NotApplicable, check_flag, check_number, listing

ROLES = ("unrestricted", "restricted")


@dataclass(frozen=True, eq=False)
class OneEstimate:
    """An estimate, with what is known of the model that gave it."""

    value: float
    std_err: float
    name: str = ""
    label: str = ""
    cov_label: str = ""
    response: str = ""
    nobs: int | None = None


@dataclass(frozen=True, eq=False)
class TwoEstimates:
    """``corr_source`` is "given", "efficient" or "computed"."""

    unrestricted: OneEstimate
    restricted: OneEstimate
    corr: float
    corr_source: str
    df: float

    @property
    def headings(self) -> list[str]:
        """The four estimators' names in print. Models are named if that tells them apart."""
        labels = self.unrestricted.label, self.restricted.label
        differ = all(labels) and labels[0] != labels[1]
        named = [
            f"{role.capitalize()} ({label})" if differ else role.capitalize()
            for role, label in zip(ROLES, labels)
        ]
        return [*named, "Pre-test", "Adaptive"]

    def to_state(self) -> State:
        """As plain data. Files name the fields, so renaming one needs a migration."""
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The inverse of `to_state`."""
        return cls(**state | {role: OneEstimate(**state[role]) for role in ROLES})


def read_estimates(
    unrestricted: object,
    restricted: object,
    corr: float | None,
    term: str | tuple[str, str] | None,
    efficient: bool,
    df: float | None,
) -> TwoEstimates:
    """Check the arguments of `adapt`, and find the correlation."""
    sources = [_read(role, given) for role, given in zip(ROLES, (unrestricted, restricted))]
    models = [source for source in sources if isinstance(source, FittedModel)]
    names = _names(term, models)
    base, other = (
        _coefficient(role, source, name) if isinstance(source, FittedModel) else source
        for role, source, name in zip(ROLES, sources, names)
    )
    if not base.std_err > 0:
        raise ValueError("The unrestricted estimate needs a positive standard error; got 0.")
    if df is None:
        limits = [min(model.df, (model.n_clusters or math.inf) - 1) for model in models]
        df = min(limits, default=math.inf)
    df = check_number("df", df, 1)
    if check_flag("efficient", efficient):
        return TwoEstimates(base, other, _efficient_corr(base, other, corr), "efficient", df)
    if corr is not None:
        return TwoEstimates(base, other, check_number("corr", corr, -1, 1), "given", df)
    return TwoEstimates(base, other, _computed_corr(models, base, other), "computed", df)


def _read(role: str, given: object) -> OneEstimate | FittedModel:
    is_sequence = isinstance(given, tuple | list | np.ndarray | pd.Series)
    items = list(given) if is_sequence else []  # type: ignore[call-overload]
    if np.isscalar(given) or (is_sequence and len(items) != 2):
        raise TypeError(f"{role} must be (estimate, std_err) or fitted results; got {given!r:.80}.")
    if not is_sequence or any(map(pd.api.types.is_list_like, items)):
        return read_result(given)
    value, std_err = (np.asarray(item).item() for item in items)
    value = check_number(f"The {role} estimate", value, strict=True)
    std_err = check_number(f"The {role} standard error", std_err, strict=True)
    return OneEstimate(value, check_number(f"The {role} standard error", std_err, 0))


def _names(term: str | tuple[str, str] | None, models: list[FittedModel]) -> tuple[str, ...]:
    """The coefficient's name in each result."""
    if term is not None:
        names = tuple(term) if isinstance(term, tuple | list) else (term, term)
        if len(names) != 2 or not all(isinstance(name, str) for name in names):
            raise TypeError(f"term must be a name, or a name for each result; got {term!r}.")
        if not models:
            raise ValueError(f"term={term!r} picks a coefficient of results, but these are pairs.")
        return names
    if not models:
        return "", ""
    slopes = [list(model.layout.index[model.slopes]) or list(model.names) for model in models]
    shared = [name for name in slopes[0] if name in slopes[-1]]
    if len(shared) != 1:
        raise ValueError(
            f"Say which coefficient to adapt with term=. The choices are {listing(shared)}."
            if shared
            else "The results share no slope. Give its name in each, as in term=('a', 'b')."
        )
    return shared[0], shared[0]


def _coefficient(role: str, model: FittedModel, name: str) -> OneEstimate:
    try:
        columns = (
            (model.names.index(name),)
            if name in model.names
            else find_symbol(name, model.layout).columns
        )
    except ValueError as error:
        raise ValueError(f"In the {role} result: {error}") from None
    names = [model.names[column] for column in columns]
    if len(names) != 1:
        raise ValueError(f"term must be one coefficient; {name} has {listing(names)}. Choose one.")
    if names[0] in model.unidentified:
        raise ValueError(
            f"The {role} fit does not determine {name}: {listing(model.unidentified)} are "
            "collinear. Drop the redundant columns."
        )
    value, std_err = float(model.params[columns[0]]), float(model.std_errs[columns[0]])
    if model.nobs is None:  # A (params, cov) pair has nothing more to say.
        return OneEstimate(value, std_err, names[0])
    response = model.layout.endog_name
    return OneEstimate(value, std_err, names[0], model.label, model.cov_label, response, model.nobs)


def _efficient_corr(base: OneEstimate, other: OneEstimate, corr: float | None) -> float:
    if corr is not None:
        raise ValueError("efficient=True implies the correlation. Give either it or corr.")
    if other.std_err > base.std_err:
        raise ValueError(
            f"An efficient restricted estimate has the smaller standard error; got "
            f"{other.std_err:g} against {base.std_err:g}. Check the order of the arguments, or "
            "give corr."
        )
    return other.std_err / base.std_err


def _computed_corr(models: list[FittedModel], base: OneEstimate, other: OneEstimate) -> float:
    reason = "standard errors alone do not determine it"
    if len(models) == 2:
        columns = [model.names.index(one.name) for model, one in zip(models, (base, other))]
        try:
            return estimate_correlation(models, columns)
        except NotApplicable as error:
            reason = str(error)
    raise ValueError(
        f"adapt needs corr, the correlation of the two estimates, and cannot compute it: {reason}. "
        "To find it, refit both to the same bootstrap samples (of whole clusters, if any) and "
        "correlate the two series. For independent samples pass corr=0. If the restricted estimate "
        "is efficient when unbiased, as Hausman's test assumes, pass efficient=True."
    )
