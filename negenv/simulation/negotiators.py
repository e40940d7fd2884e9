"""Negotiators whose actions are decided outside the game loop."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from negenv.kernel.actions import Action, ActionType
from negenv.kernel.negotiators.base import Negotiator
from negenv.kernel.view import PartyView
from negenv.spaces.actions.base import ActionCodec, CodecMemory


class LearnerMemory(NamedTuple):
    """What an environment keeps for a learner during one episode."""

    codec_memory: CodecMemory
    invalid_action_count: Tensor  # [B] actions that were replaced by a repeat of the last offer

    @classmethod
    def from_first_view(cls, codec: ActionCodec, view: PartyView) -> "LearnerMemory":
        return cls(codec.update_memory(codec.init_memory(view), view), torch.zeros_like(view.env_index))

    def with_received_offer(self, codec: ActionCodec, view: PartyView) -> "LearnerMemory":
        """Update the memory once per turn, before the learner observes them and selects its action."""
        return self._replace(codec_memory=codec.update_memory(self.codec_memory, view))


@dataclass(frozen=True)
class LearnerNegotiator:
    """Takes the `action` [B, ...] that a learner passed to an environment's `step`."""

    codec: ActionCodec
    action: Tensor

    def init_memory(self, view: PartyView) -> LearnerMemory:
        return LearnerMemory.from_first_view(self.codec, view)

    def make_opening_offer(self, memory: LearnerMemory, view: PartyView) -> Action:
        return self.act(memory, view)[1]

    def act(self, memory: LearnerMemory, view: PartyView) -> tuple[LearnerMemory, Action]:
        action, is_invalid = self.codec.decode(memory.codec_memory.opponent_stats, view, self.action)
        invalid_action_count = memory.invalid_action_count + (is_invalid & view.is_own_turn)
        return memory._replace(invalid_action_count=invalid_action_count), action


@dataclass(frozen=True)
class FixedActionNegotiator:
    """Takes `action`, whatever the view. It represents a party that acts in an external mechanism."""

    action: Action

    def init_memory(self, view: PartyView) -> None:
        return None

    def make_opening_offer(self, memory: None, view: PartyView) -> Action:
        return self.action

    def act(self, memory: None, view: PartyView) -> tuple[None, Action]:
        return None, self.action


@dataclass(frozen=True)
class ForcedOfferNegotiator:
    """Updates the memory of `negotiator` as usual, but makes `offer` [I, B] in place of its action."""

    negotiator: Negotiator
    offer: Tensor

    def init_memory(self, view: PartyView) -> Any:
        return self.negotiator.init_memory(view)

    def make_opening_offer(self, memory: Any, view: PartyView) -> Action:
        self.negotiator.make_opening_offer(memory, view)  # A host starts its episode here.
        return self._build_action(view)

    def act(self, memory: Any, view: PartyView) -> tuple[Any, Action]:
        memory, _ = self.negotiator.act(memory, view)
        return memory, self._build_action(view)

    def _build_action(self, view: PartyView) -> Action:
        utility = view.preferences.compute_utility(self.offer).clamp(min=0)
        return Action(torch.full_like(utility, ActionType.OFFER), self.offer, utility)


class RecordedActions(NamedTuple):
    """One party's action in each of R rounds."""

    action_types: Tensor  # [R, B]
    offers: Tensor  # [R, I, B]


@dataclass(frozen=True)
class ReplayNegotiator:
    """Takes the recorded action of the current round."""

    actions: RecordedActions

    def init_memory(self, view: PartyView) -> RecordedActions:
        # The memory holds the recording, so that it is compacted together with the batch.
        return RecordedActions._make(tensor.to(view.env_index) for tensor in self.actions)

    def make_opening_offer(self, memory: RecordedActions, view: PartyView) -> Action:
        return self.act(memory, view)[1]

    def act(self, memory: RecordedActions, view: PartyView) -> tuple[RecordedActions, Action]:
        round_index = view.clock.round.long()
        env_index = view.env_index.long()
        action_type = memory.action_types[round_index, env_index]
        offer = memory.offers[round_index, :, env_index].T
        return memory, Action(action_type, offer, view.preferences.compute_utility(offer))
