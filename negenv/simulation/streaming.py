"""Runs a fixed list of episodes in compiled code, for any pair of negotiators.

Each negotiator's turn is compiled by itself, for a tile of `TILE_SIZE` slots, and the same code acts for
either party. So n negotiators need at most n programs, whatever the pairs and the number of episodes. The
episodes stream through the tile: when one terminates, the next takes its slot.

A hosted negotiator has two programs, between which its host runs. Several tiles can advance together, so
that one call of the host serves them all.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from negenv.compiler.inductor.build import Build
from negenv.compiler.inductor.cpu.openmp import KernelCall
from negenv.compiler.inductor.in_place import InPlaceFunction
from negenv.compiler.packing import PackedBatch
from negenv.kernel.negotiators.hosted import Host
from negenv.kernel.pytree import tree_index
from negenv.kernel.requirements import Requirement
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState, TerminationReason
from negenv.simulation.loop import take_turn
from negenv.strategies.batching import hosting
from negenv.strategies.batching.pool import NegotiatorPool

TILE_SIZE = 256
CACHE_GROUP = "streaming"

_ROUNDS_PER_REFILL = 3
_NO_EPISODE = -1

type _Summary = tuple[Tensor, ...]
"""The values of a stream's `summarize`, as float32 and with the batch as the last axis."""
type SummaryProgram = InPlaceFunction[tuple[NegotiationState, _Summary]]


class _TurnInputs(NamedTuple):
    state: NegotiationState
    memory: Any
    requests: Tensor | None = None  # [TILE_SIZE, R] of a hosted negotiator
    responses: Tensor | None = None  # [TILE_SIZE, A]


class TurnProgram(NamedTuple):
    """One negotiator's turn."""

    functions: tuple[InPlaceFunction[_TurnInputs], ...]  # one, or those before and after the host
    request_size: int = 0

    @property
    def builds(self) -> list[Build]:
        return [function.build for function in self.functions]


class Participant(NamedTuple):
    """What a negotiator contributes to the episodes of a stream, as one party and against any other."""

    program: TurnProgram
    requirements: Requirement
    memory: PackedBatch[Any]
    opened_states: PackedBatch[NegotiationState]  # after its opening offer, where it is the first mover


class EpisodeStream:
    """A batch of episodes, which any two participants can play.

    Args:
        initial_state: Episodes on a CPU in which no party has acted. To run them, those that the agent opens
            must come first.
        summarize: Maps terminal states to the tensors [B, ...] that are kept of them.
    """

    def __init__(
        self, initial_state: NegotiationState, summarize: Callable[[NegotiationState], dict[str, Tensor]]
    ) -> None:
        self._initial_state = initial_state
        self._episode_count = len(initial_state.env_index)
        agent_first_count = int(initial_state.is_turn_of(AGENT).sum())
        self._episodes_by_opener = range(agent_first_count), range(agent_first_count, self._episode_count)
        self._summarize = summarize
        self._example_state = tree_index(initial_state, torch.arange(TILE_SIZE) % self._episode_count)
        self._summary_keys = list(summarize(self._example_state))
        self._example_summary = self._compute_summary(self._example_state)

    def trace_turn(self, pool: NegotiatorPool) -> TurnProgram:
        """Return the program of a pool with one member. It serves all streams with these table shapes."""

        def request_turn(inputs: _TurnInputs) -> _TurnInputs:
            memory, requests = hosting.build_requests(pool, inputs.memory, inputs.state.get_view(AGENT))
            return inputs._replace(memory=memory, requests=requests)

        def take_turn_and_swap(inputs: _TurnInputs) -> _TurnInputs:
            state, memory, _, responses = inputs
            if responses is not None:
                memory = hosting.attach_responses(pool, memory, state.get_view(AGENT), responses)
            memory, state, _ = take_turn(pool, memory, state, AGENT)
            # The next program is bound to the parties in reverse order, which completes the swap.
            return inputs._replace(state=state._replace(current_party=1 - state.current_party), memory=memory)

        state = _drop_unused_data(self._example_state, pool.requirements)
        agent_memory, opponent_memory = (
            pool.init_memory(state.get_view(party)) for party in (AGENT, OPPONENT)
        )
        # The compiled code is verified on the example, so some of its episodes need a standing offer.
        state = take_turn(pool, opponent_memory, state, OPPONENT, is_opening=True).state
        example = _TurnInputs(*PackedBatch((state, agent_memory)).tree)
        if not pool.hosted_members:
            return TurnProgram((InPlaceFunction(take_turn_and_swap, example, CACHE_GROUP),))
        _, requests = hosting.build_requests(pool, agent_memory, state.get_view(AGENT))
        example = _add_host_buffers(example, requests.shape[1])
        functions = (
            InPlaceFunction(function, example, CACHE_GROUP) for function in (request_turn, take_turn_and_swap)
        )
        return TurnProgram(tuple(functions), requests.shape[1])

    def trace_summary(self) -> SummaryProgram:
        state = _drop_unused_data(self._example_state, Requirement.NONE)
        example = PackedBatch((state, self._example_summary)).tree
        return InPlaceFunction(lambda tree: (tree[0], self._compute_summary(tree[0])), example, CACHE_GROUP)

    def create_participant(self, pool: NegotiatorPool, program: TurnProgram, party: int) -> Participant:
        """Initialize the memory of `pool`, and take its opening turns as `party`."""
        memory = pool.init_memory(self._initial_state.get_view(party))
        episodes = self._episodes_by_opener[party] or range(self._episode_count)
        state, opening_memory = tree_index(
            (self._initial_state, memory), slice(episodes.start, episodes.stop)
        )
        opened_states = take_turn(pool, opening_memory, state, party, is_opening=True).state
        return Participant(program, pool.requirements, PackedBatch(memory), PackedBatch(opened_states))

    def run_episodes(
        self, pairs: Sequence[tuple[Participant, Participant]], summary_program: SummaryProgram
    ) -> list[dict[str, Tensor]]:
        """Run all episodes for each pair, and return their summaries. Calls on other threads are parallel."""
        tiles = [
            _Tile(
                self._example_state, self._create_summaries(), self._episodes_by_opener, pair, summary_program
            )
            for pair in pairs
        ]
        while active_tiles := [tile for tile in tiles if tile.refill_slots()]:
            for party in _ROUNDS_PER_REFILL * (AGENT, OPPONENT):
                _run_turn(active_tiles, party)
            for tile in active_tiles:
                tile.collect_terminated()
        return [
            {
                key: values.movedim(-1, 0)
                for key, values in zip(self._summary_keys, tile.summaries.tree, strict=True)
            }
            for tile in tiles
        ]

    def _create_summaries(self) -> PackedBatch[_Summary]:
        return PackedBatch(
            tuple(
                tensor.new_empty(*tensor.shape[:-1], self._episode_count) for tensor in self._example_summary
            )
        )

    def _compute_summary(self, state: NegotiationState) -> _Summary:
        return tuple(values.float().movedim(0, -1) for values in self._summarize(state).values())


class _BoundTurn(NamedTuple):
    """One party's turn on one tile."""

    inputs: _TurnInputs
    request_calls: list[KernelCall]  # empty without a host
    action_calls: list[KernelCall]


class _Tile:
    """The slots of one pair of participants, and the compiled calls that are bound to them.

    Attributes:
        summaries: Receives the summary of every episode.
        turns: By party.
    """

    def __init__(
        self,
        example_state: NegotiationState,
        summaries: PackedBatch[_Summary],
        episodes_by_opener: tuple[range, range],
        participants: tuple[Participant, Participant],
        summary_program: SummaryProgram,
    ) -> None:
        self.summaries = summaries
        self._participants = participants
        self._episodes_by_opener = episodes_by_opener
        self._started_counts = [0, 0]  # by opener
        self._state = PackedBatch(example_state)
        first_episode = torch.zeros(TILE_SIZE, dtype=torch.long)
        self._slot_summaries = PackedBatch(tree_index(summaries.tree, first_episode))
        self._memories = [PackedBatch(tree_index(entry.memory.tree, first_episode)) for entry in participants]
        self._episode_by_slot = np.full(TILE_SIZE, _NO_EPISODE)

        state = self._state.tree
        self._termination_reasons = state.termination_reason.numpy()
        states = state, state._replace(parties=state.parties[::-1])
        self.turns = []
        for party, (program, requirements, *_) in enumerate(participants):
            inputs = _TurnInputs(_drop_unused_data(states[party], requirements), self._memories[party].tree)
            request_calls = []
            if program.request_size:
                inputs = _add_host_buffers(inputs, program.request_size)
                request_calls = program.functions[0].bind_calls(inputs)
            self.turns.append(_BoundTurn(inputs, request_calls, program.functions[-1].bind_calls(inputs)))
        summary_inputs = _drop_unused_data(state, Requirement.NONE), self._slot_summaries.tree
        self._summary_calls = summary_program.bind_calls(summary_inputs)

    def refill_slots(self) -> bool:
        """Start further episodes in the free slots. Return whether any slot has an episode."""
        for opener, episodes in enumerate(self._episodes_by_opener):
            start = self._started_counts[opener]
            if start < len(episodes):
                self._started_counts[opener] += self._fill_slots(opener, episodes, start)
        return bool((self._episode_by_slot != _NO_EPISODE).any())

    def collect_terminated(self) -> None:
        """Write the terminated episodes to `summaries`, and free their slots."""
        for call in self._summary_calls:
            call()
        is_terminated = self._termination_reasons != TerminationReason.NONE
        slots = np.flatnonzero(is_terminated & (self._episode_by_slot != _NO_EPISODE))
        self.summaries.copy_envs(self._episode_by_slot[slots], self._slot_summaries, slots)
        self._episode_by_slot[slots] = _NO_EPISODE

    def _fill_slots(self, opener: int, episodes: range, start: int) -> int:
        """Put `episodes[start:]`, which `opener` opens, into the free slots. Return how many have fitted."""
        slots = np.flatnonzero(self._episode_by_slot == _NO_EPISODE)[: len(episodes) - start]
        if len(slots) == 0:
            return 0
        stop = start + len(slots)
        new_episodes = episodes[start:stop]
        self._episode_by_slot[slots] = new_episodes
        self._state.copy_envs(slots, self._participants[opener].opened_states, slice(start, stop))
        for party in (AGENT, OPPONENT):
            memory = self._participants[party].memory
            self._memories[party].copy_envs(slots, memory, slice(new_episodes.start, new_episodes.stop))
        return len(slots)


def _run_turn(tiles: Sequence[_Tile], party: int) -> None:
    turns = [tile.turns[party] for tile in tiles]
    inputs_by_host: dict[Host, list[_TurnInputs]] = defaultdict(list)
    for inputs, request_calls, _ in turns:
        for call in request_calls:
            call()
        if request_calls:
            (memory,) = inputs.memory.group_memories
            inputs_by_host[memory.host].append(inputs)
    for host, host_inputs in inputs_by_host.items():
        _call_host(host, host_inputs)
    for turn in turns:
        for call in turn.action_calls:
            call()


def _add_host_buffers(inputs: _TurnInputs, request_size: int) -> _TurnInputs:
    (memory,) = inputs.memory.group_memories
    return inputs._replace(
        requests=torch.zeros(TILE_SIZE, request_size), responses=torch.zeros(TILE_SIZE, memory.response_size)
    )


def _call_host(host: Host, tile_inputs: Sequence[_TurnInputs]) -> None:
    """Ask about whole tiles, since a matrix product may round differently in a partial block of rows."""
    requests = torch.cat([cast(Tensor, inputs.requests) for inputs in tile_inputs])
    responses = host(hosting.parse_requests(requests))
    for inputs, tile_responses in zip(tile_inputs, responses.split(TILE_SIZE), strict=True):
        cast(Tensor, inputs.responses).copy_(tile_responses)


def _drop_unused_data(state: NegotiationState, requirements: Requirement) -> NegotiationState:
    """Remove the data that only other negotiators read, so that they do not affect this one's program."""
    parties = []
    for party in state.parties:
        ranking = party.preferences.ranking if Requirement.RANKING in requirements else None
        parties.append(party._replace(preferences=party.preferences._replace(ranking=ranking, origin=None)))
    return state._replace(parties=(parties[AGENT], parties[OPPONENT]))
