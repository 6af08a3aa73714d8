"""The saved format: plain data under a version number.

A file is a pickle of one call, ``sm_biased.restore(payload)``, so that ``pickle.load`` and
``sm.load`` open it too. The payload is a NumPy ``.npz`` archive: a JSON document, and the arrays to
which it refers. No class of this package is named in it.
"""

import io
import json
import os
import pickle
import shutil
import uuid
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import IO, Any, ClassVar, Self

import numpy as np
from statsmodels.iolib.openfile import get_file_obj

from .migrations import MIGRATIONS, State
from .plain_data import pack, unpack

FORMAT_VERSION = 3

File = str | os.PathLike[str] | IO[bytes]


class Saveable:
    """Gives ``save``, ``load`` and pickling to a class that can turn itself into plain data."""

    _kinds: ClassVar[dict[str, type["Saveable"]]] = {}
    _kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind:
            cls._kind = kind
            Saveable._kinds[kind] = cls

    @staticmethod
    def _class_of(kind: str) -> Any:
        """The class that is saved under this name, which may belong to a higher layer."""
        return Saveable._kinds[kind]

    def _to_state(self) -> State:
        raise NotImplementedError

    @classmethod
    def _from_state(cls, state: State) -> Self:
        raise NotImplementedError

    def __reduce__(self) -> tuple[Callable[[bytes], Any], tuple[bytes]]:
        arrays: dict[str, Any] = {}
        document = {"format": FORMAT_VERSION, "kind": self._kind, "state": self._to_state()}
        packed = pack(document, arrays)
        unpack(packed, arrays)  # A label that cannot be read back must fail now, not on loading.
        text = json.dumps(packed)
        buffer = io.BytesIO()
        np.savez(buffer, document=np.frombuffer(text.encode(), dtype=np.uint8), **arrays)
        return restore, (buffer.getvalue(),)

    def __copy__(self) -> Self:
        """Copies share what cannot change, rather than pass through the saved form."""
        kind, twin = type(self), object.__new__(type(self))
        for name, value in vars(self).items():
            if not isinstance(getattr(kind, name, None), cached_property):
                vars(twin)[name] = value
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()

    def save(self, fname: File) -> None:
        """Write to a path or an open binary file, for `load` to read.

        If that fails, an older file of the same name is left intact.
        """
        write_whole(fname, self)

    @staticmethod
    def load(fname: File) -> Any:
        """Read what `save` wrote; the same as `sm_biased.load`."""
        return load(fname)


def write_whole(fname: File, value: object) -> None:
    """Pickle beside the target and then rename, so that a failure leaves an older file intact."""
    if not isinstance(fname, str | os.PathLike):
        pickle.dump(value, fname, protocol=4)
        return
    target = Path(fname).resolve()
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        # A pipe takes the bytes, and a protected file refuses them.
        target.write_bytes(pickle.dumps(value, protocol=4))
        return
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            pickle.dump(value, file, protocol=4)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except FileNotFoundError:
        raise FileNotFoundError(f"Cannot save {fname}: its folder does not exist.") from None
    finally:
        draft.unlink(missing_ok=True)


class NewerFormat(ValueError):
    """The file is sound, but needs a later version."""


def restore(payload: bytes) -> Saveable:
    """Rebuild a saved object from its payload. Pickles call this; use `load` yourself."""
    with np.load(io.BytesIO(payload), allow_pickle=False) as archive:
        arrays = dict(archive)
    packed = json.loads(arrays["document"].tobytes())
    version = packed["dict"]["format"]
    if version > FORMAT_VERSION:
        raise NewerFormat(
            f"This file has format {version}, and this sm_biased reads up to {FORMAT_VERSION}. "
            "Upgrade sm_biased."
        )
    document = unpack(packed, arrays)
    state = document["state"]
    for older in range(version, FORMAT_VERSION):
        state = MIGRATIONS[older](state)
    return Saveable._kinds[document["kind"]]._from_state(state)


# Files name the function by its public path, which stays put when modules move.
restore.__module__ = "sm_biased"


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Callable[[bytes], Saveable]:
        if (module, name) != ("sm_biased", "restore"):
            raise pickle.UnpicklingError(f"it refers to {module}.{name}")
        return restore


def load(fname: File) -> Any:
    """Read results, a model or statistics that their ``save`` method wrote.

    ``fname`` is a path or an open binary file. The result is of the class that was saved.

    Raises
    ------
    ValueError
        If the file is damaged, is of another kind, or needs a newer version of sm_biased.

    Notes
    -----
    Loading runs no code from the file. Predicting from a loaded formula evaluates that formula,
    so do that only with files that you trust.

    Examples
    --------
    >>> result.save("loss.fit")
    >>> smb.load("loss.fit").nobs
    21.0
    """
    with get_file_obj(fname, "rb") as file:
        try:
            loaded = _Reader(file).load()
        except (NewerFormat, MemoryError):
            raise
        except Exception as error:  # Damage can trip any of the layers, each in its own way.
            raise ValueError(
                f"{fname} is not a whole file saved by sm_biased: it is damaged, or of another "
                f"kind ({error}). Use a backup, or fit and save again."
            ) from error
    if not isinstance(loaded, Saveable):
        raise ValueError(f"{fname} was not saved by sm_biased: it holds a {type(loaded).__name__}.")
    return loaded
