"""A `BatchedEnv` as a Stable-Baselines3 `VecEnv`."""

import gc
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn
from torch import Tensor

from negenv.envs.adapters.info import build_offer_arrays, build_terminal_info_lists
from negenv.envs.adapters.rendering import RENDER_MODES, TranscriptRecorder
from negenv.envs.adapters.seeding import make_rng_keys
from negenv.envs.base import BaseBatchedEnv
from negenv.errors import NegenvError
from negenv.simulation.episode_choices import validate_reset_options
from negenv.utils.schema import validate_integer


class NegotiationVecEnv(VecEnv):
    """The `VecEnv` methods return only the actor's observation, which lies in `observation_space`.

    Attributes:
        step_callbacks: Callbacks that receive each step's termination flags and `info` as tensors.
        last_observation: The last observation on the device, flat and followed by any privileged features.
        terminal_observation: The same before the autoreset of the last `step_tensors`.
    """

    def __init__(self, batched_env: BaseBatchedEnv[Any], render_mode: str | None = None) -> None:
        self.batched_env = batched_env
        self.render_mode = render_mode
        self.step_callbacks: list[Callable[[Tensor, dict[str, Tensor]], None]] = []
        self.last_observation = torch.empty(0)
        self.terminal_observation = torch.empty(0)
        self._recorder = TranscriptRecorder(batched_env, render_mode)
        self._episode_lengths = np.zeros(batched_env.num_envs, dtype=int)
        self._episode_returns = np.zeros(batched_env.num_envs, dtype=np.float32)
        self._reset_choices: dict[str, Any] | None = None
        self._actions: Any = None
        # The caller usually still holds the previous step's infos, so only older ones can be freed.
        self._recent_infos: deque[list[dict[str, Any]]] = deque(maxlen=2)
        super().__init__(
            batched_env.num_envs, batched_env.single_observation_space, batched_env.single_action_space
        )
        self.metadata = {"render_modes": RENDER_MODES}

    @property
    def observation_names(self) -> tuple[str, ...] | dict[str, tuple[str, ...]]:
        """See `BatchedEnv.observation_names`."""
        return self.batched_env.observation_names

    def reset(self) -> Any:
        if self._seeds[0] is not None:
            self.batched_env.set_rng_keys(make_rng_keys(self._seeds))
        self._reset_seeds()
        self.last_observation = self.batched_env.reset_all_envs(options=self._reset_choices)
        self._reset_choices = None
        self._episode_lengths[:] = 0
        self._episode_returns[:] = 0
        self.reset_infos = [{} for _ in range(self.num_envs)]
        self._add_offers(self.reset_infos)
        self._recorder.record_resets(np.ones(self.num_envs, dtype=bool))
        return self.batched_env.observation_layout.unflatten(
            self._get_actor_observation(self.last_observation)
        )

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        return super().seed(None if seed is None else validate_integer("seed", seed, 0))

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        """Queue the options of `BatchedEnv.reset` for the next `reset`: for all environments, or for each."""
        if isinstance(options, list):
            for env_options in options:
                validate_reset_options(env_options)
            keys = {key for env_options in options for key in env_options or ()}
            options = {key: [(env_options or {}).get(key) for env_options in options] for key in keys}
        self.batched_env.validate_reset_options(options)
        self._reset_choices = deepcopy(options)

    def set_rng_keys(self, keys: Tensor) -> None:
        """Seed each environment from its key in `keys` [2, B], and discard the seeds that `seed` queued."""
        self._reset_seeds()
        self.batched_env.set_rng_keys(keys)

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        reward, terminated, batch_info = self._step(self._actions)
        rewards = reward.cpu().numpy()
        dones = terminated.cpu().numpy()
        infos = self._build_infos(batch_info, rewards, np.flatnonzero(dones))
        self._add_offers(infos)
        observations = self._get_actor_observation(self.last_observation)
        return self.batched_env.observation_layout.unflatten(observations), rewards, dones, infos

    def step_tensors(self, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Step on the device, and return the full observations, the rewards and the termination flags."""
        reward, terminated, batch_info = self._step(actions)
        self.terminal_observation = batch_info["terminal_observation"]
        return self.last_observation, reward, terminated

    def action_masks(self) -> NDArray[np.bool_]:
        """See `BatchedEnv.action_masks`."""
        return self.batched_env.action_masks().cpu().numpy()

    def render(self, mode: str | None = None) -> Any:
        if self.render_mode == "rgb_array" and mode in (None, "rgb_array", "human"):
            return super().render(mode)
        if mode is not None:
            self._require_render_mode(mode)
        transcripts = self._recorder.render()
        return None if transcripts is None else "\n\n".join(transcripts)

    def get_images(self) -> Sequence[Any]:
        self._require_render_mode("rgb_array")
        return self._recorder.render() or ()

    def close(self) -> None:
        """There is nothing to release."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(
            f"cannot set {attr_name!r}: the environments share one batch, whose options are fixed"
        )

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Call `action_masks` or `render`, and return the results of the environments `indices`."""
        batched_methods: dict[str, Callable[[], Sequence[Any] | NDArray[Any] | None]] = {
            "action_masks": self.action_masks,
            "render": self._recorder.render,
        }
        if method_name not in batched_methods:
            raise AttributeError(
                f"the environments have no method {method_name!r}, only {' and '.join(batched_methods)}"
            )
        if args or kwargs:
            raise NegenvError(f"{method_name}() takes no arguments. Select environments with `indices=`")
        results = batched_methods[method_name]()
        return [None if results is None else results[index] for index in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        """Report a `Monitor`, because each terminal `info` has its `episode` key."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _step(self, actions: Any) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        self.last_observation, reward, terminated, batch_info = self._recorder.step(
            actions, self.batched_env.all_envs_mask
        )
        for callback in self.step_callbacks:
            callback(terminated, batch_info)
        return reward, terminated, batch_info

    def _get_actor_observation(self, observation: Tensor) -> NDArray[np.float32]:
        return observation[:, : self.batched_env.codec.feature_count].cpu().numpy()

    def _add_offers(self, infos: list[dict[str, Any]]) -> None:
        for key, offers in build_offer_arrays(self.batched_env).items():
            for info, offer in zip(infos, offers, strict=True):
                info[key] = offer

    def _build_infos(
        self, batch_info: dict[str, Tensor], rewards: NDArray[np.float32], done_indices: NDArray[np.intp]
    ) -> list[dict[str, Any]]:
        self._episode_lengths += 1
        self._episode_returns += rewards
        returns = self._episode_returns[done_indices].tolist()
        self._episode_returns[done_indices] = 0
        lengths = self._episode_lengths[done_indices].tolist()
        self._episode_lengths[done_indices] = 0
        terminal_observations = self._get_actor_observation(batch_info["terminal_observation"])
        values_by_key = build_terminal_info_lists(self.batched_env, batch_info, done_indices) | {
            "terminal_observation": self.batched_env.observation_layout.unflatten_rows(
                terminal_observations[done_indices]
            ),
            "TimeLimit.truncated": [self.batched_env.ends_by_truncation] * len(done_indices),
            "episode": [{"r": value, "l": length} for value, length in zip(returns, lengths, strict=True)],
        }
        # Thousands of new dicts would trigger a collection. Freeing as many old ones cancels their count.
        with _pause_garbage_collector():
            infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
            self._recent_infos.append(infos)
        for index, values in zip(
            done_indices.tolist(), zip(*values_by_key.values(), strict=True), strict=True
        ):
            infos[index] = dict(zip(values_by_key, values, strict=False))
        return infos

    def _require_render_mode(self, mode: str) -> None:
        if mode != self.render_mode:
            raise NegenvError(
                f"cannot render in mode {mode!r}: the environment has render_mode={self.render_mode!r}"
            )

    def _get_indices(self, indices: VecEnvIndices) -> Iterable[int]:
        if indices is None:
            return range(self.num_envs)
        requested = indices if isinstance(indices, Iterable) else [indices]
        return [validate_integer("indices", index, -self.num_envs, self.num_envs - 1) for index in requested]


@contextmanager
def _pause_garbage_collector() -> Iterator[None]:
    was_enabled = gc.isenabled()
    try:
        gc.disable()  # Inside `try`, so that a KeyboardInterrupt cannot leave it disabled.
        yield
    finally:
        if was_enabled:
            gc.enable()
