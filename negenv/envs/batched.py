"""The vectorized environment, with tensors in and out. The Gymnasium and SB3 environments wrap it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, Unpack

import torch
from torch import Tensor

from negenv.agents.policy import Policy
from negenv.compiler.adaptive import AdaptiveExecutor
from negenv.compiler.settings import CompileChoice
from negenv.config.keywords import EnvOptions, resolve_options
from negenv.config.resolved import ResolvedEnvConfig
from negenv.envs.base import MAX_NUM_ENVS, MIN_ENVS_TO_COMPILE_AT_ONCE, BaseBatchedEnv
from negenv.envs.stepping.broker_dynamics import BrokerDynamics
from negenv.envs.stepping.dynamics import EnvDynamics, EnvState, LatestOffers, StepOutput
from negenv.envs.stepping.hosted_stepper import HostedStepper
from negenv.envs.stepping.padding import EnvPadding
from negenv.envs.stepping.stepper import EnvStepper
from negenv.errors import NegenvError
from negenv.kernel import random
from negenv.kernel.context import with_default_torch_settings
from negenv.kernel.pytree import clone_batched_tensors
from negenv.kernel.requirements import Requirement
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.base import ScenarioSource
from negenv.simulation.episode_choices import RESET_OPTION_KEYS, parse_reset_options
from negenv.simulation.plugin_guard import PluginGuard
from negenv.simulation.sampler import Episode, EpisodeSampler, get_episode_scenario
from negenv.spaces.observations.features import PRIVILEGED_FEATURE_COUNT
from negenv.spaces.plugin_outputs import validate_finite
from negenv.strategies.batching.pool import NegotiatorPool, PoolEntry
from negenv.utils.device import resolve_device
from negenv.utils.schema import validate_integer

_MAX_TABLE_ELEMENTS = 1 << 31


class BatchedEnv(BaseBatchedEnv[EnvState]):
    """A batch of negotiations. A step is the agent's turn and the opponent's, and the reward is terminal.

    Args:
        num_envs: The batch size B.
        device: Holds the state and every returned tensor.
        compile: True waits for compiled code, "auto" steps eagerly until it is ready, and False needs none.
        **options: The scenario, opponents, action mode, reward and episode options.

    Raises:
        NegenvError: If an argument is invalid.
    """

    reset_option_keys: ClassVar[Sequence[str]] = RESET_OPTION_KEYS

    def __init__(
        self,
        num_envs: int = 1,
        device: str | torch.device = "cpu",
        compile: CompileChoice = "auto",
        **options: Unpack[EnvOptions],
    ) -> None:
        self._initialize(resolve_options(options, "num_envs"), num_envs, device, compile)

    @classmethod
    def from_config(
        cls, config: ResolvedEnvConfig, num_envs: int, device: str | torch.device, compile: CompileChoice
    ) -> Self:
        """Create an environment from options that are already validated and resolved."""
        env = cls.__new__(cls)
        env._initialize(config, num_envs, device, compile)
        return env

    @with_default_torch_settings
    def _initialize(
        self, config: ResolvedEnvConfig, num_envs: int, device: str | torch.device, compile: CompileChoice
    ) -> None:
        num_envs = validate_num_envs(num_envs, config.scenarios)
        self._initialize_spaces(config.codec, num_envs, resolve_device(device), config.flattens_observations)
        self.config = config
        self.scenarios = config.scenarios
        # Training appends the opponent's private values and identity to each observation, for its critic.
        if config.use_asymmetric_critic:
            self.privileged_size = PRIVILEGED_FEATURE_COUNT + len(config.opponents)
        self.has_offers_in_info = config.offers_in_info
        self._compile = compile

        self._opponents = self._build_pool(config.opponents)
        self.opponent_names = self._opponents.names
        self._sampler = EpisodeSampler.from_source(
            config.scenarios, config.episode, self.device, self._get_requirements()
        )
        self._uses_plugins = config.reward.is_plugin or bool(self.codec.plugin_groups)
        is_tiled = self.device.type == "cpu" and self.num_envs > 1
        padding = EnvPadding(self._opponents, self.num_envs) if is_tiled else None
        self._executor = AdaptiveExecutor(
            compile,
            self.device,
            is_large=self.num_envs >= MIN_ENVS_TO_COMPILE_AT_ONCE,
            padding=padding,
            guard=PluginGuard(self._list_guarded_agents(), self._sampler, self.codec, config.reward),
        )
        stepper_class = HostedStepper if self._opponents.hosted_members else EnvStepper
        self._stepper: EnvStepper[EnvDynamics] = stepper_class(
            self._create_dynamics(config), self._executor, padding
        )

    @property
    def has_hosted_opponents(self) -> bool:
        return bool(self._opponents.hosted_members)

    @property
    def opponent_entries(self) -> Sequence[PoolEntry]:
        return self.config.opponents

    @property
    def episode(self) -> Episode:
        """The full state of each episode, including private values. The next step may overwrite it."""
        return self._state.episode

    @with_default_torch_settings
    def validate_reset_options(
        self, options: Mapping[str, Any] | None, extra_keys: Sequence[str] = ()
    ) -> None:
        super().validate_reset_options(options, extra_keys)
        if options:
            parse_reset_options(options, self.config, torch.zeros(2, self.num_envs, dtype=torch.int32))

    @with_default_torch_settings
    def get_latest_offers(self) -> LatestOffers:
        """Return each party's latest offer in the current episodes."""
        self._require_reset()
        return self._executor.run(self._dynamics.get_latest_offers)

    @with_default_torch_settings
    def legal_moves(self) -> Tensor:
        """Return whether the agent may offer, accept, withdraw, reject, solicit or add an issue [B, 6].

        `dsl_removal` has a seventh column, for a removal, and `ws_partial` an eighth, for a partial offer.
        """
        self._require_reset()
        return self._executor.run(self._dynamics.compute_legal_moves)

    def get_scenario(self, env_index: int) -> Scenario:
        """Return one environment's scenario, with this episode's reservation values and discounts."""
        return get_episode_scenario(self.scenarios, self.episode, env_index)

    @with_default_torch_settings
    def get_current_opponents(self) -> list[str]:
        """Return the name of each environment's opponent."""
        indices = self._dynamics.get_opponent_indices(self.episode, self._state.opponent_memory)
        return [self.opponent_names[index] for index in indices.tolist()]

    def set_opponents(self, opponents: Sequence[PoolEntry]) -> None:
        """Replace the opponents from the next `set_rng_keys` on.

        After the first `set_rng_keys`, only the sampling weights and the networks' parameters may differ.
        """
        self._opponents = self._build_pool(opponents)
        if not self._has_rng_keys:
            self._stepper.dynamics = replace(self._dynamics, opponents=self._opponents)

    @property
    def _dynamics(self) -> EnvDynamics:
        return self._stepper.dynamics

    def _create_dynamics(self, config: ResolvedEnvConfig) -> EnvDynamics:
        arguments = self._opponents, self.codec, config.reward, config.use_asymmetric_critic
        if config.intermediary is None:
            return EnvDynamics(*arguments)
        return BrokerDynamics(*arguments, config.intermediary)

    def _init_state(self, keys: Tensor) -> EnvState:
        return self._dynamics.init_state(self._sampler, keys, self._opponents)

    def _get_requirements(self) -> Requirement:
        return self._opponents.requirements | (
            Requirement.PRICE if self.config.intermediary else Requirement.NONE
        )

    def _list_guarded_agents(self) -> Sequence[PoolEntry]:
        return self.config.opponents

    def _build_pool(self, opponents: Sequence[PoolEntry]) -> NegotiatorPool:
        # A plugin's network may not be traceable, and a host can report what compiled code cannot.
        entries = [
            entry._replace(agent=entry.agent.to_model_agent())
            if isinstance(entry.agent, Policy) and entry.agent.uses_plugins
            else entry
            for entry in opponents
        ]
        use_blocks = False if self.config.samples_opponents_per_episode else None  # None: by batch size
        return NegotiatorPool(entries, self.num_envs, use_blocks)

    def _convert_info(self, info: Mapping[str, Any]) -> dict[str, Any]:
        converted = super()._convert_info(info)
        if self.has_offers_in_info:
            converted["offer"], converted["opponent_offer"], *_ = self.get_latest_offers()
        return converted

    def _finish_step(self, output: StepOutput) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        if self._uses_plugins and output.reward.is_cpu:  # On a GPU, these checks would synchronize.
            self.codec.validate_observation(output.observation)
            validate_finite(output.reward, self.config.reward.description)
        return super()._finish_step(output)

    def _finish_reset(self) -> Tensor:
        observation = super()._finish_reset()
        if self._uses_plugins and observation.is_cpu:
            self.codec.validate_observation(observation)
        return observation

    def _reset_with_options(self, reset_modes: Tensor, options: Mapping[str, Any]) -> None:
        state = self._state
        choices = parse_reset_options(
            options, self.config, random.fold_in(state.rng_key, state.episode_count)
        )
        if choices.opponent_index is not None and self._opponents.layout.blocks is not None:
            if len(self.opponent_names) == 1:
                choices = choices._replace(opponent_index=None)
            else:
                self._remove_blocks(reset_modes)
        self._stepper.reset_with_choices(reset_modes, choices)

    def _remove_blocks(self, reset_modes: Tensor) -> None:
        """Let every environment face every opponent from now on. Each continues its sequence of episodes."""
        if not reset_modes.all():
            raise NegenvError(
                "reset option 'opponent': in a batch this large, each environment has a fixed opponent until "
                "a reset of all environments has this option"
            )
        state = clone_batched_tensors(self._state)
        config = self.config._replace(samples_opponents_per_episode=True)
        self._initialize(config, self.num_envs, self.device, self._compile)
        self.set_rng_keys(state.rng_key)
        self._executor.load(self._state._replace(episode_count=state.episode_count))


def validate_num_envs(num_envs: int, scenarios: ScenarioSource, threads_per_env: int = 1) -> int:
    """Return `num_envs`. Raise `NegenvError` unless the tables of that many environments can be indexed."""
    num_envs = validate_integer("num_envs", num_envs, 1, MAX_NUM_ENVS // threads_per_env)
    max_num_envs = _MAX_TABLE_ELEMENTS // (scenarios.tables.max_table_size * threads_per_env)
    if num_envs > max_num_envs:
        raise NegenvError(
            f"num_envs should be at most {max_num_envs:,} for scenarios this large, not {num_envs:,}"
        )
    return num_envs
