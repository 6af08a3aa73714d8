"""What summary_col, stargazer and maketables need in order to show the right figures."""

import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

import numpy as np
import pandas as pd

from .inference_tables import inference_table
from .regression_results import Results

STARGAZER = "stargazer.stargazer"
WIDENED_NOTE = "Standard errors of shrunken estimates are widened by their distance from OLS."


def is_widened(results: Results) -> bool:
    """Whether the standard errors take in the bias."""
    inference = results._member.inference
    return inference.ols is not None or inference.bias_root is not None


def column_heading(results: Results) -> str:
    """For tools that head a column with the response's name and have no room for notes."""
    name = results._heading(results.name) + ", widened s.e." * is_widened(results)
    return f"{results._fit.design.layout.endog_name} ({name})"


class _StargazerWatch(MetaPathFinder):
    """Registers our results once stargazer is imported, as importing it would load linearmodels."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == STARGAZER else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                _register(module)

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


def _register(stargazer: ModuleType) -> None:
    getattr(stargazer, "RESULTS_CLASSES", {})[Results] = _stargazer_data


def register_with_stargazer() -> None:
    """Left to itself, stargazer prints three stars where there is no p-value."""
    if STARGAZER in sys.modules:
        _register(sys.modules[STARGAZER])
    else:
        sys.meta_path.insert(0, _StargazerWatch())


def _stargazer_data(results: Results) -> dict[str, object]:
    # stargazer lets a model supply its figures, but not its heading or a note.
    table = sys._getframe(1).f_locals.get("self")
    if table is not None and not results._is_base:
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
