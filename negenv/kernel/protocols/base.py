"""The base class of protocols: a transition table, and the hooks that the kernel calls."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import torch
from torch import Tensor

from negenv.kernel.actions import Action, ActionType
from negenv.kernel.clock import Clock
from negenv.kernel.party import PartyState
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.protocols.state import ProtocolState, StageInfo
from negenv.kernel.protocols.transitions import (
    Transition,
    TransitionMasks,
    TransitionMatch,
    TransitionTable,
    compute_union,
)

if TYPE_CHECKING:  # Both types have a `Protocol` field.
    from negenv.kernel.state import NegotiationState
    from negenv.kernel.view import PartyView


class MatchedAction(NamedTuple):
    """An action that has been matched against the transition table."""

    party_index: int  # of the acting party
    action: Action
    view: "PartyView"  # the acting party's, before the action
    transitions: TransitionMasks
    starts_round: Tensor  # [B] bool: the action ends a round, and the negotiation continues


class TerminationMasks(NamedTuple):
    """The termination conditions that an action meets, in order of precedence. Each field is [B] bool."""

    agreement: Tensor
    withdrawal: Tensor
    timeout: Tensor
    breakdown: Tensor


class Protocol(ABC):
    """The rules of a negotiation, as a finite-state machine.

    The parties always act alternately, but only an action with `Effect.END_TURN` consumes a turn. The first
    state of `transition_table` is the initial state. The first transition that matches an action is taken. An
    action that matches none counts as the action type of the state's first transition.

    Hooks are pure functions that are traced for compilation, so they must not branch on tensor values. Their
    defaults describe a protocol with one stage. New protocols derive from `StatefulProtocol`, which
    implements the abstract methods for any table.
    """

    name: ClassVar[str]
    transition_table: ClassVar[TransitionTable]

    # The attributes below adapt strategies, scenarios, spaces and transcripts to the protocol.
    confirmation_states: ClassVar[tuple[str, ...]] = ()  # in which a party can only confirm or cancel
    # For transcripts: each confirmation state's verbs for accepting and for rejecting.
    confirmation_verbs: ClassVar[Mapping[str, tuple[str, str]]] = {}
    post_settlement_states: ClassVar[tuple[str, ...]] = ()  # in which there is a fallback agreement
    mediated_states: ClassVar[tuple[str, ...]] = ()  # in which the standing offer is a mediator's
    argument_only_states: ClassVar[tuple[str, ...]] = ()  # in which an action has no offer
    partial_offer_states: ClassVar[tuple[str, ...]] = ()  # in which a partial offer awaits an answer
    has_arguments: ClassVar[bool] = False  # an offer may carry an `Argument`
    is_issue_by_issue: ClassVar[bool] = False  # an offer has one issue
    max_offers_per_turn: ClassVar[int] = 1
    uses_disclosure_rules: ClassVar[bool] = False  # preferences carry the scenario's `DisclosureRules`
    uses_price_issue: ClassVar[bool] = False  # preferences carry `PriceInfo` if every scenario has a price
    has_observable_state: ClassVar[bool] = True  # observations include the `protocol` feature group
    allows_monotonic_offers: ClassVar[bool] = True  # False if a party must be able to reopen an issue

    def __init__(self, has_monotonic_offers: bool = False) -> None:
        self.has_monotonic_offers = has_monotonic_offers

    @cached_property
    def with_monotonic_offers(self) -> "Protocol":
        """The same protocol under the rule in `kernel.monotonic`."""
        return self if self.has_monotonic_offers else type(self)(has_monotonic_offers=True)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'has_monotonic_offers=True' if self.has_monotonic_offers else ''})"

    def __reduce__(self) -> tuple[object, ...]:
        """Copy and unpickle to the registered instance, so that protocols compare by identity."""
        return _get_registered_protocol, (self.name, self.has_monotonic_offers)

    # The transition table

    @cached_property
    def transitions(self) -> list[tuple[str, Transition]]:
        """Every transition with its source state, in the order of `transition_table`."""
        return [
            (state, transition)
            for state, outgoing in self.transition_table.items()
            for transition in outgoing
        ]

    @cached_property
    def extra_action_types(self) -> tuple[int, ...]:
        """The action types that not every protocol has, as plain integers, which spaces store."""
        action_types = {int(transition.action_type) for _, transition in self.transitions}
        return tuple(sorted(action_types.difference(ActionType.IN_EVERY_PROTOCOL)))

    @cached_property
    def can_remove_issue(self) -> bool:
        return ActionType.REMOVE_ISSUE in self.extra_action_types

    @cached_property
    def state_indices(self) -> dict[str, int]:
        """The index of each non-terminal state, by name."""
        return {state: index for index, state in enumerate(self.transition_table)}

    def is_in(self, view: "PartyView", states: Iterable[str]) -> Tensor:
        """Return [B] whether the current state is one of `states`."""
        state_index = self.get_state_index(view)
        masks = [
            state_index == self.state_indices[state] for state in states if state in self.transition_table
        ]
        return compute_union(masks, template=state_index)

    def is_allowed(self, view: "PartyView", action_type: int) -> Tensor:
        """Return [B] whether the current state allows `action_type`, judging guards from `view` alone."""
        state_index = self.get_state_index(view)
        masks = []
        for state, transition in self.transitions:
            if transition.action_type == action_type:
                mask = state_index == self.state_indices[state]
                if transition.guard is not None:
                    mask = mask & transition.guard.own_predicate(view)
                masks.append(mask)
        return compute_union(masks, template=state_index)

    def match_transitions(self, view: "PartyView", other: PartyState, action_type: Tensor) -> TransitionMasks:
        """Return the transition that `action_type` [B] takes, where it is the turn of the party in `view`."""
        state_index = self.get_state_index(view)
        matches = []
        for state, outgoing in self.transition_table.items():
            unmatched = view.is_own_turn & (state_index == self.state_indices[state])
            default_type = outgoing[0].action_type
            # The default type comes last, since it matches every remaining action.
            for transition in sorted(outgoing, key=lambda each: each.action_type == default_type):
                mask = unmatched
                if transition.action_type != default_type:
                    mask = mask & (action_type == transition.action_type)
                if transition.guard is not None:
                    mask = mask & transition.guard.evaluate(view, other)
                matches.append(TransitionMatch(state, transition, mask))
                unmatched = unmatched ^ mask
        return TransitionMasks(matches)

    # Hooks: initial state

    def make_empty_offer(self, preferences: Preferences) -> Tensor:
        """Return zeros in the shape of an offer."""
        return torch.zeros_like(preferences.weights)

    def init_party(
        self, preferences: Preferences, deadline: Tensor, key: Tensor, moves_first: Tensor
    ) -> PartyState:
        """Return a party's state before any action."""
        empty_offer = self.make_empty_offer(preferences)
        return PartyState.create_initial(preferences, deadline, key, moves_first, empty_offer)

    @abstractmethod
    def init_protocol_state(self, preferences: Preferences) -> ProtocolState | None:
        """Return the initial `NegotiationState.protocol_state`. Either party's `preferences` give shapes."""

    # Hooks: views

    @abstractmethod
    def get_state_index(self, view: "PartyView") -> Tensor:
        """Return [B] the index of the current state in `transition_table`."""

    @abstractmethod
    def has_standing_offer(self, view: "PartyView") -> Tensor:
        """Return [B] whether the party has received an offer that awaits its answer."""

    def restrict_party(self, state: "NegotiationState", party_index: int) -> PartyState:
        """Return the party's state with the preferences, deadline and turn order of the current stage."""
        return state.parties[party_index]

    def get_stage_clock(self, state: "NegotiationState") -> Clock:
        """Return the clock of the current stage."""
        return state.clock

    @abstractmethod
    def compute_stage_info(self, state: "NegotiationState", party_index: int) -> StageInfo | None:
        """Return the party's `PartyView.stage_info`."""

    # Hooks: one action

    def adjust_termination(self, view: "PartyView", masks: TerminationMasks) -> TerminationMasks:
        """Return the termination conditions that apply, given those from the table and the clock."""
        return masks

    def count_elapsed_rounds(self, matched_action: MatchedAction) -> Tensor:
        """Return [B] the increment of the negotiation's clock, which determines the discount."""
        return matched_action.starts_round

    @abstractmethod
    def update_state(self, state: "NegotiationState", matched_action: MatchedAction) -> "NegotiationState":
        """Return `state` with `parties` and `protocol_state` updated. The caller updates the other fields."""

    # Hooks: the result, valid only in environments that terminated with an agreement

    @abstractmethod
    def get_agreed_offer(self, state: "NegotiationState") -> Tensor:
        """Return [I, B] the agreement."""

    @abstractmethod
    def compute_agreed_utility(self, state: "NegotiationState", party_index: int) -> Tensor:
        """Return [B] the party's normalized utility of the agreement."""


def _get_registered_protocol(name: str, has_monotonic_offers: bool = False) -> Protocol:
    from negenv.kernel.protocols.registry import PROTOCOLS  # The registry imports this module.

    return PROTOCOLS[name].with_monotonic_offers if has_monotonic_offers else PROTOCOLS[name]
