"""A fixed list of episodes, on which any agent can be evaluated against any opponent."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from negenv.agents.base import Agent
from negenv.compiler.executor import EagerExecutor
from negenv.config.episode import EpisodeConfig
from negenv.evaluation import DEFAULT_BATCH_SIZE
from negenv.evaluation.frontiers import ParetoFrontiers
from negenv.evaluation.meetings import MeetingLog
from negenv.evaluation.metrics import EpisodeMetrics, EpisodeStats, compute_episode_stats, compute_metrics
from negenv.evaluation.negmas_episodes import NegmasEpisodeCache
from negenv.kernel import random
from negenv.kernel.payoffs import get_reservation
from negenv.kernel.pytree import tree_where
from negenv.kernel.requirements import Requirement
from negenv.kernel.state import AGENT, OPPONENT
from negenv.scenarios.sources.base import ScenarioSource
from negenv.simulation.loop import EpisodeRunner, RoundState
from negenv.simulation.sampler import Episode, EpisodeChoices, EpisodeSampler
from negenv.simulation.transcript import Transcript
from negenv.strategies.batching.pool import NegotiatorPool, PoolEntry, collect_requirements
from negenv.utils.device import resolve_device
from negenv.utils.schema import validate_integer

MAX_EPISODES = 1_000_000

_MAX_TABLE_ELEMENTS = 1 << 23
"""Bounds each preference table of a batch, so that large scenarios run in smaller batches."""
_BLOCK_ALIGNMENT = 64
"""torch rounds the elements after its last full SIMD vector differently, so blocks are multiples of this."""
_TRANSCRIPT_EPISODE_STRIDE = 5
"""Exceeds the 4 episodes that may share a sample, so that successive transcripts have different samples."""

EpisodeIndices = NDArray[np.int64]


class EpisodeBatch(NamedTuple):
    """Episodes that run together, in one block for each opponent."""

    episode: Episode  # before the opening offers
    pools: tuple[NegotiatorPool, NegotiatorPool]
    block_opponents: list[int]  # each block's opponent, as an index into the caller's list


class Evaluator:
    """If the turn order is random, the episodes come in pairs that differ only in who moves first.

    Args:
        scenarios: The scenarios to sample from.
        config: The other conditions of the episodes.
        episodes: The number of episodes against each opponent.
        seed_namespace: Determines the episodes. Different namespaces give independent episodes.
        batch_size: The maximum number of episodes that run at once. It does not affect the results.
        device: Runs the episodes.
        plays_both_roles: Whether each pair is followed by a pair with the parties' preferences swapped.
        meeting_count: The length of each series of episodes, within which a party remembers the other.

    Attributes:
        sample_ids: For each episode, the ID of the random sample that it shares with its paired episodes.
        negmas_cache: The negotiations that have run in NegMAS.
        get_sampler: Returns the sampler whose episodes have the optional data in a `Requirement`.

    Raises:
        NegenvError: If an argument is invalid, or `config` is incompatible with `scenarios`.
    """

    def __init__(
        self,
        scenarios: ScenarioSource,
        config: EpisodeConfig,
        episodes: int,
        seed_namespace: tuple[str | int, ...],
        batch_size: int = DEFAULT_BATCH_SIZE,
        device: str | torch.device = "cpu",
        plays_both_roles: bool = False,
        meeting_count: int = 1,
    ) -> None:
        self.scenarios = scenarios
        self.episode_count = validate_integer("episodes", episodes, 1, MAX_EPISODES)
        self.negmas_cache = NegmasEpisodeCache(scenarios)
        self._seed_namespace = seed_namespace
        self.device = resolve_device(device)
        self._plays_both_roles = plays_both_roles
        self._meeting_count = meeting_count
        self._alternates_turn_order = config.seat == "random" and self.episode_count > 1

        max_batch_size = 1 + _MAX_TABLE_ELEMENTS // scenarios.tables.max_table_size
        self._alignment = _BLOCK_ALIGNMENT if max_batch_size >= _BLOCK_ALIGNMENT else 1
        batch_size = min(validate_integer("batch_size", batch_size, 1), max_batch_size)
        self._batch_size = _round_up(batch_size, self._alignment)

        self.get_sampler = cache(partial(EpisodeSampler.from_source, scenarios, config, self.device))
        self.get_sampler(Requirement.NONE)  # Validates `config` before any episode runs.

        episodes_per_sample = 2 if self._alternates_turn_order else 1
        if plays_both_roles:
            episodes_per_sample = 4
        self.sample_ids = np.arange(self.episode_count) // episodes_per_sample

    @cached_property
    def initial_conditions(self) -> dict[str, NDArray[Any]]:
        """Each episode's `scenario` index, earlier `deadline`, `reservations`, `role` and `moves_first`."""
        chunks = []
        for episode_indices in self.split_episodes():
            episode = self.sample_episodes(episode_indices)
            reservations = [get_reservation(episode.state, party) for party in (AGENT, OPPONENT)]
            chunk = {
                "scenario": episode.scenario_index.long(),
                "deadline": torch.minimum(*(party.deadline for party in episode.state.parties)),
                "role": episode.role.long(),
                "moves_first": episode.state.parties[AGENT].moves_first,
                "reservations": torch.stack(reservations, dim=1),
            }
            chunks.append(chunk)
        return {key: torch.cat([chunk[key] for chunk in chunks]).cpu().numpy() for key in chunks[0]}

    @cached_property
    def frontiers(self) -> ParetoFrontiers:
        """Each episode's Pareto frontier."""
        conditions = self.initial_conditions
        return ParetoFrontiers(
            self.scenarios, conditions["scenario"], conditions["role"], conditions["reservations"]
        )

    def compute_agent_metrics(self, stats: EpisodeStats) -> EpisodeMetrics:
        """Return the agent's metrics, given the result of `run_episodes`."""
        return compute_metrics(stats, self.frontiers)

    @torch.inference_mode()
    def run_episodes(self, agent: Agent, opponents: Sequence[Agent]) -> EpisodeStats:
        """Run all episodes against each opponent.

        Returns:
            The terminal statistics, as CPU tensors [opponents, episodes, ...].

        Raises:
            NegenvError: If a NegMAS agent fails in all of its episodes.
        """
        stats: EpisodeStats = {}
        meeting_log = None
        chunks = self.split_episodes()
        if self.uses_past_meetings([agent, *opponents]):
            meeting_log = MeetingLog(self.sample_ids, self._meeting_count, len(opponents))
            chunks = [
                chunk
                for episodes in meeting_log.episodes_by_meeting
                for chunk in _split_into_batches(episodes, self._batch_size)
            ]
        for episode_indices in chunks:
            block = self.pad_block(episode_indices)
            for group in group_opponents(opponents, self._batch_size // len(block)):
                batch = self._build_batch(agent, opponents, dict.fromkeys(group, block))
                opponent_by_env = torch.tensor(batch.block_opponents).repeat_interleave(len(block))
                episode_by_env = torch.tensor(block).repeat(len(group))
                if meeting_log is not None:
                    state = meeting_log.attach_meetings(batch.episode.state, opponent_by_env, episode_by_env)
                    batch = batch._replace(episode=batch.episode._replace(state=state))
                for env_indices, finished_stats in self._iterate_finished(batch):
                    env_indices = env_indices.cpu()
                    for key, values in finished_stats.items():
                        if key not in stats:
                            stats[key] = torch.empty(len(opponents), self.episode_count, *values.shape[1:])
                        stats[key][opponent_by_env[env_indices], episode_by_env[env_indices]] = (
                            values.float().cpu()
                        )
                if meeting_log is not None:
                    meeting_log.record_meetings(batch.episode.state, stats, opponent_by_env, episode_by_env)
        for opponent in opponents:
            self.negmas_cache.require_successful_episode(agent, opponent)
        return stats

    def uses_past_meetings(self, agents: Sequence[Agent]) -> bool:
        """Return whether the episodes among `agents` depend on earlier ones, and so must run in order."""
        return self._meeting_count > 1 and Requirement.PAST_MEETINGS in collect_requirements(agents)

    def create_runner(
        self,
        agent: Agent,
        opponents: Sequence[Agent],
        max_episodes: int = MAX_EPISODES,
        executor: EagerExecutor[RoundState] | None = None,
    ) -> EpisodeRunner:
        """Return a runner for one batch, with the first episodes against each opponent.

        Args:
            agent: Acts for party `AGENT`.
            opponents: Either all or none of them are external.
            max_episodes: The maximum number of episodes against each opponent.
            executor: See `EpisodeRunner`.
        """
        block = np.arange(min(max_episodes, self.episode_count))
        batch = self._build_batch(agent, opponents, dict.fromkeys(range(len(opponents)), block))
        return EpisodeRunner(batch.episode.state, batch.pools, executor)

    def record_transcripts(self, name: str, agent: Agent, opponents: Mapping[str, Agent]) -> list[Transcript]:
        """Return the transcript of a different episode against each opponent. `name` labels the agent."""
        opponent_names = list(opponents)
        opponent_agents = list(opponents.values())
        transcripts: dict[int, Transcript] = {}
        for group in group_opponents(opponent_agents, len(opponents)):
            blocks = {
                index: np.array([_TRANSCRIPT_EPISODE_STRIDE * index % self.episode_count]) for index in group
            }
            batch = self._build_batch(agent, opponent_agents, blocks)
            for env_index, index in enumerate(batch.block_opponents):
                names = name, opponent_names[index]
                transcripts[index] = Transcript.from_episode(self.scenarios, batch.episode, env_index, names)
            for state in EpisodeRunner(batch.episode.state, batch.pools).iterate_rounds():
                for env_index, index in enumerate(batch.block_opponents):
                    transcripts[index].update(state, env_index)
        return [transcripts[index] for index in range(len(opponents))]

    def sample_episodes(
        self, episode_indices: EpisodeIndices, requirements: Requirement = Requirement.NONE
    ) -> Episode:
        """Return the initial states of `episode_indices`, with the optional data in `requirements`."""
        sample_ids = torch.tensor(self.sample_ids[episode_indices], device=self.device)
        keys = random.make_keys(sample_ids, *self._seed_namespace)
        env_index = torch.arange(len(episode_indices), dtype=torch.float32, device=self.device)
        turn_order = None
        if self._alternates_turn_order:
            turn_order = torch.tensor(episode_indices % 2, dtype=torch.float32, device=self.device)
        episode = self.get_sampler(requirements).sample(
            keys, env_index, EpisodeChoices(turn_order=turn_order)
        )
        if not self._plays_both_roles:
            return episode
        is_second_pair = torch.tensor(episode_indices % 4 >= 2, device=self.device)
        swapped = episode._replace(state=episode.state.with_swapped_parties, role=1 - episode.role)
        return tree_where(is_second_pair, swapped, episode)

    def split_episodes(self, max_size: int = MAX_EPISODES) -> list[EpisodeIndices]:
        """Return the episode indices in chunks of at most the batch size and `max_size`."""
        return _split_into_batches(np.arange(self.episode_count), min(self._batch_size, max_size))

    def pad_block(self, episode_indices: EpisodeIndices) -> EpisodeIndices:
        """Repeat episodes up to a multiple of the block alignment. Their results are then written twice."""
        return np.resize(episode_indices, _round_up(len(episode_indices), self._alignment))

    def _iterate_finished(self, batch: EpisodeBatch) -> Iterator[tuple[Tensor, EpisodeStats]]:
        """Run `batch`, and yield indices into it together with the statistics of those episodes."""
        runner = EpisodeRunner(batch.episode.state, batch.pools)
        for env_indices, state in runner.iterate_finished(self._alignment):
            yield env_indices, compute_episode_stats(state)

    def _build_batch(
        self, agent: Agent, opponents: Sequence[Agent], blocks: Mapping[int, EpisodeIndices]
    ) -> EpisodeBatch:
        """`blocks` maps indices into `opponents` to episode indices, equally many for each."""
        block_opponents = list(blocks)
        group = [opponents[index] for index in block_opponents]
        num_envs = sum(map(len, blocks.values()))
        requirements = collect_requirements([agent, *group])
        if agent.is_external or any(opponent.is_external for opponent in group):
            episode_indices = np.concatenate(list(blocks.values()))
            episode = self.sample_episodes(episode_indices, requirements)
            opponent_by_env = [opponents[index] for index, block in blocks.items() for _ in block]
            agent_replay, opponent_replay = self.negmas_cache.get_replays(
                episode, agent, opponent_by_env, episode_indices.tolist()
            )
            pools = make_block_pool([agent_replay], num_envs), make_block_pool([opponent_replay], num_envs)
        else:
            pools = make_block_pool([agent], num_envs), make_block_pool(group, num_envs)
            block_opponents = [block_opponents[index] for index in pools[OPPONENT].order]
            episode_indices = np.concatenate([blocks[index] for index in block_opponents])
            episode = self.sample_episodes(episode_indices, requirements)
        return EpisodeBatch(episode, pools, block_opponents)


def group_opponents(opponents: Sequence[Agent], max_size: int) -> Iterator[list[int]]:
    """Yield the indices of up to `max_size` opponents that can share a batch: all external, or none."""
    for _, adjacent_indices in groupby(range(len(opponents)), lambda index: opponents[index].is_external):
        indices = list(adjacent_indices)
        for group in np.array_split(indices, math.ceil(len(indices) / max_size)):
            yield group.tolist()


def make_block_pool(members: Sequence[Any], num_envs: int) -> NegotiatorPool:
    """Return a pool that divides `num_envs` environments into equal blocks, one for each of `members`."""
    return NegotiatorPool([PoolEntry("", member) for member in members], num_envs, use_blocks=True)


def _split_into_batches(episode_indices: EpisodeIndices, max_size: int) -> list[EpisodeIndices]:
    return np.split(episode_indices, range(max_size, len(episode_indices), max_size))


def _round_up(value: int, multiple: int) -> int:
    return math.ceil(value / multiple) * multiple
