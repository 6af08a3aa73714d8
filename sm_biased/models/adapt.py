"""`adapt`: reads two estimates of one quantity, and finds their correlation."""

import math
import warnings

import numpy as np
import pandas as pd

from ..core.reference import ContrastReference
from ..fit.base import InferenceWarning
from ..interop import FittedModel, read_result
from ..interop.calibration import coefficient_reference
from ..interop.influence import estimate_correlation
from ..interop.instruments import Instruments, read_instruments
from ..report.labels import readable_names
from ..restrictions.selecting import find_symbol
from ..results.adapt import AdaptiveEstimate
from ..results.adapt_inputs import ROLES, OneEstimate, TwoEstimates
from ..rules.adaptive import METHODS, adaptation
from ..utility.checks import NotApplicable, check_flag, check_number, choose, listing

# Beyond this the restricted estimate is ten times as precise, and the worst risk is large.
EXTREME_RHO = 0.995


def adapt(
    unrestricted: object,
    restricted: object,
    corr: float | None = None,
    *,
    term: str | tuple[str, str] | None = None,
    method: str = "soft",
    max_risk: float | None = None,
    efficient: bool = False,
    df: float | None = None,
) -> AdaptiveEstimate:
    """Combine an unbiased estimate with a more precise one that may be biased.

    This is Armstrong, Kline and Sun's (2025) replacement for a pre-test. Its mean squared error
    stays as near as it can to that of an oracle who is told the size of the bias. It does not
    dominate the unrestricted estimate. If that is 2SLS, the interval allows for weak instruments.

    Parameters
    ----------
    unrestricted, restricted : (estimate, std_err) or fitted results
        The unbiased estimate, such as 2SLS, and the doubtful one, such as OLS. Results may be those
        of statsmodels, linearmodels, pyfixest or sm_biased.
    corr : float, optional
        The correlation of the two estimates. It is computed for least-squares and 2SLS results on
        the same rows, with the same kind of classical, robust or clustered covariance.
    term : str or (str, str), optional
        The coefficient, or its name in each result. Needed unless they share just one slope.
    method : {"soft", "optimal"}
        Soft thresholding, or the rule of least regret, which has a longer interval.
    max_risk : float, optional
        A cap, such as 1.2, on the mean squared error over that of the unrestricted estimate.
    efficient : bool
        Assert, in place of ``corr``, that the restricted estimate is efficient when it is unbiased,
        as Hausman's test does. That seldom holds under robust or clustered errors.
    df : float, optional
        Use Student's t on so many degrees of freedom. By default fitted results get the calibrated
        reference of their covariance, and pairs the normal.

    Returns
    -------
    AdaptiveEstimate
        With ``estimate``, ``conf_int()``, ``regret``, ``worst_risk`` and ``summary()``.

    Raises
    ------
    ValueError
        If the correlation is neither given nor knowable, the term is not clear, a fit did not
        converge, or a number is out of range.
    NotApplicable
        If a fit cannot test the coefficient, as with one treated cluster.
    TypeError
        If an estimate is neither a pair nor fitted results.

    Warns
    -----
    InferenceWarning
        If the restricted estimate is so much more precise that a cap is advisable, or the
        unrestricted one has instruments whose strength cannot be checked.

    Examples
    --------
    >>> turnout = smb.adapt(unrestricted=(0.43, 0.14), restricted=(0.26, 0.09), corr=0.7236)
    >>> print(f"{turnout.estimate:.3f} {turnout.regret:.2f} {turnout.worst_risk:.2f}")
    0.361 1.46 1.25
    """
    method = choose("method", method, METHODS)
    max_risk = None if max_risk is None else check_number("max_risk", max_risk, 1)
    given = _read_estimates(unrestricted, restricted, corr, term, efficient, df)
    result = AdaptiveEstimate(given, method, max_risk)
    if abs(result.rho) > EXTREME_RHO and max_risk is None:
        reach = math.sqrt(adaptation(result.rho, method).worst_risk - 1)
        warnings.warn(
            f"The gap between the estimates is nearly all the unrestricted one's error (rho = "
            f"{result.rho:.4f}), so adapting can move it by {reach:.1f} standard errors however "
            "biased the other is. Consider a cap such as max_risk=1.2.",
            InferenceWarning,
            stacklevel=2,
        )
    return result


def _read_estimates(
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
        _coefficient(role, source, name, df) if isinstance(source, FittedModel) else source
        for role, source, name in zip(ROLES, sources, names)
    )
    if not base.std_err > 0:
        raise ValueError("The unrestricted estimate needs a positive standard error; got 0.")
    if df is None:
        limits = [min(model.df, (model.n_clusters or math.inf) - 1) for model in models]
        df = min(limits, default=math.inf)
    df = check_number("df", df, 1)
    if check_flag("efficient", efficient):
        corr, source = _efficient_corr(base, other, corr), "efficient"
    elif corr is not None:
        corr, source = check_number("corr", corr, -1, 1), "given"
    else:
        corr, source = _computed_corr(models, base, other), "computed"
    instruments = {
        role: _instruments(role, model, one)
        for role, model, one in zip(ROLES, sources, (base, other))
        if isinstance(model, FittedModel) and model.is_instrumented
    }
    may_be_weak = not all(found and found.is_strong for found in instruments.values())
    return TwoEstimates(base, other, corr, source, df, instruments.get(ROLES[0]), may_be_weak)


def _instruments(role: str, model: FittedModel, one: OneEstimate) -> Instruments | None:
    try:
        rows = model.linear_rows()
    except NotApplicable:
        if role == "unrestricted":
            warnings.warn(
                f"The interval holds only if the instruments of this {model.label} fit are strong, "
                "which adapt cannot check. It allows for weak ones given a 2SLS fit that keeps its "
                "data, with classical, heteroskedasticity-robust or clustered errors.",
                InferenceWarning,
                stacklevel=4,
            )
        return None
    return read_instruments(rows, model.names.index(one.name), one.value, one.std_err)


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


def _coefficient(role: str, model: FittedModel, name: str, df: float | None) -> OneEstimate:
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
    return OneEstimate(
        value,
        std_err,
        names[0],
        model.label,
        model.cov_label,
        model.layout.endog_name,
        model.nobs,
        readable_names(model.layout, {})[columns[0]],
        _reference(role, model, columns[0], df),
    )


def _reference(
    role: str, model: FittedModel, column: int, df: float | None
) -> ContrastReference | None:
    """The coefficient's own, unless the user chose ``df``. Without a test there is no adapting."""
    try:
        reference = coefficient_reference(model, column)
    except NotApplicable:
        if df is None:
            raise
        return None
    if np.isnan(reference.df):
        raise NotApplicable(
            f"The {role} fit has no test of {model.names[column]}, and so adapt has none: it rests "
            "on one cluster, period or row alone, whose variance the residuals cannot show."
        )
    return reference if df is None else None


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
