"""The game loop: one turn of one party, and the loop over rounds."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from negenv.compiler.executor import EagerExecutor
from negenv.kernel.actions import Action
from negenv.kernel.negotiators.base import Negotiator
from negenv.kernel.pytree import tree_index, tree_where
from negenv.kernel.requirements import Requirement
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState
from negenv.kernel.step import apply_action
from negenv.strategies.batching.pool import NegotiatorPool

COMPACTION_THRESHOLD = 0.8
"""A batch is compacted once that reduces it to less than this fraction of its size."""


class TurnResult(NamedTuple):
    memory: Any
    state: NegotiationState
    action: Action  # Meaningful only in the environments where it was the party's turn.


def take_turn(
    negotiator: Negotiator, memory: Any, state: NegotiationState, party: int, *, is_opening: bool = False
) -> TurnResult:
    """Give `negotiator` the view of `party`, and apply its action wherever it is that party's turn.

    Args:
        negotiator: Selects the action.
        memory: The negotiator's memory, from `init_memory` or from its previous turn.
        state: The batch of negotiations. Environments that wait for the other party are unchanged.
        party: `AGENT` or `OPPONENT`.
        is_opening: Whether this is the first turn of the episodes. That turn leaves `memory` unchanged.

    Returns:
        The updated memory, the next state and the action.
    """
    # Only a pool can hold informed strategies, whose view includes private values of the other party.
    requirements = negotiator.requirements if isinstance(negotiator, NegotiatorPool) else Requirement.NONE
    view = state.get_view(party, requirements)
    if is_opening:
        action = negotiator.make_opening_offer(memory, view)
    else:
        memory, action = negotiator.act(memory, view)
    return TurnResult(memory, apply_action(state, party, action), action)


class RoundState(NamedTuple):
    """The input and output of one round. Pairs are indexed by party."""

    state: NegotiationState
    negotiators: tuple[Any, Any]
    memories: tuple[Any, Any]


def run_round(round_state: RoundState) -> RoundState:
    """Run the agent's turn and then the opponent's. Terminated episodes are unchanged."""
    state, negotiators, memories = round_state
    agent_turn = take_turn(negotiators[AGENT], memories[AGENT], state, AGENT)
    opponent_turn = take_turn(negotiators[OPPONENT], memories[OPPONENT], agent_turn.state, OPPONENT)
    return RoundState(opponent_turn.state, negotiators, (agent_turn.memory, opponent_turn.memory))


class EpisodeRunner:
    """Runs a batch of episodes to termination, without autoreset. The constructor takes the opening turns.

    Args:
        initial_state: Episodes in which no party has acted.
        negotiators: The agent and the opponent.
        executor: Runs the rounds, by default eagerly. Compiled code is that of the first runner's
            negotiators, so later runners may share it only if theirs differ in nothing but their memories.
    """

    def __init__(
        self,
        initial_state: NegotiationState,
        negotiators: tuple[Negotiator, Negotiator],
        executor: EagerExecutor[RoundState] | None = None,
    ) -> None:
        self.negotiators = negotiators
        self._has_fixed_shapes = executor is not None
        self._executor: EagerExecutor[RoundState] = executor or EagerExecutor()
        state, memories = initial_state, []
        for party, negotiator in enumerate(negotiators):
            memory = negotiator.init_memory(initial_state.get_view(party))
            opening = take_turn(negotiator, memory, initial_state, party, is_opening=True)
            state = tree_where(initial_state.is_turn_of(party), opening.state, state)
            memories.append(memory)
        self._executor.load(RoundState(state, negotiators, (memories[AGENT], memories[OPPONENT])))

    @property
    def state(self) -> NegotiationState:
        """The current state. With compiled code, the next round overwrites its tensors."""
        return self._round_state.state

    @property
    def memories(self) -> tuple[Any, Any]:
        return self._round_state.memories

    def run_episodes(self) -> NegotiationState:
        """Run the remaining rounds, and return the terminal state."""
        deque(self.iterate_rounds(), maxlen=0)
        return self.state

    def iterate_rounds(self) -> Iterator[NegotiationState]:
        """Yield the current state, and then the state after each round until all episodes terminate."""
        yield self.state
        is_any_running = self.state.is_running.any()
        while is_any_running:
            is_any_running = self._executor.run(_run_round_and_check_running)
            yield self.state

    def iterate_finished(self, alignment: int) -> Iterator[tuple[Tensor, NegotiationState]]:
        """Run the remaining rounds, and yield each episode's terminal state once.

        On the default executor, terminated episodes are removed from the batch so that they cost no more
        time. That requires negotiators that are `NegotiatorPool`s with blocks.

        Args:
            alignment: The size of each opponent's block stays a multiple of this.

        Yields:
            The indices [K] of some episodes in the initial batch, and their terminal states.
        """
        episode_indices = torch.arange(len(self.state.env_index), device=self.state.env_index.device)
        for state in self.iterate_rounds():
            keep_mask = self._select_envs_to_keep(state.is_running, alignment)
            if keep_mask is not None:
                yield episode_indices[~keep_mask], tree_index(state, (~keep_mask).nonzero()[:, 0])
                episode_indices = episode_indices[keep_mask]
                self._compact_batch(keep_mask)
        yield episode_indices, self.state

    @property
    def _round_state(self) -> RoundState:
        assert self._executor.state is not None
        return self._executor.state

    def _get_pool(self, party: int) -> NegotiatorPool:
        pool = self.negotiators[party]
        assert isinstance(pool, NegotiatorPool)
        return pool

    def _select_envs_to_keep(self, is_running: Tensor, alignment: int) -> Tensor | None:
        """Return the mask of environments that compaction keeps, or None if it would save too little."""
        max_size = COMPACTION_THRESHOLD * len(is_running)
        if self._has_fixed_shapes or not 0 < int(is_running.sum()) < max_size:
            return None
        keep_mask = self.memories[OPPONENT].blocks.align_mask(is_running, alignment)
        return keep_mask if keep_mask.sum() < max_size else None

    def _compact_batch(self, keep_mask: Tensor) -> None:
        state = tree_index(self.state, keep_mask.nonzero()[:, 0])
        state = state._replace(env_index=torch.arange(len(state.env_index)).to(state.env_index))
        agent_memory, opponent_memory = (
            self._get_pool(party).compact_memory(self.memories[party], keep_mask)
            for party in (AGENT, OPPONENT)
        )
        self._executor.load(RoundState(state, self.negotiators, (agent_memory, opponent_memory)))


def _run_round_and_check_running(round_state: RoundState) -> tuple[RoundState, Tensor]:
    # At module level, because an executor caches compiled code by function identity.
    round_state = run_round(round_state)
    return round_state, round_state.state.is_running.any()
