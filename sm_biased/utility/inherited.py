"""The default of an option that keeps its earlier value, where None would mean something else."""

from enum import Enum
from typing import Any


class Inherited(Enum):
    """The type of `INHERITED`."""

    INHERITED = "inherited"

    def __repr__(self) -> str:
        return "INHERITED"


INHERITED = Inherited.INHERITED


def given(**options: object) -> dict[str, Any]:
    """Those of the options that the caller gave."""
    return {name: value for name, value in options.items() if value is not INHERITED}
