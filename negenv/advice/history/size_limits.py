"""The largest history that is read."""

from negenv.errors import NegenvError

MAX_OFFERS = 2_000
MAX_COLUMNS = 500


def validate_table_size(row_count: int, column_count: int) -> None:
    if row_count > MAX_OFFERS:
        raise NegenvError(f"there are more than the limit of {MAX_OFFERS:,} offers")
    if column_count > MAX_COLUMNS:
        raise NegenvError(f"there are more than the limit of {MAX_COLUMNS:,} columns")
