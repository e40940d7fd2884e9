"""Plays an evaluator's episodes in compiled code for the pairs of agents that have it, and others eagerly."""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch

from negenv.agents.base import Agent
from negenv.agents.model_agent import ModelAgent
from negenv.agents.policy import Policy
from negenv.compiler.inductor.build import Build
from negenv.compiler.settings import CompileChoice, should_compile, validate_compile_choice, warn_uncompiled
from negenv.evaluation.compiled.builds import complete_builds
from negenv.evaluation.evaluator import EpisodeIndices, Evaluator, make_block_pool
from negenv.evaluation.metrics import EpisodeStats, compute_episode_stats
from negenv.kernel.requirements import Requirement
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState
from negenv.simulation.plugin_guard import PluginGuard
from negenv.simulation.streaming import TILE_SIZE, EpisodeStream, Participant, SummaryProgram, TurnProgram
from negenv.strategies.batching.pool import PoolEntry, collect_requirements
from negenv.strategies.strategy import ComponentBinding, Strategy
from negenv.utils.device import use_single_thread

MIN_AUTO_EPISODE_COUNT = 2000
"""With fewer episodes in all, "auto" stays eager, so that small results never depend on the cache."""

_MAX_STREAM_TABLE_ELEMENTS = 1 << 19
"""Bounds each preference table of a stream, of which every participant holds a copy."""
_MAX_PAIRS_PER_GROUP = 5
"""More would save few calls of a model, and would leave threads without work."""


class Pairing(NamedTuple):
    agent: Agent
    opponents: Sequence[Agent]


class _Programs(NamedTuple):
    turns: Mapping[int, TurnProgram]  # by the agent's `id`, since agents are not hashable
    summary: SummaryProgram


class PairingRunner:
    """Runs agents against their opponents on the episodes of `evaluator`.

    Args:
        evaluator: Its device must be a CPU for compiled code to run.
        choice: True waits for compiled code, and False runs eagerly. "auto" uses the cached programs, and
            compiles others if that saves time, so float rounding in its results may depend on the cache.

    Raises:
        NegenvError: If `choice` is invalid.
    """

    def __init__(self, evaluator: Evaluator, choice: CompileChoice) -> None:
        self._evaluator = evaluator
        self._choice = validate_compile_choice(choice)
        self._stream_size = _MAX_STREAM_TABLE_ELEMENTS // evaluator.scenarios.tables.max_table_size
        self._strategy_programs: dict[tuple[Requirement, tuple[ComponentBinding, ...]], TurnProgram] = {}

    def run_pairings(self, pairings: Sequence[Pairing]) -> list[EpisodeStats]:
        """Return the result of `Evaluator.run_episodes` for each of `pairings`."""
        pairs = [(agent, opponent) for agent, opponents in pairings for opponent in opponents]
        requirements = collect_requirements(agent for pair in pairs for agent in pair)
        stats_by_pair: dict[tuple[int, int], EpisodeStats] = {}
        is_requested = self._should_trace(len(pairs)) if self._choice == "auto" else self._choice
        if is_requested and self._can_compile() and (programs := self._get_programs(pairs, requirements)):
            compiled_pairs = [pair for pair in pairs if all(id(agent) in programs.turns for agent in pair)]
            compiled_stats = self._run_compiled(compiled_pairs, programs, requirements)
            for (agent, opponent), stats in zip(compiled_pairs, compiled_stats, strict=True):
                stats_by_pair[id(agent), id(opponent)] = stats

        results = []
        for agent, opponents in pairings:
            if eager_opponents := [
                other for other in opponents if (id(agent), id(other)) not in stats_by_pair
            ]:
                eager_stats = self._evaluator.run_episodes(agent, eager_opponents)
                for index, opponent in enumerate(eager_opponents):
                    stats_by_pair[id(agent), id(opponent)] = {
                        key: rows[index] for key, rows in eager_stats.items()
                    }
            rows = [stats_by_pair[id(agent), id(opponent)] for opponent in opponents]
            results.append({key: torch.stack([row[key] for row in rows]) for key in rows[0]})
        return results

    def _should_trace(self, pair_count: int) -> bool:
        return pair_count * self._evaluator.episode_count >= MIN_AUTO_EPISODE_COUNT

    def _can_compile(self) -> bool:
        if self._evaluator.device.type == "cpu" and self._stream_size >= TILE_SIZE:
            return should_compile(self._choice, self._evaluator.device)
        if self._choice is True:
            max_size = _MAX_STREAM_TABLE_ELEMENTS // TILE_SIZE
            warn_uncompiled(f"a compiled evaluation requires a CPU, and at most {max_size} issues × values")
        return False

    def _get_programs(
        self, pairs: Sequence[tuple[Agent, Agent]], requirements: Requirement
    ) -> _Programs | None:
        """Return the programs that are ready to run, or None if no pair has all that it needs."""
        episode_count = self._evaluator.episode_count
        example_episodes = self._evaluator.sample_episodes(np.arange(TILE_SIZE) % episode_count, requirements)
        stream = EpisodeStream(example_episodes.state, compute_episode_stats)
        agents = {id(agent): agent for pair in pairs if not _has_external_agent(pair) for agent in pair}
        turns = {
            key: turn
            for key, agent in agents.items()
            if (turn := self._trace_turn(stream, agent, requirements))
        }

        episode_counts: Counter[Build] = Counter()
        for pair in pairs:
            if all(id(agent) in turns for agent in pair):
                for build in (build for agent in pair for build in turns[id(agent)].builds):
                    episode_counts[build] += episode_count
        if not episode_counts:
            return None
        summary = stream.trace_summary()
        episode_counts[summary.build] = 0  # It saves no time by itself.
        ready_builds = complete_builds(episode_counts, is_required=self._choice is True)
        ready_turns = {key: turn for key, turn in turns.items() if ready_builds.issuperset(turn.builds)}
        return _Programs(ready_turns, summary) if summary.build in ready_builds else None

    def _trace_turn(
        self, stream: EpisodeStream, agent: Agent, requirements: Requirement
    ) -> TurnProgram | None:
        """Return the agent's program, or None if compiled code might not reproduce the agent."""
        if self._evaluator.uses_past_meetings([agent]):
            return None
        pool = make_block_pool([agent], TILE_SIZE)
        if not isinstance(agent, Strategy):
            return stream.trace_turn(pool) if _can_stream(agent) else None
        if any(binding.plugin_functions for binding in agent.bindings):
            # Traced for each run, since a trace holds the current values of the plugin's Python variables.
            names = ", ".join(binding.component.name for binding in agent.bindings if binding.component.name)
            guard = PluginGuard([PoolEntry(names, agent)], self._evaluator.get_sampler(requirements))
            if (problem := guard.find_tracing_problem()) is None:
                return stream.trace_turn(pool)
            if self._choice is True:
                warn_uncompiled(problem)
            return None
        key = requirements, agent.bindings  # Parameter values are inputs of the program.
        if key not in self._strategy_programs:
            self._strategy_programs[key] = stream.trace_turn(pool)
        return self._strategy_programs[key]

    def _run_compiled(
        self, pairs: Sequence[tuple[Agent, Agent]], programs: _Programs, requirements: Requirement
    ) -> list[EpisodeStats]:
        """Return each pair's statistics [episodes, ...]. Each of torch's threads runs whole pairs."""
        stats_by_pair: list[EpisodeStats] = [{} for _ in pairs]
        executor = ThreadPoolExecutor(torch.get_num_threads())
        try:
            with use_single_thread():
                for episode_indices in self._iterate_streams():
                    state = self._evaluator.sample_episodes(episode_indices, requirements).state
                    results = _run_stream(state, pairs, programs, executor)
                    for stats, stream_stats in zip(stats_by_pair, results, strict=True):
                        for key, values in stream_stats.items():
                            if key not in stats:
                                stats[key] = torch.empty(self._evaluator.episode_count, *values.shape[1:])
                            stats[key].numpy()[episode_indices] = values.numpy()
        finally:
            executor.shutdown(cancel_futures=True)
        return stats_by_pair

    def _iterate_streams(self) -> Iterator[EpisodeIndices]:
        """Yield episode indices by first mover, then by descending deadline, so that tiles drain fast."""
        conditions = self._evaluator.initial_conditions
        for chunk in self._evaluator.split_episodes(self._stream_size):
            chunk = chunk[np.argsort(-conditions["deadline"][chunk], kind="stable")]
            moves_first = conditions["moves_first"][chunk]
            yield np.hstack([self._evaluator.pad_block(chunk[mask]) for mask in (moves_first, ~moves_first)])


def _run_stream(
    state: NegotiationState,
    pairs: Sequence[tuple[Agent, Agent]],
    programs: _Programs,
    executor: ThreadPoolExecutor,
) -> list[EpisodeStats]:
    stream = EpisodeStream(state, compute_episode_stats)
    participants: dict[tuple[int, int], Participant] = {}
    for pair in pairs:
        for party, agent in enumerate(pair):
            if (id(agent), party) not in participants:
                pool = make_block_pool([agent], len(state.env_index))
                participants[id(agent), party] = stream.create_participant(
                    pool, programs.turns[id(agent)], party
                )

    def run_group(pair_indices: Sequence[int]) -> dict[int, EpisodeStats]:
        group = [
            (participants[id(pairs[index][AGENT]), AGENT], participants[id(pairs[index][OPPONENT]), OPPONENT])
            for index in pair_indices
        ]
        return dict(zip(pair_indices, stream.run_episodes(group, programs.summary), strict=True))

    stats_by_pair = ChainMap(*executor.map(run_group, _group_pairs(pairs)))
    return [stats_by_pair[index] for index in range(len(pairs))]


def _group_pairs(pairs: Sequence[tuple[Agent, Agent]]) -> list[Sequence[int]]:
    """Return the indices of the pairs that advance together. Those of a model share each call to it."""
    groups: list[Sequence[int]] = []
    indices_by_model: dict[int, list[int]] = defaultdict(list)
    for index, pair in enumerate(pairs):
        model = next((agent for agent in pair if isinstance(agent, ModelAgent)), None)
        if model is None:
            groups.append([index])
        else:
            indices_by_model[id(model)].append(index)
    model_groups = [
        group for indices in indices_by_model.values() for group in batched(indices, _MAX_PAIRS_PER_GROUP)
    ]
    return [*model_groups, *groups]  # The longest tasks start first.


def _can_stream(agent: Agent) -> bool:
    """A stream reuses one opening against many opponents, so a host must keep no state."""
    if isinstance(agent, ModelAgent):
        return not agent.is_recurrent and not agent.codec.plugin_groups
    return isinstance(agent, Policy) and not agent.uses_plugins


def _has_external_agent(pair: tuple[Agent, Agent]) -> bool:
    return any(agent.is_external for agent in pair)
