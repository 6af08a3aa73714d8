"""What summary_col, stargazer and maketables need in order to show the right figures."""

import sys
from collections.abc import Callable, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

import numpy as np
import pandas as pd

from ..analysis.inference_tables import inference_table
from ..fit.base import Fit
from ..results.coefficient_results import CoefficientResults
from ..results.regression_results import Results

WIDENED_NOTE = "Standard errors of shrunken estimates are widened by their distance from OLS."


def is_widened(results: CoefficientResults[Fit]) -> bool:
    """Whether the standard errors take in the bias."""
    inference = results._member.inference
    return inference.ols is not None or inference.bias_root is not None


def column_heading(results: CoefficientResults[Fit]) -> str:
    """For tools that head a column with the response's name and have no room for notes."""
    response = results._fit.design.layout.endog_name
    name = results._heading(results.name) + ", widened s.e." * is_widened(results)
    return response if results._is_base else f"{response} ({name})"


def _register_stargazer(stargazer: ModuleType) -> None:
    """Left to itself, stargazer prints three stars where there is no p-value."""
    getattr(stargazer, "RESULTS_CLASSES", {})[CoefficientResults] = _stargazer_data


def _stargazer_data(results: CoefficientResults[Fit]) -> dict[str, object]:
    # stargazer lets a model supply its figures, but not its heading or a note.
    table, design = sys._getframe(1).f_locals.get("self"), results._fit.design
    if table is not None and not results._is_base:
        ours = [model if isinstance(model, CoefficientResults) else None for model in table.models]
        names = [one._heading(one.name) if one else "" for one in ours]
        table.custom_columns(names, [1] * len(names))
        is_noted = any(one and is_widened(one) for one in ours)
        table.add_custom_notes([design.base.relabel(WIDENED_NOTE)] * is_noted)

    found = pd.DataFrame(inference_table(results._member, 0.05), list(design.names))
    fit = results if isinstance(results, Results) else None
    tested = fit if fit and fit._is_base and not np.isnan(fit.fvalue) else None
    return {
        "dependent_variable": design.layout.endog_name,
        "cov_names": found.index.to_numpy(),
        "cov_values": found["estimate"],
        "cov_std_err": found["std_err"],
        "p_values": found["pvalue"].astype(object).where(found["pvalue"].notna(), None),
        "conf_int_low_values": found["lower"],
        "conf_int_high_values": found["upper"],
        "r2": fit and fit.rsquared,
        "r2_adj": getattr(fit, "rsquared_adj", None),
        "pseudo_r2": None,
        "f_statistic": tested and tested.fvalue,
        "f_p_value": tested and tested.f_pvalue,
        "degree_freedom": fit and fit.df_model,
        "degree_freedom_resid": fit and fit.df_resid,
        "nobs": int(fit.nobs) if fit else design.nobs,
        "resid_std_err": fit and np.sqrt(fit.scale),
    }


def _register_maketables(extractors: ModuleType) -> None:
    """maketables would take our results for statsmodels', and name no estimator or fixed effect."""

    class Extractor(extractors.StatsmodelsExtractor):  # type: ignore[name-defined]
        def can_handle(self, model: object) -> bool:
            return isinstance(model, CoefficientResults)

        def depvar(self, model: CoefficientResults[Fit]) -> str:
            return column_heading(model)

        def fixef_string(self, model: CoefficientResults[Fit]) -> str | None:
            effects = isinstance(model, Results) and model._fit.stats.effects
            return "+".join(effects.levels) if effects else None

    getattr(extractors, "_EXTRACTOR_REGISTRY", []).insert(0, Extractor())


TOOLS: dict[str, Callable[[ModuleType], None]] = {
    "stargazer.stargazer": _register_stargazer,
    "maketables.extractors": _register_maketables,
}


class _ImportWatch(MetaPathFinder):
    """Registers our results with a tool once it is imported, which is too slow to do unasked."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in TOOLS else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                TOOLS[name](module)

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


def register_with_tools() -> None:
    """With those already imported, and with the others when they are."""
    for name in TOOLS.keys() & sys.modules.keys():
        TOOLS[name](sys.modules[name])
    sys.meta_path.insert(0, _ImportWatch())
