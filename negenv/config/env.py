"""The complete configuration of an environment, as users write it."""

from pathlib import Path
from typing import Any, Self

from negenv.agents.loading import is_negmas_agent
from negenv.config.episode import BrokerMode, EpisodeConfig
from negenv.config.learner import LearnerInterfaceConfig
from negenv.config.opponents import OpponentPoolConfig
from negenv.config.resolved import ResolvedEnvConfig
from negenv.config.scenarios import ScenarioConfig
from negenv.scenarios.sources.base import ScenarioSource
from negenv.scenarios.sources.loading import RANDOM_SCENARIO_NAME
from negenv.scenarios.sources.price_projection import project_onto_price
from negenv.spaces.rewards import Reward
from negenv.strategies.batching.pool import PoolEntry
from negenv.utils import resources

_FIRST_LEG_ROLES: dict[BrokerMode, str] = {"buy_first": "0", "sell_first": "1"}
_KEYS_FIXED_FOR_INTERMEDIARY = ("protocol", "role", "reward", "reservations")
NEGMAS_SCENARIO_SIZES = {"issues": (3, 5), "values": (3, 6)}
"""The default size of random scenarios if a NegMAS negotiator plays, since it enumerates the outcomes."""


# pydantic orders the fields from the last base class to the first, and stored configs have that order.
class EnvConfig(LearnerInterfaceConfig, OpponentPoolConfig, ScenarioConfig, EpisodeConfig):
    """All options of an environment. The groups are base classes, so keywords and YAML keys are flat."""

    intermediary: BrokerMode | None = None

    @classmethod
    def parse(cls, data: Any) -> Self:
        config = super().parse(data)
        return config.with_negmas_defaults()

    def with_negmas_defaults(self) -> Self:
        if not self.is_random or not any(is_negmas_agent(opponent.agent) for opponent in self.opponents):
            return self
        return self.model_copy(
            update={
                key: size for key, size in NEGMAS_SCENARIO_SIZES.items() if key not in self.model_fields_set
            }
        )

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        if self.intermediary is None:
            return
        for key in _KEYS_FIXED_FOR_INTERMEDIARY:
            value = getattr(self, key)
            if value != EnvConfig.model_fields[key].default:
                raise ValueError(f"{key}: it cannot be set for an intermediary, but is {value!r}")

    @property
    def episode(self) -> EpisodeConfig:
        """The episode rules. For an intermediary, they are those of the first leg."""
        if self.intermediary is None:
            return self
        return self.model_copy(update={"role": _FIRST_LEG_ROLES[self.intermediary]})

    def build_scenario_source(self) -> ScenarioSource:
        """Return the scenarios of `split`. An intermediary negotiates only their price issue."""
        source = super().build_scenario_source()
        return source if self.intermediary is None else project_onto_price(source)

    def resolve(self) -> ResolvedEnvConfig:
        """Load the scenarios and the opponents. Raise `NegenvError` if they are incompatible."""
        scenarios = self.build_scenario_source()
        agents = self.load_batched_opponents(scenarios, self.protocol)
        pool_entries = [
            PoolEntry(name, agent, opponent.weight)
            for opponent, (name, agent) in zip(self.opponents, agents.items(), strict=True)
        ]
        return ResolvedEnvConfig(
            scenarios=scenarios,
            opponents=pool_entries,
            episode=self.episode,
            action=self.action,
            reward=Reward(self.reward, self.reward_mix),
            observe_market=self.observe_market,
            intermediary=self.intermediary,
            observation=self.build_observation_spec(),
            offers_in_info=self.offers_in_info,
        )


_RESOURCE_KINDS_BY_KEY = {
    "scenario": "scenario",
    "opponents": "agent",
    "agent": "agent",
    "baselines": "agent",
    "tuned": "agent",
    "init_from": "agent",
    "members": "agent",
    "trace": "trace",
}
"""The keys of config and suite files whose values may be paths."""


def resolve_relative_paths(node: Any, base_directory: Path, resource_kind: str | None = None) -> Any:
    """Return the document `node` with absolute paths, so that it is independent of the working directory.

    A value is changed only if it is not a built-in name and exists relative to `base_directory`.
    `resource_kind` is the kind of resource that `node` names, if any.
    """
    if isinstance(node, dict):
        # `tuned` may map role names to agents, whereas an opponent entry has the key `agent`.
        has_role_keys = resource_kind is not None and "agent" not in node
        kinds = dict.fromkeys(node, resource_kind) if has_role_keys else _RESOURCE_KINDS_BY_KEY
        return {
            key: resolve_relative_paths(value, base_directory, kinds.get(key)) for key, value in node.items()
        }
    if isinstance(node, list):
        return [resolve_relative_paths(entry, base_directory, resource_kind) for entry in node]
    if resource_kind is None or not isinstance(node, str):
        return node
    reserved_names = (
        *resources.list_files(resource_kind),
        *resources.list_files("pool"),
        RANDOM_SCENARIO_NAME,
        "",
    )
    path = base_directory / node
    return str(path.resolve()) if node not in reserved_names and path.exists() else node
