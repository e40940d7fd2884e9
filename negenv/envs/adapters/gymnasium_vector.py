"""A `BatchedEnv` as a Gymnasium vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray
from torch import Tensor

from negenv.envs.adapters.info import build_offer_arrays, build_terminal_info_arrays
from negenv.envs.adapters.info_conversion import register_array_conversions
from negenv.envs.adapters.rendering import RENDER_MODES, TranscriptRecorder
from negenv.envs.adapters.seeding import make_rng_keys
from negenv.envs.base import BaseBatchedEnv
from negenv.errors import NegenvError, make_unknown_name_error
from negenv.utils.schema import validate_integer

Array = NDArray[Any]

_INFO_DTYPES_BY_KIND = {"i": np.int64, "f": np.float64}
"""The dtypes that `SyncVectorEnv` gives Python numbers."""
_AUTORESET_MODES = {mode.value: mode for mode in AutoresetMode}
_RESET_MASK_KEY = "reset_mask"


class NegotiationVectorEnv(VectorEnv[Any, Array, Array]):
    """Returns what `SyncVectorEnv` over single environments would, in each autoreset mode."""

    def __init__(
        self, batched_env: BaseBatchedEnv[Any], autoreset_mode: AutoresetMode | str, render_mode: str | None
    ) -> None:
        mode_name = autoreset_mode.value if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
        if mode_name not in _AUTORESET_MODES:
            raise make_unknown_name_error("autoreset mode", mode_name, _AUTORESET_MODES)
        self.batched_env = batched_env
        self.num_envs = batched_env.num_envs
        self.render_mode = render_mode
        self.autoreset_mode = _AUTORESET_MODES[mode_name]  # as in `SyncVectorEnv`
        self.metadata = {
            "autoreset_mode": self.autoreset_mode,
            "render_modes": RENDER_MODES,
            "render_fps": 1,
        }
        self.single_observation_space = batched_env.single_observation_space
        self.single_action_space = batched_env.single_action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._recorder = TranscriptRecorder(batched_env, render_mode)
        self._needs_reset = np.zeros(self.num_envs, dtype=bool)
        self._has_reset = False
        register_array_conversions()

    @property
    def observation_names(self) -> tuple[str, ...] | dict[str, tuple[str, ...]]:
        """See `BatchedEnv.observation_names`."""
        return self.batched_env.observation_names

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the environments in `options["reset_mask"]`, by default all of them.

        As in `SyncVectorEnv`, an environment whose seed is None continues its sequence of episodes. The other
        options are those of `BatchedEnv.reset`.

        Raises:
            NegenvError: If `seed` or `options` is invalid, or the first reset excludes an environment.
        """
        self.batched_env.validate_reset_options(options, [_RESET_MASK_KEY])
        options = dict(options or {})
        mask = np.ones(self.num_envs, dtype=bool)
        if _RESET_MASK_KEY in options:
            mask = self._validate_reset_mask(options.pop(_RESET_MASK_KEY))
        if seed is not None:
            self._apply_seed(seed, mask)
        if mask.all():
            observation = self.batched_env.reset_all_envs(options=options)
        else:
            observation = self.batched_env.reset_envs(self._convert_mask(mask), options)
        self._has_reset = True
        self._needs_reset[mask] = False
        self._recorder.record_resets(mask)
        return self._convert_observation(observation), self._build_offer_infos()

    def step(self, actions: Array) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        """Run one round.

        Raises:
            NegenvError: If `actions` is invalid, or autoreset is disabled and an environment needs a reset.
        """
        autoreset_mode = self.autoreset_mode
        if autoreset_mode is AutoresetMode.DISABLED and self._needs_reset.any():
            raise NegenvError(
                f"environment {self._needs_reset.argmax()} has terminated and autoreset is disabled: "
                "call reset(options={'reset_mask': terminated}) first"
            )
        is_same_step = autoreset_mode is AutoresetMode.SAME_STEP
        autoreset_mask = (
            self.batched_env.all_envs_mask if is_same_step else self._convert_mask(self._needs_reset)
        )
        observation, reward, batch_terminated, batch_info = self._recorder.step(actions, autoreset_mask)
        # The batch reports a termination again in the step that resets the environment.
        terminated = batch_terminated.cpu().numpy() & ~self._needs_reset
        rewards = np.where(self._needs_reset, np.float64(0), reward.cpu().numpy())
        if not is_same_step:
            self._needs_reset = terminated.copy()
        infos = self._build_infos(batch_info, terminated, is_same_step) if terminated.any() else {}
        infos |= self._build_offer_infos()
        truncated = np.zeros(self.num_envs, dtype=bool)
        if self.batched_env.ends_by_truncation:
            terminated, truncated = truncated, terminated
        return self._convert_observation(observation), rewards, terminated, truncated, infos

    def action_masks(self) -> NDArray[np.bool_]:
        """See `BatchedEnv.action_masks`."""
        return self.batched_env.action_masks().cpu().numpy()

    def render(self) -> tuple[Any, ...] | None:
        return self._recorder.render()

    def _convert_observation(self, observation: Tensor) -> Any:
        return self.batched_env.observation_layout.unflatten(observation.cpu().numpy())

    def _build_offer_infos(self) -> dict[str, Any]:
        arrays = build_offer_arrays(self.batched_env)
        return _scatter_infos(arrays, np.ones(self.num_envs, dtype=bool)) if arrays else {}

    def _convert_mask(self, mask: NDArray[np.bool_]) -> Tensor:
        return torch.from_numpy(mask.astype(np.float32)).to(self.batched_env.device)

    def _validate_reset_mask(self, mask: object) -> NDArray[np.bool_]:
        if not isinstance(mask, np.ndarray) or mask.dtype != np.bool_ or mask.shape != (self.num_envs,):
            raise NegenvError(
                f"reset_mask should be a NumPy array of {self.num_envs} booleans, not {mask!r:.80}"
            )
        if not self._has_reset and not mask.all():
            raise NegenvError("reset_mask excludes some environments, but the first reset() must include all")
        return mask

    def _apply_seed(self, seed: int | Sequence[int | None], mask: NDArray[np.bool_]) -> None:
        if isinstance(seed, Sequence):
            seeds = seed
            if len(seeds) != self.num_envs:
                raise NegenvError(f"expected one seed or {self.num_envs}, not {len(seeds)}")
        else:
            first_seed = validate_integer("seed", seed, 0)
            seeds = range(first_seed, first_seed + self.num_envs)
            super().reset(seed=first_seed)
        env_indices = [index for index in np.flatnonzero(mask).tolist() if seeds[index] is not None]
        if not self._has_reset or len(env_indices) == self.num_envs:
            self.batched_env.set_rng_keys(make_rng_keys(seeds))
        elif env_indices:
            self.batched_env.reseed_envs(env_indices, make_rng_keys(seeds[index] for index in env_indices))

    def _build_infos(
        self, batch_info: dict[str, Tensor], terminated: NDArray[np.bool_], is_same_step: bool
    ) -> dict[str, Any]:
        env_indices = np.flatnonzero(terminated)
        infos = _scatter_infos(
            build_terminal_info_arrays(self.batched_env, batch_info, env_indices), terminated
        )
        if not is_same_step:
            return infos
        terminal_observations = batch_info["terminal_observation"].cpu().numpy()[env_indices]
        final_observations = np.fromiter(
            self.batched_env.observation_layout.unflatten_rows(terminal_observations),
            object,
            len(env_indices),
        )
        return _scatter_infos({"final_obs": final_observations}, terminated) | {
            "final_info": infos,
            "_final_info": terminated.copy(),
        }


def _scatter_infos(arrays: dict[str, Array], mask: NDArray[np.bool_]) -> dict[str, Any]:
    """Expand `arrays`, which have an entry for each True in `mask`, to Gymnasium's `key` and `_key` pairs."""
    infos: dict[str, Any] = {}
    env_indices = np.flatnonzero(mask)
    for key, values in arrays.items():
        allocate = np.empty if values.dtype == object else np.zeros  # An empty object array holds None.
        dtype = _INFO_DTYPES_BY_KIND.get(values.dtype.kind, values.dtype)
        infos[key] = allocate((len(mask), *values.shape[1:]), dtype)
        infos[key][env_indices] = values
        infos[f"_{key}"] = mask.copy()
    return infos
