"""Chooses the reader for a result."""

from collections.abc import Callable
from typing import cast

from .from_arrays import read_pair
from .from_linearmodels import read_linearmodels
from .from_pyfixest import read_pyfixest
from .from_sm_biased import read_sm_biased
from .from_statsmodels import read_statsmodels
from .record import FittedModel, Foreign

# Maps a library to an attribute that marks its fitted results, and to their reader.
READERS: dict[str, tuple[str, Callable[[Foreign], FittedModel]]] = {
    "sm_biased": ("rule", read_sm_biased),
    "statsmodels": ("params", read_statsmodels),
    "linearmodels": ("params", read_linearmodels),
    "pyfixest": ("coef", read_pyfixest),
}


def origin_of(result: object) -> object:
    """Return the comparison whose ``to_statsmodels`` made this result, or else the result."""
    origin = getattr(result, "origin", None)
    return origin if hasattr(origin, "rule") else result


def read_result(result: object) -> FittedModel:
    """Read results of statsmodels, linearmodels, pyfixest or sm_biased, or a pair.

    In ``(params, cov)`` the first is an array, Series or dict, and the second an array, or a
    DataFrame or dict that is matched by name.
    """
    if isinstance(result, tuple | list) and len(result) == 2:
        return read_pair(*result)
    result = origin_of(result)
    for kind in type(result).__mro__:
        library = kind.__module__.partition(".")[0]
        if library == "pyfixest" and kind.__name__ == "FixestMulti":
            raise TypeError("This holds several pyfixest fits. Choose one with fetch_model.")
        if library in READERS and hasattr(result, READERS[library][0]):
            return READERS[library][1](cast(Foreign, result))
    raise TypeError(
        "Expected a pair (params, cov), or what fit() returns in statsmodels, linearmodels, "
        f"pyfixest or sm_biased; got {type(result).__name__}."
    )
