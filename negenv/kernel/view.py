"""The part of a negotiation's state that one party can observe."""

from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.actions import ActionType
from negenv.kernel.arguments import ArgumentHistory
from negenv.kernel.clock import Clock
from negenv.kernel.party import OfferHistory, PartyState
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.protocols.alternating import ALTERNATING
from negenv.kernel.protocols.base import Protocol
from negenv.kernel.protocols.state import ProtocolState, StageInfo
from negenv.kernel.requirements import OpponentPrivateInfo


class PartyView(NamedTuple):
    """A party's information state, and a negotiator's only input.

    Preferences, deadline and clock are those of the current stage. Times are in [0, 1], relative to the
    party's private deadline. Properties and methods return [B] tensors, except `preferences`.
    """

    own: PartyState
    received: OfferHistory  # the other party's offers
    clock: Clock
    is_own_turn: Tensor  # [B] bool
    env_index: Tensor  # [B] the index in the full batch
    opponent_info: OpponentPrivateInfo | None = None  # only with `Requirement.OPPONENT_INFO`
    protocol: Protocol = ALTERNATING
    protocol_state: ProtocolState | None = None  # None under alternating offers
    stage_info: StageInfo | None = None  # None under alternating offers
    received_arguments: ArgumentHistory | None = None  # None under a protocol without arguments

    @property
    def preferences(self) -> Preferences:
        return self.own.preferences

    def is_in(self, *states: str) -> Tensor:
        """Return whether the protocol is in one of `states`. Names that it does not have never match."""
        return self.protocol.is_in(self, states)

    @property
    def has_standing_offer(self) -> Tensor:
        """Whether there is a standing offer. The latest offer received may have been rejected since."""
        return self.protocol.has_standing_offer(self)

    def is_legal(self, action_type: int) -> Tensor:
        """Return whether the protocol allows `action_type`. ACCEPT also requires an acceptable offer."""
        is_allowed = self.protocol.is_allowed(self, action_type)
        if action_type == ActionType.ACCEPT:
            return is_allowed & self.own.received_stats.is_acceptable
        return is_allowed

    def contains_removed_issue(self, offer: Tensor) -> Tensor:
        """Return whether `offer` [I, B] gives a removed issue another value than its first."""
        rules = self.preferences.disclosure_rules
        if rules is None or self.protocol_state is None or self.protocol_state.is_issue_removed is None:
            return torch.zeros_like(self.is_own_turn)
        return (rules.is_withheld * offer).amax(0) * self.protocol_state.is_issue_removed > 0

    def compute_time(self, round_index: Tensor) -> Tensor:
        """Return the time of round `round_index`."""
        return self.clock.compute_time(round_index, self.own.deadline)

    @property
    def time(self) -> Tensor:
        """The time of the current round."""
        return self.compute_time(self.clock.round)

    @property
    def previous_time(self) -> Tensor:
        """The time of the previous round, or 0 in the first round."""
        return torch.where(self.clock.round > 0, self.compute_time(self.clock.round - 1), 0)

    @property
    def end_time(self) -> Tensor:
        """The time of the party's last round."""
        return self.compute_time(self.own.deadline - 1)

    @property
    def turns_left(self) -> Tensor:
        """The number of turns before the party's deadline, including the current one."""
        return self.own.deadline - self.clock.round

    @property
    def is_last_decision(self) -> Tensor:
        """Whether the negotiation would time out before the other party could answer a counteroffer."""
        return (self.turns_left == 1) & ~self.own.moves_first
