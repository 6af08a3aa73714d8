"""Sizes past which a request is refused at once, before it can exhaust memory."""

from ..utility.layout import MAX_COLUMNS

MAX_CELLS = 2_000_000_000
MAX_SIGMA_ROWS = 15_000


def check_columns(count: int, widest: str | None = None) -> None:
    """Refuse too many columns: memory grows with their square, and time with their cube."""
    if count > MAX_COLUMNS:
        culprit = f", most of them from {widest}" if widest else ""
        raise ValueError(
            f"A design may have at most {MAX_COLUMNS:,} columns; this one has {count:,}{culprit}. "
            "Check that rows and columns are not exchanged and that no identifier is a factor."
        )


def check_identifier(name: str, levels: int, rows: int, least: int) -> None:
    """Refuse a factor with about a level for each row, if it has at ``least`` so many levels."""
    if levels >= max(least, 0.95 * rows):
        raise ValueError(
            f"{name} has {levels:,} levels in {rows:,} rows, so it identifies the rows and its "
            "dummies would fit them exactly. Leave it out. If you mean it, for ridge or because "
            "more rows will follow, list the levels with C(..., levels=[...])."
        )


def check_cells(rows: int, columns: int) -> None:
    """Refuse a design that is too large to hold in memory."""
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"A design built in memory may have at most {MAX_CELLS:,} cells; this one has "
            f"{rows:,} rows and {columns:,} columns. Pass the data in chunks to "
            "SufficientStats.from_formula."
        )


def check_sigma_rows(count: int) -> None:
    """Refuse a full error covariance that is too large to factorise."""
    if count > MAX_SIGMA_ROWS:
        raise ValueError(
            f"A full sigma may have at most {MAX_SIGMA_ROWS:,} rows; got {count:,}. For a diagonal "
            "one pass its diagonal; otherwise transform the data first, or use cov_type='HAC'."
        )
