"""The entries of a protocol's transition table, and their Boolean masks over a batch."""

import operator
from collections.abc import Callable, Mapping
from enum import Flag, auto
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from negenv.kernel.actions import ActionType
from negenv.kernel.party import PartyState

if TYPE_CHECKING:
    from negenv.kernel.view import PartyView

# The terminal states. They are not keys of a transition table.
AGREEMENT = "deal"
WITHDRAWAL = "withdrawal"


class Effect(Flag):
    """What a transition does, besides changing the state and sending the action's offer."""

    NONE = 0
    END_TURN = auto()  # the action consumes the party's turn in this round
    RETURN_OFFER = auto()  # the standing offer is sent back to its proposer
    COMMIT_OFFER = auto()  # the standing offer becomes the agreement, or a part of it
    NEW_STAGE = auto()  # a stage begins, in which the other party is the first mover
    OMIT_OFFER = auto()  # the action's offer is not sent


class Guard(NamedTuple):
    """A condition on a transition. Its predicates return [B] bool."""

    description: str  # for the state diagrams
    own_predicate: Callable[["PartyView"], Tensor]  # on the acting party's view
    # On the other party's private state, so action masks cannot reflect it.
    other_predicate: Callable[[PartyState], Tensor] | None = None

    def evaluate(self, view: "PartyView", other: PartyState) -> Tensor:
        """Return [B] whether both predicates hold."""
        if self.other_predicate is None:
            return self.own_predicate(view)
        return self.own_predicate(view) & self.other_predicate(other)


class Transition(NamedTuple):
    """An action type that a state allows, and its result."""

    action_type: int
    next_state: str  # a key of the table, AGREEMENT or WITHDRAWAL
    effect: Effect = Effect.END_TURN
    guard: Guard | None = None


type TransitionTable = Mapping[str, tuple[Transition, ...]]
"""The transitions out of each state, by state name."""

# Transitions that several protocols share.
MAKE_OFFER = Transition(ActionType.OFFER, "offered")
WITHDRAW = Transition(ActionType.WITHDRAW, WITHDRAWAL, Effect.NONE)
ACCEPT_BINDING = Transition(ActionType.ACCEPT, AGREEMENT, Effect.COMMIT_OFFER)


class TransitionMatch(NamedTuple):
    """A transition out of `state`, and the environments that take it."""

    state: str
    transition: Transition
    mask: Tensor  # [B] bool


class TransitionMasks(NamedTuple):
    """One match for each transition of a protocol. An environment takes at most one transition."""

    matches: list[TransitionMatch]

    def select_effect(self, effect: Effect) -> Tensor:
        """Return [B] whether the transition taken has `effect`."""
        return self._select(lambda transition: effect in transition.effect)

    def select_next_state(self, next_state: str) -> Tensor:
        """Return [B] whether the transition taken leads to `next_state`."""
        return self._select(lambda transition: transition.next_state == next_state)

    def select_action_types(self, *action_types: int) -> Tensor:
        """Return [B] whether the transition taken has one of `action_types`."""
        return self._select(lambda transition: transition.action_type in action_types)

    def map_values(self, get_value: Callable[[str, Transition], int], default: Tensor) -> Tensor:
        """Return [B] `get_value(state, transition)` of the transition taken, or `default` without one."""
        values = default
        for state, transition, mask in self.matches:
            values = torch.where(mask, get_value(state, transition), values)
        return values

    def _select(self, predicate: Callable[[Transition], bool]) -> Tensor:
        masks = [match.mask for match in self.matches if predicate(match.transition)]
        return compute_union(masks, template=self.matches[0].mask)


def compute_union(masks: list[Tensor], template: Tensor) -> Tensor:
    """Return the logical OR of `masks`. If there are none, return False in the shape of `template`."""
    return reduce(operator.or_, masks) if masks else torch.zeros_like(template, dtype=torch.bool)
