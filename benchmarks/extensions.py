"""The cost of each interface for users' own code, as a ratio to its built-in peer in the same process."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from torch import Tensor

import negenv
from benchmarks.environments import DEFAULT_NUM_ENVS, get_peak_memory_gb
from benchmarks.timing import BenchmarkCase, EnvTimer, run_in_subprocess
from negenv.agents.python_negotiator import NegotiationTurn
from negenv.kernel.view import PartyView
from negenv.spaces.rewards import EpisodeResult

_REPEAT_COUNT = 7
_SECONDS_PER_REPEAT = 0.4
_EVALUATION_REPEAT_COUNT = 3
_DATASET_SIZES = 1000, 100_000
_FUNCTION = "function"
"""A placeholder for `generalist` as a function in a case's opponents, which must be picklable."""


class PythonBoulware(negenv.PythonNegotiator):
    def respond(self, turn: NegotiationTurn) -> float:
        return 1 - (1 - turn.preferences.reservation) * turn.time**4


@negenv.register_observation(["margin"])
def margin(view: PartyView) -> list[Tensor]:
    return [view.own.received_stats.latest - view.preferences.reservation]


@negenv.register_reward()
def quick_payoff(result: EpisodeResult) -> Tensor:
    return result.payoff - 0.001 * result.rounds


def _make_function_agent() -> Any:
    return negenv.make_agent(negenv.load_agent("generalist").predict)  # type: ignore[attr-defined]


def benchmark_extensions() -> Iterator[str]:
    """Yield Markdown tables for environments, evaluation and datasets."""
    yield "| Case | Environments | Rounds/s | Peer | Ratio to the peer (range) |\n|---|--:|--:|---|--:|"
    python_tenth = [{"agent": "boulware", "weight": 9}, "python:PythonBoulware"]
    boulware: dict[str, Any] = {"opponents": "boulware"}
    cases: list[tuple[str, str, int, dict[str, Any], dict[str, Any]]] = [
        ("history of 8 offers", "BatchedEnv", DEFAULT_NUM_ENVS, {"observation": "history"}, {}),
        (
            "history of 32 offers",
            "BatchedEnv",
            DEFAULT_NUM_ENVS,
            {"observation": "history", "history_length": 32},
            {},
        ),
        (
            "a plugin's group and reward",
            "BatchedEnv",
            DEFAULT_NUM_ENVS,
            {"observation": ["default", "margin"], "reward": "quick_payoff", **boulware},
            boulware,
        ),
        ("two parties", "TwoPartyBatchedEnv", DEFAULT_NUM_ENVS, {}, {}),
        (
            "a function as the opponent",
            "BatchedEnv",
            DEFAULT_NUM_ENVS,
            {"opponents": _FUNCTION},
            {"opponents": "generalist"},
        ),
        (
            "a Python opponent in a tenth",
            "BatchedEnv",
            DEFAULT_NUM_ENVS,
            {"opponents": python_tenth},
            boulware,
        ),
    ]
    for title, interface, num_envs, options, peer_options in cases:
        case, peer = (
            BenchmarkCase(interface, num_envs, options),
            BenchmarkCase("BatchedEnv", num_envs, peer_options),
        )
        rate, ratios = run_in_subprocess(_compare_envs, case, peer)
        yield f"| {title} | {num_envs:,} | {rate:,.0f} | {peer} | {_format_ratios(ratios)} |"

    yield "\n| `evaluate` of `generalist` | Episodes | Saved policy | As a function | Ratio (range) |"
    yield "|---|--:|--:|--:|--:|"
    for compile, episodes in ((False, 200), (True, 200), (True, 4000)):
        policy_times, function_times = run_in_subprocess(_compare_evaluations, compile, episodes)
        ratios = [own / peer for own, peer in zip(function_times, policy_times, strict=True)]
        times = f"{median(policy_times):.2f} s | {median(function_times):.2f} s"
        yield f"| compile={compile} | {episodes:,} | {times} | {_format_ratios(ratios)} |"

    yield "\n| `collect_dataset` | Episodes | Steps | Seconds | Peak memory | Files |"
    yield "|---|--:|--:|--:|--:|--:|"
    for agent in ("boulware", "generalist"):
        run_in_subprocess(_time_dataset, agent, DEFAULT_NUM_ENVS)  # fills the cache
        for episodes in _DATASET_SIZES:
            yield f"| `{agent}` | {episodes:,} | {run_in_subprocess(_time_dataset, agent, episodes)} |"


def _format_ratios(ratios: list[float]) -> str:
    return f"{median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"


def _compare_envs(case: BenchmarkCase, peer: BenchmarkCase) -> tuple[float, list[float]]:
    if case.options.get("opponents") == _FUNCTION:
        case = case._replace(options={"opponents": _make_function_agent()})
    timers = EnvTimer(case), EnvTimer(peer)
    rates = [
        [timer.measure_throughput(_SECONDS_PER_REPEAT).rounds for timer in timers]
        for _ in range(_REPEAT_COUNT)
    ]
    return median(own for own, _ in rates), [own / peer_rate for own, peer_rate in rates]


def _compare_evaluations(compile: bool, episodes: int) -> list[list[float]]:
    """Return the seconds of each repeat, for the policy and for the function, after one untimed call."""
    agents = "generalist", _make_function_agent()
    times: list[list[float]] = [[], []]
    for _ in range(1 + _EVALUATION_REPEAT_COUNT):
        for agent, agent_times in zip(agents, times, strict=True):
            start_time = time.perf_counter()
            negenv.evaluate(agent, episodes, yardsticks=False, compile=compile)
            agent_times.append(time.perf_counter() - start_time)
    return [agent_times[1:] for agent_times in times]


def _time_dataset(agent: str, episodes: int) -> str:
    directory = Path(tempfile.mkdtemp())
    os.environ["MINARI_DATASETS_PATH"] = str(directory)
    try:
        start_time = time.perf_counter()
        dataset = negenv.collect_dataset(
            agent, "benchmark-v0", episodes, compile=episodes >= DEFAULT_NUM_ENVS or "auto"
        )
        seconds = time.perf_counter() - start_time
        size_gb = dataset.storage.metadata["dataset_size"] / 1000
        return f"{dataset.total_steps:,} | {seconds:.1f} | {get_peak_memory_gb():.2f} GB | {size_gb:.2f} GB"
    finally:
        shutil.rmtree(directory)
