"""Printed tables, read back as a reader sees them."""

import re
from contextlib import suppress

import pandas as pd


def words(summary):
    return " ".join(str(summary).split())


def number(cell):
    with suppress(ValueError):
        return float(cell.strip("()*").replace(",", ""))
    return cell


def printed(summary, start):
    """The table whose title or header begins so. A cell ends where its heading does."""
    table = next(one for one in summary.tables if (one.title or one.data[0][0]).startswith(start))
    lines = [line for line in table.as_text().splitlines() if not set(line) <= set("=-")]
    pattern = r"\s+".join(f"({re.escape(heading)})" for heading in table.header[1:])
    at, header = next(
        (n, m) for n, line in enumerate(lines) if (m := re.search(pattern + "$", line))
    )
    rows = {}
    for line in lines[at + 1 :]:
        cells = {found.end(): found for found in re.finditer(r"\S+", line)}
        own = [cells.get(header.end(n)) for n in range(1, len(table.header))]
        rows[line[: own[0].start()].strip()] = [number(cell[0]) if cell else None for cell in own]
    return pd.DataFrame.from_dict(rows, "index", columns=header.groups())
