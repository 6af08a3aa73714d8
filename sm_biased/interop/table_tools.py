"""What stargazer and maketables need in order to show our estimates. summary_col needs nothing."""

from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from ..analysis.inference_tables import inference_table
from ..fit.base import Fit
from ..fit.member import Member
from ..report.headings import heading

if TYPE_CHECKING:
    from ..results.coefficient_results import CoefficientResults

Results: TypeAlias = "CoefficientResults[Fit]"

# maketables' name for each statistic, and the attribute of our results that holds it.
STATISTICS = {
    "r2": "rsquared",
    "adj_r2": "rsquared_adj",
    "r2_within": "rsquared_within",
    "ll": "llf",
    **{name: name for name in ("aic", "bic", "df_model", "df_resid", "fvalue", "f_pvalue")},
}


def column_heading(member: Member, name: str) -> str:
    """The estimator's name, and whether its standard errors take in the bias."""
    inference = member.inference
    if inference.ols is None and inference.bias_root is None:
        return heading(member.fit, name)
    return f"{heading(member.fit, name)}, widened s.e."


def _coefficients(member: Member, alpha: float = 0.05) -> pd.DataFrame:
    return pd.DataFrame(inference_table(member, alpha), member.fit.design.layout.index)


def _statistic(results: Results, name: str) -> float | None:
    """None, which the tools leave blank, for what these results lack."""
    value = getattr(results, name, np.nan)
    return None if np.isnan(value) else value


@cache
def register_with_stargazer(kind: type) -> None:
    """stargazer refuses other classes, and would give three stars to a p-value of NaN."""
    if find_spec("stargazer"):
        import stargazer.stargazer  # Its translators cannot be imported first.
        import stargazer.translators

        stargazer.translators.register_class(kind, _stargazer_data)


def _stargazer_data(results: Results) -> dict[str, object]:
    table, nobs = _coefficients(results._member), _statistic(results, "nobs")
    scale, f_pvalue = _statistic(results, "scale"), _statistic(results, "f_pvalue")
    has_f_test = results._is_base and f_pvalue is not None
    return {
        "dependent_variable": results._fit.design.layout.endog_name,
        "cov_names": table.index.to_numpy(),
        "cov_values": table["estimate"],
        "cov_std_err": table["std_err"],
        "p_values": table["pvalue"].astype(object).where(table["pvalue"].notna(), None),
        "conf_int_low_values": table["lower"],
        "conf_int_high_values": table["upper"],
        "r2": _statistic(results, "rsquared"),
        "r2_adj": _statistic(results, "rsquared_adj"),
        "within_r2": _statistic(results, "rsquared_within"),
        "f_statistic": _statistic(results, "fvalue") if has_f_test else None,
        "f_p_value": f_pvalue,
        "degree_freedom": _statistic(results, "df_model"),
        "degree_freedom_resid": _statistic(results, "df_resid"),
        "nobs": nobs and int(nobs),
        "resid_std_err": scale and np.sqrt(scale),
    }


@dataclass(frozen=True, eq=False)
class MaketablesColumn:
    """An estimate in maketables' plug-in format, which applies only to what has no ``params``."""

    results: Results

    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        table, narrow = (_coefficients(self.results._member, alpha) for alpha in (0.05, 0.1))
        names = {"estimate": "b", "std_err": "se", "statistic": "t", "pvalue": "p"}
        table = table.rename(columns=names | {"lower": "ci95l", "upper": "ci95u"})
        return table[[*names.values(), "ci95l", "ci95u"]].assign(
            ci90l=narrow["lower"], ci90u=narrow["upper"]
        )

    @property
    def __maketables_depvar__(self) -> str:
        response = self.results._fit.design.layout.endog_name
        return response if self.results._is_base else f"{response} ({self.results.heading})"

    @property
    def __maketables_fixef_string__(self) -> str | None:
        return "+".join(self.results._fit.absorbed) or None

    def __maketables_stat__(self, key: str) -> object:
        if key == "se_type":
            return self.results._fit.covariance_label
        if key == "n_clusters":
            return min(self.results._fit.n_clusters, default=None)
        if key == "N":
            nobs = _statistic(self.results, "nobs")
            return nobs and int(nobs)
        return _statistic(self.results, STATISTICS[key]) if key in STATISTICS else None
