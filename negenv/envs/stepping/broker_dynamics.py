"""The dynamics of an environment whose agent is an intermediary. An episode is its two legs in sequence."""

from dataclasses import dataclass

from torch import Tensor

from negenv.config.episode import BrokerMode
from negenv.envs.stepping.dynamics import EnvDynamics
from negenv.kernel.state import NegotiationState
from negenv.simulation import brokering
from negenv.simulation.sampler import Episode, EpisodeChoices, EpisodeSampler


@dataclass(frozen=True)
class BrokerDynamics(EnvDynamics):
    mode: BrokerMode

    def _sample_episode(
        self, sampler: EpisodeSampler, key: Tensor, env_index: Tensor, choices: EpisodeChoices
    ) -> Episode:
        return brokering.start_first_leg(sampler.sample(key, env_index, choices))

    def _finish_round(self, episode: Episode) -> Episode:
        return brokering.start_second_leg(episode, self.mode)

    def _compute_payoff_and_reward(
        self, step_start: NegotiationState, episode: Episode
    ) -> tuple[Tensor, Tensor]:
        profit = brokering.compute_profit(episode.state, self.mode)
        return profit, profit
