"""Whether robust intervals and tests keep their level, for every slope of many real designs.

python -m benchmarks.intervals [clusters] [variances] [serial] [panels] [two-way] [shocks] prints
the figures of docs/calibration.md, design by design. Each covariance is computed here again from
its definition, for all the draws at once, and is checked against our own fit of the first.
"""

import sys

import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from benchmarks.designs import CLUSTERED, CROSS_SECTIONS, PANELS, SERIES
from sm_biased.covariance.simulation import SketchCalibration
from sm_biased.covariance.working_errors import MODELS, PRIOR, WorkingErrors

POWER_SHIFT = 2.8  # Standard errors at which a test that knows the errors has a power of 80%.


def row(*cells):
    print(
        "|",
        " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def root(covariance):
    return np.linalg.cholesky(covariance + 1e-10 * np.eye(len(covariance)))


def jackknife_figures(design, cov_type, textbook, draws):
    """The least coverage over the slopes; their median power and length for independent errors."""
    white = np.random.default_rng(0).standard_normal((len(design.data), draws))
    codes, loadings, basis = design.codes(design.groups), design.loadings, design.basis
    members, adjusted = [codes == code for code in range(codes.max() + 1)], loadings.copy()
    for own in members:
        slack = np.eye(own.sum()) - basis[own] @ basis[own].T
        adjusted[own] = np.linalg.pinv(slack, 1e-9, hermitian=True) @ loadings[own]

    def covariances(weights, errors):
        residuals = design.residuals(errors)
        sums = np.array([weights[own].T @ residuals[own] for own in members])
        return sums.transpose(2, 1, 0) @ sums.transpose(2, 0, 1)

    result, table = design.fit(white[:, 0], design.groups, cov_type=cov_type)
    usual = design.fit(white[:, 0], design.groups, cov_type=textbook, calibrate=False)[1]
    first = standard_errors(covariances(adjusted, white[:, :1]))[0]
    assert_allclose(first, table.std_err, rtol=1e-6)
    plain = standard_errors(covariances(loadings, white))
    plain *= (usual.critical * usual.std_err).to_numpy() / plain[0]
    figures = {"Units": len(members), "Least df": table.df.min()}
    figures["Textbook"] = 100 * (np.abs(white.T @ loadings) <= plain).mean(axis=0).min()
    dependent = white
    if design.groups:
        shared = (design.same_group + np.eye(len(codes))) / 2
        dependent = root(design.autoregression(0.9) if design.time else shared) @ white
    leverage = dependent * np.linalg.norm(basis, axis=1)[:, None]
    joint, sizes = result.hypothesis.reference.critical(0.05), []
    for kind, errors in {
        "Leverage": leverage,
        "Dependent": dependent,
        "Independent": white,
    }.items():
        found, slopes = covariances(adjusted, errors), errors.T @ loadings
        half = table.critical.to_numpy() * standard_errors(found)
        figures[kind] = 100 * (np.abs(slopes) <= half).mean(axis=0).min()
        sizes.append(100 * np.mean(wald(slopes, found) > joint))
    true, shift = np.linalg.norm(loadings, axis=0), joint_shift(loadings.T @ loadings)
    power = np.median((np.abs(slopes + POWER_SHIFT * true) > half).mean(axis=0))
    return figures | {
        "Power": round(100 * power),
        "Length": f"{np.median(np.median(half / (1.96 * true), axis=0)):.2f}",
        "Joint size": sizes[-1],
        "At worst": max(sizes),
        "Joint power": round(100 * np.mean(wald(slopes + shift, found) > joint)),
    }


def jackknife_table(designs, cov_type, textbook):
    for design in designs:
        figures = jackknife_figures(design, cov_type, textbook, 10_000)
        if design is designs[0]:
            row("Design", *figures)
        row(design, *figures.values())


def standard_errors(covariances):
    return np.sqrt(np.einsum("dii->di", covariances))


def wald(slopes, covariances):
    solved = np.linalg.solve(covariances, slopes[..., None])[..., 0]
    return np.mean(slopes * solved, axis=1)


class SerialStudy:
    """Our reference under each working model, mixed by weights found here for each draw."""

    def __init__(self, design, cov_type, white):
        self.design, self.steps, count = design, design.codes(design.time), design.exog.shape[1]
        options = {"cov_type": cov_type, "cov_kwds": {"time": self.steps}}
        result, self.table = design.fit(white[:, 0], design.groups, **options)
        fit = result._fit
        found, slopes = fit.outcome.robust.calibration, fit.design.root[-count:]
        positions = found._moments[0].errors.positions
        each = [
            SketchCalibration(found._sketch, 1, None, [WorkingErrors(positions, *one)])
            for one in MODELS
        ]
        self.single = [
            one.contrasts(slopes / np.linalg.norm(slopes, axis=1)[:, None]) for one in each
        ]
        self.joint = [one.reference(np.linalg.qr(slopes.T)[0]) for one in each]
        self.df, lags = fit.outcome.df_interval, np.abs(self.steps[:, None] - self.steps)
        self.kernel = np.maximum(1 - lags / (fit.covariance.maxlags + 1), 0)
        self.kernel *= design.same_group if cov_type == "hac-panel" else 1
        self.whiteners = [
            np.linalg.inv(
                root(share * design.autoregression(rho) + (1 - share) * np.eye(len(lags)))
            )
            for rho, share in MODELS
        ]
        self.kernel *= self.table.std_err.iloc[0] ** 2 / self.covariances(white[:, :1])[0, 0, 0]
        ours = self.pvalues(white[:, :1], self.weights(white[:, :1]))[0][0]
        assert_allclose(ours, self.table.pvalue, atol=0.01)

    def covariances(self, errors):
        products = self.design.loadings.T[:, :, None] * self.design.residuals(errors)
        return np.einsum("itd,jtd->dij", products, self.kernel @ products)

    def weights(self, errors):
        logs = []
        for whitener in self.whiteners:
            (basis, upper), white = np.linalg.qr(whitener @ self.design.basis), whitener @ errors
            rss = np.sum(white**2, axis=0) - np.sum((basis.T @ white) ** 2, axis=0)
            sizes = np.log(np.diag(whitener)).sum() - np.log(np.abs(np.diag(upper))).sum()
            logs.append(sizes - (len(basis) - len(upper)) / 2 * np.log(rss))
        weights = PRIOR[:, None] * np.exp(logs - np.max(logs, axis=0))
        return weights / weights.sum(axis=0)

    def pvalues(self, errors, weights, shift=0.0, covariances=None):
        """Of each slope and of all, and the statistics behind them."""
        covariances = self.covariances(errors) if covariances is None else covariances
        slopes = errors.T @ self.design.loadings + shift
        t, f = slopes / standard_errors(covariances), wald(slopes, covariances)
        single = sum(weight[:, None] * one.pvalue(t) for weight, one in zip(weights, self.single))
        return single, sum(weight * one.pvalue(f) for weight, one in zip(weights, self.joint)), t, f


def joint_shift(covariance):
    """Slopes at which a joint test that knows the errors has a power of 80%."""
    count, shift = len(covariance), np.sqrt(np.diag(covariance))
    size = stats.ncx2.ppf(0.2, count, sizes := np.linspace(5, 30, 501)) - stats.chi2.isf(
        0.05, count
    )
    return shift * np.sqrt(np.interp(0, size, sizes) / (shift @ np.linalg.solve(covariance, shift)))


def serial_table(designs, cov_type, draws=4000):
    """Sizes are the greatest over the slopes, and then the joint test's."""
    row(
        "Design",
        "Rows",
        "Textbook at 0.9",
        "AR(0)",
        "AR(0.5)",
        "AR(0.9)",
        "Power",
        "Length",
        "Joint power",
        "If known independent",
    )
    for design in designs:
        white = np.random.default_rng(0).standard_normal((len(design.data), draws))
        study, cells = SerialStudy(design, cov_type, white), []
        for rho in (0.9, 0.5, 0):
            errors = root(design.autoregression(rho)) @ white
            weights, covariances = study.weights(errors), study.covariances(errors)
            single, joint, t, f = study.pvalues(errors, weights, 0.0, covariances)
            sizes = 100 * (single < 0.05).mean(axis=0).max(), 100 * (joint < 0.05).mean()
            cells.insert(0, "{:.1f}, {:.1f}".format(*sizes))
            if rho == 0.9:
                usual = (np.abs(t) > stats.t.isf(0.025, study.df)).mean(axis=0).max()
        true = np.linalg.norm(design.loadings, axis=0)
        single = study.pvalues(white, weights, POWER_SHIFT * true, covariances)[0]
        _, joint, _, f = study.pvalues(
            white, weights, joint_shift(design.loadings.T @ design.loadings), covariances
        )
        known = study.joint[MODELS.tolist().index([0, 1])].pvalue(f)
        grid = np.geomspace(1, 30, 80)  # The median interval ends where half the p-values pass 5%.
        passed = [
            (
                study.pvalues(0 * white[:, :300], weights[:, :300], size * true, covariances[:300])[
                    0
                ]
                < 0.05
            ).mean()
            for size in grid
        ]
        length = np.interp(0.5, passed, grid) / 1.96
        powers = (round(100 * np.median((p < 0.05).mean(axis=0))) for p in (single, joint, known))
        row(design, len(white), round(100 * usual), *cells, next(powers), f"{length:.2f}", *powers)


def two_way_table(draws=300):
    """Each draw is fitted, since the reference depends on it in more than its weights."""
    row("Design", "Errors", "Size, one slope", "Size, joint", "Joint power")
    for design in [PANELS[index] for index in (0, 1, 3, 6)]:
        rng, steps = np.random.default_rng(0), design.codes(design.time)
        white, first = rng.normal(size=(len(steps), draws)), design.exog[:, :1]
        persistent = root(design.autoregression(0.8)) @ white
        slopes = 0.5 * first / first.std() * rng.normal(size=(steps.max() + 1, draws))[steps]
        for kind, errors in {
            "Independent": white,
            "AR(0.8)": persistent,
            "AR(0.8), yearly slopes": persistent + slopes,
        }.items():
            row(design, kind, *fitted_figures(design, errors, [design.groups, design.time]))


def shocks_table(draws=300):
    """Driscoll and Kraay's tests, when an AR(0.8) shock makes a third of the errors' variance.

    It hits all units alike or, under effects for the years, as they load on the first regressor.
    """
    row("Design", "Errors", "Size, one slope", "Size, joint", "Joint power")
    for design in [PANELS[index] for index in (2, 3, 4, 5, 6, 7)]:
        rng, units = np.random.default_rng(0), design.codes(design.groups)
        steps = design.codes(design.time)
        white, times = rng.normal(size=(len(steps), draws)), np.arange(steps.max() + 1)
        shock = root(0.8 ** np.abs(times[:, None] - times)) @ rng.normal(size=(len(times), draws))
        loadings = np.ones(units.max() + 1)
        if design.time in design.effects:
            table = np.zeros((len(loadings), len(times)))
            table[units, steps] = design.exog[:, 0]
            loadings = np.linalg.svd(table)[0][:, 0] * np.sqrt(len(loadings))
        options = {"cov_type": "hac-groupsum", "cov_kwds": {"time": steps}}
        for kind, errors in {
            "Independent": white,
            "AR(0.8)": root(design.autoregression(0.8)) @ white,
            "Common shock": 0.8 * white + 0.6 * loadings[units, None] * shock[steps],
        }.items():
            row(design, kind, *fitted_figures(design, errors, design.groups, **options))


def fitted_figures(design, errors, groups, **options):
    """The worst slope's size, and the joint test's size and power, from a fit of each draw."""
    shift, found = joint_shift(np.cov(design.loadings.T @ errors)), []
    for one in errors.T:
        result, table = design.fit(one, groups, **options)
        slopes = np.eye(len(result.params))[-len(shift) :]
        tests = (result.f_test((slopes, null)) for null in (0 * shift, shift))
        found.append([*table.pvalue, *(test.pvalue for test in tests)])
    *single, joint, power = 100 * np.mean(np.array(found) < 0.05, axis=0)
    return max(single), joint, round(power)


if __name__ == "__main__":
    tables = {
        "clusters": lambda: jackknife_table(CLUSTERED, None, "cluster"),
        "variances": lambda: jackknife_table(CROSS_SECTIONS, "HC3", "HC1"),
        "serial": lambda: serial_table(SERIES, "HAC"),
        "panels": lambda: serial_table(PANELS, "hac-panel", 2000),
        "two-way": two_way_table,
        "shocks": shocks_table,
    }
    for wanted in sys.argv[1:] or tables:
        tables[wanted]()
