"""The cells of a table, independent of its file format."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import NamedTuple

import numpy as np

MAX_TITLE_ROWS = 50

_ZERO_WIDTH_CHARACTER = re.compile("[\u200b\u200e\u200f\u2060\ufeff]")


class Cell(NamedTuple):
    """A typed `value` comes from a workbook or a Python object. No text convention applies to it."""

    text: str = ""
    value: Decimal | datetime | None = None
    is_uncalculated_formula: bool = False

    @classmethod
    def from_value(cls, value: object) -> "Cell":
        # pandas uses NaN and NaT for missing values.
        if value is None or (isinstance(value, float | datetime) and value != value):
            return cls()
        if isinstance(value, datetime):
            return cls(str(value).removesuffix(" 00:00:00"), value)
        if isinstance(value, date):
            return cls(str(value), datetime.combine(value, time()))
        if isinstance(value, int | float | Decimal | np.integer | np.floating) and not isinstance(
            value, bool
        ):
            number = Decimal(str(value))
            return cls(str(value), number if number.is_finite() else None)
        return cls(str(value).strip())


class Row(NamedTuple):
    location: str  # for error messages, such as "line 4"
    cells: Sequence[Cell]
    source: str = ""  # the raw text of a CSV row

    def get_cell(self, column_index: int) -> Cell:
        return self.cells[column_index] if column_index < len(self.cells) else Cell()


class Table(NamedTuple):
    headings: Sequence[str] = ()
    rows: Sequence[Row] = ()  # none is empty, and none has data past the last heading
    delimiter: str | None = None  # of a CSV file
    title: str = ""  # the text above the headings
    unused_sheets: Sequence[str] = ()

    def get_column(self, column_index: int) -> list[Cell]:
        return [row.get_cell(column_index) for row in self.rows]

    def get_column_name(self, column_index: int) -> str:
        return self.headings[column_index] or f"column {column_index + 1}"

    def locate_cell(self, row: Row, column_index: int) -> str:
        return f"{row.location}: {self.get_column_name(column_index)}"


def normalize_unicode(text: str) -> str:
    """Apply NFKC, remove zero-width characters, and collapse whitespace."""
    return " ".join(unicodedata.normalize("NFKC", _ZERO_WIDTH_CHARACTER.sub("", text)).split())


def normalize_text(text: object) -> str:
    """Return a comparison key that ignores letter case, spacing and Unicode normal form."""
    return normalize_unicode(str(text)).casefold()


def split_words(text: str) -> list[str]:
    """Return the lowercase words of `text`. `OfferDate` and `offer_date` have two."""
    return re.findall(r"[^\W_]+|#", normalize_text(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)))
