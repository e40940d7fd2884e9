"""The full state of a batch of negotiations."""

from enum import IntEnum, nonmember
from typing import NamedTuple

from torch import Tensor

from negenv.kernel.clock import Clock
from negenv.kernel.party import PartyState
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.protocols.alternating import ALTERNATING
from negenv.kernel.protocols.base import Protocol
from negenv.kernel.protocols.state import ProtocolState
from negenv.kernel.requirements import OpponentPrivateInfo, Requirement
from negenv.kernel.view import PartyView

AGENT, OPPONENT = 0, 1
"""Indices into `NegotiationState.parties`."""


class TerminationReason(IntEnum):
    """Why a negotiation terminated. It is NONE while the negotiation is running."""

    NONE = 0
    AGREEMENT = 1
    WITHDRAWAL = 2
    TIMEOUT = 3
    BREAKDOWN = 4

    NAMES = nonmember(("none", "deal", "withdrawal", "timeout", "breakdown"))
    """The name of each reason in `info` and in transcripts, indexed by value."""


class NegotiationState(NamedTuple):
    """Both parties' private states and the public state.

    A party's index, 0 or 1, is the same in every environment, whatever its role and turn order there.
    """

    parties: tuple[PartyState, PartyState]
    clock: Clock
    current_party: Tensor  # [B] the index of the party to act; after termination, of the last that acted
    termination_reason: Tensor  # [B] a `TerminationReason`
    breakdown_probability: Tensor  # [B] the probability of termination after each round
    key: Tensor  # [2, B] the RNG key for breakdowns
    env_index: Tensor  # [B] the index in the full batch
    protocol: Protocol = ALTERNATING
    protocol_state: ProtocolState | None = None  # None under alternating offers

    @property
    def is_running(self) -> Tensor:
        """[B] bool: whether the negotiation has not terminated."""
        return self.termination_reason == TerminationReason.NONE

    def is_turn_of(self, party_index: int) -> Tensor:
        """Return [B] whether the negotiation is running and the party acts next."""
        return self.is_running & (self.current_party == party_index)

    @property
    def with_swapped_parties(self) -> "NegotiationState":
        """The same state with party indices 0 and 1 exchanged."""
        return self._replace(parties=self.parties[::-1], current_party=1 - self.current_party)

    def restrict_to_stage(self, party_index: int) -> PartyState:
        """Return the party's state with the preferences, deadline and turn order of the current stage."""
        return self.protocol.restrict_party(self, party_index)

    def get_view(self, party_index: int, requirements: Requirement = Requirement.NONE) -> PartyView:
        """Return what the party can observe.

        The view holds private values of the other party only if `requirements` has `OPPONENT_INFO`.
        """
        own = self.restrict_to_stage(party_index)
        other = self.parties[1 - party_index]
        opponent_info = None
        if Requirement.OPPONENT_INFO in requirements:
            reservation = self.restrict_to_stage(1 - party_index).preferences.reservation
            opponent_info = OpponentPrivateInfo(other.received_stats.latest, reservation)
        return PartyView(
            own=own,
            received=other.offers if own.received_offers is None else own.received_offers,
            clock=self.protocol.get_stage_clock(self),
            is_own_turn=self.is_turn_of(party_index),
            env_index=self.env_index,
            opponent_info=opponent_info,
            protocol=self.protocol,
            protocol_state=self.protocol_state,
            stage_info=self.protocol.compute_stage_info(self, party_index),
            received_arguments=other.arguments,
        )


def init_party_state(
    preferences: Preferences,
    deadline: Tensor,
    key: Tensor,
    moves_first: Tensor,
    protocol: Protocol = ALTERNATING,
) -> PartyState:
    """Return a party's state before any action under `protocol`."""
    return protocol.init_party(preferences, deadline, key, moves_first)
