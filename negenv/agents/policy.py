"""A trained network as an agent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from negenv.agents.learned import LearnedAgent, select_greedy_action
from negenv.agents.model_agent import ModelAgent
from negenv.agents.networks import MlpActor, SharedThreadActor, SharedValueScorer
from negenv.agents.provenance import Provenance
from negenv.kernel.actions import Action
from negenv.kernel.pytree import UnbatchedTensors, tree_where
from negenv.kernel.requirements import Requirement
from negenv.kernel.view import PartyView
from negenv.spaces.actions.base import ActionCodec, CodecMemory
from negenv.spaces.actions.offer import OfferCodec, OutcomeSpaceShape, SegmentCodec


class PolicyMemory(NamedTuple):
    # In the order of their names. They are inputs, so new ones need no recompilation.
    weights: UnbatchedTensors
    codec_memory: CodecMemory
    recurrent_state: Tensor  # [state_size, B]


@dataclass(frozen=True)
class Policy(LearnedAgent):
    """Deterministic: it takes its most probable action or, if `masked`, its most probable legal one."""

    codec: ActionCodec
    network: MlpActor
    masked: bool = False
    provenance: Provenance | None = None

    requirements: ClassVar[Requirement] = Requirement.NONE

    @classmethod
    def constant(cls, codec: ActionCodec, outputs: Sequence[float]) -> Self:
        """Return a policy whose network gives `outputs` for every observation."""
        bias = torch.tensor(outputs, dtype=torch.float32)
        return cls(codec, MlpActor({"0.weight": torch.zeros(len(bias), codec.feature_count), "0.bias": bias}))

    @property
    def is_recurrent(self) -> bool:
        return self.network.state_size > 0

    @property
    def fits_any_thread_count(self) -> bool:
        return isinstance(self.network, SharedThreadActor)

    @property
    def uses_plugins(self) -> bool:
        return self.network.encoder is not None or bool(self.codec.plugin_groups)

    def validate_outcome_space(self, outcome_space: OutcomeSpaceShape) -> None:
        if not isinstance(self.network, SharedValueScorer):
            super().validate_outcome_space(outcome_space)

    def compute_actions(self, observations: Tensor, legal_mask: Tensor | None) -> Tensor:
        outputs, _ = compute_actor_outputs(self.network, self.codec, observations, torch.empty(0))
        return select_greedy_action(self.codec, outputs, legal_mask)

    def to_model_agent(self) -> ModelAgent:
        """Return an agent that runs the network outside compiled code, and in this codec's shapes."""
        return ModelAgent(
            self.codec, _NetworkActor(self.network, self.codec), "policy", self.masked, self.provenance
        )

    def init_memory(self, view: PartyView) -> PolicyMemory:
        device = view.env_index.device
        weights = (tensor.to(device, copy=True) for _, tensor in sorted(self.network.weights.items()))
        return self._make_initial_memory(UnbatchedTensors(weights), view)

    def make_opening_offer(self, memory: PolicyMemory, view: PartyView) -> Action:
        _, action = self.act(self._make_initial_memory(memory.weights, view), view)
        return action

    def act(self, memory: PolicyMemory, view: PartyView) -> tuple[PolicyMemory, Action]:
        weights = dict(zip(sorted(self.network.weights), memory.weights, strict=True))
        network = replace(self.network, weights=weights)
        codec = SegmentCodec.from_view(view) if isinstance(network, SharedValueScorer) else self.codec
        codec_memory = codec.update_memory(memory.codec_memory, view)

        state = memory.recurrent_state
        if network.state_size:
            state = state * ~_is_episode_start(view)
        observation = codec.observe(codec_memory, view)
        outputs, next_state = compute_actor_outputs(network, codec, observation, state.T)
        if network.state_size:
            state = tree_where(view.is_own_turn, next_state.T, memory.recurrent_state)

        legal_mask = codec.compute_masks(view) if self.masked else None
        action = select_greedy_action(codec, outputs, legal_mask)
        decoded = codec.decode(codec_memory.opponent_stats, view, action.float())
        return PolicyMemory(memory.weights, codec_memory, state), decoded.action

    def _make_initial_memory(self, weights: UnbatchedTensors, view: PartyView) -> PolicyMemory:
        recurrent_state = view.env_index.new_zeros(self.network.state_size, len(view.env_index))
        return PolicyMemory(weights, self.codec.init_memory(view), recurrent_state)


class _NetworkActor:
    def __init__(self, network: MlpActor, codec: ActionCodec) -> None:
        self._network = network
        self._codec = codec
        self.initial_state = [torch.zeros(network.state_size)] if network.state_size else []

    def __call__(
        self, observations: Tensor, legal_mask: Tensor | None, state: list[Tensor], episode_starts: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        recurrent_state = state[0].cpu() if state else torch.empty(0)
        outputs, next_state = compute_actor_outputs(
            self._network, self._codec, observations.cpu(), recurrent_state
        )
        return outputs, [next_state] if state else []


def compute_actor_outputs(
    network: MlpActor, codec: ActionCodec, observation: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the outputs [B, codec.output_count] and the next recurrent state [B, state_size]."""
    if isinstance(network, SharedValueScorer) and isinstance(codec, OfferCodec):
        return network.compute_logits(observation, codec.outcome_space), state
    return network(observation if network.encoder is None else network.encoder(observation), state)


def _is_episode_start(view: PartyView) -> Tensor:
    """Return [B]: whether this is the party's first response of the episode.

    `make_opening_offer` stores no memory, so the recurrent state is reset here for either turn order.
    """
    own = view.own
    if own.last_action is not None and view.protocol_state is not None:
        return (own.last_action.action_count <= own.moves_first) & (view.protocol_state.stage == 0)
    is_first_response = view.received.offer_count <= 1
    if own.broker_state is None:
        return is_first_response
    leg_index = own.broker_state[0]
    return is_first_response & (leg_index == 0)
