"""Results whose base estimate came from another library."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Self

import numpy as np

from ..core.base_estimate import BaseEstimate
from ..core.design import Design
from ..core.robust import RobustCovariance
from ..fit.base import Fit
from ..fit.saved import load_member, save_member
from ..interop import FittedModel
from ..interop.calibration import load_source_covariance, save_source_covariance, source_covariance
from ..restrictions.restriction import RestrictionLike
from ..restrictions.selecting import Terms, find_columns
from ..storage.archive import State
from ..utility.arrays import FloatArray
from ..utility.checks import check_level, listing
from ..utility.layout import Layout, Term
from .coefficient_results import CoefficientResults, ResultsByName


@dataclass(frozen=True, eq=False, kw_only=True)
class ForeignFit(Fit):
    """A fit to the estimates and covariance of a ``source``.

    ``infeasible`` names the estimators whose estimates lie outside the source's parameter space.
    """

    source: FittedModel
    infeasible: tuple[str, ...] = ()

    @property
    def covariance_label(self) -> str:
        return self.source.cov_label

    @property
    def absorbed(self) -> tuple[str, ...]:
        return self.source.absorbed

    @property
    def n_clusters(self) -> tuple[int, ...]:
        return () if self.source.n_clusters is None else (self.source.n_clusters,)

    @property
    def infeasible_note(self) -> str:
        return (
            f"The estimates of {listing(self.infeasible)} lie outside the parameter space of "
            f"{self.source.label}, as a negative variance does. Refit it under the restriction."
        )

    @classmethod
    def build(
        cls,
        source: FittedModel,
        restriction: RestrictionLike,
        focus: Terms | None,
        alpha: float,
        calibrate: bool,
    ) -> "ForeignFit":
        columns = () if focus is None else find_columns(focus, source.layout)

        def with_covariance(cov: FloatArray) -> Design:
            base = BaseEstimate.asymptotic(
                source.label,
                source.params,
                cov,
                source.slopes,
                nobs=source.nobs,
                df_interval=source.df,
            )
            return Design(base, source.layout).with_restriction(restriction, columns)

        # Any covariance serves to find what is restricted.
        restricted = with_covariance(np.eye(len(source.names))).hypothesis().matrix
        cov = source.definite_cov(restricted)
        design = with_covariance(cov)
        fit = cls(design=design, outcome=design.observed, alpha=check_level(alpha), source=source)
        return fit.under(source_covariance(source, cov, design.factor)) if calibrate else fit

    def under(self, robust: RobustCovariance | None) -> "ForeignFit":
        """The same fit, with the references of a robust covariance if there is one."""
        if robust is None:
            return self
        df = self.source.df if robust.textbook_contrasts else robust.calibration.df_test
        return replace(self, outcome=replace(self.outcome, robust=robust, df_interval=df))


class ShrunkResults(CoefficientResults[ForeignFit], kind="shrunk"):
    """What `shrink` returns, and each of its ``estimates``.

    On the comparison itself ``params``, ``bse`` and the rest are those of the base estimate.
    """

    @cached_property
    def estimates(self) -> Mapping[str, "ShrunkResults"]:
        """Each estimator's own results, by name."""
        found: ResultsByName[ShrunkResults] = ResultsByName()
        for name, member in self._members.items():
            found[name] = ShrunkResults(self._fit, {"base": self._base, name: member}, name)
        return found

    @property
    def base(self) -> "ShrunkResults":
        """The estimate that was shrunk."""
        return self.estimates["base"]

    @property
    def nobs(self) -> float:
        """The source's number of observations; NaN if it gave none."""
        return float(self._fit.design.nobs or math.nan)

    @property
    def model(self) -> SimpleNamespace:
        """Only the names, where statsmodels' ``summary_col`` looks for them."""
        layout = self._fit.design.layout
        return SimpleNamespace(endog_names=layout.endog_name, exog_names=list(layout.names))

    def predict(self, *data: object, **options: object) -> object:
        """The source's own ``predict``, with its arguments, at this estimator's coefficients."""
        if (predict := self._fit.source.predict) is None:
            raise ValueError(
                f"This {self._fit.source.label} result cannot predict with other coefficients. A "
                "source is not saved, a pair of arrays has none, and RecursiveLS, ETS and pyfixest "
                "with fixed effects, instruments or i() take none. Use results.params instead."
            )
        return predict(self._member.estimate.params.copy(), *data, **options)

    def _source_notes(self) -> Iterator[str]:
        if self._fit.infeasible:
            yield self._fit.infeasible_note
        if "restricted" in self._members:
            yield (
                "Restricted is a projection on the restriction, not a refit. To weigh a refit, "
                "pass both fits to adapt."
            )

    def _to_state(self) -> State:
        fit, source = self._fit, self._fit.source
        robust = fit.stored_covariance(self._members.values())
        terms = [
            [term.name, term.columns, term.factors, term.categorical, term.contrast, term.levels]
            for term in source.layout.formula_terms
        ]
        return {
            "name": self.name,
            "endog_name": source.layout.endog_name,
            "names": source.names,
            "terms": terms,
            "params": source.params,
            "covariance": source.cov,
            "label": source.label,
            "covariance_label": source.cov_label,
            "nobs": source.nobs,
            "df": source.df,
            "clusters": source.n_clusters,
            "constant": source.constant,
            "ancillary": source.ancillary,
            "absorbed": source.absorbed,
            "calibrated": robust and save_source_covariance(robust),
            "infeasible": fit.infeasible,
            "restriction": fit.design.restriction,
            "focus": [source.names[column] for column in fit.design.focus],
            "alpha": fit.alpha,
            "members": {name: save_member(member) for name, member in self._members.items()},
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        terms = tuple(Term(*parts) for parts in state["terms"])
        source = FittedModel(
            Layout(state["endog_name"], state["names"], terms),
            state["params"],
            state["covariance"],
            label=state["label"],
            cov_label=state["covariance_label"],
            nobs=state["nobs"],
            df=state["df"],
            n_clusters=state["clusters"],
            constant=state["constant"],
            ancillary=state["ancillary"],
            absorbed=state.get("absorbed", ()),
        )
        focus, same = state["focus"] or None, np.eye(len(source.names))
        fit = ForeignFit.build(source, state["restriction"], focus, state["alpha"], calibrate=False)
        # Format 2 kept only the number of clusters that its joint tests assumed.
        old = {"matrix": same, "reported": None, "textbook_contrasts": True}
        saved = state.get("calibrated", source.n_clusters and old | {"clusters": source.n_clusters})
        fit = fit.under(load_source_covariance(saved) if saved else None)
        fit = replace(fit, infeasible=state.get("infeasible", ()))
        members = {name: load_member(fit, one, same) for name, one in state["members"].items()}
        return cls(fit, members, state["name"])
