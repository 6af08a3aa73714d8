"""Average marginal effects. In a linear model each is a combination of the coefficients."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..core.arrays import FloatArray
from ..core.checks import NeedsRows, listing
from ..inputs.columns import Data, get_column, is_boolean, is_numeric, to_frame
from ..inputs.formulas.encoder import Encoder
from ..inputs.formulas.expression import columns_of
from .inference_tables import inference_table
from .member import Estimators
from .regression_fit import RegressionFit

STEP = 1e-5  # Of the variable's range.


def marginal_effects(
    results: Estimators[RegressionFit], variable: str, data: Data | None = None, alpha: float = 0.05
) -> pd.DataFrame:
    """The average effect of a variable on the prediction, through every term that uses it.

    Parameters
    ----------
    variable : str
        A column of the data. A number gets its average derivative. Each level of a factor or
        boolean is compared with the first.
    data : DataFrame, optional
        The rows to average over. By default those of the fit.
    alpha : float

    Returns
    -------
    DataFrame
        The columns of `linear_combination`, with a row for each estimator and effect.

    Raises
    ------
    ValueError
        If the model has no formula, or its regressors do not use the variable row by row.
    NeedsRows
        If the results keep no frame, and ``data`` is not given.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.engel.load_pandas().data
    >>> model = smb.BiasedRegression.from_formula("foodexp ~ income + I(income**2)", data)
    >>> print(f"{model.fit().marginal_effects('income').loc[('ols', 'income'), 'estimate']:.3f}")
    0.580
    """
    fit, encoder, counts = results._fit, results._fit.stats.encoder, None
    if encoder is None:
        raise ValueError("Marginal effects need a formula. With arrays, use linear_combination.")
    used = {code: encoder.expressions[code] for term in encoder.codings for code in term}
    if variable not in columns_of(used):
        raise ValueError(f"The regressors use {listing(columns_of(used))}, and not {variable!r}.")
    if data is None:
        if fit.sample is None or (data := fit.sample.selection.frame) is None:
            raise NeedsRows("These results keep no frame to average over. Pass one as data=.")
        positions, counts = fit.sample.selection.positions, fit.sample.rows.counts
        data = data if positions is None else data.iloc[positions]
    for code in (code for code in used if variable in used[code].columns.values()):
        if code in encoder.guards and encoder.guards[code].reach != "row":
            raise ValueError(f"{code} uses other rows, so {variable} has no effect row by row.")
    contrasts = {}
    for label, changes in _changes(encoder, to_frame(data), variable):
        complete = ~np.isnan(changes).any(axis=1)
        weights = None if counts is None else counts[complete]
        contrasts[label] = np.average(changes[complete], axis=0, weights=weights)
    matrix, index = np.array(list(contrasts.values())), pd.Index(contrasts, name="effect")
    shown = results._members if results._is_base else {results.name: results._member}
    tables = {n: pd.DataFrame(inference_table(m, alpha, matrix), index) for n, m in shown.items()}
    return pd.concat(tables, names=["estimator"])


def _changes(
    encoder: Encoder, frame: pd.DataFrame, variable: str
) -> Iterator[tuple[str, FloatArray]]:
    """The name of each effect, and how it changes each row of the design."""
    column = get_column(frame, variable)

    def design(values: object) -> FloatArray:
        return encoder.transform(frame.assign(**{variable: values}), {})[0]

    factors = (code for code, kind in encoder.kinds.items() if isinstance(kind, list))
    is_factor = any(code.startswith((f"C({variable})", f"C({variable},")) for code in factors)
    if is_factor or is_boolean(column) or not is_numeric(column):
        first, *others = column.dropna().drop_duplicates().sort_values()
        base, *designs = (design(column.where(column.isna(), level)) for level in (first, *others))
        for level, other in zip(others, designs):
            yield f"{variable}: {level} - {first}", other - base
        return
    values = column.astype(float)
    low, high = values.min(), values.max()
    step = STEP * ((high - low) or abs(low) or 1.0)
    # Steps stay within the data, beyond which a spline or a logarithm may have no value.
    limits = (low, high) if high > low else (None, None)
    below, above = ((values + sign * step).clip(*limits) for sign in (-1, 1))
    yield variable, (design(above) - design(below)) / (above - below).to_numpy()[:, None]
