"""Checks that a model's wrappers do nothing to observations, actions and masks that an agent omits."""

import inspect
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecMonitor, VecNormalize

from negenv.agents.provenance import Provenance
from negenv.envs.adapters.gymnasium_single import NegotiationEnv
from negenv.errors import NegenvError
from negenv.learning.export.normalization import Normalization, find_normalization
from negenv.learning.export.probe import ADAPTER_TYPES, ProbeBatch, copy_around_probes, list_envs
from negenv.learning.export.wrapper_pipeline import StatelessStage, WrapperPipeline, is_reproducible
from negenv.spaces.actions.base import ActionCodec
from negenv.spaces.observations.layout import ObservationLayout
from negenv.utils.rng import preserve_global_rng_state

_TRANSPARENT_TYPES = {
    *ADAPTER_TYPES,
    DummyVecEnv,
    SubprocVecEnv,
    Monitor,
    VecMonitor,
    wrappers.ClipReward,
    wrappers.NormalizeReward,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.TimeLimit,
    wrappers.TransformReward,
}
_STEPPING_METHODS = {"reset", "step", "step_async", "step_wait"}
_TRANSITION_COUNT = 2048
_MIN_STEP_COUNT = 128
_TOLERANCE = 1e-5


class EnvDescription(NamedTuple):
    codec: ActionCodec
    provenance: Provenance
    normalization: Normalization | None


def inspect_env(env: Any, is_masked: bool) -> EnvDescription:
    """Describe the negenv environment inside `env`.

    Raise `NegenvError` if a wrapper changes observations, actions or masks, other than by a `Normalization`.
    """
    envs = list_envs(env)
    _reject_replaced_methods(envs)
    codec, provenance, _ = _describe_innermost_env(envs, is_masked)
    normalization = find_normalization(envs)
    wrapper_names = {type(inner).__name__: None for inner in envs if not _is_known_transparent(inner)}
    if wrapper_names:
        pipeline = WrapperPipeline([StatelessStage(normalization.normalize)] if normalization else [])
        _probe_wrappers(env, " or ".join(wrapper_names), codec, pipeline, is_masked)
    return EnvDescription(codec, provenance, normalization)


def reproduce_wrappers(
    env: Any, is_masked: bool
) -> tuple[ActionCodec, Provenance, ObservationLayout, WrapperPipeline]:
    """Describe the negenv environment inside `env`, and return a pipeline that reproduces its wrappers.

    Raise `NegenvError` if a wrapper changes observations, actions or masks in a way that the pipeline omits.
    """
    envs = list_envs(env)
    _reject_replaced_methods(envs)
    codec, provenance, _ = _describe_innermost_env(envs, is_masked)
    first_chain = list(takewhile(lambda inner: not isinstance(inner, (*ADAPTER_TYPES, SubprocVecEnv)), envs))
    pipeline = WrapperPipeline.from_wrappers(first_chain)
    unknown_wrappers = (
        inner for inner in envs if not _is_known_transparent(inner) and not is_reproducible(inner)
    )
    if wrapper_names := {type(inner).__name__: None for inner in unknown_wrappers}:
        _probe_wrappers(env, " or ".join(wrapper_names), codec, pipeline, is_masked)
    innermost = envs[len(first_chain)]
    layout = (
        codec.observation_layout
        if isinstance(innermost, SubprocVecEnv)
        else innermost.batched_env.observation_layout
    )
    return codec, provenance, layout, pipeline


def _is_known_transparent(env: Any) -> bool:
    """Compares exact types, since a subclass may do anything."""
    return not env.norm_obs if type(env) is VecNormalize else type(env) in _TRANSPARENT_TYPES


def _reject_replaced_methods(envs: list[Any]) -> None:
    """A replacement may be a closure over the original env, so probing a copy would step the original."""
    for env in envs:
        if names := sorted(_STEPPING_METHODS & vars(env).keys()):
            raise NegenvError(
                f"`{names[0]}` was replaced on an instance of {type(env).__name__}, which cannot be checked: "
                "use a wrapper class"
            )


def _describe_innermost_env(envs: list[Any], is_masked: bool) -> EnvDescription:
    for env in envs:
        if isinstance(env, ADAPTER_TYPES):
            return EnvDescription(
                env.batched_env.codec,
                Provenance.from_training(env.batched_env.opponent_entries, env.batched_env.scenarios),
                None,
            )
        if isinstance(env, SubprocVecEnv):
            return _inspect_workers(env, is_masked)
    raise NegenvError("the model needs its negenv environment: pass `env` when you load it")


def _inspect_workers(env: SubprocVecEnv, is_masked: bool) -> EnvDescription:
    if env.closed or env.waiting:
        raise NegenvError(
            "the model's SubprocVecEnv is closed or awaits a step, so its wrappers cannot be checked"
        )
    if not env.has_attr("call_function"):
        raise NegenvError("the model's SubprocVecEnv does not hold negenv environments")
    results = env.env_method("call_function", partial(_inspect_in_worker, is_masked=is_masked))
    for result in results:
        if isinstance(result, NegenvError):
            raise result
    return results[0]


def _inspect_in_worker(base_env: NegotiationEnv, is_masked: bool) -> EnvDescription | NegenvError:
    """Return any error, since raising it would end the worker."""
    try:
        with preserve_global_rng_state():
            description = inspect_env(_find_worker_env(), is_masked)
    except Exception as error:
        return NegenvError(str(error))
    if description.normalization:
        return NegenvError("NormalizeObservation keeps separate statistics in each worker: use VecNormalize")
    return description


def _find_worker_env() -> gymnasium.Env[Any, Any]:
    """Return the outermost wrapper, to which only a local variable of the worker's loop refers."""
    for caller in inspect.stack(context=0):
        if caller.frame.f_globals.get("__name__") == SubprocVecEnv.__module__:
            return caller.frame.f_locals["env"]
    raise NegenvError("the wrappers in the workers of this SubprocVecEnv cannot be checked")


def _probe_wrappers(
    env: Any, wrapper_names: str, codec: ActionCodec, pipeline: WrapperPipeline, is_masked: bool
) -> None:
    env_copy, probes = copy_around_probes(env, codec)
    for inner in list_envs(env_copy):  # The pipeline reads the statistics of the originals.
        if isinstance(inner, VecNormalize):
            inner.training = False
        elif isinstance(inner, wrappers.NormalizeObservation):
            inner.update_running_mean = False
    try:
        vec_env = env_copy if isinstance(env_copy, VecEnv) else DummyVecEnv([lambda: env_copy])
        difference = _find_difference(vec_env, probes, pipeline, is_masked)
    except Exception as error:
        raise NegenvError(
            f"cannot check the wrapper {wrapper_names}: a copy of it raised {error!r}"
        ) from error
    if difference:
        raise NegenvError(
            f"the wrapper {wrapper_names} changes {difference}. An agent runs without it, so it would "
            "not act as the model does. Pass make_agent a function that does the wrapper's work"
        )


def _find_difference(
    env: VecEnv, probes: list[ProbeBatch], pipeline: WrapperPipeline, is_masked: bool
) -> str | None:
    """Step `env` with random actions, and name the first thing that differs between it and its `probes`."""
    base_space: spaces.Space[Any] = probes[0].single_action_space
    if pipeline.action_functions:
        base_space = env.action_space
    if not _includes_actions(env.action_space, base_space):
        return f"the action space from {base_space} to {env.action_space}"
    rng = np.random.default_rng(0)
    observations = env.reset()
    starts = np.ones(env.num_envs, dtype=bool)
    state = [initial.expand(env.num_envs, *initial.shape).clone() for initial in pipeline.initial_state]
    for step_index in range(max(_MIN_STEP_COUNT, _TRANSITION_COUNT // env.num_envs)):
        for part, initial in zip(state, pipeline.initial_state, strict=True):
            part[starts] = initial
        inner_observations = probes[0].observation_layout.unflatten(
            np.concatenate([probe.observations for probe in probes])
        )
        expected_observations, state = pipeline.transform_observations(inner_observations, state, starts)
        if not _are_close(observations, expected_observations):
            return "the observations"
        if is_masked and not _are_masks_equal(env, probes):
            return "the action masks"

        # The model's action space may be wider than the environment's, so sample from each in turn.
        actions = _sample_actions(rng, env.action_space if step_index % 2 else base_space, env.num_envs)
        observations, _, starts, _ = env.step(actions.copy())
        actions = pipeline.transform_actions(actions)
        if any(len(probe.received_actions) != 1 for probe in probes):
            return "the number of environment steps for each action"
        received_actions = np.concatenate([probe.received_actions.pop() for probe in probes])
        if isinstance(probes[0].single_action_space, spaces.Box):
            actions, received_actions = actions.clip(-1, 1), received_actions.clip(-1, 1)
        if not _are_close(received_actions, actions):
            return "the actions"
    return None


def _includes_actions(space: spaces.Space[Any], base_space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.Box) and isinstance(base_space, spaces.Box):
        return space.shape == base_space.shape and bool((space.low <= -1).all() and (space.high >= 1).all())
    return space == base_space


def _sample_actions(rng: np.random.Generator, space: Any, count: int) -> NDArray[Any]:
    shape = count, *space.shape
    if isinstance(space, spaces.Box):
        return rng.uniform(space.low, space.high, shape).astype(np.float32)
    return rng.integers(space.n if isinstance(space, spaces.Discrete) else space.nvec, size=shape)


def _are_masks_equal(env: VecEnv, probes: list[ProbeBatch]) -> bool:
    expected_masks = np.concatenate([probe.action_masks().numpy() for probe in probes])
    return np.array_equal(np.stack(env.env_method("action_masks")), expected_masks)


def _are_close(actual: Any, expected: Any) -> bool:
    if isinstance(expected, dict):
        has_keys = isinstance(actual, dict) and actual.keys() == expected.keys()
        return has_keys and all(_are_close(actual[key], expected[key]) for key in expected)
    if not isinstance(actual, np.ndarray) or actual.shape != expected.shape:
        return False
    return np.array_equal(actual, expected) or np.allclose(actual, expected, rtol=_TOLERANCE, atol=_TOLERANCE)
