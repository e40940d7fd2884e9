"""The tensors that a protocol stores besides the offers, and the stage information in a party's view."""

from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.preferences.additive import Preferences


class ProtocolState(NamedTuple):
    """The public state of a `StatefulProtocol`. Each field is [B] unless marked."""

    state_index: Tensor  # into the transition table
    partial_agreement: Tensor  # [I, B] the levels that have been committed so far
    stage: Tensor  # from 0: the index of an agenda's issue, or of a phase
    round: Tensor  # from 0 in each stage
    is_order_swapped: Tensor  # 1 if the negotiation's second mover is the first mover of this stage
    is_issue_added: Tensor  # 1 while the withheld issue is under negotiation
    is_issue_removed: Tensor | None = None  # 1 once it has been removed, under a protocol that allows that
    partial_offer: Tensor | None = None  # [I, B] the latest, with `OPEN_LEVEL` for each open issue

    @classmethod
    def create_initial(cls, preferences: Preferences) -> "ProtocolState":
        """Return the state before any action, with the shapes and device of `preferences`."""
        zeros = torch.zeros_like(preferences.max_utility)
        return cls(
            state_index=zeros,
            partial_agreement=torch.zeros_like(preferences.weights),
            stage=zeros,
            round=zeros,
            is_order_swapped=zeros,
            is_issue_added=zeros,
        )


class StageInfo(NamedTuple):
    """What a party knows of the whole negotiation, beyond its stage's preferences. Each field is [B]."""

    stages_left: Tensor  # including the current stage
    stage_weight: Tensor  # the range of utility that this stage determines
    max_attainable_utility: Tensor  # the utility with the party's best value for every unsettled issue
    withheld_issue_utility: Tensor  # the utility of the withheld issue's last value minus that of its first
    # The party's utility at the opponent's limit price, with other issues at level 0. Negative if unknown.
    opponent_limit_utility: Tensor
