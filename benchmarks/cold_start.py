"""The throughput and the longest step of a default environment in a new process, start-up included."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks.negmas_baseline import measure_rounds_per_second

_NEGMAS_SECONDS = 3
_CASES = (("gymnasium.make", 1, 100_000), ("BatchedEnv", 3000, 10_000))
_SCRIPT = """
import sys, time
from benchmarks.timing import BenchmarkCase, create_step_function

interface, num_envs, step_count = sys.argv[1:]
step = create_step_function(BenchmarkCase(interface, int(num_envs), {}))
longest_seconds = 0
for _ in range(int(step_count)):
    start_time = time.perf_counter()
    step()
    longest_seconds = max(longest_seconds, time.perf_counter() - start_time)
print(longest_seconds)
"""


def benchmark_cold_start() -> Iterator[str]:
    """Yield a Markdown table. NegMAS's rate is the mean of one measurement before and one after."""
    yield "| Case | Environments | Steps | Cache | Seconds | Ratio | Longest step |"
    yield "|---|--:|--:|---|--:|--:|--:|"
    for interface, num_envs, step_count in _CASES:
        with TemporaryDirectory() as cache_directory:
            for cache_state in ("empty", "filled"):
                negmas_rates = [measure_rounds_per_second(_NEGMAS_SECONDS)]
                seconds, longest_seconds = _time_process(cache_directory, interface, num_envs, step_count)
                negmas_rates.append(measure_rounds_per_second(_NEGMAS_SECONDS))
                ratio = num_envs * step_count / seconds / mean(negmas_rates)
                case = f"{interface} | {num_envs:,} | {step_count:,} | {cache_state}"
                yield f"| {case} | {seconds:.0f} | {ratio:.3g}× | {longest_seconds:.2f} s |"


def _time_process(cache_directory: str, *arguments: object) -> tuple[float, float]:
    """Return the seconds of the whole process, and of its longest step."""
    command = [sys.executable, "-c", _SCRIPT, *map(str, arguments)]
    environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": cache_directory}
    start_time = time.perf_counter()
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return time.perf_counter() - start_time, float(output)
