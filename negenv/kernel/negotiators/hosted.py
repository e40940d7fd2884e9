"""Negotiators that decide in ordinary Python, which compiled code cannot call.

A hosted turn has three parts: tensor code builds a *request*, the *host* answers it in Python, and tensor
code decodes the *response*. Eager code runs them in one call. Compiled code runs the first and the last as
separate programs, and the caller passes the request to the host between them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from negenv.kernel.actions import Action
from negenv.kernel.requirements import Requirement
from negenv.kernel.view import PartyView


class Request(NamedTuple):
    """A batch of turns, as a host receives it. Each field is [B] unless marked."""

    slot: Tensor  # identifies the environment for as long as the host exists
    is_active: Tensor  # whether it is the party's turn. The other responses are ignored
    turn_index: Tensor  # the number of earlier actions of the party, so 0 starts an episode
    features: Tensor  # [B, R] from `HostedNegotiator.compute_features`, and possibly padding

    @classmethod
    def from_matrix(cls, matrix: Tensor) -> Self:
        """Split a result of `HostedNegotiator.build_request`, transposed to [B, HEADER_SIZE + R]."""
        return cls(matrix[:, 0].long(), matrix[:, 1] > 0, matrix[:, 2].long(), matrix[:, HEADER_SIZE:])


HEADER_SIZE = len(Request._fields) - 1

type Host = Callable[[Request], Tensor]
"""Returns the responses [B, A]. It may keep a state for each slot, and may be asked twice about one turn."""


def count_own_actions(view: PartyView) -> Tensor:
    """Return [B] the number of actions that the party has taken in this episode."""
    own = view.own
    return own.offers.offer_count if own.last_action is None else own.last_action.action_count


class HostedMemory(NamedTuple):
    host: Host
    response_size: int
    slot: Tensor  # [B] the environment's first `env_index`, which compaction renumbers
    state: Any  # the negotiator's own pytree
    response: Tensor | None = None  # [A, B] set for one turn, if the caller has asked the host


class HostedNegotiator(ABC):
    """A `Negotiator` whose subclasses supply the host and the tensor code on both sides of it."""

    @property
    def requirements(self) -> Requirement:
        return Requirement.NONE

    @abstractmethod
    def create_host(self, view: PartyView) -> Host:
        """Return the host of a new batch."""

    @abstractmethod
    def get_response_size(self, view: PartyView) -> int:
        """Return A."""

    def init_state(self, view: PartyView) -> Any:
        """Return the tensors that are kept between turns, before any offer."""
        return None

    def update_state(self, state: Any, view: PartyView) -> Any:
        """Return `state` at this turn. It changes as the memory of `Negotiator.act` does."""
        return state

    @abstractmethod
    def compute_features(self, state: Any, view: PartyView) -> Tensor:
        """Return [R, B] all that the host needs."""

    @abstractmethod
    def decode_response(self, state: Any, view: PartyView, response: Tensor) -> Action:
        """Convert `response` [A, B]. It is all zeros where the host was not asked."""

    def init_memory(self, view: PartyView) -> HostedMemory:
        return HostedMemory(
            self.create_host(view), self.get_response_size(view), view.env_index, self.init_state(view)
        )

    def prepare_opening(self, memory: HostedMemory, view: PartyView) -> HostedMemory:
        """Return a temporary memory for the environments of `view`, which may be any subset of the batch."""
        return memory._replace(slot=view.env_index, state=self.init_state(view))

    def build_request(self, memory: HostedMemory, view: PartyView) -> tuple[HostedMemory, Tensor]:
        """Return the memory at this turn, and the request [HEADER_SIZE + R, B]."""
        memory = memory._replace(state=self.update_state(memory.state, view))
        header = torch.stack([memory.slot, view.is_own_turn.float(), count_own_actions(view)])
        return memory, torch.cat([header, self.compute_features(memory.state, view)])

    def make_opening_offer(self, memory: HostedMemory, view: PartyView) -> Action:
        memory = self.prepare_opening(memory, view)
        if memory.response is not None:  # The state from which the request was built has not been stored.
            memory = memory._replace(state=self.update_state(memory.state, view))
        _, action = self.act(memory, view)
        return action

    def act(self, memory: HostedMemory, view: PartyView) -> tuple[HostedMemory, Action]:
        response = memory.response
        if response is None:
            memory, request = self.build_request(memory, view)
            # A user's code may cache tensors or use autograd, which inference mode would break.
            with torch.inference_mode(False), torch.no_grad():
                response = memory.host(Request.from_matrix(request.T)).T
        action = self.decode_response(memory.state, view, response[: memory.response_size])
        return memory._replace(response=None), action
