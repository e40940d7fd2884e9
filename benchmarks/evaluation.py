"""`negenv evaluate` and a move through the NegMAS bridge, each against a checkout of release 0.1.0."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

SOURCE_DIRECTORY = Path(__file__).parents[1]

_EPISODE_COUNTS = 200, 4000
_REPEAT_COUNT = 3
_BRIDGE_SCRIPT = Path(__file__).with_name("bridge_moves.py")
# The number of issues, of values for each issue, and of steps.
_BRIDGE_CASES = (3, 4, 20), (5, 5, 100), (8, 12, 1000)


class ProcessResult(NamedTuple):
    seconds: float
    output: str


def run_python(source_directory: Path, cache_directory: str, arguments: Sequence[object]) -> ProcessResult:
    """Time a new process that imports negenv from `source_directory`."""
    variables = {"PYTHONPATH": str(source_directory.absolute()), "TORCHINDUCTOR_CACHE_DIR": cache_directory}
    start_time = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-P", *map(str, arguments)], env=os.environ | variables, text=True
    )
    return ProcessResult(time.perf_counter() - start_time, output)


def benchmark_evaluation(release_directory: Path) -> Iterator[str]:
    """Yield a Markdown table of the duration of `negenv evaluate generalist`, as a whole process."""
    yield "| Episodes | Release | Empty cache | Filled cache |\n|--:|--:|--:|--:|"
    command = ["-m", "negenv", "evaluate", "generalist"]
    with TemporaryDirectory() as filled_cache:
        build_seconds = run_python(
            SOURCE_DIRECTORY, filled_cache, [*command, "--episodes=2", "--compile"]
        ).seconds
        for episode_count in _EPISODE_COUNTS:
            arguments = [*command, f"--episodes={episode_count}"]
            with TemporaryDirectory() as empty_cache:
                release = run_python(release_directory, empty_cache, arguments).seconds
                cold = run_python(SOURCE_DIRECTORY, empty_cache, arguments).seconds
            warm = median(
                run_python(SOURCE_DIRECTORY, filled_cache, arguments).seconds for _ in range(_REPEAT_COUNT)
            )
            yield f"| {episode_count:,} | {_format_durations(release, cold, warm, 's')} |"
    yield f"\n`--compile` filled the cache in {build_seconds:.0f} s."


def benchmark_bridge(release_directory: Path) -> Iterator[str]:
    """Yield a Markdown table of the mean duration of a move of `generalist`, opening offers included."""
    yield "| Issues × values | Steps | Release | Empty cache | Filled cache |\n|--:|--:|--:|--:|--:|"
    with TemporaryDirectory() as filled_cache:
        # Only the first case compiles, since the others have the same size class.
        run_python(SOURCE_DIRECTORY, filled_cache, [_BRIDGE_SCRIPT, *_BRIDGE_CASES[0], "--compile"])
        for issue_count, value_count, step_count in _BRIDGE_CASES:
            arguments = [_BRIDGE_SCRIPT, issue_count, value_count, step_count]
            with TemporaryDirectory() as empty_cache:
                setups = (
                    (release_directory, empty_cache),
                    (SOURCE_DIRECTORY, empty_cache),
                    (SOURCE_DIRECTORY, filled_cache),
                )
                release, cold, warm = (1000 * float(run_python(*setup, arguments).output) for setup in setups)
            durations = _format_durations(release, cold, warm, "ms")
            yield f"| {issue_count} × {value_count} | {step_count:,} | {durations} |"


def _format_durations(release: float, cold: float, warm: float, unit: str) -> str:
    cells = [f"{duration:.3g} {unit} ({release / duration:.1f}×)" for duration in (cold, warm)]
    return " | ".join([f"{release:.3g} {unit}", *cells])
