"""The time to load a Genius scenario and compute its Pareto frontier and Nash point, against NegMAS."""

import subprocess
import sys
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import typer

import negenv

_WHOLE_PROCESS_SCRIPT = """
import sys, negenv
negenv.load_scenario(sys.argv[1], sys.argv[2:] or None).nash()
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def main(
    directories: list[Path],
    profile: list[str] = [],  # noqa: B006
    negmas: bool = True,
    repeats: int = 5,
) -> None:
    """Print the best time of the repeats without imports, and that of a whole process (Linux only).

    `--no-negmas` omits NegMAS.
    """
    warnings.simplefilter("ignore")
    print("| Scenario | negenv | NegMAS | Ratio | Whole process | Its peak memory |")
    print("|---|--:|--:|--:|--:|--:|")
    for directory in directories:
        seconds = _measure_best_time(partial(_analyze_with_negenv, directory, profile), repeats)
        cells = [directory.name, f"{seconds * 1e3:.1f} ms"]
        if negmas:
            negmas_seconds = _measure_best_time(partial(_analyze_with_negmas, directory), repeats)
            cells += [f"{negmas_seconds * 1e3:,.0f} ms", f"{negmas_seconds / seconds:.0f}×"]
        else:
            cells += ["", ""]
        process_seconds, peak_kilobytes = _measure_whole_process(directory, profile)
        cells += [f"{process_seconds:.2f} s", f"{peak_kilobytes / 1e3:.0f} MB"]
        print(f"| {' | '.join(cells)} |", flush=True)


def _analyze_with_negenv(directory: Path, profiles: list[str]) -> None:
    scenario = negenv.load_scenario(directory, profiles or None)
    scenario.pareto()
    scenario.nash()


def _analyze_with_negmas(directory: Path) -> None:
    import negmas

    scenario = negmas.Scenario.from_genius_folder(directory, ignore_discount=True)
    frontier, _ = negmas.pareto_frontier(scenario.ufuns, scenario.outcome_space.enumerate())
    negmas.nash_points(scenario.ufuns, frontier, outcome_space=scenario.outcome_space)


def _measure_best_time(function: Callable[[], None], repeat_count: int) -> float:
    return min(timeit.repeat(function, number=1, repeat=repeat_count))


def _measure_whole_process(directory: Path, profiles: list[str]) -> tuple[float, int]:
    """Return the duration in seconds and the peak memory in kilobytes."""
    start_time = timeit.default_timer()
    output = subprocess.check_output([sys.executable, "-c", _WHOLE_PROCESS_SCRIPT, directory, *profiles])
    return timeit.default_timer() - start_time, int(output)


if __name__ == "__main__":
    typer.run(main)
