"""An environment's step and reset, as functions from a state to the next state and a result."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from negenv.compiler.layout import find_first_nonzero
from negenv.kernel import random
from negenv.kernel.actions import count_legal_move_columns
from negenv.kernel.payoffs import compute_payoff
from negenv.kernel.pytree import clone_batched_tensors, tree_index, tree_index_copy_, tree_where
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState
from negenv.kernel.view import PartyView
from negenv.simulation.episode_choices import ResetChoices
from negenv.simulation.loop import take_turn
from negenv.simulation.negotiators import LearnerMemory, LearnerNegotiator
from negenv.simulation.sampler import NO_CHOICES, Episode, EpisodeChoices, EpisodeSampler
from negenv.simulation.terminal_stats import compute_terminal_stats
from negenv.spaces.actions.base import ActionCodec, compute_legal_mask
from negenv.spaces.observations.features import compute_privileged_observation
from negenv.spaces.rewards import Reward
from negenv.strategies.batching import hosting
from negenv.strategies.batching.pool import NegotiatorPool


class ResetMode(IntEnum):
    """When to reset an environment. A 0/1 mask of the environments that autoreset is a tensor of these."""

    NEVER = 0
    IF_TERMINATED = 1
    ALWAYS = 2


def compute_reset_mask(reset_modes: Tensor, is_terminated: Tensor) -> Tensor:
    """Return [B] whether each environment's `ResetMode` calls for a reset."""
    return reset_modes + is_terminated >= ResetMode.ALWAYS.value


class EpisodeState(NamedTuple):
    """The part of the state that a reset replaces."""

    episode: Episode
    learner_memory: LearnerMemory
    waiting_memory: LearnerMemory | None = None  # the other party's, if a learner acts for it too


class EnvState(NamedTuple):
    sampler: EpisodeSampler
    env_index: Tensor  # [B] a copy of the episode's, because a reset reads this one and writes that one
    rng_key: Tensor  # [2, B] episode n has the key `fold_in(rng_key, n)`
    episode_count: Tensor  # [B] int32 episodes started so far
    episode_state: EpisodeState
    opponent_memory: Any
    step_start: NegotiationState | None = None  # for a shaping function, if a step is split at the hosts
    demonstrator_memory: Any = None  # of the agent whose moves a dataset records

    @property
    def episode(self) -> Episode:
        return self.episode_state.episode

    def needs_reset(self, reset_modes: Tensor) -> Tensor:
        """Return the mask [B] of the environments that `reset_modes` [B] selects."""
        return compute_reset_mask(reset_modes, ~self.episode.state.is_running)


class EpisodeInfo(NamedTuple):
    """The keys of `info` besides `TerminalStats`. Each is [B], and shares no memory with the state."""

    corrections: Tensor  # the number of invalid actions in this episode
    opponent: Tensor | None  # index into `opponent_names`
    scenario: Tensor  # index into the scenario source
    role: Tensor | None  # the index of the agent's profile in the scenario
    moves_first: Tensor  # bool


class StepOutput(NamedTuple):
    observation: Tensor  # [B, F]
    reward: Tensor  # [B]
    terminated: Tensor  # [B] bool
    terminal_stats: NamedTuple  # `TerminalStats`, or a market's metrics
    episode_info: EpisodeInfo | None = None


class SparseResetOutput(NamedTuple):
    env_indices: Tensor  # [K] int32 environments that were reset; may include padding
    observations: Tensor  # [K, F]
    pending_reset_modes: Tensor  # [B] nonzero for the environments that still need a reset


class LatestOffers(NamedTuple):
    """Each offer is [B, I] in levels, and NaN if the party has made none."""

    offer: Tensor
    opponent_offer: Tensor
    scenario: Tensor  # [B] int32
    first_issue: Tensor  # [B] int32 the issue that the first level belongs to: 0, unless there is an agenda


@dataclass(frozen=True)
class EnvDynamics:
    """Methods that take an `EnvState` and return a pair are meant to run on an executor."""

    opponents: NegotiatorPool
    codec: ActionCodec
    reward: Reward
    use_asymmetric_critic: bool

    max_resets_per_tile: ClassVar[int] = 32  # in one call of compiled code, which always computes this many

    def init_state(self, sampler: EpisodeSampler, rng_key: Tensor, opponents: NegotiatorPool) -> EnvState:
        """Return a state with placeholder episodes, which must be reset before the first step.

        `opponents` supplies the opponents' memory. It may differ from `self.opponents` only in that memory.
        """
        env_index = torch.arange(rng_key.shape[1], dtype=torch.float32, device=rng_key.device)
        episode = self._sample_episode(sampler, rng_key, env_index, NO_CHOICES)
        state = EnvState(
            sampler=sampler,
            env_index=env_index,
            rng_key=rng_key,
            episode_count=torch.zeros_like(env_index, dtype=torch.int32),
            episode_state=self._init_episode_state(episode),
            opponent_memory=opponents.init_memory(episode.state.get_view(OPPONENT)),
            step_start=episode.state if opponents.hosted_members and self.reward.has_shaping else None,
        )
        return clone_batched_tensors(state)  # `reset_sparse` writes in place.

    def step_without_reset(self, state: EnvState, action: Tensor) -> tuple[EnvState, StepOutput]:
        """Run one round in which the agent takes `action`. Terminated environments are unchanged."""
        return self._finish_step(self._take_agent_turn(state, action), state.episode.state)

    def start_step(self, state: EnvState, action: Tensor) -> tuple[EnvState, Tensor]:
        """Take the agent's turn, and return the requests of the hosted opponents."""
        if state.step_start is not None:
            state = state._replace(step_start=clone_batched_tensors(state.episode.state))
        state = self._take_agent_turn(state, action)
        view = state.episode.state.get_view(OPPONENT)
        opponent_memory, requests = hosting.build_requests(self.opponents, state.opponent_memory, view)
        return state._replace(opponent_memory=opponent_memory), requests

    def finish_step(self, state: EnvState, responses: Tensor) -> tuple[EnvState, StepOutput]:
        """Complete the round that `start_step` began, given the hosts' `responses` [B, A]."""
        view = state.episode.state.get_view(OPPONENT)
        memory = hosting.attach_responses(self.opponents, state.opponent_memory, view, responses)
        state, output = self._finish_step(
            state._replace(opponent_memory=memory), state.step_start or state.episode.state
        )
        return state._replace(opponent_memory=hosting.detach_responses(state.opponent_memory)), output

    def _take_agent_turn(self, state: EnvState, action: Tensor) -> EnvState:
        learner = LearnerNegotiator(self.codec, action)
        turn = take_turn(learner, state.episode_state.learner_memory, state.episode.state, AGENT)
        return state._replace(
            episode_state=EpisodeState(state.episode._replace(state=turn.state), turn.memory)
        )

    def _finish_step(self, state: EnvState, step_start: NegotiationState) -> tuple[EnvState, StepOutput]:
        opponent_memory, negotiation, _ = take_turn(
            self.opponents, state.opponent_memory, state.episode.state, OPPONENT
        )
        episode = self._finish_round(state.episode._replace(state=negotiation))
        learner_memory = state.episode_state.learner_memory.with_received_offer(
            self.codec, episode.state.get_view(AGENT)
        )
        state = state._replace(
            episode_state=EpisodeState(episode, learner_memory), opponent_memory=opponent_memory
        )
        payoff, reward = self._compute_payoff_and_reward(step_start, episode)
        return state, StepOutput(
            observation=self._observe(state.episode_state, opponent_memory).contiguous(),
            reward=reward,
            terminated=~episode.state.is_running,
            terminal_stats=compute_terminal_stats(episode.state, payoff),
            episode_info=EpisodeInfo(
                corrections=learner_memory.invalid_action_count.int(),
                opponent=self.get_opponent_indices(episode, opponent_memory),
                scenario=episode.scenario_index.int(),
                role=episode.role.int(),
                moves_first=episode.state.parties[AGENT].moves_first,
            ),
        )

    def reset_dense(
        self, state: EnvState, reset_modes: Tensor, responses: Tensor | None = None
    ) -> tuple[EnvState, Tensor]:
        """Sample an episode for every environment and keep the required ones. Return all observations.

        Unlike `reset_sparse`, this needs no host-device synchronization.
        """
        needs_reset = state.needs_reset(reset_modes)
        new_episodes = self._start_episodes(state, self._sample_next_episodes(state), responses)
        state = state._replace(
            episode_state=tree_where(needs_reset, new_episodes, state.episode_state),
            episode_count=state.episode_count + needs_reset,
        )
        return state, self._observe(state.episode_state, state.opponent_memory).contiguous()

    def reset_sparse(
        self,
        state: EnvState,
        reset_modes: Tensor,
        max_count: int | None = None,
        responses: Tensor | None = None,
        choices: ResetChoices | None = None,
    ) -> tuple[EnvState, SparseResetOutput]:
        """Sample episodes only for the environments that need a reset, and write them in place.

        Compiled code requires static shapes, so it passes `max_count` and resets at most that many.
        `responses` [B, A] answer `request_openings`. Without them, the hosts are called.
        """
        needs_reset = state.needs_reset(reset_modes)
        indices, is_selected = select_reset_indices(needs_reset, max_count)
        episodes = self._sample_next_episodes(state, indices, choices)
        new_episodes = self._start_episodes(
            state, episodes, None if responses is None else responses[indices.int()]
        )
        tree_index_copy_(state.episode_state, indices, new_episodes)
        output = SparseResetOutput(
            env_indices=episodes.state.env_index.int(),
            observations=self._observe(new_episodes, state.opponent_memory),
            pending_reset_modes=reset_modes * (needs_reset & ~is_selected),
        )
        return state._replace(episode_count=state.episode_count + is_selected), output

    def request_openings(self, state: EnvState, needs_reset: Tensor, indices: Tensor | None) -> Tensor:
        """Return the hosts' requests for the next episodes of `indices`, or of all that need a reset."""
        view = self._sample_next_episodes(state, indices).state.get_view(OPPONENT)
        if indices is None:
            view = view._replace(is_own_turn=view.is_own_turn & needs_reset)
        _, requests = hosting.build_requests(self.opponents, state.opponent_memory, view, is_opening=True)
        return requests

    def get_latest_offers(self, state: EnvState) -> tuple[EnvState, LatestOffers]:
        view = state.episode.state.get_view(AGENT)
        own_offer, received_offer = (
            torch.where(offers.offer_count > 0, offers.latest, torch.nan).T.contiguous()
            for offers in (view.own.offers, view.received)
        )
        first_issue = torch.zeros_like(view.env_index)
        if view.protocol_state is not None and view.protocol.is_issue_by_issue:
            first_issue = view.protocol_state.stage
        return state, LatestOffers(
            own_offer, received_offer, state.episode.scenario_index.int(), first_issue.int()
        )

    def compute_action_masks(self, state: EnvState) -> tuple[EnvState, Tensor | None]:
        return state, self.codec.compute_masks(state.episode.state.get_view(AGENT))

    def compute_legal_moves(self, state: EnvState) -> tuple[EnvState, Tensor]:
        return state, compute_legal_moves(state.episode.state.get_view(AGENT))

    def get_opponent_indices(self, episode: Episode, opponent_memory: Any) -> Tensor:
        """Return each episode's opponent [B], as an index into the pool's names."""
        return self.opponents.get_member_indices(opponent_memory, episode.state.get_view(OPPONENT))

    def _sample_next_episodes(
        self, state: EnvState, indices: Tensor | None = None, choices: ResetChoices | None = None
    ) -> Episode:
        """Return the next episodes of the environments `indices`, by default all, before any action."""
        inputs = state.rng_key, state.episode_count, state.env_index, choices
        # The cast avoids invalid C++ from Inductor for a loop that reads and writes through one index tensor.
        rng_key, episode_count, env_index, choices = (
            inputs if indices is None else tree_index(inputs, indices.int())
        )
        key = random.fold_in(rng_key, episode_count)
        episode = self._sample_episode(
            state.sampler, key, env_index, choices.episode if choices else NO_CHOICES
        )
        if choices is None or choices.opponent_index is None:
            return episode
        agent, opponent = episode.state.parties
        key = self.opponents.find_member_keys(state.opponent_memory, opponent.key, choices.opponent_index)
        return episode._replace(
            state=episode.state._replace(parties=(agent, opponent._replace(key=key))),
            second_counterparty=episode.second_counterparty and episode.second_counterparty._replace(key=key),
        )

    def _start_episodes(self, state: EnvState, episode: Episode, responses: Tensor | None) -> EpisodeState:
        return self._init_episode_state(self._open_episode(episode, state.opponent_memory, responses))

    # Subclasses override the remaining methods.

    def _sample_episode(
        self, sampler: EpisodeSampler, key: Tensor, env_index: Tensor, choices: EpisodeChoices
    ) -> Episode:
        return sampler.sample(key, env_index, choices)

    def _finish_round(self, episode: Episode) -> Episode:
        return episode

    def _compute_payoff_and_reward(
        self, step_start: NegotiationState, episode: Episode
    ) -> tuple[Tensor, Tensor]:
        return compute_payoff(episode.state, AGENT), self.reward.compute_step_reward(
            step_start, episode.state
        )

    def _open_episode(self, episode: Episode, opponent_memory: Any, responses: Tensor | None) -> Episode:
        """Return the episodes at the agent's first turn, after any opening offer of the opponent."""
        if responses is not None:
            view = episode.state.get_view(OPPONENT)
            opponent_memory = hosting.attach_responses(
                self.opponents, opponent_memory, view, responses, is_opening=True
            )
        opening = take_turn(self.opponents, opponent_memory, episode.state, OPPONENT, is_opening=True)
        return episode._replace(state=opening.state)

    def _init_episode_state(self, episode: Episode) -> EpisodeState:
        return EpisodeState(episode, LearnerMemory.from_first_view(self.codec, episode.state.get_view(AGENT)))

    def _observe(self, episode_state: EpisodeState, opponent_memory: Any) -> Tensor:
        episode, learner_memory, _ = episode_state
        observation = self.codec.observe(learner_memory.codec_memory, episode.state.get_view(AGENT))
        if not self.use_asymmetric_critic:
            return observation
        opponent_indices = self.get_opponent_indices(episode, opponent_memory)
        privileged = compute_privileged_observation(
            episode.state, OPPONENT, opponent_indices, len(self.opponents.names)
        )
        return torch.cat([observation.T, privileged]).T  # Both are computed with the batch last.


def select_reset_indices(needs_reset: Tensor, max_count: int | None) -> tuple[Tensor, Tensor]:
    """Return the indices of the environments to reset now, padded to any `max_count`, and their mask [B]."""
    if max_count is None:
        return needs_reset.nonzero()[:, 0], needs_reset
    indices = find_first_nonzero(needs_reset, max_count)
    return indices, needs_reset & (torch.arange(len(needs_reset)) <= indices.amax())


def compute_legal_moves(view: PartyView) -> Tensor:
    """Return whether each `ActionType` is legal [B, columns]."""
    return compute_legal_mask(view, range(count_legal_move_columns(view.protocol.extra_action_types)))
