"""A copy of a model's env, with all its wrappers, around a test double for each `BatchedEnv`.

Stepping the copy shows what the wrappers do to observations and actions, and leaves the original untouched.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import wrappers
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv, VecEnvWrapper, VecVideoRecorder
from torch import Tensor

from negenv.config.resolved import ResolvedEnvConfig
from negenv.envs.adapters.gymnasium_single import MarketEnv, NegotiationEnv
from negenv.envs.adapters.gymnasium_vector import NegotiationVectorEnv
from negenv.envs.adapters.rendering import TranscriptRecorder
from negenv.envs.adapters.sb3 import NegotiationVecEnv
from negenv.envs.batched import BatchedEnv
from negenv.kernel.actions import ActionType, count_legal_move_columns
from negenv.kernel.state import TerminationReason
from negenv.spaces.actions.base import ActionCodec

ADAPTER_TYPES = NegotiationEnv, MarketEnv, NegotiationVectorEnv, NegotiationVecEnv

_ENV_TYPES = gymnasium.Env, VectorEnv, VecEnv
_VIDEO_WRAPPER_TYPES = (
    VecVideoRecorder,
    wrappers.RecordVideo,
    wrappers.HumanRendering,
    wrappers.vector.RecordVideo,
    wrappers.vector.HumanRendering,
)
_TERMINATION_PROBABILITY = 1 / 64
_LEGAL_PROBABILITY = 0.7


def sample_observations(rng: np.random.Generator, count: int, size: int) -> NDArray[np.float32]:
    """Sample [count, size] from [-1, 1]. A third of the entries are at a bound, as Boolean features are."""
    return rng.uniform(-1.5, 1.5, (count, size)).clip(-1, 1).astype(np.float32)


def sample_legal_moves(rng: np.random.Generator, codec: ActionCodec, count: int) -> NDArray[np.bool_]:
    column_count = count_legal_move_columns(codec.extensions.action_types)
    legal_moves = rng.random((count, column_count)) < _LEGAL_PROBABILITY
    legal_moves[:, ActionType.OFFER] = True
    return legal_moves


def build_action_masks(codec: ActionCodec, legal_moves: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mask the action types by `legal_moves`, and allow every value of every issue."""
    masks = np.ones((len(legal_moves), codec.output_count), dtype=bool)
    masks[:, : len(codec.action_types)] = legal_moves[:, codec.action_types]
    return masks


class _NullObject:
    """Replaces an attribute that cannot be copied. Every attribute access, call and write does nothing."""

    def __getattr__(self, name: str) -> "_NullObject":
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> "_NullObject":
        return self

    def __enter__(self) -> "_NullObject":
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __getitem__(self, key: Any) -> "_NullObject":
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        pass

    def __iter__(self) -> Iterator[Any]:
        return iter(())


class ProbeBatch:
    """Has the stepping methods of `BatchedEnv`. Emits random observations, and records the actions."""

    ends_by_truncation = False

    def __init__(
        self, codec: ActionCodec, num_envs: int, config: ResolvedEnvConfig | None, seed: int
    ) -> None:
        self.codec = codec
        self.num_envs = num_envs
        self.config = config
        self.scenarios = config.scenarios if config else None
        self.opponent_names = [entry.name for entry in config.opponents] if config else ["opponent"]
        self.device = torch.device("cpu")
        self.all_envs_mask = torch.ones(num_envs, dtype=torch.float32, device=self.device)
        self.observation_layout = codec.observation_layout
        if config and config.flattens_observations:
            self.observation_layout = codec.observation_layout.flattened
        self.single_observation_space = self.observation_layout.space
        self.single_action_space = codec.action_space
        self.has_offers_in_info = bool(config and config.offers_in_info)
        self.received_actions: list[NDArray[np.float32]] = []
        self._rng = np.random.default_rng(seed)
        self._sample_state()

    def __getattr__(self, name: str) -> Any:
        """Take any other attribute that a wrapper reads, such as `get_scenario`, from a real episode."""
        if name.startswith("_") or self.config is None:
            raise AttributeError(name)
        return getattr(self._real_batch, name)

    @cached_property
    def _real_batch(self) -> BatchedEnv:
        assert self.config is not None
        batched_env = BatchedEnv.from_config(self.config, self.num_envs, "cpu", compile=False)
        batched_env.reset(seed=0)
        return batched_env

    def set_rng_keys(self, keys: Tensor) -> None:
        """The probe ignores seeds."""

    def reseed_envs(self, env_indices: Sequence[int], keys: Tensor) -> None:
        """The probe ignores seeds."""

    def validate_reset_options(self, options: object, extra_keys: object = ()) -> None:
        """The probe ignores options."""

    def reset_all_envs(self, options: object = None) -> Tensor:
        return self.reset_envs(self.all_envs_mask)

    def reset_envs(self, mask: Tensor, options: object = None) -> Tensor:
        self._sample_state()
        return torch.from_numpy(self.observations.copy())

    def step_without_reset(self, actions: Any, copy: bool = True) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        self.received_actions.append(np.array(np.asarray(actions), dtype=np.float32))
        self._sample_state()
        done = self._rng.random(self.num_envs) < _TERMINATION_PROBABILITY
        payoffs = self._rng.random((self.num_envs, 2), dtype=np.float32) * done[:, None]
        zeros = np.zeros(self.num_envs, dtype=np.int32)
        info = dict.fromkeys(["corrections", "opponent", "scenario", "role"], zeros) | {
            "ending": done * TerminationReason.TIMEOUT,
            "payoffs": payoffs,
            "agreement": np.full((self.num_envs, 1), np.nan),
            "rounds": zeros + 1,
            "moves_first": zeros == 0,
            "terminal_observation": self.observations.copy(),
        }
        tensors = {key: torch.from_numpy(values) for key, values in info.items()}
        return tensors["payoffs"][:, 0], torch.from_numpy(done), tensors

    def step_with_autoreset(
        self, actions: Any, mask: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, dict[str, Tensor]]:
        reward, done, info = self.step_without_reset(actions)
        return torch.from_numpy(self.observations.copy()), reward, done, info

    def legal_moves(self) -> Tensor:
        return torch.from_numpy(self._legal_moves.copy())

    def action_masks(self) -> Tensor:
        return torch.from_numpy(build_action_masks(self.codec, self._legal_moves))

    def _sample_state(self) -> None:
        self.observations = sample_observations(self._rng, self.num_envs, self.codec.feature_count)
        self._legal_moves = sample_legal_moves(self._rng, self.codec, self.num_envs)


def list_envs(env: Any) -> list[Any]:
    """List `env` and every env and wrapper inside it in this process, in depth-first preorder."""
    envs_by_id: dict[int, Any] = {}
    stack = [env]
    while stack:
        current = stack.pop()
        if id(current) not in envs_by_id:
            envs_by_id[id(current)] = current
            stack += reversed(_get_inner_envs(current))
    return list(envs_by_id.values())


def _get_inner_envs(env: Any) -> list[Any]:
    attributes = vars(env)
    for name in ("env", "venv"):
        if isinstance(attributes.get(name), _ENV_TYPES):
            return [attributes[name]]
    # A vector env has a list of them, and a user's adapter may hold one under any name.
    inner_envs = []
    for value in attributes.values():
        candidates = value if isinstance(value, list | tuple) else [value]
        inner_envs += [candidate for candidate in candidates if isinstance(candidate, _ENV_TYPES)]
    return inner_envs


def copy_around_probes(env: Any, codec: ActionCodec) -> tuple[Any, list[ProbeBatch]]:
    """Return a copy of `env`, and the probes inside it in the order of the environments' indices."""
    copies: dict[int, Any] = {}  # by the `id` of the original, as `deepcopy` takes them
    probes: list[ProbeBatch] = []
    incomplete_envs = []
    for original in reversed(list_envs(env)):
        if isinstance(original, SubprocVecEnv):
            probes.insert(0, ProbeBatch(codec, original.num_envs, None, seed=len(probes)))
            copies[id(original)] = NegotiationVecEnv(probes[0])  # type: ignore[arg-type]
        elif type(original) in _VIDEO_WRAPPER_TYPES:
            copies[id(original)] = copies[id(_get_inner_envs(original)[0])]
        else:
            copies[id(original)] = object.__new__(type(original))
            incomplete_envs.append(original)
        if isinstance(original, ADAPTER_TYPES):
            batched_env = original.batched_env
            config = batched_env.config if isinstance(batched_env, BatchedEnv) else None
            probes.insert(0, ProbeBatch(codec, batched_env.num_envs, config, seed=len(probes)))
            copies[id(batched_env)] = probes[0]
            copies[id(original._recorder)] = TranscriptRecorder(probes[0], None)  # type: ignore[arg-type]
        if isinstance(original, NegotiationVecEnv):
            copies[id(original.step_callbacks)] = []
        if isinstance(original, VecEnvWrapper):
            copies[id(original.class_attributes)] = original.class_attributes
    # Attributes come last, since one may refer to any of the envs.
    for original in incomplete_envs:
        _copy_attributes(original, copies)
    return copies[id(env)], probes


def _copy_attributes(env: Any, copies: dict[int, Any]) -> None:
    for name, value in vars(env).items():
        try:
            copied_value = deepcopy(value, dict(copies))
        except Exception:
            # Such as an open log file, which must not receive the probe's episodes.
            copied_value = _NullObject()
        vars(copies[id(env)])[name] = copied_value
