"""The offers that the user has exchanged with one counterparty."""

from collections.abc import Sequence
from typing import NamedTuple


class HistoryEntry(NamedTuple):
    is_own: bool
    levels: list[float]


class History(NamedTuple):
    """The offers of a negotiation in order. The parties alternate."""

    entries: list[HistoryEntry]
    unused_columns: list[str]  # those that hold data
    unused_sheets: list[str]
    notes: Sequence[str] = ()  # how blanks, revisions and values outside an issue were read
    counterparty: str | None = None  # None unless the file has several
    draft: list[float] | None = None  # an offer that the user has not sent

    @property
    def own_offers(self) -> list[list[float]]:
        return [entry.levels for entry in self.entries if entry.is_own]

    @property
    def opponent_offers(self) -> list[list[float]]:
        return [entry.levels for entry in self.entries if not entry.is_own]

    @property
    def moves_first(self) -> bool:
        """Whether the user makes the first offer of each round."""
        return not self.entries or self.entries[0].is_own

    @property
    def is_own_turn(self) -> bool:
        return not self.entries or not self.entries[-1].is_own

    @property
    def current_round(self) -> int:
        """The round of the next offer, counted from 1."""
        return len(self.entries) // 2 + 1
