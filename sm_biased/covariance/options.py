"""The register of covariances, and the way from ``cov_type`` and ``cov_kwds`` to one of them."""

from dataclasses import dataclass, replace

from ..inputs.sample import Sample
from ..utility.checks import check_flag, choose, suggest
from .base import Covariance, Keywords
from .clustered import BiasReduced, Clustered, groups_of
from .heteroskedastic import HC0, HC1, HC2, HC3
from .serial import DriscollKraay, NeweyWest, PanelNeweyWest
from .two_way import TwoWayClustered

REGISTER: tuple[Covariance, ...] = (
    Covariance(),
    HC0,
    HC1,
    HC2,
    HC3,
    TwoWayClustered(),  # "cluster" means this if there are two columns of groups.
    Clustered(),
    BiasReduced(name="CR2", power=0.5, inverse_variances=False),
    BiasReduced(),
    NeweyWest(),
    PanelNeweyWest(),
    DriscollKraay(),
)
COV_TYPES = {covariance.name: covariance for covariance in REGISTER}


@dataclass(frozen=True, eq=False)
class CovarianceOptions:
    """The checked arguments of ``fit``. ``keywords`` may name columns, or hold their values."""

    name: str
    keywords: Keywords
    use_t: bool
    calibrate: bool = True
    is_default: bool = False

    @classmethod
    def read(
        cls,
        cov_type: str | None,
        cov_kwds: Keywords | None,
        use_t: bool | None,
        has_groups: bool,
        calibrate: bool = True,
    ) -> "CovarianceOptions":
        """With groups the default is the jackknife, and HAC stays within them."""
        given, name = dict(cov_kwds or {}), "nonrobust"
        if cov_type is not None:
            name = choose("cov_type", cov_type, COV_TYPES)
        elif has_groups or "groups" in given:
            name = "cluster" if given.keys() & {"use_correction", "df_correction"} else "CR3"
        use_t = check_flag("use_t", given.get("use_t", True) if use_t is None else use_t)
        if name == "HAC" and "groups" in given:
            raise TypeError("cov_type='HAC' does not take cov_kwds['groups']. Use 'hac-panel'.")
        name = "hac-panel" if name == "HAC" and has_groups else name
        return cls(name, given, use_t, check_flag("calibrate", calibrate), cov_type is None)

    def unplaced(self, nobs: int, covariance: Covariance | None = None) -> Covariance:
        """The covariance before it has seen any clusters or times."""
        covariance = covariance or COV_TYPES[self.name]
        allowed = (*covariance.keywords, "use_t")
        for key in self.keywords.keys() - set(allowed):
            hint = suggest(key, allowed)
            raise TypeError(f"cov_type={covariance.name!r} does not take cov_kwds[{key!r}]. {hint}")
        covariance = replace(covariance, use_t=self.use_t, calibrate=self.calibrate)
        return covariance.configured(self.keywords, nobs)

    def placed(self, sample: Sample) -> Covariance:
        """The covariance for rows in memory."""
        given, chosen = self.keywords, None
        if self.name == "cluster" or (self.name == "CR3" and self.is_default):
            groups, labels = groups_of(sample, given)
            sample, given = replace(sample, groups=groups, group_labels=labels), {}
            chosen = TwoWayClustered() if groups is not None and len(groups) == 2 else None
        covariance = self.unplaced(len(sample.rows), chosen)
        return covariance.placed(sample, given).with_effects(sample.rows)
