"""The utility that a simulated user loses by choosing offers with elicited weights in place of true ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.advice import CONTRACTS
from negenv.advice.elicitation.comparisons import WeightEstimator
from negenv.advice.elicitation.scenario_file import ScenarioFile
from negenv.scenarios.value_functions import FloatArray
from negenv.utils.io import parse_yaml, read_text

_BUDGET_COUNT = 50


def measure_loss(file: ScenarioFile, rng: np.random.Generator, comparison_count: int, noise: float) -> float:
    """Return the relative loss of a user who misjudges each concession by a factor of exp(N(0, `noise`))."""
    weights = rng.dirichlet(np.ones(len(file.issues)))
    estimator = WeightEstimator(file.issues, file.build_profile(), seed=int(rng.integers(1 << 30)))
    for _ in range(comparison_count):
        question = estimator.select_question()
        assert question is not None
        first, second = (
            weights[concession.issue_index] * concession.loss * rng.lognormal(0, noise)
            for concession in question
        )
        estimator.record_answer(question, "first" if first < second else "second")
    # Each counterparty has its own costs for the issues, and grants half of their sum.
    costs = rng.dirichlet(np.ones(len(weights)), _BUDGET_COUNT)
    achieved, best = (
        _choose_scores(candidate, costs) @ weights for candidate in (estimator.weights, weights)
    )
    return float(1 - achieved.mean() / best.mean())


def _choose_scores(weights: FloatArray, costs: FloatArray) -> FloatArray:
    """Return [N, I] the scores that maximize the weighted sum at a cost of 0.5: a fractional knapsack."""
    ratios = weights / costs
    preceding_costs = ((ratios[:, :, None] < ratios[:, None, :]) * costs[:, None, :]).sum(2)
    return ((0.5 - preceding_costs) / costs).clip(0, 1)


def load_files(paths: Sequence[Path]) -> list[ScenarioFile]:
    documents = [parse_yaml(read_text(path)) for path in paths]
    return [ScenarioFile.from_document(document, next(iter(document["parties"]))) for document in documents]


def main(
    scenario: Annotated[list[Path] | None, typer.Option(help="Replaces the three contracts.")] = None,
    users: int = 60,
    seed: int = 1000,
) -> None:
    """Print the loss by the number of comparisons and the noise in the answers."""
    files = load_files(scenario or CONTRACTS)
    print("| Comparisons | Noise | Mean loss | 90th percentile |\n|--:|--:|--:|--:|")
    for comparison_count, noise in (0, 0.0), (10, 0.0), (10, 0.2):
        rng = np.random.default_rng(seed)
        losses = [
            measure_loss(files[index % len(files)], rng, comparison_count, noise) for index in range(users)
        ]
        print(
            f"| {comparison_count} | {noise:.0%} | {np.mean(losses):.1%} | {np.quantile(losses, 0.9):.1%} |"
        )


if __name__ == "__main__":
    typer.run(main)
