"""The schema of a training config. Field names are the keys of config files, and are stored in runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, JsonValue, PlainValidator, PrivateAttr, SerializeAsAny

from negenv.agents.networks import Activation
from negenv.agents.plugin_networks import NETWORKS
from negenv.config.env import EnvConfig
from negenv.config.scenarios import VariantCount
from negenv.envs.base import MAX_NUM_ENVS
from negenv.evaluation.suites import BASELINES
from negenv.learning.config.hyperparameters import (
    A2cConfig,
    AlgorithmConfig,
    DqnConfig,
    PositiveInteger,
    PpoConfig,
    SacConfig,
    Td3Config,
)
from negenv.learning.config.recipe import compute_path_ids, compute_recipe
from negenv.learning.inputs.digests import compute_input_digests
from negenv.market.base import MarketConfig
from negenv.market.registry import MARKET_KEY, get_config_class
from negenv.scenarios.issues import parse_number
from negenv.utils.schema import Integer, OneOrMore, Schema

LayerWidth = Annotated[Integer, Field(ge=1, le=8192)]

_BUILT_IN_NETWORKS = "perceptron", "per_value", "per_thread"

SECTION_BY_ALGORITHM = {
    "ppo": "ppo",
    "maskable_ppo": "ppo",
    "recurrent_ppo": "ppo",
    "a2c": "a2c",
    "sac": "sac",
    "td3": "td3",
    "dqn": "dqn",
}
"""The config section that holds each algorithm's hyperparameters."""


def list_unused_sections(algorithm: str) -> list[str]:
    """Return the hyperparameter sections that `algorithm` does not read."""
    return sorted(set(SECTION_BY_ALGORITHM.values()) - {SECTION_BY_ALGORITHM.get(algorithm)})


def _parse_boolean_string(value: Any) -> Any:
    return {"true": True, "false": False}.get(str(value).lower(), value)


def _parse_scalars(value: Any) -> Any:
    """YAML scalars arrive as text, and no schema gives the types of a plugin's options."""
    if isinstance(value, dict):
        return {key: _parse_scalars(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_parse_scalars(entry) for entry in value]
    if not isinstance(value, str) or not math.isfinite(number := parse_number(value)):
        return _parse_boolean_string(value)
    return int(value) if value.lstrip("+-").isdecimal() else number


def _validate_network_kind(value: Any) -> str:
    if value not in _BUILT_IN_NETWORKS:
        NETWORKS.require(str(value), other_choices=_BUILT_IN_NETWORKS)
    return str(value)


class TrainingEnvConfig(EnvConfig):
    variants: VariantCount = 256  # so that a policy cannot overfit one scenario


def _parse_env(value: Any) -> TrainingEnvConfig | MarketConfig:
    if isinstance(value, MarketConfig):
        return value
    if isinstance(value, dict) and MARKET_KEY in value:
        return get_config_class(value[MARKET_KEY]).model_validate(value)
    return TrainingEnvConfig.model_validate(value).with_negmas_defaults()


class NetworkConfig(Schema):
    kind: Annotated[str, BeforeValidator(_validate_network_kind)] = "perceptron"
    layers: tuple[LayerWidth, ...] = (64, 64)
    activation: Activation = "relu"
    log_std_init: float = Field(default=-0.7, ge=-10, le=2)
    log_std_final: float | None = Field(default=None, ge=-10, le=2)
    lstm_size: LayerWidth = 32
    informed_critic: bool = True  # an asymmetric critic, which reads privileged observations
    # The keyword arguments of a plugin's network.
    options: Annotated[dict[str, JsonValue], BeforeValidator(_parse_scalars)] = Field(default_factory=dict)

    @property
    def is_plugin(self) -> bool:
        return self.kind not in _BUILT_IN_NETWORKS

    def model_post_init(self, context: object) -> None:
        if self.options and not self.is_plugin:
            raise ValueError(f"options: only a plugin's network has options, not {self.kind!r}")


class SelfPlayConfig(Schema):
    share: float = Field(default=0, ge=0, lt=1)  # the fraction of envs whose opponent is a snapshot
    snapshots: Annotated[Integer, Field(ge=1, le=8)] = 1


class PopulationConfig(Schema):
    iterations: Annotated[Integer, Field(ge=1, le=100)] = 4  # each trains one member for `steps` steps
    members: OneOrMore[str] = ()  # the agents that the population starts with
    share: float = Field(default=0.5, gt=0, le=1)  # the fraction of envs whose opponent is a member
    episodes: PositiveInteger = 2000  # for each entry of the payoff matrix


class EvaluationConfig(Schema):
    every: PositiveInteger = 1_000_000  # in steps, summed over all envs
    episodes: PositiveInteger = 200  # against each opponent
    baselines: tuple[str, ...] = BASELINES


@dataclass(frozen=True)
class ConfigSource:
    """Where a config's values came from. It does not affect the equality of configs."""

    path: Path | None = field(default=None, compare=False)
    pool_paths: tuple[str, ...] = field(default=(), compare=False)
    # The dotted keys that the user set. A run's config.yaml has no `file_keys`, since negenv wrote it.
    file_keys: frozenset[str] = field(default=frozenset(), compare=False)
    overridden_keys: frozenset[str] = field(default=frozenset(), compare=False)


class TrainingConfig(Schema):
    """All settings of a training run. docs/training.md describes each key."""

    name: str = Field("run", pattern=r"^[^/\\]+$")
    description: str = ""
    algorithm: Literal["ppo", "a2c", "sac", "td3", "dqn", "maskable_ppo", "recurrent_ppo"] = "ppo"
    seed: Annotated[Integer, Field(ge=0, lt=2**32)] = 0
    device: str = "cpu"
    compile: Annotated[Literal["auto", True, False], BeforeValidator(_parse_boolean_string)] = "auto"
    steps: PositiveInteger = 5_000_000
    num_envs: Annotated[Integer, Field(ge=1, le=MAX_NUM_ENVS)] = 2048
    init_from: str | None = None  # a saved policy whose actor is fine-tuned
    env: SerializeAsAny[Annotated[TrainingEnvConfig | MarketConfig, PlainValidator(_parse_env)]] = Field(
        default_factory=TrainingEnvConfig
    )
    network: NetworkConfig = NetworkConfig()
    ppo: PpoConfig = PpoConfig()
    a2c: A2cConfig = A2cConfig()
    sac: SacConfig = SacConfig()
    td3: Td3Config = Td3Config()
    dqn: DqnConfig = DqnConfig()
    self_play: SelfPlayConfig = SelfPlayConfig()
    curriculum: float = Field(default=0, ge=0, le=2)
    population: PopulationConfig | None = None
    evaluation: EvaluationConfig = EvaluationConfig()
    _source: ConfigSource = PrivateAttr(default_factory=ConfigSource)

    @property
    def source(self) -> ConfigSource:
        return self._source

    @property
    def hyperparameters(self) -> AlgorithmConfig:
        """The section of the selected algorithm."""
        return getattr(self, SECTION_BY_ALGORITHM[self.algorithm])

    @property
    def is_ppo_variant(self) -> bool:
        return SECTION_BY_ALGORITHM[self.algorithm] == "ppo"

    @property
    def is_on_policy(self) -> bool:
        return self.is_ppo_variant or self.algorithm == "a2c"

    @property
    def minibatch_size(self) -> int:
        """`ppo.batch_size`, limited to the size of a rollout."""
        return min(self.ppo.batch_size, self.num_envs * self.ppo.n_steps)

    @property
    def use_asymmetric_critic(self) -> bool:
        return self.algorithm == "ppo" and self.network.informed_critic

    @property
    def recipe(self) -> str:
        """A hash that runs share if they differ only in their seeds. Files count by content, not by path."""
        document = self.to_document()
        return self.compute_recipe(compute_path_ids(document, compute_input_digests(document)))

    def compute_recipe(self, path_ids: Sequence[str]) -> str:
        """Return the recipe with `path_ids` substituted for the config's paths."""
        return compute_recipe(self.to_document(), self.to_document(exclude_defaults=True), path_ids)

    def to_document(self, exclude_defaults: bool = False) -> dict[str, Any]:
        """Return the config as plain data, without the sections of other algorithms."""
        unused_sections = set(list_unused_sections(self.algorithm))
        return self.model_dump(
            mode="json", by_alias=True, exclude=unused_sections, exclude_defaults=exclude_defaults
        )

    def model_post_init(self, context: object) -> None:
        if self.env.split not in ("train", "all"):
            raise ValueError(
                f"env.split: training uses 'train' or 'all', not {self.env.split!r}, which is held out "
                "for evaluation"
            )
        if isinstance(self.env, MarketConfig):
            self._validate_market_options()
        elif self.network.kind == "per_thread":
            raise ValueError(
                "network.kind: per_thread acts in the threads of a market, but env.market is unset"
            )
        elif self.env.offers_in_info:
            raise ValueError("env.offers_in_info: training does not read the offers in `info`. Remove it")
        for section in list_unused_sections(self.algorithm):
            if section in self.model_fields_set:
                raise ValueError(f"{section}: {self.algorithm} does not read this section. Remove it")
        if self.num_envs * self.ppo.n_steps < 2:
            raise ValueError("ppo.n_steps: num_envs * ppo.n_steps should be at least 2, not 1")
        if self.curriculum and not self.evaluation.baselines:
            raise ValueError(
                f"curriculum: {self.curriculum:g} weights opponents by the gap to the best baseline, "
                "but evaluation.baselines is empty. Name at least one"
            )
        if self.population is not None:
            self._validate_symmetric_game()
        if self.network.kind == "per_value" and isinstance(self.env, EnvConfig):
            self._validate_per_value_options(self.env)

    def _validate_market_options(self) -> None:
        bilateral_keys = {
            "self_play": self.self_play.share,
            "curriculum": self.curriculum,
            "population": self.population,
            "network.kind: per_value": self.network.kind == "per_value",
        }
        for key, is_set in bilateral_keys.items():
            if is_set:
                raise ValueError(f"{key}: this applies to bilateral negotiations, not to a market. Remove it")
        if self.network.kind == "per_thread" and self.algorithm != "ppo":
            raise ValueError(f"network.kind: per_thread needs algorithm=ppo, not {self.algorithm}")

    def _validate_symmetric_game(self) -> None:
        for key in ("role", "seat", "intermediary", "reward"):
            value = getattr(self.env, key)
            if value != EnvConfig.model_fields[key].default:
                raise ValueError(
                    f"population: the members play each other in both roles and turn orders, for their "
                    f"payoffs, so env.{key} cannot be {value!r}"
                )

    def _validate_per_value_options(self, env: EnvConfig) -> None:
        if self.algorithm != "ppo" or env.action != "offer":
            raise ValueError(
                "network.kind: per_value needs algorithm=ppo and env.action=offer, "
                f"not algorithm={self.algorithm} and env.action={env.action}"
            )
        if env.observation != "default":
            raise ValueError(
                f"network.kind: per_value reads the default observation, not {env.observation!r}"
            )
        if env.protocol != "alternating" or env.observe_market:
            raise ValueError(
                "network.kind: per_value trains with env.protocol=alternating and env.observe_market=False, "
                f"not {env.protocol} and {env.observe_market}. The trained policy plays any protocol"
            )
