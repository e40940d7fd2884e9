"""Measures the throughput of an environment through each public interface."""

import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from multiprocessing import get_context
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch

import negenv
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.spaces.actions.arguments import ARGUMENT_ENTRY_NAMES
from negenv.spaces.actions.base import SpaceExtensions

_ENV_ID = "negenv/Negotiation-v0"
_ACTION_BATCH_COUNT = 16
_BASE_ACTION_SIZE = 4
_ACTION_STD = 0.2
_IMPATIENCE_ACTION_INDEX = 2
_WARMUP_STEPS = 100
"""After this many steps, the episodes no longer terminate in lockstep."""

StepFunction = Callable[[], Any]
"""Takes one step, and returns the `terminated` flags."""


def run_in_subprocess[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """Return `function(*arguments)` from a new process, which isolates a measurement from earlier ones."""
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()


class BenchmarkCase(NamedTuple):
    """An environment to measure. `interface` is the name of the function that creates it."""

    interface: str
    num_envs: int
    options: dict[str, Any]

    def __str__(self) -> str:
        return ", ".join([self.interface, *(f"{key}={value}" for key, value in self.options.items())])


class Throughput(NamedTuple):
    """Counts per second."""

    rounds: float
    negotiations: float


class EnvTimer:
    """Creates and warms up the environment of `case`, and times its steps."""

    def __init__(self, case: BenchmarkCase, device: str = "cpu") -> None:
        self._case = case
        start_time = time.perf_counter()
        options = {"compile": True, "device": device} | case.options  # True waits for the compiled code.
        self._step = create_step_function(case._replace(options=options))
        self._step()
        self.startup_seconds = time.perf_counter() - start_time
        for _ in range(_WARMUP_STEPS):
            self._step()

    def measure_throughput(self, seconds: float) -> Throughput:
        """Step for `seconds`, and return the throughput."""
        step_count = 0
        episode_counts = 0
        start_time = time.perf_counter()
        while time.perf_counter() - start_time < seconds:
            episode_counts = episode_counts + self._step()
            step_count += 1
        episode_count = int(torch.as_tensor(episode_counts).sum())  # Synchronizes a GPU.
        elapsed_seconds = time.perf_counter() - start_time

        round_count = step_count * self._case.num_envs
        if self._case.interface == "gymnasium.make_vec":
            round_count -= episode_count  # A next-step autoreset plays no round.
        return Throughput(round_count / elapsed_seconds, episode_count / elapsed_seconds)


def create_step_function(case: BenchmarkCase) -> StepFunction:
    """Create and reset the environment of `case`."""
    return _STEP_FUNCTION_FACTORIES[case.interface](case.num_envs, sample_actions(case), **case.options)


def sample_actions(case: BenchmarkCase) -> np.ndarray:
    """Return actions close to linear concession, whose episodes are about as long as a learner's."""
    protocol = PROTOCOLS[case.options.get("protocol", "alternating")]
    action_size = _BASE_ACTION_SIZE + len(SpaceExtensions(protocol.extra_action_types).protocol_entry_names)
    if protocol.has_arguments:
        action_size += len(ARGUMENT_ENTRY_NAMES)
    shape = (_ACTION_BATCH_COUNT, case.num_envs, action_size)
    actions = np.random.default_rng(0).normal(0, _ACTION_STD, shape).astype(np.float32)
    actions[..., _IMPATIENCE_ACTION_INDEX] = -1
    return actions


def _make_batched_step(num_envs: int, actions: np.ndarray, **options: Any) -> StepFunction:
    env = negenv.BatchedEnv(num_envs, **options)
    env.reset(seed=0)
    action_batches = cycle(torch.from_numpy(actions).to(env.device))
    return lambda: env.step(next(action_batches))[2]


def _make_two_party_step(num_envs: int, actions: np.ndarray, **options: Any) -> StepFunction:
    env = negenv.TwoPartyBatchedEnv(num_envs, **options)
    env.reset(seed=0)
    action_batches = cycle(torch.from_numpy(actions).to(env.device))
    # A round is two turns.
    return lambda: env.step(next(action_batches))[2] | env.step(next(action_batches))[2]


def _make_vector_step(num_envs: int, actions: np.ndarray, **options: Any) -> StepFunction:
    env = gymnasium.make_vec(_ENV_ID, num_envs, **options)
    env.reset(seed=0)
    action_batches = cycle(actions)
    return lambda: env.step(next(action_batches))[2]


def _make_sb3_step(num_envs: int, actions: np.ndarray, **options: Any) -> StepFunction:
    env = negenv.make_sb3_env(num_envs, **options)
    env.seed(0)
    env.reset()
    action_batches = cycle(actions)
    return lambda: env.step(next(action_batches))[2]


def _make_single_step(num_envs: int, actions: np.ndarray, **options: Any) -> StepFunction:
    env = gymnasium.make(_ENV_ID, **options)
    env.reset(seed=0)
    single_actions = cycle(actions[:, 0])

    def step() -> bool:
        terminated = env.step(next(single_actions))[2]
        if terminated:
            env.reset()
        return terminated

    return step


_STEP_FUNCTION_FACTORIES = {
    "BatchedEnv": _make_batched_step,
    "TwoPartyBatchedEnv": _make_two_party_step,
    "gymnasium.make_vec": _make_vector_step,
    "make_sb3_env": _make_sb3_step,
    "gymnasium.make": _make_single_step,
}
