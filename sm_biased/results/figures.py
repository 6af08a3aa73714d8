"""Plots of a fit. The numbers are gathered here, and drawn in `report`."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from ..core.arrays import divide
from ..core.checks import NotApplicable, check_count, check_flag, check_level, choose, suggest
from ..core.design import Design
from ..core.loss import LossLike
from ..diagnostics import INDEX_LIMIT, PROPORTION_LIMIT
from ..report import plots, plots_ridge
from ..report.plots_style import DASHES
from ..rules import Ridge
from .fit import Member, Views
from .summary_blocks import heading

if TYPE_CHECKING:
    from .regression_results import Results

MAX_ROWS, MAX_ELLIPSES = 150, 12
UNITS = {
    "standardized": "Standardised coefficient",
    "original": "Coefficient",
    "se": "Coefficient over its OLS standard error",
}
CRITERIA = {"gcv": "GCV", "loo": "Leave-one-out"}
# Ellipses are drawn where the first coefficient keeps these shares of its standard error.
ELLIPSE_SIZES = (1.0, 0.7, 0.45, 0.25, 0.1)


class PlotViews(Views):
    """Plots of a fit. Each draws on ``ax``, or on a new figure, and returns the figure."""

    @property
    def _viewed(self) -> "Results":
        return cast("Results", self)

    def plot_coefficients(
        self, terms: Any = None, *, scale: str = "standardized", alpha: float = 0.05, ax: Any = None
    ) -> Any:
        """Each estimator's coefficients, over the OLS confidence intervals.

        Parameters
        ----------
        terms : list of str, optional
            Coefficients, or terms of the formula. By default all but the intercept.
        scale : {"standardized", "original", "se"}
            Standard deviations of the response for one of the regressor; the original units; or
            OLS standard errors.
        alpha : float
        ax : Axes, optional
        """
        design, ols = self._fit.design, self._members["ols"].inference
        scale, shown = choose("scale", scale, UNITS), _rows(design, terms, design.slope_columns)
        units = {
            "standardized": _standardizers(design),
            "original": np.ones(len(design.names)),
            "se": divide(1.0, ols.standard_errors(), np.nan),
        }[scale]
        if scale == "standardized" and not design.slope_columns[shown].all():
            raise ValueError("A constant has no standardised coefficient. Use scale='original'.")
        known = np.where(design.identified, units, np.nan)
        params = {
            heading(name): m.estimate.params * (units if m.rule.resolves_singularity else known)
            for name, m in self._members.items()
        }
        limits = pd.DataFrame(np.column_stack(ols.interval(alpha)) * known[:, None])
        table = pd.DataFrame(params, list(design.names)).iloc[shown]
        return plots.draw_coefficients(table, limits.iloc[shown], 1 - alpha, UNITS[scale], ax)

    def plot_risk(
        self,
        noncentrality: Any = None,
        loss: LossLike = "prediction",
        *,
        band: bool = False,
        alpha: float | None = 0.05,
        ax: Any = None,
        **options: Any,
    ) -> Any:
        """`risk_curve`, with the estimated noncentrality and its interval marked.

        Parameters
        ----------
        noncentrality, loss, **options
            As for `risk_curve`.
        band : bool
            Shade `risk_band`, from the best direction of departure to the worst.
        alpha : float or None
            Of the interval. None leaves out the estimate and its interval.
        ax : Axes, optional
        """
        results, band = self._viewed, check_flag("band", band)
        setting, estimate = results._setting(options.get("errors", "observed")), None
        if alpha is not None:
            estimate = (
                setting.evidence.estimate,
                *setting.evidence.interval(check_level(alpha)),
                1 - alpha,
            )
        curves = results.risk_curve(noncentrality, loss, **options)
        notes, curves = curves.attrs, curves.sort_index()
        limits = results.risk_band(curves.index.to_numpy(), loss, **options) if band else None
        curves.columns = [
            heading(name) + ("" if method == "exact" else f" ({method})")
            for name, method in notes["method"].items()
        ]
        unit = notes["loss"] + ("" if setting.experiment.is_classical else ", large samples")
        return plots.draw_risk(curves, limits, estimate, unit, ax)

    def plot_collinearity(self, terms: Any = None, *, largest: int = 10, ax: Any = None) -> Any:
        """The variance proportions of Belsley, Kuh and Welsch (1980), shaded by size.

        Parameters
        ----------
        terms : list of str, optional
            Coefficients, or terms of the formula. By default all.
        largest : int
            How many of the largest condition indexes to show.
        ax : Axes, optional
        """
        design, largest = self._fit.design, check_count("largest", largest, 1, MAX_ROWS)
        shown = _rows(design, terms, np.ones(len(design.names), dtype=bool))
        table = self._viewed.collinearity.proportions.iloc[-largest:, shown]
        return plots.draw_proportions(table, INDEX_LIMIT, PROPORTION_LIMIT, ax)

    def plot_ridge_trace(
        self, k: Any = None, *, terms: Any = None, panels: Any = None, ax: Any = None
    ) -> Any:
        """Standardised coefficients, VIFs and criteria against k, with the chosen k marked.

        Parameters
        ----------
        k : array_like, optional
            As for `ridge_path`. Zero has no place on the logarithmic axis.
        terms : list of str, optional
            The coefficients to name; the others are grey. By default the eight largest.
        panels : str or list of str, optional
            Any of ``"coefficients"``, ``"vif"`` and ``"criteria"``. By default all, or as many as
            there are axes.
        ax : Axes or sequence of Axes, optional
            One for each panel.
        """
        design, chosen = self._fit.design, self._chosen_penalties()
        if panels is None:
            panels = list(plots_ridge.PANELS)[: None if ax is None else np.size(ax)]
        panels = [choose("panels", name, plots_ridge.PANELS) for name in np.ravel(panels).tolist()]
        if not panels:
            raise ValueError("panels must name at least one panel; got none.")
        path = self._path(k, chosen)
        path = path[(path.index > 0) & np.isfinite(path.index)]
        if len(path) < 2:
            raise ValueError(f"A trace needs at least 2 positive values of k; got {k!r}.")
        slopes = (path["params"] * _standardizers(design)).loc[:, design.slope_columns]
        if terms is None:  # In the order in which their lines start, from the top down.
            largest = slopes.abs().max().nlargest(len(DASHES)).index
            terms = slopes.iloc[0][largest].sort_values(ascending=False).index
        named = _slope_names(design, terms)
        criteria = pd.DataFrame(
            {label: path[key] for key, label in CRITERIA.items() if key in path}
        )
        criteria = criteria.loc[:, criteria.min() > 0]
        frames = {"coefficients": slopes, "vif": path["vif"], "criteria": criteria}
        return plots_ridge.draw_trace({name: frames[name] for name in panels}, named, chosen, ax)

    def plot_ridge_ellipses(self, terms: Any = None, k: Any = None, *, ax: Any = None) -> Any:
        """How two standardised coefficients move, and vary less, as k grows (Friendly, 2013).

        Each ellipse spans one sampling standard error at a fixed k. It leaves out the bias, and so
        is no confidence region.

        Parameters
        ----------
        terms : two str, optional
            By default the coefficient with the largest VIF, and the one most correlated with it.
        k : array_like, optional
            At most 12. By default OLS, the chosen k, and a few that shrink the ellipse by steps.
        ax : Axes, optional
        """
        fit, design, chosen = self._fit, self._fit.design, self._chosen_penalties()
        path = self._path(None, chosen)
        pair = _most_entangled(design, path) if terms is None else _slope_names(design, terms)
        if len(pair) != 2:
            raise ValueError(f"An ellipse needs exactly 2 slopes; got {len(pair)}.")
        labels = {value: f"{name}: " for name, value in chosen.items()}
        if k is None:
            errors = path["vif"][pair[0]] ** 0.5
            steps = ((errors / errors.iloc[0] - size).abs().idxmin() for size in ELLIPSE_SIZES)
            rounded = {float(f"{step:.1g}") for step in steps}
            apart = {s for s in rounded if not any(c / 1.5 <= s <= c * 1.5 for c in labels)}
            k = sorted(apart | labels.keys())
        elif not 0 < np.size(k) <= MAX_ELLIPSES:
            raise ValueError(f"k needs from 1 to {MAX_ELLIPSES} values; got {np.size(k)}.")
        columns = [design.names.index(name) for name in pair]
        units, ellipses = _standardizers(design)[columns], []
        for value in np.ravel(k).tolist():
            member = Member.run(fit, Ridge(value, **self._viewed._own_options(Ridge)))
            sampling = member.rule.named_inferences(design, fit.outcome, member.estimate)[
                "sampling"
            ]
            covariance = sampling().covariance()[np.ix_(columns, columns)] * np.outer(units, units)
            if not np.isfinite(covariance).all():
                raise NotApplicable("There are too few rows to estimate the sampling variance.")
            label = f"{labels.get(value, '')}k = {value:.3g}"
            ellipses.append((label, member.estimate.params[columns] * units, covariance))
        return plots_ridge.draw_ellipses(path["params"][pair] * units, ellipses, ax)

    def _chosen_penalties(self) -> dict[str, float]:
        """The k of each ridge estimate that lies on the fit's ridge path."""
        options = self._viewed._own_options(Ridge)
        return {
            heading(name): float(member.estimate.tuning["k"])
            for name, member in self._members.items()
            if isinstance(member.rule, Ridge)
            and all(repr(getattr(member.rule, key)) == repr(v) for key, v in options.items())
        }

    def _path(self, k: Any, chosen: dict[str, float]) -> pd.DataFrame:
        """By default on a grid that is fine enough to look smooth and reaches every chosen k."""
        if not self._fit.design.n_slopes:
            raise NotApplicable("The model has no slopes, so there is no ridge path to draw.")
        if k is None:
            coarse = self._viewed.ridge_path().index.to_numpy()
            marks = np.array([value for value in chosen.values() if 0 < value < np.inf])
            span = np.concatenate([coarse[coarse > 0], marks / 3, marks * 3])
            k = [*coarse[coarse == 0], *np.geomspace(span.min(), span.max(), 150)]
        return self._viewed.ridge_path(k).sort_index()


def _standardizers(design: Design) -> Any:
    """What turns coefficients into standard deviations of the response for one of the column."""
    response = (design.moments.spread if design.has_constant else design.moments.size)[-1]
    return design.scales / (response or 1.0)


def _columns(design: Design, terms: Any) -> list[int]:
    """Positions of some coefficients, or of all those of some terms."""
    known = {term.name: list(term.columns) for term in design.layout.terms}
    known |= {name: [column] for column, name in enumerate(design.names)}
    wanted = [terms] if isinstance(terms, str) else list(terms)
    for name in wanted:
        if name not in known:
            raise ValueError(f"The model has no term {name!r}. {suggest(name, known)}")
    return list(dict.fromkeys(column for name in wanted for column in known[name]))


def _rows(design: Design, terms: Any, usual: Any) -> list[int]:
    shown = np.flatnonzero(usual).tolist() if terms is None else _columns(design, terms)
    if not 0 < len(shown) <= MAX_ROWS:
        raise ValueError(
            f"This plot has room for 1 to {MAX_ROWS} coefficients; got {len(shown)}. "
            "Choose them with terms=."
        )
    return shown


def _slope_names(design: Design, terms: Any) -> list[str]:
    return [design.names[c] for c in _columns(design, terms) if design.slope_columns[c]]


def _most_entangled(design: Design, path: pd.DataFrame) -> list[str]:
    first = design.names.index(path["vif"].iloc[0].idxmax())
    root = divide(design.root, np.linalg.norm(design.root, axis=1, keepdims=True), 0.0)
    order = [first, *np.argsort(-np.abs(root @ root[first]), kind="stable")]
    return [design.names[c] for c in dict.fromkeys(order) if design.slope_columns[c]][:2]
