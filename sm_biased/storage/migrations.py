"""Steps that bring the state in a saved file from one format to the next."""

from collections.abc import Callable
from typing import Any

import numpy as np

State = dict[str, Any]

UNCALIBRATED = " (As 0.1.0 found it, with a robust test that was not calibrated: fit again.)"


def _from_format_1(state: State) -> State:
    """Fits changed. Models and statistics only gained keys."""
    statistics = state.get("statistics", state)
    statistics["absorbed"] = None
    if options := statistics.get("options"):
        options["freq_weights"] = None
    if formula := statistics.get("formula"):
        formula |= {"flags": (), "unused": {}, "guards": {}, "absorbed": {}}
        for factor in formula["factors"].values():
            factor |= {"summaries": None, "arrays": (), "legacy": True}
    if sample := state.get("sample"):
        sample |= {"counts": None, "codes": ()}
    if "estimators" not in state:
        return state
    root, matrix = state["robust"] or (None, None)
    count = state["sample"] and len(state["sample"]["labels"])
    estimators = {name: _member_from_1(one, matrix) for name, one in state["estimators"].items()}
    return state | {
        "default_estimators": _had_defaults(state),
        "focus": (),
        "root": root,
        "covariance": _covariance_from_1(state["covariance"], count),
        "robust": None if matrix is None else {"matrix": matrix},
        "residual_check": None,
        "estimators": estimators,
    }


def _member_from_1(member: State, robust: object) -> State:
    old, description = member["inference"], member["description"]
    if robust is not None and member["rule"][0] in ("Stein", "Pretest"):
        description += UNCALIBRATED
    shares = old["meat"] is not None and old["meat"] is robust
    own = None if shares else old["meat"]
    inference = old | {"shares_robust": shares, "own_robust": own, "base": old["ols"]}
    return member | {"inference": inference, "description": description}


def _covariance_from_1(old: State, count: int | None) -> State:
    name, groups, counts = old["kind"], old["groups"], old["n_groups"]
    state = old | {"cov_type": name, "kind": "classical"}
    if name.startswith("HC"):
        return state | {
            "kind": "heteroskedastic",
            "leverage_power": {"HC2": 0.5, "HC3": 1.0}.get(name, 0.0),
            "correction": "hac" if name == "HC1" else "none",
        }
    if name == "HAC":  # It took the rows in their order.
        positions = count and np.arange(count)
        correction = "hac" if old["use_correction"] else "none"
        return state | {"kind": "series", "positions": positions, "correction": correction}
    if name == "cluster":
        state |= {"kind": "two-way", "correction": "cluster" if old["use_correction"] else "none"}
        state["positions"] = None if groups is None else np.squeeze(groups.T)
        return state | ({"kind": "clustered", "n_groups": counts[0]} if len(counts) == 1 else {})
    return state


def _had_defaults(state: State) -> bool:
    found = state["estimators"]
    usual = {"ols": "OLS", "stein": "Stein", "pretest": "Pretest", "ridge": "Ridge"}
    usual |= {} if state["restriction"] is None else {"restricted": "Restricted"}
    plain = (None, "prediction", True, 1.0, "hkb", "correlation", (), False, state["alpha"])
    return any(one["problem"] for one in found.values()) or (
        {name: one["rule"][0] for name, one in found.items()} == usual
        and all(
            repr(value) in map(repr, plain)
            for one in found.values()
            for value in one["rule"][1].values()
        )
    )


def _from_format_2(state: State) -> State:
    """Robust covariances changed. Their single contrasts keep the references that they had."""
    if "means" in (statistics := state.get("statistics", state)):
        _statistics_from_2(statistics)
    if sample := state.get("sample"):
        sample["group_labels"] = ()
    members: State = state.get("estimators") or state.get("members", {})  # The second is shrink's.
    for one in members.values():
        inference = one["inference"]
        names = ("columns", "rho", "errors", "error_df", "method", "max_risk")
        inference["added"] = dict(zip(names, inference.get("adaptive") or ()))
        inference["kind"] = "adaptive" if inference["added"] else "usual"
        if (matrix := inference["own_robust"]) is not None:
            inference["own_robust"] = _robust_from_2({"matrix": matrix}, inference["df"], True)
    if "robust" not in state:
        return state
    old, df = state["covariance"], next(iter(state["estimators"].values()))["inference"]["df"]
    name, counts = old["cov_type"], old.get("n_groups", 0)
    power = old.get("leverage_power", {"CR2": 0.5, "CR3": 1.0}.get(name, 0.0))
    covariance = old | {"name": name, "power": power}
    if old["kind"] == "two-way":
        covariance |= {"cluster_counts": tuple(counts), "n_groups": min(counts)}
    elif not isinstance(counts, int):
        covariance["n_groups"] = 0
    if check := state["residual_check"]:
        check["robust"] = _robust_from_2(check["robust"], df, True)
    robust = _robust_from_2(state["robust"], df, name != "CR2")
    return state | {"covariance": covariance, "robust": robust}


def _statistics_from_2(statistics: State) -> None:
    statistics |= {"terms": (), "precision": 0.0}
    if absorbed := statistics["absorbed"]:
        absorbed |= {"singletons": None, "noise": {}}
    for guard in statistics["formula"]["guards"].values() if statistics["formula"] else ():
        guard.pop("fingerprint")


def _robust_from_2(old: State | None, df: float, is_textbook: bool) -> State | None:
    if old is None:
        return None
    mean, known, alone = old.get("expectation"), old.get("contrast_df"), old.get("undetermined")
    calibration = {
        "df": old.get("df", df),
        "assumes": "" if mean is None else "this design",
        "models": None if mean is None else [np.ones(1), np.eye(len(mean))[None], mean[None]],
        "unseen": None,
        "draws": old.get("draws"),
        "contrasts": known
        and [known[0], [np.ones((len(known[1]), 1)), known[1][:, None], np.ones(1)]],
        "references": old.get("references", []),
    }
    clipped = "The two-way covariance had negative eigenvalues, which were set to zero."
    return {
        "matrix": old["matrix"],
        "reported": None,
        # Any part that could not be seen, however small, left no standard error.
        "undetermined": None if alone is None else [7e4 * alone.T, ("",) * alone.shape[1]],
        "textbook_contrasts": is_textbook,
        "notes": (clipped,) if old.get("clipped") else (),
        "calibration": calibration,
    }


# The step from each format to the next.
MIGRATIONS: dict[int, Callable[[State], State]] = {1: _from_format_1, 2: _from_format_2}
