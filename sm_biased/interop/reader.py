"""Chooses the reader for a result."""

from collections.abc import Callable
from typing import cast

from .from_arrays import read_pair
from .from_linearmodels import read_linearmodels
from .from_pyfixest import read_pyfixest
from .from_sm_biased import read_sm_biased
from .from_statsmodels import read_statsmodels
from .record import FittedModel, Foreign

READERS: dict[str, Callable[[Foreign], FittedModel]] = {
    "sm_biased": read_sm_biased,
    "statsmodels": read_statsmodels,
    "linearmodels": read_linearmodels,
    "pyfixest": read_pyfixest,
}


def read_result(result: object) -> FittedModel:
    """Read results of statsmodels, linearmodels, pyfixest or sm_biased, or a pair.

    In ``(params, cov)`` the first is an array, Series or dict, and the second an array, or a
    DataFrame or dict that is matched by name.
    """
    if isinstance(result, tuple | list) and len(result) == 2:
        return read_pair(*result)
    for kind in type(result).__mro__:
        reader = READERS.get(kind.__module__.partition(".")[0])
        if reader and kind.__name__ == "FixestMulti":
            raise TypeError("This holds several pyfixest fits. Choose one with fetch_model.")
        if (
            reader
            and not hasattr(kind, "fit")
            and (hasattr(result, "params") or hasattr(result, "coef"))
        ):
            return reader(cast(Foreign, result))
    raise TypeError(
        "Expected a pair (params, cov), or what fit() returns in statsmodels, linearmodels, "
        f"pyfixest or sm_biased; got {type(result).__name__}."
    )
