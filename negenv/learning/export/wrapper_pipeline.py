"""What a model's wrappers do to observations and actions, as functions that need no environment."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import gymnasium
import numpy as np
import torch
from gymnasium import spaces, wrappers
from gymnasium.vector.utils import concatenate, create_empty_array
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecExtractDictObs, VecFrameStack, VecNormalize
from torch import Tensor

from negenv.learning.export.normalization import read_statistics

_STEPPING_METHODS = "reset", "step"


class _Stage(Protocol):
    @property
    def initial_state(self) -> list[Tensor]: ...

    def __call__(
        self, observations: Any, state: list[Tensor], starts: NDArray[np.bool_]
    ) -> tuple[Any, list[Tensor]]:
        """`observations` is an array or a dict of arrays. `starts` marks the first step of an episode."""


class StatelessStage:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        self.initial_state: list[Tensor] = []

    def __call__(
        self, observations: Any, state: list[Tensor], starts: NDArray[np.bool_]
    ) -> tuple[Any, list[Tensor]]:
        return self._function(observations), state


class _FrameStack:
    """The state is each group's latest frames [B, frames, ...], the oldest first."""

    def __init__(self, wrapper: Any) -> None:
        self._is_vectorized = isinstance(wrapper, VecFrameStack)
        space = wrapper.venv.observation_space if self._is_vectorized else wrapper.env.observation_space
        self._keys: list[Any] = list(space.spaces) if isinstance(space, spaces.Dict) else [None]
        self._repeats_first_frame = not self._is_vectorized and wrapper.padding_type == "reset"
        self._axes = []
        self.initial_state = []
        for key in self._keys:
            if self._is_vectorized:
                stack = (
                    wrapper.stacked_obs if key is None else wrapper.stacked_obs.sub_stacked_observations[key]
                )
                group_space = space if key is None else space[key]
                frame_count, padding = stack.n_stack, np.zeros(group_space.shape, group_space.dtype)
                self._axes.append(stack.stack_dimension)
            else:
                frame_count = wrapper.stack_size
                padding = wrapper.padding_value if key is None else wrapper.padding_value[key]
            self.initial_state.append(torch.from_numpy(np.stack([padding] * frame_count)))

    def __call__(
        self, observations: Any, state: list[Tensor], starts: NDArray[np.bool_]
    ) -> tuple[Any, list[Tensor]]:
        outputs, next_state = {}, []
        for index, (key, stored_frames) in enumerate(zip(self._keys, state, strict=True)):
            frame = (observations if key is None else observations[key])[:, None]
            frames = np.concatenate([stored_frames.numpy()[:, 1:], frame], axis=1)
            if self._repeats_first_frame:
                frames[starts] = frame[starts]
            next_state.append(torch.from_numpy(frames))
            outputs[key] = (
                np.concatenate(list(frames.swapaxes(0, 1)), self._axes[index])
                if self._is_vectorized
                else frames
            )
        return outputs.get(None, outputs), next_state


class WrapperPipeline:
    """Applies observation stages from the innermost wrapper outwards, and action functions inwards.

    Attributes:
        initial_state: That of all stages, for one episode.
    """

    def __init__(
        self, stages: Sequence[_Stage] = (), action_functions: Sequence[Callable[[Any], Any]] = ()
    ) -> None:
        self._stages = stages
        self.action_functions = action_functions
        self.initial_state = [part for stage in stages for part in stage.initial_state]

    @classmethod
    def from_wrappers(cls, outermost_first: Sequence[Any]) -> "WrapperPipeline":
        """Wrappers for which `is_reproducible` is False are left out."""
        stages = [stage for wrapper in reversed(outermost_first) if (stage := _build_stage(wrapper))]
        action_wrappers = [
            wrapper for wrapper in outermost_first if _is_plain(wrapper, gymnasium.ActionWrapper)
        ]
        return cls(stages, [wrapper.action for wrapper in action_wrappers])

    def transform_observations(
        self, observations: Any, state: list[Tensor], starts: NDArray[np.bool_]
    ) -> tuple[Any, list[Tensor]]:
        next_state: list[Tensor] = []
        for stage in self._stages:
            start = len(next_state)
            observations, stage_state = stage(
                observations, state[start : start + len(stage.initial_state)], starts
            )
            next_state += stage_state
        return observations, next_state

    def transform_actions(self, actions: NDArray[Any]) -> NDArray[Any]:
        for function in self.action_functions:
            actions = np.stack([function(action) for action in actions])
        return actions


def is_reproducible(wrapper: Any) -> bool:
    """Return whether a pipeline applies all that `wrapper` does to observations and actions."""
    return _build_stage(wrapper) is not None or any(
        _is_plain(wrapper, base) for base in (gymnasium.ActionWrapper, gymnasium.RewardWrapper)
    )


def _build_stage(wrapper: Any) -> _Stage | None:
    if isinstance(wrapper, VecNormalize):
        return StatelessStage(wrapper.normalize_obs)
    if type(wrapper) in (VecFrameStack, wrappers.FrameStackObservation):
        return _FrameStack(wrapper)
    if type(wrapper) is VecExtractDictObs:
        return StatelessStage(lambda observations: observations[wrapper.key])
    if isinstance(wrapper, wrappers.NormalizeObservation):  # Its `observation` would update the statistics.
        return StatelessStage(lambda observations: read_statistics(wrapper).normalize(observations))
    if _is_plain(wrapper, gymnasium.ObservationWrapper):
        return StatelessStage(lambda observations: _map_rows(wrapper, observations))
    return None


def _is_plain(wrapper: Any, base: type) -> bool:
    """One that overrides `reset` or `step` may keep a state, which its one function would not show."""
    return isinstance(wrapper, base) and all(
        getattr(type(wrapper), name) is getattr(base, name) for name in _STEPPING_METHODS
    )


def _map_rows(wrapper: Any, observations: Any) -> Any:
    if isinstance(observations, dict):
        observations = [
            dict(zip(observations, row, strict=True)) for row in zip(*observations.values(), strict=True)
        ]
    rows = [wrapper.observation(row) for row in observations]
    batch: Any = create_empty_array(wrapper.observation_space, len(rows))
    return concatenate(wrapper.observation_space, rows, batch)
