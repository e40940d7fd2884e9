"""An agent whose actions come from a user's model, which runs as ordinary Python."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from negenv.agents.learned import LearnedAgent, select_greedy_action
from negenv.agents.provenance import Provenance
from negenv.errors import NegenvError
from negenv.kernel.actions import Action
from negenv.kernel.negotiators.hosted import Host, HostedNegotiator, Request
from negenv.kernel.view import PartyView
from negenv.spaces.actions.base import ActionCodec, CodecMemory
from negenv.utils.plugins import attribute_errors_to

_MODEL_LOCK = threading.RLock()
"""An evaluation runs pairs of agents on several threads, and a user's model may not be thread-safe."""


class Actor(Protocol):
    """A user's model behind one calling convention. Every tensor has the batch as its first axis."""

    @property
    def initial_state(self) -> Sequence[Tensor]:
        """The recurrent state at the start of one episode, without a batch axis. It is empty if none."""

    def __call__(
        self, observations: Tensor, legal_mask: Tensor | None, state: list[Tensor], episode_starts: Tensor
    ) -> tuple[Any, Sequence[Tensor]]:
        """Return actions or logits, and the next state. `observations` is flat."""


@dataclass(frozen=True, eq=False, repr=False)
class ModelAgent(LearnedAgent, HostedNegotiator):
    """The result of `make_agent`."""

    codec: ActionCodec
    actor: Actor
    name: str
    masked: bool = False
    provenance: Provenance | None = None

    def __repr__(self) -> str:
        return f"ModelAgent({self.name!r})"

    @property
    def is_recurrent(self) -> bool:
        return bool(self.actor.initial_state)

    def compute_actions(self, observations: Tensor, legal_mask: Tensor | None) -> Tensor:
        is_active = torch.ones(len(observations), dtype=torch.bool)
        actions, _ = self.run_actor(observations, legal_mask, [], is_active, is_active)
        return actions.long() if self.codec.nvec else actions

    def run_actor(
        self,
        observations: Tensor,
        legal_mask: Tensor | None,
        state: list[Tensor],
        episode_starts: Tensor,
        is_active: Tensor,
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """Return float32 actions, which are valid where `is_active` and 0 elsewhere, and the next state."""
        self.codec.validate_observation(observations)
        with _MODEL_LOCK, torch.no_grad(), attribute_errors_to(f"the agent {self.name!r}"):
            outputs, next_state = self.actor(observations, legal_mask, state, episode_starts)
        state_shapes, next_shapes = ([tuple(part.shape) for part in parts] for parts in (state, next_state))
        if next_shapes != state_shapes:
            raise self._make_error(f"a state of shape {next_shapes}, where it received {state_shapes}")
        return self._convert_outputs(outputs, legal_mask, is_active), next_state

    def create_host(self, view: PartyView) -> Host:
        return _ModelHost(self)

    def get_response_size(self, view: PartyView) -> int:
        return len(self.codec.nvec) or self.codec.output_count

    def init_state(self, view: PartyView) -> CodecMemory:
        return self.codec.init_memory(view)

    def update_state(self, state: CodecMemory, view: PartyView) -> CodecMemory:
        return self.codec.update_memory(state, view)

    def compute_features(self, state: CodecMemory, view: PartyView) -> Tensor:
        observation = self.codec.observe(state, view).T
        legal_mask = self.codec.compute_masks(view) if self.masked else None
        return observation if legal_mask is None else torch.cat([observation, legal_mask.T.float()])

    def decode_response(self, state: CodecMemory, view: PartyView, response: Tensor) -> Action:
        action = response[0] if len(self.codec.nvec) == 1 else response.T
        return self.codec.decode(state.opponent_stats, view, action).action

    def _convert_outputs(self, outputs: Any, legal_mask: Tensor | None, is_active: Tensor) -> Tensor:
        codec = self.codec
        try:
            outputs = (
                outputs if isinstance(outputs, Tensor) else torch.from_numpy(np.array(outputs, np.float32))
            )
        except (TypeError, ValueError):
            raise self._make_error(f"{outputs!r:.80}, which is not an array of numbers") from None
        outputs = outputs.detach().to(is_active.device, torch.float32)
        batch_size = len(is_active)
        action_shape = (batch_size, *([len(codec.nvec)] if len(codec.nvec) > 1 else []))
        output_shape = (batch_size, codec.output_count)
        if outputs.shape != output_shape and (not codec.nvec or outputs.shape != action_shape):
            expected = f"actions of shape {action_shape} or logits of shape" if codec.nvec else "the shape"
            raise self._make_error(
                f"the shape {tuple(outputs.shape)}, but action={codec.name!r} needs {expected} {output_shape}"
            )
        if not is_active.all():
            outputs = torch.where(is_active.view(-1, *[1] * (outputs.dim() - 1)), outputs, 0)
        if codec.nvec and outputs.shape == output_shape:
            if outputs.isnan().any():  # A logit of −inf masks an action.
                raise self._make_error("NaN")
            return select_greedy_action(codec, outputs, legal_mask).float()
        if not outputs.sum().isfinite():
            raise self._make_error("NaN or infinity")
        if codec.nvec:
            is_valid = (outputs >= 0) & (outputs < outputs.new_tensor(codec.nvec)) & (outputs.frac() == 0)
            if not is_valid.all():
                raise self._make_error(f"{outputs[~is_valid][0]:g}, which is outside {codec.action_space}")
            return outputs
        return select_greedy_action(codec, outputs, legal_mask)

    def _make_error(self, returned: str) -> NegenvError:
        return NegenvError(f"the agent {self.name!r} returned {returned}")


class _ModelHost:
    """Keeps each slot's recurrent state for two turns, so that a turn can be asked for again."""

    def __init__(self, agent: ModelAgent) -> None:
        self._agent = agent
        self._states = [part.new_zeros(0, 2, *part.shape) for part in agent.actor.initial_state]

    def __call__(self, request: Request) -> Tensor:
        agent = self._agent
        feature_count = agent.codec.feature_count
        observations = request.features[:, :feature_count].contiguous()
        legal_mask = None
        if agent.masked:
            legal_mask = request.features[:, feature_count : feature_count + agent.codec.output_count] > 0
        episode_starts = request.turn_index == 0
        actions, next_state = agent.run_actor(
            observations, legal_mask, self._read_state(request), episode_starts, request.is_active
        )
        self._write_state(request, next_state)
        return actions.reshape(len(actions), -1)

    def _read_state(self, request: Request) -> list[Tensor]:
        state = []
        for index, initial in enumerate(self._agent.actor.initial_state):
            stored = self._states[index].to(request.slot.device)
            missing_count = int(request.slot.max()) + 1 - len(stored)
            if missing_count > 0:
                stored = torch.cat([stored, stored.new_zeros(missing_count, *stored.shape[1:])])
            self._states[index] = stored
            part = stored[request.slot, request.turn_index % 2]
            part[request.turn_index == 0] = initial.to(part)
            state.append(part)
        return state

    def _write_state(self, request: Request, state: Sequence[Tensor]) -> None:
        for stored, part in zip(self._states, state, strict=True):
            is_active = request.is_active
            parity = (request.turn_index[is_active] + 1) % 2
            stored[request.slot[is_active], parity] = part.to(stored)[is_active]
