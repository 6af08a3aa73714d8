"""The names of coefficients, made readable for a paper or short enough for a screen."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ..utility.checks import listing
from ..utility.layout import Layout, Term

TIMES = " \N{MULTIPLICATION SIGN} "
POWERS = {"2": "\N{SUPERSCRIPT TWO}", "3": "\N{SUPERSCRIPT THREE}"}
# What may be lagged or differenced, within groups or not: a name or a chain of calls, but no sum.
SERIES = r"((?:[\w.]|\([^()]*\))+?)(?:\.groupby\(\w+\))?"
# A variable, as a formula spells it: Q("any text"), or a name that is no function or attribute.
VARIABLE = re.compile(r"""Q\((["'])(.*?)\1\)|(?<![\w."'])([^\W\d]\w*)\b(?!\s*[(=]\s*[^=])""")


def readable_names(layout: Layout, labels: Mapping[str, str]) -> list[str]:
    """Each coefficient's name without the formula's syntax, as in "sector = retail".

    ``labels`` replace whole names, or the factors and variables within them.
    """
    names = list(layout.names)
    for term in layout.formula_terms:
        for column in term.columns:
            names[column] = _readable_column(names[column], term, labels)
    return [labels.get(name, readable) for name, readable in zip(layout.names, names)]


def _readable_column(name: str, term: Term, labels: Mapping[str, str]) -> str:
    """A column is named by its term's factors, each followed by any level, between colons."""
    pattern = ":".join(rf"{re.escape(factor)}(\[.*\]|\.\w+|::.*|)" for factor in term.factors)
    if not (match := re.fullmatch(pattern, name)):
        return name
    parts = []
    for factor, suffix in zip(term.factors, match.groups()):
        label = readable_factor(factor, labels)
        # Sum, Helmert and difference contrasts keep their prefix: they are not a level's effect.
        level = re.fullmatch(r"\[(?![SHD]\.|mean\])(?:T\.)?(.*)\]|::(.*)", suffix)
        if level and factor in (*term.categorical, *term.flags):
            text = re.sub(r"^(-?\d+)\.0$", r"\1", level[1] or level[2] or "")
            parts.append(label if text == "True" else f"{label} = {text}")
        else:
            parts.append(label + suffix)
    return TIMES.join(parts)


def readable_factor(code: str, labels: Mapping[str, str]) -> str:
    """A factor of a formula as a reader would write it: a lag, a power, a logarithm."""
    if code in labels:
        return labels[code]
    if match := re.fullmatch(r"""C\((\w+|Q\(".*?"\)|Q\('.*?'\))(,.*)?\)""", code):
        return readable_factor(match[1], labels)
    if match := re.fullmatch(rf"{SERIES}\.shift\((?:periods=)?(-?\d*)\)", code):
        return f"{readable_factor(match[1], labels)} (t{-int(match[2] or 1):+d})"
    if match := re.fullmatch(rf"{SERIES}\.diff\(1?\)", code):
        return f"\N{GREEK CAPITAL LETTER DELTA}{readable_factor(match[1], labels)}"
    if code.startswith("I(") and code.endswith(")") and not re.match(r"I\([^(]*\).", code):
        code = code[2:-1]
    code = re.sub(r"\b(?:np|numpy)\.", "", code)
    code = VARIABLE.sub(lambda found: labels.get(name := found[2] or found[3], name), code)
    return re.sub(r" ?\*\* ?([23])(?![\d.])", lambda power: POWERS[power[1]], code)


def variables(codes: Iterable[str]) -> list[str]:
    """The variables that some factors mention."""
    return [quoted or plain for code in codes for _, quoted, plain in VARIABLE.findall(code)]


def abbreviated(names: Sequence[str], room: int) -> list[str]:
    """Names cut to ``room`` characters, except for any that could then not be told apart.

    ``C(sector)[T.retail]`` first becomes ``sector[retail]``, and then perhaps ``se~or[re~il]``.
    """
    if max(map(len, names)) <= room:
        return list(names)
    plain = [re.sub(r"\bC\((\w+)(?:,.*?)?\)\[", r"\1[", name).replace("[T.", "[") for name in names]
    short = [name if len(name) <= room else _cut(name, room) for name in plain]
    counts, whole = Counter(short), set(names)
    return [name if counts[cut] > 1 or cut in whole else cut for name, cut in zip(names, short)]


def _cut(name: str, room: int) -> str:
    """The name with as much of each variable and level as fits; or whole, if too little does."""
    # A long level, such as "New South Wales", is clear without its factor's name.
    bare = re.sub(r"\w+\[([^][]{9,})\]", r"\1", name)
    for kept in range(room, 1, -1):
        short = re.sub(rf"([^][:]{{{kept}}})[^][:]{{2,}}([^][:]{{2}})", r"\1~\2", bare)
        if len(short) <= room:
            return short
    return name


def within(names: Sequence[str], room: int) -> str:
    """As many names as ``room`` characters hold, and a count of the rest."""
    most = 1
    while most < len(names) and len(", ".join(names[: most + 1])) <= room:
        most += 1
    return listing(names, len(names) if most == len(names) - 1 else most)
