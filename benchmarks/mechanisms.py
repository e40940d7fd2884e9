"""The effects of strategy selection, arguments and mediation, on test episodes with paired 95% intervals."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import typer

import negenv
from negenv.config.opponents import parse_opponents
from negenv.evaluation.results import Results
from negenv.scenarios.value_functions import FloatArray

_SELECTOR_SUITES = "default", "short", "cloud"
_MEETING_COUNT = 5
_NORMAL_QUANTILE = 1.96


def _get_sample_means(results: Results, agent: str, metric: str = "utility") -> FloatArray:
    """Return the mean over the opponents in each cluster of dependent episodes."""
    cluster_ids = np.unique(results.episode_labels.get_cluster_ids(slice(None)), return_inverse=True)[1]
    values = getattr(results.scores[agent], metric).mean(0)
    return (
        np.bincount(cluster_ids, values - values.mean()) * (cluster_ids.max() + 1) / len(values)
        + values.mean()
    )


def _format_difference(*pairs: tuple[FloatArray, FloatArray]) -> str:
    """Each of `pairs` is a stratum, and they count alike."""
    differences = [after - before for before, after in pairs]
    before, after = np.mean([[values.mean() for values in pair] for pair in pairs], axis=0)
    margin = (
        _NORMAL_QUANTILE
        * np.sqrt(sum(values.var(ddof=1) / len(values) for values in differences))
        / len(pairs)
    )
    return f"{before:.3f} | {after:.3f} | {after - before:+.4f} ± {margin:.4f}"


def measure_selector(episodes: int) -> Iterator[str]:
    yield "| Suite | Meetings | Best candidate | Its utility | `selector` | Difference |"
    yield "|---|--:|---|--:|--:|--:|"
    candidates = [str(entry.agent) for entry in parse_opponents("default")]
    utilities = {}
    for suite in _SELECTOR_SUITES:
        results = negenv.evaluate([*candidates, "selector"], episodes, suite=suite)
        utilities[suite] = {name: _get_sample_means(results, name) for name in results.scores}
        repeated = negenv.evaluate("selector", episodes, suite=suite, meetings=_MEETING_COUNT)
        utilities[suite]["repeated"] = _get_sample_means(repeated, "selector")
    for suites in (*([suite] for suite in _SELECTOR_SUITES), _SELECTOR_SUITES):
        best = max(candidates, key=lambda name: sum(utilities[suite][name].mean() for suite in suites))
        for meetings, name in ((1, "selector"), (_MEETING_COUNT, "repeated")):
            pairs = [(utilities[suite][best], utilities[suite][name]) for suite in suites]
            yield f"| {', '.join(suites)} | {meetings} | `{best}` | {_format_difference(*pairs)} |"


def measure_protocols(episodes: int) -> Iterator[str]:
    def evaluate(agents: Any, opponents: str, protocol: str, **options: Any) -> Results:
        return negenv.evaluate(
            agents, episodes, opponents=opponents, protocol=protocol, compile=False, **options
        )

    yield "| Comparison | Metric | Without | With | Difference |\n|---|---|--:|--:|--:|"
    for rounds in ((3, 10), (10, 100)):
        plain = evaluate("honest", "honest", "alternating", rounds=rounds)
        for protocol in ("argumentation", "pre_negotiation"):
            argued = evaluate("honest", "honest", protocol, rounds=rounds)
            pair = [_get_sample_means(result, "honest", "pareto_distance") for result in (plain, argued)]
            title = f"`{protocol}` between `honest` parties, {rounds[0]} to {rounds[1]} rounds"
            yield f"| {title} | Pareto distance | {_format_difference((pair[0], pair[1]))} |"
    for opponent in ("honest", "sceptic"):
        results = evaluate(["honest", "bluffer"], opponent, "argumentation")
        pair = [_get_sample_means(results, name) for name in ("honest", "bluffer")]
        yield f"| Bluffing against `{opponent}` | Utility | {_format_difference((pair[0], pair[1]))} |"
    for agent in ("boulware", "hard_headed"):
        runs = [
            evaluate(agent, "default", protocol, rounds=(3, 10)) for protocol in ("alternating", "mediation")
        ]
        pair = [_get_sample_means(result, agent, "deal_rate") for result in runs]
        title = f"`mediation` for `{agent}`, 3 to 10 rounds"
        yield f"| {title} | Agreement rate | {_format_difference((pair[0], pair[1]))} |"


def main(episodes: int = 1000, selector: bool = True, protocols: bool = True) -> None:
    """Print the results as Markdown tables."""
    torch.set_num_threads(1)
    for is_requested, measure in ((protocols, measure_protocols), (selector, measure_selector)):
        if is_requested:
            print(*measure(episodes), "", sep="\n", flush=True)


if __name__ == "__main__":
    typer.run(main)
