"""Reads small histories without an agent, so that each test costs milliseconds."""

from pathlib import Path

from negenv.advice.history.reader import read_histories
from negenv.scenarios.issues import RangeIssue

PRICE_ISSUE = RangeIssue("Price", 0, 5000, unit="USD")


def read_source(source, issues=(PRICE_ISSUE,), filename="history.csv"):
    """`source` is the text of a file, a path, or a list of mappings."""
    if isinstance(source, str):
        Path(filename).write_bytes(source.encode())
        source = filename
    [history] = read_histories(source, issues, "buyer")
    return history


def read_values(source, issues=(PRICE_ISSUE,), filename="history.csv"):
    """Return the values of the first issue, in row order."""
    return [
        issues[0].decode_level(entry.levels[0]) for entry in read_source(source, issues, filename).entries
    ]


def make_csv(columns, delimiter=","):
    """Return a history with quoted cells. By default, the parties alternate and every price is 100."""
    row_count = len(next(iter(columns.values())))
    parties = [("them", "me")[index % 2] for index in range(row_count)]
    has_price = any(heading.lower().startswith("price") for heading in columns)
    columns = {"party": parties, **({} if has_price else {"Price": [100] * row_count}), **columns}
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return "".join(delimiter.join(f'"{cell}"' for cell in row) + "\n" for row in rows)
