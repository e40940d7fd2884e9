"""Optimize the parameters of a suite's `tuned` baseline on validation episodes."""

from collections.abc import Callable
from pathlib import Path

import typer

from negenv.agents.strategy_files.reader import read_strategy
from negenv.compiler.settings import can_compile
from negenv.evaluation import VALIDATION_SEED_LABEL
from negenv.evaluation.market.evaluator import MarketEvaluator
from negenv.evaluation.plan import EvaluationPlan
from negenv.evaluation.suites import Suite
from negenv.learning.algorithms import tuning
from negenv.market.registry import parse_market_options
from negenv.utils.io import dump_yaml


def create_objective(
    suite: Suite, options: dict[str, str], episodes: int
) -> Callable[[tuning.ParameterSet], float]:
    if suite.market is None:
        plan = EvaluationPlan(suite, {"any": tuning.build_strategy({})}, options, episodes)
        return tuning.Objective(plan, compiled=not plan.has_external_agents and can_compile("cpu"))
    config = parse_market_options({**suite.env, **options})
    evaluator = MarketEvaluator(config, episodes, (VALIDATION_SEED_LABEL, 0, 0), compile=can_compile("cpu"))
    return lambda parameters: float(evaluator.run_episodes(tuning.build_strategy(parameters)).utility.mean())


def main(
    out: Path,
    suite: str = "default",
    role: str = "",
    episodes: int = 600,
    start: Path | None = None,
    budget: int = 10_000,
) -> None:
    """Write a strategy file to OUT, which a suite names under `tuned`. The search begins at `start`."""
    if out.exists():
        raise typer.BadParameter(f"{out} exists already")
    options = {"split": "validation", **({"role": role} if role else {})}
    objective = create_objective(Suite.load(suite), options, episodes)
    initial_parameters = None
    if start:
        initial_parameters = {name: low for name, (low, _) in read_strategy(start, False).ranges.items()}
    task = f"the {Path(suite).stem} suite" + (f", as {role}" if role else "")
    description = f"A baseline. The action decoder with the best constant parameters for {task}."
    for utility, parameters in tuning.search_parameters(objective, initial_parameters, budget):
        print(f"validation utility {utility:.4f}: {parameters}", flush=True)
        out.write_text(
            dump_yaml({"description": description, **tuning.COMPONENTS, "parameters": dict(parameters)})
        )


if __name__ == "__main__":
    typer.run(main)
