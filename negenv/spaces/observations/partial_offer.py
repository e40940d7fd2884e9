"""The feature group that describes a received offer that leaves issues open."""

import torch
from torch import Tensor

from negenv.kernel.actions import OPEN_LEVEL
from negenv.kernel.view import PartyView
from negenv.spaces.observations.base import FeatureGroup
from negenv.strategies.partial_offers import complete_partial_offer, get_partial_offer


def compute_partial_offer_features(view: PartyView) -> list[Tensor]:
    if not view.protocol.partial_offer_states:
        return [torch.zeros_like(view.env_index)] * len(GROUP.feature_names)
    preferences = view.preferences
    has_partial_offer = view.is_in(*view.protocol.partial_offer_states) & view.is_own_turn
    is_open = (get_partial_offer(view) == OPEN_LEVEL) * preferences.has_issue * has_partial_offer
    return [
        has_partial_offer,
        is_open.sum(0) / preferences.has_issue.sum(0),
        (is_open * preferences.weights).sum(0),
        complete_partial_offer(view).utility * has_partial_offer,
    ]


GROUP = FeatureGroup(
    name="partial_offer",
    feature_names=("has_partial_offer", "open_fraction", "open_weight", "completion_utility"),
    compute_features=compute_partial_offer_features,
    is_enabled=lambda context: bool(context.protocol.partial_offer_states),
)
