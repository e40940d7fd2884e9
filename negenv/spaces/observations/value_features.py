"""The features of each issue's values, which the `offer` mode appends to the base features."""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.preferences.additive import UNAVAILABLE_LOSS
from negenv.kernel.view import PartyView
from negenv.spaces.observations.base import rescale_to_symmetric_range
from negenv.strategies.opponent_models.statistics import OpponentStats
from negenv.strategies.partial_offers import complete_partial_offer


class SegmentFeatures(NamedTuple):
    """The features of each segment (a listed value, or a part of a range). Each field is in [0, 1]."""

    is_available: Tensor
    sqrt_utility_loss: Tensor
    sqrt_opponent_utility: Tensor  # as the frequency model estimates it
    latest_offer_similarity: Tensor  # to the opponent's latest offer
    first_offer_similarity: Tensor


SEGMENT_FEATURE_COUNT = len(SegmentFeatures._fields)
_ISSUE_FEATURE_NAMES = ("received_value", "own_value")
"""The level of an issue in the opponent's latest offer and in the agent's, as a fraction of its range."""
ISSUE_FEATURE_COUNT = len(_ISSUE_FEATURE_NAMES)


def list_value_feature_names(segment_count: int, issue_count: int) -> list[str]:
    """Return a name for each row of `compute_value_features`."""
    segment_indices = product(SegmentFeatures._fields, range(segment_count), range(issue_count))
    issue_indices = product(_ISSUE_FEATURE_NAMES, range(issue_count))
    return [
        *(f"issue_{issue}/value_{segment}/{name}" for name, segment, issue in segment_indices),
        *(f"issue_{issue}/{name}" for name, issue in issue_indices),
    ]


def compute_value_features(
    stats: OpponentStats, view: PartyView, segment_count: int, issue_count: int
) -> Tensor:
    """Return [5·V·I + 2·I, B] in [−1, 1], padded or truncated to V = `segment_count`, I = `issue_count`."""
    preferences = view.preferences
    received = view.received
    is_available = preferences.has_issue * (preferences.utility_loss < UNAVAILABLE_LOSS)
    offer_mask = latest_mask = (received.offer_count > 0) * is_available
    if view.protocol.partial_offer_states:  # The learner needs the values in order to complete the offer.
        has_partial_offer = view.is_in(*view.protocol.partial_offer_states) & view.is_own_turn
        latest = torch.where(has_partial_offer, complete_partial_offer(view).offer, received.latest)
        received = received._replace(latest=latest)
        latest_mask = torch.where(has_partial_offer, is_available, offer_mask)
    opponent_utilities = stats.frequency_state.estimate_opponent_utilities(preferences)

    def compute_similarity(offer: Tensor, mask: Tensor) -> Tensor:
        return mask * preferences.compute_similarity(preferences.segment_levels, offer)

    segment_features = SegmentFeatures(
        is_available=is_available,
        sqrt_utility_loss=is_available * preferences.utility_loss.sqrt(),
        sqrt_opponent_utility=is_available * opponent_utilities.sqrt(),
        latest_offer_similarity=compute_similarity(received.latest, latest_mask),
        first_offer_similarity=compute_similarity(received.first, offer_mask),
    )
    issue_features = [
        offers.latest / preferences.max_level.clamp(min=1) for offers in (received, view.own.offers)
    ]
    blocks = [pad_or_truncate(table, segment_count, issue_count).flatten(0, 1) for table in segment_features]
    blocks += [pad_or_truncate(levels, issue_count) for levels in issue_features]
    return rescale_to_symmetric_range(torch.cat(blocks))


def pad_or_truncate(tensor: Tensor, *sizes: int) -> Tensor:
    """Resize each axis but the last, which is the batch, to `sizes`. New entries are 0."""
    padding = [0, 0]  # `pad` takes a (before, after) pair for each axis, from the last to the first.
    for size, current_size in zip(reversed(sizes), reversed(tensor.shape[:-1]), strict=True):
        padding += [0, size - current_size]
    return torch.nn.functional.pad(tensor, padding) if any(padding) else tensor
