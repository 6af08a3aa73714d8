"""A covariance's settings, and its estimate, as plain data."""

import dataclasses

import numpy as np

from ..core.calibration import Calibration, StoredCalibration
from ..core.reference import Reference
from ..core.robust import RobustCovariance
from ..storage.archive import State
from ..utility.arrays import FloatArray
from .base import Covariance
from .bias_reduced import BiasReduced
from .clustered import Clustered, TwoWayClustered
from .heteroskedastic import Heteroskedastic
from .serial import DriscollKraay, NeweyWest, PanelNeweyWest

KINDS: dict[str, type[Covariance]] = {
    "classical": Covariance,
    "heteroskedastic": Heteroskedastic,
    "clustered": Clustered,
    "two-way": TwoWayClustered,
    "bias-reduced": BiasReduced,
    "series": NeweyWest,
    "panel": PanelNeweyWest,
    "group sums": DriscollKraay,
}
# Each key in a file, and the attribute that it fills.
SETTINGS = {
    "cov_type": "name",
    "use_t": "use_t",
    "positions": "positions",
    "maxlags": "maxlags",
    "kernel": "kernel",
    "correction": "correction",
    "df_correction": "df_correction",
    "leverage_power": "power",
    "n_groups": "n_groups",
    "nested": "nested",
}


def _keys(kind: type[Covariance]) -> dict[str, str]:
    names = {name: key for key, name in SETTINGS.items()}
    return {names[field.name]: field.name for field in dataclasses.fields(kind)}


def save_covariance(covariance: Covariance) -> State:
    """The settings, with the clusters or times of any rows."""
    kind = next(name for name, one in KINDS.items() if one is type(covariance))
    keys = _keys(type(covariance)).items()
    return {"kind": kind} | {key: getattr(covariance, name) for key, name in keys}


def load_covariance(state: State) -> Covariance:
    """The inverse of `save_covariance`."""
    kind = KINDS[state["kind"]]
    return kind(**{name: state[key] for key, name in _keys(kind).items() if key in state})


def save_robust(robust: RobustCovariance | None) -> State | None:
    """The estimate, and its calibration once that no longer rests on rows."""
    if robust is None:
        return None
    state = {
        "matrix": robust.estimates,
        "undetermined": robust.undetermined,
        "clipped": robust.clipped,
    }
    if not isinstance(calibration := robust.calibration, StoredCalibration):
        return state
    draws, lower = calibration.draws, np.tri(len(robust.estimates), dtype=bool)
    return state | {
        "df": calibration.df_test,
        "expectation": calibration.expectation,
        "draws": None if draws is None else draws[:, lower].astype(np.float32),
        "contrast_df": calibration.known_df,
        "references": [
            [basis, one.df_denom, one.kind, one.statistics, one.equivalents]
            for basis, one in calibration.known
        ],
    }


def load_robust(
    state: State | None, rotation: FloatArray | None, df: float
) -> RobustCovariance | None:
    """The inverse of `save_robust`. ``rotation`` takes the file's scores to today's."""
    if state is None:
        return None
    turn = np.eye(len(state["matrix"])) if rotation is None else rotation
    calibration, undetermined = Calibration(df), state.get("undetermined")
    if "references" in state:
        draws, expectation, known_df = state["draws"], state["expectation"], state["contrast_df"]
        if draws is not None:
            places = np.zeros(turn.shape, dtype=int)
            places[np.tri(len(turn), dtype=bool)] = np.arange(draws.shape[1])
            draws = turn @ draws[:, np.maximum(places, places.T)] @ turn.T
        calibration = StoredCalibration(
            state["df"],
            None if expectation is None else turn @ expectation @ turn.T,
            draws,
            [(turn @ b, Reference(b.shape[1], *rest)) for b, *rest in state["references"]],
            known_df and (known_df[0] @ turn.T, known_df[1]),
        )
    undetermined = None if undetermined is None else turn @ undetermined
    matrix = turn @ state["matrix"] @ turn.T
    return RobustCovariance(matrix, calibration, None, undetermined, state.get("clipped", False))
