"""An environment's configuration after its names and paths have been resolved to objects."""

from collections.abc import Sequence
from typing import NamedTuple

from negenv.config.episode import BrokerMode, EpisodeConfig
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.scenarios.sources.base import ScenarioSource
from negenv.spaces.actions.base import ActionCodec, ActionModeName, SpaceExtensions
from negenv.spaces.actions.factory import make_action_codec
from negenv.spaces.actions.offer import OutcomeSpaceShape
from negenv.spaces.observations.base import ObservationContext
from negenv.spaces.observations.layout import ObservationSpec
from negenv.spaces.rewards import Reward
from negenv.strategies.batching.pool import PoolEntry


class ResolvedEnvConfig(NamedTuple):
    """The result of `EnvConfig.resolve`. Training sets the last three fields."""

    scenarios: ScenarioSource
    opponents: Sequence[PoolEntry]
    episode: EpisodeConfig
    action: ActionModeName
    reward: Reward
    observe_market: bool = False
    intermediary: BrokerMode | None = None
    observation: ObservationSpec = ObservationSpec()
    offers_in_info: bool = False
    flattens_observations: bool = False
    use_asymmetric_critic: bool = False  # the privileged features are computed with each observation
    samples_opponents_per_episode: bool = False  # not in fixed blocks, so that their weights can change

    @property
    def codec(self) -> ActionCodec:
        """A new codec for the action mode, with the extra actions and features that the options enable."""
        protocol = PROTOCOLS[self.episode.protocol]
        context = ObservationContext(protocol, self.observe_market, self.intermediary is not None)
        outcome_space = OutcomeSpaceShape.from_source(self.scenarios, protocol.name)
        observation = self.observation
        if observation.history_length:
            observation = observation._replace(history_issue_count=outcome_space.issue_count)
        extensions = SpaceExtensions.from_context(context)._replace(observation=observation)
        return make_action_codec(self.action, outcome_space, extensions)
