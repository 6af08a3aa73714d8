"""Labels of units, and whether two of them are the same unit.

Factors, absorbed effects, clusters and time all read their labels here, in memory, in chunks and in
new data. Equal labels are one unit whatever their dtype. Labels that only look equal, such as 14
and "14", are refused within a fit; in new data they find the unit that they look like.
"""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..utility.arrays import IntArray

WHOLE_NUMBERS = "whole numbers"
_NUMBERS = {WHOLE_NUMBERS, "float32 numbers", "float64 numbers"}
_INVISIBLE = re.compile("[\u200b\u2060\ufeff]")
_ZONED_TEXT = re.compile(r"\d{4}-\d\d-\d\d [\d:.]+[-+]\d\d:\d\d")
_WHOLE_TEXT = re.compile(r"([-+]?\d+)(?:\.0*)?")


class ChunkError(ValueError):
    """A chunk could not be read or used. The message says which, and the cause is attached."""


def as_categorical(values: ArrayLike, name: str) -> pd.Categorical:
    """A column of any dtype, with plain categories: sorted, unless it has an order of its own."""
    column = _hashable(values, name)
    with _refusing_containers(column, name):
        found = pd.Categorical(column)
        labels = _plain(found.categories, name)
    if labels is found.categories:
        return found
    known = labels.notna()  # Arrow tells NaN from a missing cell.
    codes = np.append(np.where(known, known.cumsum() - 1, -1), -1)[found.codes]
    return pd.Categorical.from_codes(codes, labels[known], found.ordered)


def label_codes(values: ArrayLike, name: str) -> tuple[IntArray, pd.Index]:
    """Each row's code, from zero, and the label of each code, for rows that all need a label."""
    column = _hashable(values, name)
    with _refusing_containers(column, name):
        codes, labels = column.factorize()
        if isinstance(labels, pd.CategoricalIndex):
            labels = labels.categories[labels.codes]
        labels = _plain(labels, name)
    if labels.hasnans or codes.min(initial=0) < 0:
        row = column.index[np.append(labels.isna(), True)[codes].argmax()]
        raise ValueError(
            f"{name} is missing in row {row}, which the model uses. Fill it in, or leave such "
            "rows out."
        )
    return codes, labels


@contextmanager
def _refusing_containers(column: pd.Series, name: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, NotImplementedError):
        raise ValueError(
            f"{name} needs one label in each row, such as a number, a text or a date; it holds "
            f"values such as {column.iloc[0]!r}. Convert it, as .astype(str) does."
        ) from None


def _hashable(values: ArrayLike, name: str) -> pd.Series:
    """The column in a dtype whose values pandas tells apart rightly."""
    column = values if isinstance(values, pd.Series) else pd.Series(values)
    dtype = column.dtype
    if str(dtype).startswith("dictionary"):  # Arrow's categorical.
        column = column.array.__arrow_array__().to_pandas()
        in_order = column.cat.categories.sort_values()  # Its own is an accident of the file.
        return column if column.cat.ordered else column.cat.reorder_categories(in_order)
    if isinstance(dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if getattr(dtype, "numpy_dtype", dtype) == np.float16:  # No Index holds these.
        _refuse_rounded(column.to_numpy(np.float16, na_value=np.nan), name)
        return column.astype(np.float32)
    if column.dtype != object or pd.api.types.infer_dtype(column) != "datetime":
        return column
    has_zone = {moment.tzinfo is not None for moment in column.dropna()}
    if len(has_zone) > 1:
        raise ValueError(
            f"{name} mixes times that have a zone with times that have none. Give them all one, "
            "as pd.to_datetime(..., utc=True) does."
        )
    # Python's datetimes are equal in the two hours that repeat when the clocks go back.
    column = column.infer_objects()
    return pd.to_datetime(column, utc=True) if column.dtype == object and any(has_zone) else column


def _plain(labels: pd.Index, name: str) -> pd.Index:
    """Distinct labels without their nullable or Arrow dtype."""
    labels = labels.to_flat_index()
    is_untyped = labels.dtype == object and labels.inferred_type != "string"
    if hasattr(labels.dtype, "numpy_dtype") and labels.dtype.kind in "biuf":
        labels = pd.Index(labels.to_numpy(labels.dtype.numpy_dtype))
    elif is_untyped or isinstance(labels.dtype, pd.ArrowDtype):
        labels = pd.Index(labels.tolist(), tupleize_cols=False)
    if labels.dtype.kind == "f":
        _refuse_rounded(labels.to_numpy(), name)
    return labels


def _refuse_rounded(labels: np.ndarray, name: str) -> None:
    """Long identifiers become floats beside a missing cell, and then neighbours are equal."""
    longest = np.abs(labels[np.isfinite(labels)]).max(initial=0)
    if longest >= 2.0 ** (np.finfo(labels.dtype).nmant + 1):
        raise ValueError(
            f"{name} holds labels too long for a {labels.dtype} to tell apart, such as "
            f"{longest:.0f}. Read the column as pandas' Int64, which allows gaps, or as text."
        )


def label_type(labels: pd.Index) -> str:
    """What sort of labels these are, in words for the user."""
    if labels.dtype.kind in "biu":
        return WHOLE_NUMBERS
    if labels.dtype.kind == "f":
        values = labels.to_numpy()
        is_whole = np.isfinite(values).all() and (values == values.round()).all()
        return WHOLE_NUMBERS if is_whole else f"{labels.dtype} numbers"
    inferred = labels.inferred_type
    if inferred in ("datetime", "datetime64"):
        return f"times {'with' if getattr(labels[0], 'tzinfo', None) else 'without'} a zone"
    if isinstance(labels, pd.PeriodIndex):
        return f"periods of {labels.freqstr}"
    return "text" if inferred == "string" else f"{inferred} labels"


def _are_comparable(first: str, second: str) -> bool:
    """A fraction such as 0.1 is another number in float32 than in float64."""
    return first == second or (WHOLE_NUMBERS in (first, second) and {first, second} <= _NUMBERS)


@dataclass(frozen=True)
class LabelType:
    """What the variable of this ``name`` ``holds``, and in which chunk that was seen."""

    name: str
    holds: str
    where: str

    def merge(self, other: "LabelType") -> "LabelType":
        """The type in both sets of chunks. Two types would split each unit in two."""
        if not _are_comparable(self.holds, other.holds):
            raise ChunkError(
                f"{self.name} holds {self.holds} in {self.where} but {other.holds} in "
                f"{other.where} (counting from 0). Give it one type throughout: read_csv takes "
                "dtype= and na_values=."
            )
        return other if self.holds == WHOLE_NUMBERS else self


def cluster_labels(
    values: ArrayLike, name: str, where: str
) -> tuple[IntArray, pd.Index, LabelType]:
    """`label_codes` for one chunk, with labels that can be joined to those of any other."""
    codes, labels = label_codes(values, name)
    return codes, comparable(labels), LabelType(name, label_type(labels), where)


def comparable(labels: pd.Index) -> pd.Index:
    """Labels in the one dtype of their sort, so that pandas compares and hashes them exactly."""
    holds = label_type(labels)
    if holds == WHOLE_NUMBERS:
        is_huge = labels.dtype == np.uint64 and len(labels) and labels.max() >= 2**63
        return labels.astype(object if is_huge else np.int64)
    if holds == "times with a zone":
        labels = pd.to_datetime(labels, utc=True)
    elif holds in ("date labels", "times without a zone") and labels.dtype == object:
        labels = pd.Index(labels.to_numpy().astype("datetime64[us]"))
    if isinstance(labels, pd.DatetimeIndex):
        return labels if labels.nanosecond.any() else labels.as_unit("us")
    # An IntervalIndex would also find a number that lies within an interval.
    return labels.astype(object) if isinstance(labels, pd.IntervalIndex) else labels


def union(first: pd.Index, second: pd.Index, name: str) -> pd.Index:
    """The distinct labels of two chunks whose types agree, sorted unless they are the same."""
    if first.dtype == second.dtype and first.equals(second):
        return first
    joined = first.union(second)
    for labels in joined.levels if isinstance(joined, pd.MultiIndex) else [joined]:
        if labels.dtype.kind == "f":  # One chunk's floats make floats of another's integers.
            _refuse_rounded(labels.to_numpy(), name)
    return joined


def locate(labels: pd.Index, known: pd.Index, name: str) -> IntArray:
    """The place of each of some distinct labels among those ``known``, or -1 for a new unit."""
    if isinstance(known, pd.MultiIndex):
        places = (locate(*pair, name) for pair in zip(labels.levels, known.levels))
        codes = [place[own] for place, own in zip(places, labels.codes)]
        return known.get_indexer(pd.MultiIndex(known.levels, codes, verify_integrity=False))
    if not (len(labels) and len(known)):
        return np.full(len(labels), -1)
    if labels.dtype == known.dtype and (known.dtype.kind in "iufM" or label_type(known) == "text"):
        found = known.get_indexer(labels)  # Every chunk can use the hash table of the known.
    else:
        found = comparable(known).get_indexer(comparable(labels))
    return found if (found >= 0).all() else _locate_by_looks(found, labels, known, name)


def _locate_by_looks(found: IntArray, labels: pd.Index, known: pd.Index, name: str) -> IntArray:
    """``found``, with the places of those labels that look like exactly one known label.

    Files before format 3 need this too, since they kept dates and the like as text.
    """
    then, now = label_type(known), label_type(labels)
    is_text, is_mixed = then == now == "text", then.startswith("mixed")
    if is_text and _is_tidy(known) and _is_tidy(labels):
        return found
    if _are_comparable(then, now) and not (is_text or is_mixed):
        return found
    places = pd.Series(np.arange(len(known)), _looks(known, is_loose=not is_text))
    places = places[~places.index.duplicated(keep=False)]
    found[found < 0] = places.reindex(_looks(labels[found < 0], not is_text), fill_value=-1)
    if not (is_text or is_mixed or (found >= 0).any()):
        raise ValueError(
            f"{name} held {then} in the fit, such as {known[0]}, and holds {now} here, such as "
            f"{labels[0]}. Give it the type that it had."
        )
    return found


def require_one_spelling(labels: pd.Index, name: str, declared: bool = False) -> None:
    """Refuse distinct labels that look alike. Text that ``C()`` has ``declared`` stays apart."""
    if isinstance(labels, pd.MultiIndex):
        for level in labels.levels:
            require_one_spelling(level, name, declared)
        return
    is_text = label_type(labels) == "text"
    if is_text and (declared or _is_tidy(labels)):
        return
    if not is_text and labels.dtype != object:  # One dtype has one spelling for each value.
        return
    first_spelling: dict[str, object] = {}
    for label, looks in zip(labels, _looks(labels, is_loose=not is_text)):
        if (twin := first_spelling.setdefault(looks, label)) is not label:
            how = "spaces or encoding" if type(twin) is type(label) else "their type"
            raise ValueError(
                f"{name} has labels that differ only in {how}: {twin!a} and {label!a}. Give them "
                "one spelling, as .astype(str).str.strip() does, or rename one of the two."
            )


def _is_tidy(text: pd.Index) -> bool:
    """A quick test that settles most cases, even for a million labels."""
    joined = "|".join(["", *text.tolist(), ""])
    return (
        joined.isascii() and joined.isprintable() and not any(map(joined.count, ("| ", " |", "  ")))
    )


def _looks(labels: pd.Index, is_loose: bool) -> list[str]:
    """Labels as a reader sees them. Those of different types are compared loosely."""
    found = []
    for label in labels.to_numpy() if labels.dtype.kind == "f" else labels:
        text = " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", str(label))).split())
        if is_loose:
            text = _without_type(text)
        found.append(text)
    return found


def _without_type(text: str) -> str:
    """One spelling for 14 and "014", for b'a' and "a", and for a date and its midnight."""
    if whole := _WHOLE_TEXT.fullmatch(text):
        return str(int(whole[1]))
    if _ZONED_TEXT.fullmatch(text):
        return str(pd.to_datetime(text, utc=True))
    return text[2:-1] if text.startswith("b'") else text.removesuffix(" 00:00:00")
