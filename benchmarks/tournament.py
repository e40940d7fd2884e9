"""A round-robin tournament of 20 strategies in a new process, against NegMAS."""

import json
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.evaluation import SOURCE_DIRECTORY, run_python
from benchmarks.negmas_baseline import measure_negotiations_per_second
from negenv.scenarios.sources.generated import RandomScenarios

STRATEGIES = [
    *("agenda", "aspiration", "behavioral_learning", "boulware", "burst", "conceder", "exponential"),
    *("flip_flop", "genetic", "hard_headed", "hardliner", "linear", "market_driven", "markov", "micro"),
    *("naive_bazaar", "q_learning", "reactive_exploit", "tit_for_tat", "trade_off"),
]
_MAX_OUTCOME_COUNTS = 10_000, 1_000_000


def benchmark_tournament(
    episode_counts: Sequence[int] = (100, 1000), rounds: int = 40, negmas_seconds: float = 10.0
) -> Iterator[str]:
    """Yield a Markdown table of negotiations per second.

    negenv's time is that of the whole process: imports, metrics, confidence intervals and JSON output.
    """
    negmas_rates = {limit: _measure_negmas(limit, rounds, negmas_seconds) for limit in _MAX_OUTCOME_COUNTS}
    ratio_headings = " | ".join(f"To NegMAS, up to {limit:,} outcomes" for limit in negmas_rates)
    yield f"| Negotiations | Cache | Seconds | Negotiations/s | {ratio_headings} |"
    yield "|--:|---|--:|--:|" + "--:|" * len(negmas_rates)
    with TemporaryDirectory() as filled_cache:
        _, build_seconds = _time_tournament(filled_cache, 4, rounds, "--compile")
        for episode_count in episode_counts:
            with TemporaryDirectory() as empty_cache:
                for label, cache_directory in (("empty", empty_cache), ("filled", filled_cache)):
                    negotiation_count, seconds = _time_tournament(cache_directory, episode_count, rounds)
                    rate = negotiation_count / seconds
                    ratios = " | ".join(f"{rate / baseline:,.0f}×" for baseline in negmas_rates.values())
                    yield f"| {negotiation_count:,} | {label} | {seconds:.1f} | {rate:,.0f} | {ratios} |"
    baselines = " and ".join(f"{rate:.1f}" for rate in negmas_rates.values())
    yield f"\nNegMAS played {baselines} a second. `--compile` filled the cache in {build_seconds:.0f} s."


def _measure_negmas(max_outcome_count: int, rounds: int, seconds: float) -> float:
    source = RandomScenarios("test")
    all_scenarios = (source[index] for index in count())
    scenarios = (scenario for scenario in all_scenarios if (scenario.n_outcomes or 0) <= max_outcome_count)
    return measure_negotiations_per_second(scenarios, rounds, seconds)


def _time_tournament(cache_directory: str, episode_count: int, rounds: int, *flags: str) -> tuple[int, float]:
    """Return the number of negotiations and the duration in seconds."""
    with TemporaryDirectory() as directory:
        results_path = Path(directory, "results.json")
        options = [f"--episodes={episode_count}", f"--rounds={rounds}", f"--json={results_path}", *flags]
        arguments = ["-m", "negenv", "tournament", *STRATEGIES, *options]
        seconds = run_python(SOURCE_DIRECTORY, cache_directory, arguments).seconds
        agent_results = json.loads(results_path.read_text())["overall"]
    # Each negotiation is counted for both of its agents.
    return sum(result["episodes"] for result in agent_results) // 2, seconds
