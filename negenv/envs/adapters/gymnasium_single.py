"""A single negotiation or market as a Gymnasium environment."""

from collections.abc import Callable
from typing import Any, Self

import gymnasium
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from negenv.envs.action_validation import batch_single_action
from negenv.envs.adapters.info import build_offer_arrays, build_terminal_info_lists
from negenv.envs.adapters.info_conversion import convert_offer, register_array_conversions
from negenv.envs.adapters.rendering import RENDER_MODES, TranscriptRecorder
from negenv.envs.adapters.seeding import sample_rng_keys
from negenv.envs.base import BaseBatchedEnv
from negenv.envs.batched import BatchedEnv
from negenv.errors import NegenvError
from negenv.scenarios.scenario import Scenario
from negenv.utils.schema import validate_integer


class SingleEnv[Batch: BaseBatchedEnv[Any]](gymnasium.Env[Any, Any]):
    """Wraps a batch of size 1."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": 1}  # noqa: RUF012

    def __init__(self, batched_env: Batch, render_mode: str | None) -> None:
        self.batched_env = batched_env
        self.observation_space = self.batched_env.single_observation_space
        self.action_space = self.batched_env.single_action_space
        self.render_mode = render_mode
        self._recorder = TranscriptRecorder(self.batched_env, render_mode)
        self._seeding_generator: np.random.Generator | None = None  # the source of the batch's RNG key
        self._is_running = False
        register_array_conversions()

    @property
    def observation_names(self) -> tuple[str, ...] | dict[str, tuple[str, ...]]:
        """See `BatchedEnv.observation_names`."""
        return self.batched_env.observation_names

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start the next episode. `options` and the errors are those of `BatchedEnv.reset`."""
        self.batched_env.validate_reset_options(options)
        super().reset(seed=None if seed is None else validate_integer("seed", seed, 0))
        if self._seeding_generator is not self.np_random:
            self._seeding_generator = self.np_random
            self.batched_env.set_rng_keys(sample_rng_keys([self.np_random]))
        observation = self.batched_env.reset_all_envs(options=options)
        self._recorder.record_resets(np.ones(1, dtype=bool))
        self._is_running = True
        return self.batched_env.observation_layout.unflatten(
            observation.cpu().numpy()[0]
        ), self._build_offer_info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Run one round. Raise `NegenvError` if `action` is invalid or no episode is in progress."""
        if not self._is_running:
            raise NegenvError("no episode is in progress: call reset() first")
        actions = batch_single_action(action, self.action_space)
        reward, terminated, batch_info = self.batched_env.step_without_reset(actions, copy=False)
        self._recorder.record_round()
        self._is_running = not terminated.item()
        observation = batch_info["terminal_observation"].cpu().numpy()[0].copy()
        info = {} if self._is_running else self._build_terminal_info(batch_info)
        info |= self._build_offer_info()
        return (
            self.batched_env.observation_layout.unflatten(observation),
            reward.item(),
            not self._is_running and not self.batched_env.ends_by_truncation,
            not self._is_running and self.batched_env.ends_by_truncation,
            info,
        )

    def action_masks(self) -> NDArray[np.bool_]:
        """See `BatchedEnv.action_masks`."""
        return self.batched_env.action_masks().cpu().numpy()[0]

    def render(self) -> Any:
        renderings = self._recorder.render()
        return None if renderings is None else renderings[0]

    def call_function[Result](self, function: Callable[[Self], Result]) -> Result:
        """Return `function(self)`. Through `env_method`, this runs `function` in a `SubprocVecEnv` worker."""
        return function(self)

    def _build_offer_info(self) -> dict[str, Any]:
        arrays = build_offer_arrays(self.batched_env)
        return {key: None if offer is None else convert_offer(offer) for key, (offer,) in arrays.items()}

    def _build_terminal_info(self, batch_info: dict[str, Tensor]) -> dict[str, Any]:
        lists = build_terminal_info_lists(self.batched_env, batch_info, np.zeros(1, dtype=np.intp))
        info = {key: values[0] for key, values in lists.items()}
        if info.get("agreement") is not None:
            info["agreement"] = convert_offer(info["agreement"])
        if info.get("agreements") is not None:
            info["agreements"] = list(map(dict, info["agreements"]))
        return info


class NegotiationEnv(SingleEnv[BatchedEnv]):
    """One bilateral negotiation. The deadline is part of the task, so episodes are never truncated."""

    @property
    def scenario(self) -> Scenario:
        """The scenario of the current episode."""
        return self.batched_env.get_scenario(0)

    def legal_moves(self) -> NDArray[np.bool_]:
        """See `BatchedEnv.legal_moves`."""
        return self.batched_env.legal_moves().cpu().numpy()[0]


class MarketEnv(SingleEnv[BaseBatchedEnv[Any]]):
    """One market. It has no transcript to render."""

    metadata = {"render_modes": []}  # noqa: RUF012
