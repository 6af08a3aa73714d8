"""What `adapt` keeps of the two estimates that it is given."""

from dataclasses import asdict, dataclass
from typing import Self

from ..core.reference import ContrastReference
from ..interop.instruments import STRONG_F, STRONG_F_EACH, Instruments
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
    readable: str = ""  # The name as a paper would print it.
    reference: ContrastReference | None = None


@dataclass(frozen=True, eq=False)
class TwoEstimates:
    """``corr_source`` is "given", "efficient" or "computed".

    ``instruments`` are those of the unrestricted estimate, if it has any that can be read.
    ``may_be_weak`` says that either estimate rests on instruments not known to be strong.
    """

    unrestricted: OneEstimate
    restricted: OneEstimate
    corr: float
    corr_source: str
    df: float
    instruments: Instruments | None = None
    may_be_weak: bool = False

    @property
    def references(self) -> list[ContrastReference]:
        """Each estimate's own, or else Student's t on ``df``."""
        usual = ContrastReference.textbook(self.df)
        return [one.reference or usual for one in (self.unrestricted, self.restricted)]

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

    @property
    def why_no_risks(self) -> str:
        """The sentence that explains the lack of risks when the instruments `may_be_weak`."""
        has = f" Here it is {self.instruments.effective_f:.3g}." if self.instruments else ""
        return (
            "They need one endogenous regressor, whose effective first-stage F is at least "
            f"{STRONG_F}, and {STRONG_F_EACH} for each instrument.{has}"
        )

    def to_state(self) -> State:
        """The saved form. Files name the fields, so renaming one needs a migration."""
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The inverse of `to_state`."""
        fields = dict(state)
        for role in ROLES:
            reference = state[role]["reference"] and ContrastReference(**state[role]["reference"])
            fields[role] = OneEstimate(**state[role] | {"reference": reference})
        fields["instruments"] = state["instruments"] and Instruments(**state["instruments"])
        return cls(**fields)
