"""What summary_col, stargazer and maketables need in order to show the right figures."""

import importlib.util
import sys

import numpy as np
import pandas as pd

from .inference_tables import inference_table
from .regression_results import Results

WIDENED_NOTE = "Standard errors of shrunken estimates are widened by their distance from OLS."


def is_widened(results: Results) -> bool:
    """Whether the standard errors take in the bias."""
    inference = results._member.inference
    return inference.ols is not None or inference.bias_root is not None


def column_heading(results: Results) -> str:
    """For tools that head a column with the response's name and have no room for notes."""
    name = results._heading(results.name) + ", widened s.e." * is_widened(results)
    return f"{results._fit.design.layout.endog_name} ({name})"


def register_with_stargazer(results_class: type) -> None:
    """Left to itself, stargazer prints three stars where there is no p-value."""
    if importlib.util.find_spec("stargazer"):
        from stargazer import stargazer

        getattr(stargazer, "RESULTS_CLASSES", {})[results_class] = _stargazer_data


def _stargazer_data(results: Results) -> dict[str, object]:
    # stargazer lets a model supply its figures, but not its heading or a note.
    table = sys._getframe(1).f_locals.get("self")
    if hasattr(table, "custom_notes") and not results._is_base:
        ours = [model if isinstance(model, Results) else None for model in table.models]
        names = [one._heading(one.name) if one else "" for one in ours]
        table.custom_columns(names, [1] * len(names))
        table.add_custom_notes([WIDENED_NOTE] * any(one and is_widened(one) for one in ours))

    found = pd.DataFrame(inference_table(results._member, 0.05), list(results._fit.design.names))
    is_tested = results._is_base and not np.isnan(results.fvalue)
    return {
        "dependent_variable": results._fit.design.layout.endog_name,
        "cov_names": found.index.to_numpy(),
        "cov_values": found["estimate"],
        "cov_std_err": found["std_err"],
        "p_values": found["pvalue"].astype(object).where(found["pvalue"].notna(), None),
        "conf_int_low_values": found["lower"],
        "conf_int_high_values": found["upper"],
        "r2": results.rsquared,
        "r2_adj": getattr(results, "rsquared_adj", None),
        "pseudo_r2": None,
        "f_statistic": results.fvalue if is_tested else None,
        "f_p_value": results.f_pvalue if is_tested else None,
        "degree_freedom": results.df_model,
        "degree_freedom_resid": results.df_resid,
        "nobs": int(results.nobs),
        "resid_std_err": np.sqrt(results.scale),
    }
