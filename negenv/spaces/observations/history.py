"""The `history` observation: one row for each of the last offers of both parties, the newest last."""

import torch
from torch import Tensor

from negenv.kernel.pytree import tree_where
from negenv.kernel.view import PartyView
from negenv.spaces.observations.value_features import pad_or_truncate
from negenv.strategies.opponent_models.statistics import OpponentStats

_OFFER_FEATURE_NAMES = ("mask", "is_own", "time", "utility", "opponent_utility")
"""The columns that precede the issues' values."""


def list_history_columns(issue_count: int) -> tuple[str, ...]:
    return (*_OFFER_FEATURE_NAMES, *(f"issue_{index}" for index in range(issue_count)))


def init_history(view: PartyView, length: int, issue_count: int) -> Tensor:
    """Return [length, columns, B] without offers."""
    return view.env_index.new_zeros(length, len(_OFFER_FEATURE_NAMES) + issue_count, len(view.env_index))


def update_history(history: Tensor, stats: OpponentStats, view: PartyView) -> Tensor:
    """Append the party's last offer and the standing offer, where it is its turn. `stats` includes both."""
    own = view.own
    issue_count = history.shape[1] - len(_OFFER_FEATURE_NAMES)
    max_level = view.preferences.max_level.clamp(min=1)

    def build_row(mask: Tensor, features: list[Tensor], offer: Tensor) -> Tensor:
        values = pad_or_truncate(offer / max_level, issue_count)
        row = torch.cat([torch.stack([torch.ones_like(view.env_index), *features]), values])
        return row.clamp(0, 1) * mask

    zeros = torch.zeros_like(view.env_index)
    own_row = build_row(
        own.offers.offer_count > 0,
        [zeros + 1, view.previous_time, own.last_offer_utility, stats.own_offer_opponent_utility],
        own.offers.latest,
    )
    received_time = torch.where(own.moves_first, view.previous_time, view.time)
    received_row = build_row(
        view.has_standing_offer,
        [zeros, received_time, own.received_stats.latest, stats.opponent_offer_opponent_utility],
        view.received.latest,
    )
    # An opponent's memory outlives its episodes, so the first offer clears the earlier rows.
    has_earlier_offer = view.received.offer_count > view.has_standing_offer
    rows = torch.cat([history[2:] * has_earlier_offer, own_row[None], received_row[None]])
    return tree_where(view.is_own_turn, rows[-len(history) :], history)
