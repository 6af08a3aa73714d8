"""Canonical coordinates for a penalty with free terms, a target or exact restrictions."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from ...core.canonical import Canonical, canonical, spectrum
from ...core.design import Design
from ...core.standardization import Standardization, standardize
from ...restrictions.restriction import RestrictionLike, parse_restriction
from ...restrictions.selecting import find_symbol
from ...utility.arrays import BoolArray, FloatArray, divide, lengths
from ...utility.checks import check_number, listing

Names: TypeAlias = str | Sequence[str]
TargetLike: TypeAlias = str | Mapping[str, float] | Sequence[float] | FloatArray | None

# Unit-length columns that are this close to dependent are so but for rounding.
DEPENDENT = 1e-11


def check_names(argument: str, given: Names | None) -> tuple[str, ...]:
    """One name, or several, as a tuple."""
    names = [] if given is None else [given] if isinstance(given, str) else given
    if not (np.iterable(names) and all(isinstance(name, str) for name in names)):
        raise ValueError(f"{argument} must be a name or a list of names; got {given!r}.")
    return tuple(map(str, names))


def check_penalty_factors(given: Mapping[str, float] | None) -> dict[str, float] | None:
    """A private copy of a mapping from names to multiples of the penalty."""
    if given is None:
        return None
    if not hasattr(given, "items"):
        raise ValueError(f"penalty_factors must map names to numbers; got {given!r}.")
    return {
        str(name): check_number(f"The penalty factor of {name}", value, 0, 1e100)
        for name, value in given.items()
    }


def check_target(given: TargetLike) -> TargetLike:
    """A private copy of a target: text, a mapping from names to values, or all the values."""
    if given is None or isinstance(given, str):
        return given
    finite = partial(check_number, "Each value of target", strict=True)
    if hasattr(given, "items"):
        return {str(name): finite(value) for name, value in given.items()} or None
    return tuple(map(finite, np.ravel(given).tolist()))


def penalized_components(
    design: Design,
    scaling: str,
    multiples: Mapping[str, float],
    target: TargetLike = None,
    subject_to: RestrictionLike = None,
) -> Canonical:
    """Directions in which the penalised, restricted problem is plain ridge.

    ``multiples`` scale the penalty on the terms named; zero frees them. The components come first.
    Any directions beyond ``eigenvalues`` are those of the restrictions, whose factor is always 0.
    """
    if not (multiples or design.focus) and target is None and subject_to is None:
        return canonical(design, scaling)
    standard = standardize(design, scaling)
    multiple = column_multiples(design, standard, multiples)
    # Each column below is a step: a change in the coefficients, stacked on that in the scores. Free
    # steps have unit length in the scores, and penalised steps cost one unit of penalty.
    first, is_free = design.rank - design.n_slopes, multiple == 0
    units = np.where(is_free, lengths(standard.factor), np.sqrt(multiple))
    slopes = np.vstack([np.zeros((first, len(units))), standard.factor])

    def steps(among: BoolArray, sizes: FloatArray) -> FloatArray:
        coefficients = np.zeros((len(units), sizes.shape[1]))
        coefficients[among] = sizes / units[among, None]
        return np.vstack([standard.expand(design, coefficients), slopes @ coefficients])

    level = np.vstack([design.root[:, :first], np.eye(design.rank, first)])
    free = np.hstack([level, steps(is_free, np.eye(is_free.sum()))])
    # Form penalised steps only on demand: in a wide design all of them would fill the memory.
    penalized, reach = partial(steps, ~is_free), (slopes / units)[:, ~is_free]
    origin = _target(design, target)
    origin = np.concatenate([origin, design.factor @ origin])
    count, imposed, within = len(design.names), np.zeros((design.rank, 0)), None
    if subject_to is not None:
        hypothesis = design.hypothesis(subject_to)
        rows = np.hstack([hypothesis.matrix, np.zeros((hypothesis.rank, design.rank))])
        each = penalized(np.eye(reach.shape[1]))
        origin, free, each, within = _restrict(rows, hypothesis.value, origin, free, each)
        imposed, fixed = hypothesis.basis, np.flatnonzero(hypothesis.fixed)
        origin[fixed], free[fixed], each[fixed] = hypothesis.anchor[fixed], 0.0, 0.0
        penalized, reach = partial(np.matmul, each), each[count:]

    free_basis, values, right = np.linalg.svd(free[count:], full_matrices=False)
    kept = values > DEPENDENT
    free_basis, free_loadings = free_basis[:, kept], free[:count] @ (right[kept].T / values[kept])
    taken = np.hstack([free_basis, imposed])
    rest = np.linalg.qr(taken, mode="complete")[0][:, taken.shape[1] :]
    left, values, vectors = spectrum(rest.T @ reach)
    # The free coefficients make up for whatever a penalised step does in their directions.
    gross = penalized(vectors / values)
    net = gross[:count] - free_loadings @ (free_basis.T @ gross[count:])
    basis = np.hstack([rest @ left, imposed])
    return Canonical(
        basis=basis,
        offset=origin[count:] @ basis,
        loadings=np.hstack([net, design.root @ imposed]),
        free_basis=free_basis,
        free_loadings=free_loadings,
        anchor=origin[:count] - free_loadings @ (origin[count:] @ free_basis),
        eigenvalues=values**2,
        vectors=vectors if within is None else within @ vectors,
        pools=standard.pools[~is_free],
    )


def _restrict(
    rows: FloatArray, value: FloatArray, origin: FloatArray, free: FloatArray, penalized: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """The least penalised point that obeys the restrictions, and the steps that keep to them.

    The steps are the free ones, the penalised ones, and those as combinations of the given ones.
    """
    size = lengths(rows @ np.hstack([free, penalized]), axis=1)
    rows, value = rows / size[:, None], value / size
    # The free coefficients absorb as many restrictions as they can, at no cost.
    left, values, right = np.linalg.svd(rows @ free)
    absorbed = int(np.sum(values > 1e-13))
    repair = free @ (right[:absorbed].T / values[:absorbed]) @ left[:, :absorbed].T
    origin = origin + repair @ (value - rows @ origin)
    penalized = penalized - repair @ (rows @ penalized)
    rows, value = left[:, absorbed:].T @ rows, left[:, absorbed:].T @ value
    rotation, upper = np.linalg.qr((rows @ penalized).T, mode="complete")
    used = len(rows)
    move = rotation[:, :used] @ np.linalg.solve(upper[:used].T, value - rows @ origin)
    within = rotation[:, used:]
    return origin + penalized @ move, free @ right[absorbed:].T, penalized @ within, within


def column_multiples(
    design: Design, standard: Standardization, given: Mapping[str, float]
) -> FloatArray:
    """The multiple of k on each column of Z: as given, else 0 in the focus and 1 elsewhere."""
    multiple = np.where(np.isin(standard.sources, _focus(design)), 0.0, 1.0)
    for name, value in given.items():
        named = set(find_symbol(name, design.layout).columns)
        if any(named < set(recoding.term.columns) for recoding in standard.recodings):
            raise ValueError(
                f"{name!r} is one coefficient of a factor, whose levels are penalised together so "
                "that the base level does not matter. Name the whole factor or interaction."
            )
        touched = np.isin(standard.sources, list(named))
        if value and not touched.any():
            raise ValueError(f"{name!r} is constant, and the constant is never penalised.")
        multiple[touched] = value
    return multiple


def free_columns(design: Design, multiples: Mapping[str, float]) -> list[int]:
    """The user's columns that bear no penalty."""
    free = (find_symbol(name, design.layout) for name, value in multiples.items() if not value)
    return sorted({column for symbol in free for column in symbol.columns}.union(_focus(design)))


def _focus(design: Design) -> list[int]:
    """The columns in focus, and the rest of any factor or interaction that one belongs to."""
    terms = (set(recoding.term.columns) for recoding in standardize(design).recodings)
    return sorted(set(design.focus).union(*(term for term in terms if term & set(design.focus))))


def describe_free(design: Design, unpenalized: Names) -> str:
    """A sentence that names what is not penalised, after a space; empty if there is nothing."""
    names = [*unpenalized, "the focus"] if design.focus else unpenalized
    return f" Not penalised: {', '.join(names)}." if names else ""


def _target(design: Design, target: TargetLike) -> FloatArray:
    """All K coefficients of the target."""
    count = len(design.names)
    if target is None:
        return np.zeros(count)
    if not isinstance(target, str | Mapping):
        if len(target) != count:
            raise ValueError(
                f"target needs a value for each of {listing(design.names)}, or a mapping "
                f"from some of those names to values; got {target!r}."
            )
        return np.array(target)
    given = parse_restriction(target, design)
    named = given.matrix != 0
    if np.any(named.sum(axis=1) != 1) or np.any(named.sum(axis=0) > 1):
        raise ValueError(
            f"target must give coefficients one value each, as in 'a = 1, b = 0.5'; got "
            f"{target!r}. To shrink towards a linear restriction use Mixed or Stein."
        )
    return divide(given.value[:, None], given.matrix, 0.0).sum(axis=0)
