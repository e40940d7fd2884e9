"""What the bilateral environment and the markets share: seeding, stepping and autoreset of a batch."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, cast

import torch
from torch import Tensor

from negenv.compiler.adaptive import AdaptiveExecutor
from negenv.envs.action_validation import ActionValidator
from negenv.envs.stepping.dynamics import ResetMode, StepOutput
from negenv.envs.stepping.stepper import EnvStepper
from negenv.errors import NegenvError
from negenv.kernel import random
from negenv.kernel.context import with_default_torch_settings
from negenv.scenarios.sources.base import ScenarioSource
from negenv.simulation.episode_choices import validate_reset_options
from negenv.spaces.actions.base import ActionCodec
from negenv.spaces.observations.layout import Observation
from negenv.strategies.batching.pool import PoolEntry
from negenv.utils.schema import validate_integer

MAX_NUM_ENVS = 1 << 24
"""Environment indices are float32, which represents integers exactly up to this value."""
MIN_ENVS_TO_COMPILE_AT_ONCE = 1024
_SEED_BITS = 63
_RNG_LABEL = "env"
"""Part of every seeded result, so its value must not change."""


class BaseBatchedEnv[State](ABC):
    """The interface on which the Gymnasium and SB3 adapters, and training, are built.

    `State` is a named tuple with the fields `rng_key` [2, B] and `episode_count` [B].

    Attributes:
        ends_by_truncation: Whether the end of an episode is a time limit, and not part of the task.
        privileged_size: The number of features for a critic that follow each flat observation.
    """

    reset_option_keys: ClassVar[Sequence[str]] = ()
    _extra_observation_size: ClassVar[int] = 0  # columns that a subclass's dynamics append

    ends_by_truncation = False
    has_offers_in_info = False
    privileged_size = 0
    scenarios: ScenarioSource
    _executor: AdaptiveExecutor[State]
    _stepper: EnvStepper[Any]

    def _initialize_spaces(
        self, codec: ActionCodec, num_envs: int, device: torch.device, flattens_observations: bool = False
    ) -> None:
        self.codec = codec
        self.num_envs = num_envs
        self.device = device
        self.single_action_space = codec.action_space
        layout = codec.observation_layout
        self.observation_layout = layout.flattened if flattens_observations else layout
        self.single_observation_space = self.observation_layout.space
        self.all_envs_mask = torch.ones(num_envs, device=device)
        self._action_validator = ActionValidator(codec, num_envs, device)
        self._has_rng_keys = False

    @property
    def observation_names(self) -> tuple[str, ...] | dict[str, tuple[str, ...]]:
        """The name of each entry on the last axis of an observation or, for a `Dict` space, of each group."""
        return self.codec.observation_names

    @property
    def compiled(self) -> bool:
        """Whether steps currently run compiled code."""
        return self._executor.is_compiled

    @property
    def has_hosted_opponents(self) -> bool:
        """Whether an opponent decides in Python, so that each step synchronizes the device."""
        return False

    @property
    @abstractmethod
    def opponent_entries(self) -> Sequence[PoolEntry]:
        """The configured opponents, with their names and weights."""

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> Observation[Tensor]:
        """Start an episode in every environment.

        Args:
            seed: Without one, each environment continues its sequence of episodes.
            options: Any of `scenario`, `opponent`, `role`, `seat` and `rounds`, for these episodes only. Each
                is one value, or a list with one for each environment. A market takes none.

        Returns:
            The observations, with the batch as the first axis.

        Raises:
            NegenvError: If `seed` or `options` is invalid.
        """
        return self._unflatten(self.reset_all_envs(seed, options))

    def step(self, action: Any) -> tuple[Observation[Tensor], Tensor, Tensor, dict[str, Any]]:
        """Run one round, with same-step autoreset.

        Args:
            action: A tensor or array with one action for each environment.

        Returns:
            The observations, rewards, termination flags and `info`. For a terminated environment, the
            observation belongs to the next episode and `info` to the one that ended.

        Raises:
            NegenvError: If `action` is invalid, or `reset` has not been called.
        """
        observation, reward, terminated, info = self.step_with_autoreset(action, self.all_envs_mask)
        return self._unflatten(observation), reward, terminated, self._convert_info(info)

    # The next four methods serve the adapters, and return flat observations [B, F].

    @with_default_torch_settings
    def reset_all_envs(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> Tensor:
        """Like `reset`."""
        self.validate_reset_options(options)
        if seed is not None or not self._has_rng_keys:
            seed = secrets.randbits(_SEED_BITS) if seed is None else validate_integer("seed", seed, 0)
            env_indices = torch.arange(self.num_envs, device=self.device)
            self.set_rng_keys(random.make_keys(env_indices, _RNG_LABEL, seed))
        self._action_validator.clear_error()
        return self.reset_envs(self.all_envs_mask, options)

    @with_default_torch_settings
    def step_with_autoreset(
        self, action: Any, autoreset_mask: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, dict[str, Tensor]]:
        """Like `step`, but a terminated environment is reset only if it is set in `autoreset_mask` [B]."""
        output = self._stepper.step_and_reset(self._prepare_step(action), autoreset_mask.float())
        reward, terminated, info = self._finish_step(output)
        return self._finish_reset(), reward, terminated, info

    @with_default_torch_settings
    def step_without_reset(self, action: Any, copy: bool = True) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """Run one round, and return the rewards, termination flags and `info`.

        The observations are `info["terminal_observation"]`. A terminated environment stays as it is until it
        is reset. Without `copy`, the tensors are read-only, and the next call may overwrite them.
        """
        return self._finish_step(self._stepper.step(self._prepare_step(action), copy))

    @with_default_torch_settings
    def reset_envs(self, mask: Tensor, options: Mapping[str, Any] | None = None) -> Tensor:
        """Start the next episode in the environments in `mask` [B], and return all observations."""
        self._require_reset()
        reset_modes = mask * float(ResetMode.ALWAYS)
        if options:
            self._reset_with_options(reset_modes, options)
        else:
            self._stepper.reset(reset_modes)
        return self._finish_reset()

    def validate_reset_options(
        self, options: Mapping[str, Any] | None, extra_keys: Sequence[str] = ()
    ) -> None:
        """Raise `NegenvError` for invalid `options`, before seeding discards the current episodes."""
        validate_reset_options(options, [*self.reset_option_keys, *extra_keys])

    @with_default_torch_settings
    def action_masks(self) -> Tensor:
        """Return the legal actions in MaskablePPO's layout. Raise `NegenvError` if actions are continuous."""
        if not self.codec.nvec:
            raise NegenvError(
                f"action={self.codec.name!r} is continuous here and has no masks. Use action='tactic'"
            )
        self._require_reset()
        return cast(Tensor, self._executor.run(self._stepper.dynamics.compute_action_masks)).contiguous()

    @with_default_torch_settings
    def set_rng_keys(self, keys: Tensor) -> None:
        """Seed every environment from its key in `keys` [2, B]. The caller must then reset all of them."""
        self._stepper.load(self._init_state(keys.to(self.device)), self._action_validator.create_example())
        observation_size = self.codec.feature_count + self.privileged_size + self._extra_observation_size
        self._stepper.observation = torch.zeros(self.num_envs, observation_size, device=self.device)
        self._has_rng_keys = True

    @with_default_torch_settings
    def reseed_envs(self, env_indices: Sequence[int], keys: Tensor) -> None:
        """Seed the environments `env_indices` from `keys` [2, K], from their next episode on."""
        state: Any = self._state
        rng_key = state.rng_key.clone()
        rng_key[:, list(env_indices)] = keys.to(self.device)
        episode_count = state.episode_count.clone()
        episode_count[list(env_indices)] = 0
        self._executor.load(state._replace(rng_key=rng_key, episode_count=episode_count))

    @property
    def _state(self) -> State:
        self._require_reset()
        return cast(State, self._executor.state)

    def _require_reset(self) -> None:
        if not self._has_rng_keys:
            raise NegenvError("the environment has no episodes: call reset() first")

    @abstractmethod
    def _init_state(self, keys: Tensor) -> State:
        """Return a state with placeholder episodes, for the RNG `keys` [2, B]."""

    def _reset_with_options(self, reset_modes: Tensor, options: Mapping[str, Any]) -> None:
        """A subclass that has `reset_option_keys` applies them here."""
        self.validate_reset_options(options)

    def _unflatten(self, observation: Tensor) -> Observation[Tensor]:
        return self.observation_layout.unflatten(observation)

    def _convert_info(self, info: Mapping[str, Any]) -> dict[str, Any]:
        return {**info, "terminal_observation": self._unflatten(info["terminal_observation"])}

    def _prepare_step(self, action: Any) -> Tensor:
        self._require_reset()
        return self._action_validator.validate(action)

    def _finish_step(self, output: StepOutput) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        info = output.terminal_stats._asdict()
        if output.episode_info is not None:
            info |= output.episode_info._asdict()
        info["terminal_observation"] = output.observation
        return output.reward, output.terminated, info

    def _finish_reset(self) -> Tensor:
        return self._stepper.observation
