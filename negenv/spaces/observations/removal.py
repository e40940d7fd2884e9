"""The feature group that describes whether the added issue can be removed, or has been."""

import torch
from torch import Tensor

from negenv.kernel.actions import ActionType
from negenv.kernel.view import PartyView
from negenv.spaces.observations.base import FeatureGroup


def compute_removal_features(view: PartyView) -> list[Tensor]:
    if view.protocol_state is None or view.protocol_state.is_issue_removed is None:
        return [torch.zeros_like(view.env_index)] * len(GROUP.feature_names)
    return [view.is_legal(ActionType.REMOVE_ISSUE), view.protocol_state.is_issue_removed]


GROUP = FeatureGroup(
    name="removal",
    feature_names=("may_remove_issue", "is_issue_removed"),
    compute_features=compute_removal_features,
    is_enabled=lambda context: context.protocol.can_remove_issue,
)
