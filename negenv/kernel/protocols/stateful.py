"""The base class of protocols that store their state. It can run any transition table."""

from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor

from negenv.kernel.actions import ActionType
from negenv.kernel.clock import Clock
from negenv.kernel.party import LastAction, PartyState, record_offer
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.protocols.base import MatchedAction, Protocol
from negenv.kernel.protocols.state import ProtocolState, StageInfo
from negenv.kernel.protocols.transitions import Effect, Transition
from negenv.kernel.pytree import tree_where
from negenv.kernel.state import NegotiationState
from negenv.kernel.view import PartyView


def get_protocol_state(state_or_view: NegotiationState | PartyView) -> ProtocolState:
    """Return the protocol state, which is never None under a `StatefulProtocol`."""
    assert state_or_view.protocol_state is not None
    return state_or_view.protocol_state


class StatefulProtocol(Protocol):
    """A protocol with a `ProtocolState`. A subclass needs only `name` and `transition_table`.

    A negotiator receives the stage's preferences and deadline as if they were its own, so it needs no logic
    for stages.
    """

    stage_count: ClassVar[int] = 1
    records_received_offers: ClassVar[bool] = False  # needed if `resolve_offers` changes what stands

    # Further hooks

    def restrict_preferences(self, protocol_state: ProtocolState, preferences: Preferences) -> Preferences:
        """Return a party's preferences over the offers of the current stage."""
        return preferences

    def compute_stage_length(
        self, protocol_state: ProtocolState, deadline: Tensor, preferences: Preferences
    ) -> Tensor:
        """Return [B] the number of rounds in the current stage, in a negotiation of `deadline` rounds."""
        return deadline

    def resolve_offers(self, matched_action: MatchedAction, receiver: PartyState) -> tuple[Tensor, Tensor]:
        """Return all the offers [M, I, B] that the action sends, and the one [I, B] that then stands."""
        offer = matched_action.action.offer
        return offer[None], offer

    def commit_offer(self, protocol_state: ProtocolState, offer: Tensor, mask: Tensor) -> Tensor:
        """Return the partial agreement [I, B] after `offer` is committed in the environments of `mask`."""
        return torch.where(mask, offer, protocol_state.partial_agreement)

    # The hooks of `Protocol`

    def init_party(
        self, preferences: Preferences, deadline: Tensor, key: Tensor, moves_first: Tensor
    ) -> PartyState:
        party = super().init_party(preferences, deadline, key, moves_first)
        zeros = party.offers.offer_count
        empty_offers = party.offers.latest.expand(self.max_offers_per_turn, -1, -1)
        return party._replace(
            last_action=LastAction(zeros, zeros, zeros, zeros, empty_offers),
            received_offers=party.offers if self.records_received_offers else None,
        )

    def init_protocol_state(self, preferences: Preferences) -> ProtocolState:
        return ProtocolState.create_initial(preferences)

    def get_state_index(self, view: PartyView) -> Tensor:
        return get_protocol_state(view).state_index

    def has_standing_offer(self, view: PartyView) -> Tensor:
        states = [
            state for state, transition in self.transitions if transition.action_type == ActionType.ACCEPT
        ]
        return self.is_in(view, states)

    def restrict_party(self, state: NegotiationState, party_index: int) -> PartyState:
        party = state.parties[party_index]
        protocol_state = get_protocol_state(state)
        return party._replace(
            preferences=self.restrict_preferences(protocol_state, party.preferences),
            deadline=self.compute_stage_length(protocol_state, party.deadline, party.preferences),
            turn_order=(party.turn_order - protocol_state.is_order_swapped).abs(),
        )

    def get_stage_clock(self, state: NegotiationState) -> Clock:
        if not self._has_stages:
            return state.clock
        protocol_state = get_protocol_state(state)
        preferences = state.parties[0].preferences
        stage_length = self.compute_stage_length(protocol_state, state.clock.max_rounds, preferences)
        return state.clock._replace(round=protocol_state.round, max_rounds=stage_length)

    def compute_stage_info(self, state: NegotiationState, party_index: int) -> StageInfo:
        max_utility = state.parties[party_index].preferences.max_utility
        zeros = torch.zeros_like(max_utility)
        return StageInfo(
            stages_left=self.stage_count - get_protocol_state(state).stage,
            stage_weight=zeros + 1,
            max_attainable_utility=max_utility,
            withheld_issue_utility=zeros,
            opponent_limit_utility=zeros - 1,
        )

    def update_state(self, state: NegotiationState, matched_action: MatchedAction) -> NegotiationState:
        return state._replace(
            parties=self._update_parties(state, matched_action),
            protocol_state=self._update_protocol_state(state, matched_action),
        )

    def get_agreed_offer(self, state: NegotiationState) -> Tensor:
        return get_protocol_state(state).partial_agreement

    def compute_agreed_utility(self, state: NegotiationState, party_index: int) -> Tensor:
        preferences = state.parties[party_index].preferences
        return preferences.compute_utility(self.get_agreed_offer(state)).clamp(min=0)

    @cached_property
    def _has_stages(self) -> bool:
        return any(Effect.NEW_STAGE in transition.effect for _, transition in self.transitions)

    def _update_parties(
        self, state: NegotiationState, matched_action: MatchedAction
    ) -> tuple[PartyState, PartyState]:
        party_index, view, transitions = (
            matched_action.party_index,
            matched_action.view,
            matched_action.transitions,
        )
        sender = state.restrict_to_stage(party_index)
        receiver = state.restrict_to_stage(1 - party_index)

        # An action without an offer of its own refers to the standing offer.
        has_own_offer = transitions.select_action_types(*ActionType.WITH_OFFER)
        has_own_offer = has_own_offer & ~transitions.select_effect(Effect.OMIT_OFFER)
        offer = torch.where(has_own_offer, matched_action.action.offer, view.received.latest)
        action = matched_action.action._replace(offer=offer)
        sends_offer = has_own_offer | transitions.select_effect(Effect.RETURN_OFFER)

        offers, standing_offer = self.resolve_offers(matched_action._replace(action=action), receiver)
        sender, receiver = record_offer(sender, receiver, action, standing_offer, sends_offer)
        receiver = _clear_standing_offer(receiver, view.is_own_turn & ~sends_offer)
        sender = self._record_last_action(sender, state, matched_action, offers)

        first, second = (sender, receiver) if party_index == 0 else (receiver, sender)
        return _remove_restriction(first, state.parties[0]), _remove_restriction(second, state.parties[1])

    def _record_last_action(
        self, party: PartyState, state: NegotiationState, matched_action: MatchedAction, offers: Tensor
    ) -> PartyState:
        def get_transition_index(source_state: str, transition: Transition) -> int:
            return self.transitions.index((source_state, transition))

        previous = party.last_action
        assert previous is not None
        current = LastAction(
            action_count=previous.action_count + 1,
            transition_index=matched_action.transitions.map_values(
                get_transition_index, previous.transition_index
            ),
            round=state.clock.round,
            stage=get_protocol_state(state).stage,
            offers=offers.expand_as(previous.offers),
        )
        return party._replace(last_action=tree_where(matched_action.view.is_own_turn, current, previous))

    def _update_protocol_state(self, state: NegotiationState, matched_action: MatchedAction) -> ProtocolState:
        def get_next_state_index(source_state: str, transition: Transition) -> int:
            # A terminal state has no index, so the source state is kept.
            return self.state_indices.get(transition.next_state, self.state_indices[source_state])

        previous = get_protocol_state(state)
        starts_stage = matched_action.transitions.select_effect(Effect.NEW_STAGE)
        commits_offer = matched_action.transitions.select_effect(Effect.COMMIT_OFFER)
        other_turn_order = state.parties[1 - matched_action.party_index].turn_order
        return previous._replace(
            state_index=matched_action.transitions.map_values(get_next_state_index, previous.state_index),
            partial_agreement=self.commit_offer(previous, matched_action.view.received.latest, commits_offer),
            stage=previous.stage + starts_stage,
            round=torch.where(starts_stage, 0, previous.round + matched_action.starts_round),
            is_order_swapped=torch.where(starts_stage, other_turn_order, previous.is_order_swapped),
        )


def _clear_standing_offer(party: PartyState, mask: Tensor) -> PartyState:
    """Record that the party received no offer, and so no concession, in the environments of `mask`."""
    stats = party.received_stats
    cleared = stats._replace(previous=stats.latest, meets_reservation=0 * stats.meets_reservation)
    return party._replace(received_stats=tree_where(mask, cleared, stats))


def _remove_restriction(restricted: PartyState, unrestricted: PartyState) -> PartyState:
    """Invert `StatefulProtocol.restrict_party`."""
    return restricted._replace(
        preferences=unrestricted.preferences,
        deadline=unrestricted.deadline,
        turn_order=unrestricted.turn_order,
    )
