"""The condition indexes, and the variables that nearly depend on each other."""

import math

from ...core.design import Design
from ...diagnostics import INDEX_LIMIT, Collinearity, belsley, centered_index, diagnose
from ..labels import within
from ..table import Table, decimals, prose, significant

INDEXES_SHOWN = 5
# The short summary has this many dependencies, and this many characters for the names in each.
MAX_DEPENDENCIES, ROOM = 3, 140


def brief_rows(design: Design) -> list[tuple[str, str]]:
    """The largest finite indexes and the worst dependencies; with a focus, only the indexes."""
    ascending, _, dependencies = belsley(design)
    indexes = ascending[: design.rank][::-1]
    largest = ", ".join(significant(index, 3) for index in indexes[:3])
    if len(indexes) > 3:
        largest += ", ..."
    if design.has_constant and design.identified.all():
        largest += f" (centered, {significant(centered_index(design), 3)})"
    rows = [("Condition index", largest)]
    if design.focus:
        return rows
    exact = [name for name, known in zip(design.names, design.identified) if not known]
    worst = {_by_term(design, exact): math.inf} if exact else {}
    for index, names in reversed(dependencies):
        if math.isfinite(index):  # Several may lie among the dummies of the same terms.
            worst.setdefault(_by_term(design, names), index)
    rows += [_dependency(index, within(names, ROOM)) for names, index in worst.items()]
    if (more := len(worst) - MAX_DEPENDENCIES) > 0:
        rows[-more:] = [("", f"and {more} more")]
    return rows if worst else [*rows, ("Near dependency", "none")]


def _by_term(design: Design, names: list[str]) -> tuple[str, ...]:
    """Coefficients' names, with several of one term named by the term."""
    involved, found = set(names), []
    for term in design.layout.terms:
        own = [design.names[column] for column in term.columns if design.names[column] in involved]
        found += [term.name] if len(own) > 1 else own
    return tuple(found)


def _dependency(index: float, names: str) -> tuple[str, str]:
    if math.isinf(index):
        return "Exact dependency", names
    return "Near dependency", f"{names} (index {significant(index, 3)})"


def full_tables(design: Design) -> list[Table]:
    """Belsley's table with the VIFs, and every dependency that it shows."""
    found = diagnose(design)
    indexes, shares = found.condition_indexes[-INDEXES_SHOWN:], found.proportions.to_numpy()
    terms = design.layout.formula_terms
    factors = [t for t in terms if t.categorical and len(t.columns) > 1 and t.name in found.gvif]
    # A dummy's VIF depends on the base level, so its factor has a generalised one instead.
    dummies = {design.names[column] for term in factors for column in term.columns}
    vif = {name: significant(value, 3) for name, value in found.vif.items() if name not in dummies}
    rows = [
        [name, *(decimals(share, 2) for share in column[-INDEXES_SHOWN:]), vif.get(name, "")]
        for name, column in zip(design.names, shares.T)
    ]
    header = ["Condition index", *(significant(index, 3) for index in indexes), "VIF"]
    title = "Collinearity: share of each coefficient's variance at the largest indexes"
    lines = [
        _dependency(index, ", ".join(names))
        for index, names in zip(found.dependency_indexes[::-1], found.dependencies[::-1])
    ] or [("Near dependency", f"none: no index above {INDEX_LIMIT} with two shares above 0.5")]
    if design.has_constant:
        centered = significant(found.centered_index, 3)
        lines.append(("Centered index", f"{centered} (constant removed)"))
    lines += [("Generalized VIF", _gvif(found, term.name, len(term.columns))) for term in factors]
    return [Table(rows, header, title), prose(lines)]


def _gvif(found: Collinearity, term: str, df: int) -> str:
    whole, each = significant(found.gvif[term], 3), significant(found.adjusted_gvif[term] ** 2, 3)
    return f"{term}: GVIF {whole} on {df} df, like a VIF of {each} for each"
