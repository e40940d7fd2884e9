"""The dynamics of an environment in which a learner acts for each party. A step is one turn.

The parties are swapped after each turn, so `AGENT` always acts next, and one compiled step serves both.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from negenv.envs.stepping.dynamics import EnvDynamics, EnvState, EpisodeInfo, EpisodeState, StepOutput
from negenv.kernel.pytree import tree_where
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState
from negenv.simulation.loop import take_turn
from negenv.simulation.negotiators import LearnerMemory, LearnerNegotiator
from negenv.simulation.sampler import Episode
from negenv.simulation.terminal_stats import compute_terminal_stats
from negenv.spaces.actions.base import ActionCodec
from negenv.spaces.rewards import Reward


def start_two_party_episode(codec: ActionCodec, episode: Episode) -> EpisodeState:
    """Make the first mover `AGENT`, and give each party a memory."""
    is_swapped = episode.state.current_party == OPPONENT
    episode = tree_where(is_swapped, _swap_parties(episode), episode)
    memories = (
        LearnerMemory.from_first_view(codec, episode.state.get_view(party)) for party in (AGENT, OPPONENT)
    )
    return EpisodeState(episode, *memories)


def take_two_party_turn(codec: ActionCodec, episode_state: EpisodeState, action: Tensor) -> EpisodeState:
    """Apply `action` for `AGENT`, and swap the parties."""
    episode, acting_memory, waiting_memory = episode_state
    assert waiting_memory is not None
    turn = take_turn(LearnerNegotiator(codec, action), acting_memory, episode.state, AGENT)
    episode = _swap_parties(episode._replace(state=turn.state))
    return EpisodeState(
        episode, waiting_memory.with_received_offer(codec, episode.state.get_view(AGENT)), turn.memory
    )


def compute_turn_rewards(reward: Reward, before: EpisodeState, after: EpisodeState) -> tuple[Tensor, Tensor]:
    """Return both parties' rewards [B] for one `take_two_party_turn`, in the party order of `after`."""
    old, new = before.episode.state, after.episode.state
    return (
        reward.compute_step_reward(old.with_swapped_parties, new),
        reward.compute_step_reward(old, new.with_swapped_parties),
    )


def _swap_parties(episode: Episode) -> Episode:
    return episode._replace(state=episode.state.with_swapped_parties, role=1 - episode.role)


@dataclass(frozen=True)
class TwoPartyDynamics(EnvDynamics):
    """`opponents` never acts. Values of both parties have a last axis in the order of the roles."""

    def step_without_reset(self, state: EnvState, action: Tensor) -> tuple[EnvState, StepOutput]:
        episode_state = take_two_party_turn(self.codec, state.episode_state, action)
        episode, next_memory, previous_memory = episode_state
        assert previous_memory is not None
        after: NegotiationState = episode.state

        def order_by_role(of_agent: Tensor, of_opponent: Tensor) -> Tensor:
            pair = torch.stack([of_agent, of_opponent])
            return torch.where(episode.role == 0, pair, torch.stack([of_opponent, of_agent])).T

        stats = compute_terminal_stats(after)
        return state._replace(episode_state=episode_state), StepOutput(
            observation=self._observe(episode_state, None).contiguous(),
            reward=order_by_role(*compute_turn_rewards(self.reward, state.episode_state, episode_state)),
            terminated=~after.is_running,
            terminal_stats=stats._replace(payoffs=order_by_role(*stats.payoffs.T)),
            episode_info=EpisodeInfo(
                corrections=order_by_role(
                    next_memory.invalid_action_count, previous_memory.invalid_action_count
                ).int(),
                opponent=None,
                scenario=episode.scenario_index.int(),
                role=None,
                moves_first=order_by_role(*(1 - party.turn_order for party in after.parties)) > 0,
            ),
        )

    def _open_episode(self, episode: Episode, opponent_memory: object, responses: Tensor | None) -> Episode:
        return episode

    def _init_episode_state(self, episode: Episode) -> EpisodeState:
        return start_two_party_episode(self.codec, episode)

    def _observe(self, episode_state: EpisodeState, opponent_memory: object) -> Tensor:
        """The acting party's role follows its observation, so that sparse resets update both."""
        observation = super()._observe(episode_state, opponent_memory)
        return torch.cat([observation.T, episode_state.episode.role[None]]).T
