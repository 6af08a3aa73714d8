"""What `adapt` keeps of the two estimates that it is given."""

from dataclasses import asdict, dataclass
from typing import Self

from ..storage.archive import State

ROLES = ("unrestricted", "restricted")


@dataclass(frozen=True, eq=False)
class OneEstimate:
    """An estimate, with what is known of the model that gave it."""

    value: float
    std_err: float
    name: str = ""
    label: str = ""
    cov_label: str = ""
    response: str = ""
    nobs: int | None = None


@dataclass(frozen=True, eq=False)
class TwoEstimates:
    """``corr_source`` is "given", "efficient" or "computed"."""

    unrestricted: OneEstimate
    restricted: OneEstimate
    corr: float
    corr_source: str
    df: float

    @property
    def headings(self) -> list[str]:
        """The four estimators' names in print. Models are named if that tells them apart."""
        labels = self.unrestricted.label, self.restricted.label
        differ = all(labels) and labels[0] != labels[1]
        named = [
            f"{role.capitalize()} ({label})" if differ else role.capitalize()
            for role, label in zip(ROLES, labels)
        ]
        return [*named, "Pre-test", "Adaptive"]

    def to_state(self) -> State:
        """As plain data. Files name the fields, so renaming one needs a migration."""
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The inverse of `to_state`."""
        return cls(**state | {role: OneEstimate(**state[role]) for role in ROLES})
