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
    """Read the estimates, covariance and description of a fitted model.

    Parameters
    ----------
    result : fitted results or (params, cov)
        Results of statsmodels, linearmodels, pyfixest or sm_biased. In a pair, ``params`` is an
        array, Series or dict; ``cov`` is an array, or a DataFrame or dict matched by name.

    Returns
    -------
    FittedModel

    Raises
    ------
    TypeError
        If ``result`` is none of these, such as a model that has not been fitted.
    ValueError
        If the fit did not converge or was penalised, or its covariance is unusable.

    Examples
    --------
    >>> fitted = read_result(({"a": 1.0, "b": 2.0}, [[4.0, 1.0], [1.0, 9.0]]))
    >>> fitted.names, fitted.std_errs.tolist()
    (('a', 'b'), [2.0, 3.0])
    """
    if isinstance(result, tuple | list) and len(result) == 2:
        return read_pair(*result)
    for kind in type(result).__mro__:
        reader = READERS.get(kind.__module__.partition(".")[0])
        if reader and kind.__name__ == "FixestMulti":
            raise TypeError("This holds several pyfixest fits. Choose one with fetch_model.")
        if reader and not hasattr(kind, "fit") and _has_estimates(result):
            return reader(cast(Foreign, result))
    raise TypeError(
        "Expected fitted results of statsmodels, linearmodels, pyfixest or sm_biased, or a pair "
        f"(params, cov); got {type(result).__name__}."
        + " If it is a model, pass what its fit() returns."
        * hasattr(result, "fit")
    )


def _has_estimates(result: object) -> bool:
    return hasattr(result, "params") or hasattr(result, "_beta_hat")
