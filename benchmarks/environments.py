"""Environment throughput in rounds per second, resets included, and its ratio to that of NegMAS."""

import resource
import sys
from collections.abc import Iterator
from statistics import median
from typing import Any, NamedTuple

from benchmarks.negmas_baseline import measure_rounds_per_second
from benchmarks.timing import BenchmarkCase, EnvTimer, run_in_subprocess
from negenv.kernel.protocols.registry import PROTOCOLS

DEFAULT_NUM_ENVS = 4096
_LARGEST_NUM_ENVS = 65_536
_REPEAT_COUNT = 5
_SECONDS_PER_REPEAT = 0.6
_LEAK_CHECK_SECONDS = 30


class Comparison(NamedTuple):
    """Rounds per second in each repeat, and the process's peak memory before and after the leak check."""

    negenv_rates: list[float]
    negmas_rates: list[float]
    peak_memory_gb: float
    final_peak_memory_gb: float

    def format_ratio(self) -> str:
        """Return the median ratio of the rates, and its range."""
        ratios = [own / baseline for own, baseline in zip(self.negenv_rates, self.negmas_rates, strict=True)]
        digits = 0 if median(ratios) >= 10 else 2
        return f"{median(ratios):,.{digits}f}× ({min(ratios):,.{digits}f}–{max(ratios):,.{digits}f})"


def compare_with_negmas(case: BenchmarkCase, leak_check_seconds: float = 0) -> Comparison:
    """Time `case` and NegMAS alternately, so that background load affects both."""
    timer = EnvTimer(case)
    negenv_rates, negmas_rates = [], []
    for _ in range(_REPEAT_COUNT):
        negenv_rates.append(timer.measure_throughput(_SECONDS_PER_REPEAT).rounds)
        negmas_rates.append(measure_rounds_per_second(_SECONDS_PER_REPEAT))
    peak_memory_gb = get_peak_memory_gb()
    if leak_check_seconds:
        timer.measure_throughput(leak_check_seconds)
    return Comparison(negenv_rates, negmas_rates, peak_memory_gb, get_peak_memory_gb())


def benchmark_interfaces() -> Iterator[str]:
    """Yield a Markdown table of the throughput of each interface."""
    yield "| Case | Environments | Rounds/s | NegMAS rounds/s | Ratio (range) |\n|---|--:|--:|--:|--:|"
    for case in (
        BenchmarkCase("BatchedEnv", DEFAULT_NUM_ENVS, {"opponents": "boulware"}),
        BenchmarkCase("BatchedEnv", DEFAULT_NUM_ENVS, {}),
        BenchmarkCase("gymnasium.make_vec", DEFAULT_NUM_ENVS, {}),
        BenchmarkCase("make_sb3_env", DEFAULT_NUM_ENVS, {}),
        BenchmarkCase("BatchedEnv", DEFAULT_NUM_ENVS, {"compile": False}),
        BenchmarkCase("BatchedEnv", DEFAULT_NUM_ENVS, {"scenario": "cloud_vm"}),
        BenchmarkCase("gymnasium.make", 1, {}),
        BenchmarkCase("gymnasium.make", 1, {"compile": False}),
    ):
        comparison = run_in_subprocess(compare_with_negmas, case)
        rates = f"{median(comparison.negenv_rates):,.0f} | {median(comparison.negmas_rates):,.0f}"
        yield f"| {case} | {case.num_envs:,} | {rates} | {comparison.format_ratio()} |"


def benchmark_scaling() -> Iterator[str]:
    """Yield a Markdown table of throughput and memory by batch size, issue count and deadline."""
    yield "| Environments | Issues | Rounds | Rounds/s | Ratio (range) | Peak memory |"
    yield "|--:|--:|--:|--:|--:|--:|"
    configurations: list[tuple[int, dict[str, Any]]] = [
        *((num_envs, {}) for num_envs in (64, 1500, _LARGEST_NUM_ENVS)),
        *((DEFAULT_NUM_ENVS, {"issues": issues}) for issues in (1, 4, 40)),
        *((DEFAULT_NUM_ENVS, {"rounds": rounds}) for rounds in (10, 100, 1000)),
    ]
    for num_envs, options in configurations:
        leak_check_seconds = _LEAK_CHECK_SECONDS if num_envs == _LARGEST_NUM_ENVS else 0
        case = BenchmarkCase("BatchedEnv", num_envs, options)
        comparison = run_in_subprocess(compare_with_negmas, case, leak_check_seconds)
        memory = f"{comparison.peak_memory_gb:.2f} GB"
        if leak_check_seconds:
            memory += f", and {comparison.final_peak_memory_gb:.2f} GB {leak_check_seconds} s later"
        sizes = f"{num_envs:,} | {options.get('issues', '3–8')} | {options.get('rounds', '10–100')}"
        rate = median(comparison.negenv_rates)
        yield f"| {sizes} | {rate:,.0f} | {comparison.format_ratio()} | {memory} |"


def benchmark_protocols() -> Iterator[str]:
    """Yield a Markdown table of steps per second. A step is one action by each party, not always a round."""
    yield "| Protocol | Steps/s | Relative to `alternating` |\n|---|--:|--:|"
    for name in PROTOCOLS:
        if name != "alternating":
            rate, ratio = run_in_subprocess(_compare_with_alternating, name)
            yield f"| `{name}` | {rate:,.0f} | {ratio:.0%} |"


def _compare_with_alternating(protocol: str) -> tuple[float, float]:
    """Return the median steps per second of `protocol`, and its median ratio to `alternating`."""
    timer = EnvTimer(BenchmarkCase("BatchedEnv", DEFAULT_NUM_ENVS, {"protocol": protocol}))
    baseline_timer = EnvTimer(BenchmarkCase("BatchedEnv", DEFAULT_NUM_ENVS, {"protocol": "alternating"}))
    rates, ratios = [], []
    for _ in range(_REPEAT_COUNT):
        rate = timer.measure_throughput(_SECONDS_PER_REPEAT).rounds
        rates.append(rate)
        ratios.append(rate / baseline_timer.measure_throughput(_SECONDS_PER_REPEAT).rounds)
    return median(rates), median(ratios)


def get_peak_memory_gb(who: int = resource.RUSAGE_SELF) -> float:
    """Return the peak resident memory of `who`, a `resource.RUSAGE_*` constant."""
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(who).ru_maxrss * bytes_per_unit / 1e9
