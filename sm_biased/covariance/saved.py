"""A covariance's settings, and its estimate, as plain data."""

import dataclasses

import numpy as np

from ..core.calibration import Calibration, Hidden, WorkingModels
from ..core.reference import ContrastReference, Reference
from ..core.robust import RobustCovariance
from ..storage.archive import State
from ..utility.arrays import FloatArray
from .base import Covariance
from .options import REGISTER


def save_covariance(covariance: Covariance) -> State:
    """The settings, with the clusters or times of any rows."""
    fields = (one for one in dataclasses.fields(covariance) if one.name != "labels")
    return {"kind": covariance.kind} | {one.name: getattr(covariance, one.name) for one in fields}


def load_covariance(state: State) -> Covariance:
    """The inverse of `save_covariance`."""
    kind = next(type(one) for one in REGISTER if one.kind == state["kind"])
    return kind(
        **{one.name: state[one.name] for one in dataclasses.fields(kind) if one.name in state}
    )


def save_reference(reference: ContrastReference) -> list[FloatArray]:
    """A reference as the arguments of its constructor."""
    return [reference.scales, reference.dfs, reference.weights]


def save_calibration(calibration: Calibration) -> State:
    """The saved form of what `Calibration.stored` gave."""
    models, draws, known = calibration.models, calibration.simulated, calibration.known_contrasts
    if draws is not None:
        draws = draws[:, np.tri(draws.shape[-1], dtype=bool)].astype(np.float32)
    return {
        "df": calibration.df_test,
        "assumes": calibration.assumes,
        "models": models and [models.weights, models.truths, models.means],
        "unseen": _save_hidden(calibration.hidden),
        "draws": draws,
        "contrasts": known and [known[0], save_reference(known[1])],
        "references": [
            [basis, one.df_denom, one.kind, one.statistics, one.equivalents]
            for basis, one in calibration.known
        ],
    }


def load_calibration(state: State) -> Calibration:
    """The inverse of `save_calibration`."""
    models, draws = state["models"] and WorkingModels(*state["models"]), state["draws"]
    if draws is not None:
        cells = np.zeros(models.means.shape[1:], dtype=int)
        cells[np.tri(len(cells), dtype=bool)] = np.arange(draws.shape[1])
        draws = draws[:, np.maximum(cells, cells.T)].astype(float)
    known = state["contrasts"]
    return Calibration(
        state["df"],
        state["assumes"],
        models,
        state["unseen"] and Hidden(*state["unseen"]),
        draws,
        [(basis, Reference(basis.shape[1], *rest)) for basis, *rest in state["references"]],
        known and (known[0], ContrastReference(*known[1])),
    )


def _save_hidden(hidden: Hidden | None) -> list[object] | None:
    return None if hidden is None else [hidden.directions, hidden.names]


def save_robust(robust: RobustCovariance | None) -> State | None:
    """The estimate, with a calibration that `Calibration.stored` gave."""
    if robust is None:
        return None
    return {
        "matrix": robust.estimates,
        "reported": robust.reported,
        "undetermined": _save_hidden(robust.no_std_err),
        "textbook_contrasts": robust.textbook_contrasts,
        "notes": robust.notes,
        "calibration": save_calibration(robust.calibration),
    }


def load_robust(state: State | None, rotation: FloatArray | None = None) -> RobustCovariance | None:
    """The inverse of `save_robust`. ``rotation`` takes the file's scores to today's."""
    if state is None:
        return None
    rotation = np.eye(len(state["matrix"])) if rotation is None else rotation
    reported, undetermined = state["reported"], state["undetermined"]
    return RobustCovariance(
        rotation @ state["matrix"] @ rotation.T,
        load_calibration(state["calibration"]).rotated(rotation),
        reported=None if reported is None else rotation @ reported @ rotation.T,
        no_std_err=undetermined and Hidden(undetermined[0] @ rotation.T, undetermined[1]),
        textbook_contrasts=state["textbook_contrasts"],
        notes=state["notes"],
    )
