"""Samples the threads of episodes. The first thread of an episode is the bilateral episode of its key.

A thread depends only on the key, its service and its provider. So episodes with more providers have the
same first ones, which pairs them for a comparison.
"""

from collections import defaultdict
from typing import NamedTuple, Self

import torch
from torch import Tensor

from negenv.kernel import random
from negenv.kernel.pytree import unbatched
from negenv.kernel.state import AGENT, OPPONENT
from negenv.scenarios.sources.base import ScenarioSource
from negenv.simulation.sampler import Episode, EpisodeChoices, EpisodeSampler

_SERVICE_STREAM = random.hash_stream_name("service")
_PROVIDER_STREAM = random.hash_stream_name("provider")
_PROFILE_STREAM = random.hash_stream_name("provider profile")


@unbatched
class ProfileGroups(NamedTuple):
    """The scenarios with equal issues and roles, whose profiles can meet. Fields are [scenarios]."""

    members: Tensor  # the scenarios' indices, ordered by group
    starts: Tensor  # where each scenario's group starts in `members`
    sizes: Tensor  # the size of that group

    @classmethod
    def from_source(cls, source: ScenarioSource, device: torch.device) -> Self:
        """Each generated scenario has issues of its own, and so is a group of one."""
        scenario_count = len(source.tables.score) // 2
        groups: dict[object, list[int]] = defaultdict(list)
        for index in range(scenario_count):
            scenario = source.explicit_scenarios[index] if source.explicit_scenarios else None
            groups[index if scenario is None else (scenario.issues, scenario.roles)].append(index)
        members: list[int] = []
        starts, sizes = [0] * scenario_count, [0] * scenario_count
        for group in groups.values():
            for index in group:
                starts[index], sizes[index] = len(members), len(group)
            members += group
        columns = members, starts, sizes
        return cls._make(torch.tensor(values, dtype=torch.float32, device=device) for values in columns)

    def sample(self, scenario_index: Tensor, keys: Tensor) -> Tensor:
        """Return [N] a uniform member of each scenario's group."""
        index = scenario_index.long()
        offset = (random.sample_uniform(keys, _PROFILE_STREAM) * self.sizes[index]).floor()
        return self.members[(self.starts[index] + offset).long()]


@unbatched
class ThreadSampler(NamedTuple):
    episodes: EpisodeSampler
    profile_groups: ProfileGroups

    def sample(self, keys: Tensor, service_index: Tensor, provider_index: Tensor) -> Episode:
        """Return threads in which no party has acted. `keys` [2, N] are those of their episodes.

        The consumer has one role, turn order and deadline in an episode, and one profile for each service.
        A provider has its own profile, deadline and RNG key, which selects its strategy.
        """
        env_index = torch.zeros_like(service_index)  # Only pools with blocks read it.
        first = self.episodes.sample(keys, env_index)
        consumer = first.state.parties[AGENT]
        shared = EpisodeChoices(None, first.role, consumer.turn_order, first.state.clock.max_rounds)

        service_keys = _derive_keys(keys, _SERVICE_STREAM, service_index)
        service = self.episodes.sample(service_keys, env_index, shared)
        provider_keys = _derive_keys(service_keys, _PROVIDER_STREAM, provider_index)
        other_scenario = self.profile_groups.sample(service.scenario_index, provider_keys)
        provider_scenario = torch.where(provider_index == 0, service.scenario_index, other_scenario)
        choices = shared._replace(scenario_index=provider_scenario)
        provider = self.episodes.sample(provider_keys, env_index, choices).state.parties[OPPONENT]

        parties = service.state.parties[AGENT]._replace(deadline=consumer.deadline), provider
        return service._replace(state=service.state._replace(parties=parties, key=provider_keys))


def _derive_keys(keys: Tensor, stream: int, index: Tensor) -> Tensor:
    """Index 0 keeps its key."""
    return torch.where(index == 0, keys, random.fold_in(random.fold_in(keys, stream), index.int()))
