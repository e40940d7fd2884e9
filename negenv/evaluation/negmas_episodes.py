"""Runs episodes with an external agent in NegMAS, for the kernel to replay and score like any others."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from negenv.agents.base import Agent
from negenv.agents.loading import NegmasAgentRef
from negenv.errors import NegenvError
from negenv.kernel.actions import ActionType
from negenv.kernel.pytree import tree_index
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState
from negenv.scenarios.sources.base import ScenarioSource
from negenv.simulation.negotiators import RecordedActions, ReplayNegotiator
from negenv.simulation.sampler import Episode, get_episode_scenario

if TYPE_CHECKING:
    from negenv.interop.negmas.mechanism import SessionSpec, SessionTrace


class _CacheKey(NamedTuple):
    agent_id: int
    opponent_id: int
    episode_index: int


class NegmasEpisodeCache:
    """Runs each combination of agent, opponent and episode once, and keeps its trace."""

    def __init__(self, scenarios: ScenarioSource) -> None:
        self._scenarios = scenarios
        self._traces: dict[_CacheKey, SessionTrace] = {}
        self._agents: list[Agent] = []  # References that keep the IDs in the keys from being reused.

    @property
    def error_messages(self) -> list[str]:
        """The error message of each negotiation in which a NegMAS agent failed."""
        return [trace.error_message for trace in self._traces.values() if trace.error_message]

    def require_successful_episode(self, agent: Agent, opponent: Agent) -> None:
        """Raise `NegenvError` if `agent` and `opponent` have negotiated in NegMAS, always with an error."""
        errors = [
            trace.error_message
            for key, trace in self._traces.items()
            if key.agent_id == id(agent) and key.opponent_id == id(opponent)
        ]
        if errors and all(errors):
            names = [
                f"negmas:{party.path}" for party in (agent, opponent) if isinstance(party, NegmasAgentRef)
            ]
            raise NegenvError(
                f"{' or '.join(names)} failed in every negotiation. The first error was: {errors[0]:.300}"
            )

    def get_replays(
        self, episode: Episode, agent: Agent, opponents: Sequence[Agent], episode_indices: Sequence[int]
    ) -> tuple[ReplayNegotiator, ReplayNegotiator]:
        """Run the episodes that are not cached, and return negotiators that replay both parties' actions.

        `opponents` and `episode_indices` have one entry for each environment of `episode`.
        """
        from negenv.interop.negmas.batch_runner import run_sessions  # NegMAS is optional.

        keys = [
            _CacheKey(id(agent), id(opponent), episode_index)
            for opponent, episode_index in zip(opponents, episode_indices, strict=True)
        ]
        env_by_missing_key = {key: env_index for env_index, key in enumerate(keys) if key not in self._traces}
        if env_by_missing_key:
            env_indices = list(env_by_missing_key.values())
            specs = [self._build_spec(episode, index, agent, opponents[index]) for index in env_indices]
            traces = run_sessions(specs, tree_index(episode.state, torch.tensor(env_indices)))
            self._agents += [agent, *opponents]
            self._traces.update(zip(env_by_missing_key, traces, strict=True))
        return _build_replays([self._traces[key] for key in keys], episode.state)

    def _build_spec(self, episode: Episode, env_index: int, agent: Agent, opponent: Agent) -> "SessionSpec":
        from negenv.interop.negmas.mechanism import SessionSpec

        scenario = get_episode_scenario(self._scenarios, episode, env_index)
        role = int(episode.role[env_index])
        profiles = scenario.profiles[role], scenario.profiles[1 - role]
        scenario = replace(scenario, profiles=profiles, sample_variant=None)
        first_party = _get_first_party(episode.state, env_index)
        round_count = int(episode.state.clock.max_rounds[env_index])
        seed = int(episode.state.key[0, env_index])
        return SessionSpec(scenario, (agent, opponent), first_party, round_count, seed)  # type: ignore[arg-type, unused-ignore]


def _get_first_party(state: NegotiationState, env_index: int) -> int:
    return int(state.current_party[env_index])  # No party has acted yet.


def _build_replays(
    traces: Sequence["SessionTrace"], state: NegotiationState
) -> tuple[ReplayNegotiator, ReplayNegotiator]:
    # The extra round holds the action that follows an offer in the last round.
    round_count = int(state.clock.max_rounds.max()) + 1
    issue_count = len(state.parties[AGENT].offers.latest)
    action_types = np.full((2, round_count, len(traces)), ActionType.OFFER, np.float32)
    offers = np.zeros((2, round_count, issue_count, len(traces)), np.float32)
    for env_index, trace in enumerate(traces):
        first_party = _get_first_party(state, env_index)
        for turn, levels in enumerate(trace.offers):
            offers[(first_party + turn) % 2, turn // 2, : len(levels), env_index] = levels
        last_turn = len(trace.offers)
        last_action_type = ActionType.ACCEPT if trace.is_agreement else ActionType.WITHDRAW
        action_types[(first_party + last_turn) % 2, last_turn // 2, env_index] = last_action_type
    agent, opponent = (
        ReplayNegotiator(RecordedActions(torch.tensor(action_types[party]), torch.tensor(offers[party])))
        for party in (AGENT, OPPONENT)
    )
    return agent, opponent
