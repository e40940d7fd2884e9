"""Searches for the `tuned` baseline: the best constant parameters for the action decoder's components."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from negenv.compiler.adaptive import AdaptiveExecutor
from negenv.evaluation.metrics import INFO_METRICS
from negenv.evaluation.plan import EvaluationPlan
from negenv.kernel.payoffs import compute_payoff
from negenv.kernel.state import AGENT
from negenv.simulation.loop import RoundState
from negenv.spaces.actions.target import convert_pace_to_haste
from negenv.strategies.strategy import Strategy, compose_strategy

ParameterSet = Mapping[str, float]

COMPONENTS = {
    "schedule": ["polynomial", "paced", "last_offers"],
    "generator": "steered",
    "rule": ["ready", "time", "last_word"],
}
"""The strategy's components, under the keys of a strategy file."""


def _make_grid(low: float, high: float, step: float = 0.1) -> list[float]:
    return [round(low + index * step, 2) for index in range(round((high - low) / step) + 1)]


PARAMETER_GRID: dict[str, list[float]] = {
    "exponent": [0.25, 0.5, 0.75, 1, 1.4, 2, 2.8, 4, 5.6, 8, 12, 20, 50],
    "floor": _make_grid(0, 1, 0.05),
    "head_start": _make_grid(0, 0.8, 0.05),
    "haste": [round(haste, 3) for haste in convert_pace_to_haste(torch.linspace(-1, 0.5, 16)).tolist()],
    "last_offers": [0, 1, 2, 3, 5],
    "give_way": _make_grid(0.1, 1),
    "readiness": _make_grid(-0.8, 0.8),
    "late": [0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1, 2],
    "impatience": _make_grid(0, 1),
    "favour": _make_grid(-1, 1, 0.2),
}
DEFAULT_PARAMETERS = dict.fromkeys(PARAMETER_GRID, 0.0) | {
    "exponent": 1,
    "floor": 1,
    "give_way": 0.5,
    "late": 2,
    "favour": 0.6,
}
"""The default parameters, which never concede. With nonzero `haste`, they equal a constant policy."""

_GRID_STRIDES = (3, 1)
_MIN_IMPROVEMENT = 2e-4
"""A sweep over all parameters that gains no more payoff than this ends the search at its stride."""
_WARM_START_BUDGET_DIVISOR = 8
"""A warm start spends at most 1/8 of its budget on the other initial candidates."""


class Candidate(NamedTuple):
    mean_payoff: float
    parameters: ParameterSet


def build_strategy(parameters: ParameterSet) -> Strategy:
    """Return the strategy with `parameters` fixed. The other parameters keep their defaults."""
    strategy = compose_strategy(**COMPONENTS)  # type: ignore[arg-type]
    return strategy.with_parameters({name: (value, value) for name, value in parameters.items()})


class Objective:
    """Maps a parameter set to its mean payoff on the episodes of `plan`.

    Args:
        plan: Supplies the episodes and the opponents.
        compiled: Whether to compile each part of the plan, which then must have no external opponents.
            Parameters are in a negotiator's memory, so all parameter sets share the compiled code.
    """

    def __init__(self, plan: EvaluationPlan, compiled: bool) -> None:
        self._parts = plan.parts
        self._executors: list[AdaptiveExecutor[RoundState] | None] = [
            AdaptiveExecutor(True, torch.device("cpu")) if compiled else None for _ in plan.parts
        ]

    def __call__(self, parameters: ParameterSet) -> float:
        agent = build_strategy(parameters)
        payoffs = [self._compute_payoffs(part_index, agent) for part_index in range(len(self._parts))]
        return torch.cat(payoffs).mean().item()

    def _compute_payoffs(self, part_index: int, agent: Strategy) -> Tensor:
        evaluator = self._parts[part_index].evaluator
        opponents = list(self._parts[part_index].opponents.values())
        executor = self._executors[part_index]
        if executor is None:
            return INFO_METRICS["utility"](evaluator.run_episodes(agent, opponents)).flatten()
        runner = evaluator.create_runner(agent, opponents, executor=executor)
        return compute_payoff(runner.run_episodes(), AGENT)


def search_parameters(
    objective: Callable[[ParameterSet], float], start: ParameterSet | None = None, budget: int = 10_000
) -> Iterator[Candidate]:
    """Maximize `objective` by coordinate search on `PARAMETER_GRID`.

    One search starts from the best of a set of concession curves, and one from the best constant action.

    Args:
        objective: Returns a parameter set's mean payoff.
        start: A warm start. There is then one search, from the best of `start` and the other candidates.
        budget: The maximum number of calls of `objective`.

    Yields:
        Each candidate that is better than all before it.
    """
    payoff_cache: dict[tuple[float, ...], float] = {}

    def evaluate(parameters: ParameterSet) -> Candidate:
        key = tuple(parameters[name] for name in PARAMETER_GRID)
        if key not in payoff_cache and len(payoff_cache) < budget:
            payoff_cache[key] = objective(parameters)
        return Candidate(payoff_cache.get(key, -math.inf), parameters)

    best_payoff = -math.inf
    for initial_sets in _list_initial_sets(start, budget):
        initial = max(map(evaluate, initial_sets), key=lambda candidate: candidate.mean_payoff)
        for candidate in _run_coordinate_search(evaluate, initial):
            if candidate.mean_payoff > best_payoff:
                best_payoff = candidate.mean_payoff
                yield candidate


def _list_initial_sets(start: ParameterSet | None, budget: int) -> list[Sequence[ParameterSet]]:
    """Return, for each search, the parameter sets from which its starting point is selected."""
    curves = [
        {**DEFAULT_PARAMETERS, "exponent": exponent, "floor": floor, "last_offers": last_offers}
        for exponent, floor, last_offers in product((0.5, 1.4, 4, 12), (0, 0.4, 0.6), (0, 1))
    ]
    constant_actions = [
        {**DEFAULT_PARAMETERS, "haste": haste, "readiness": readiness}
        for readiness, haste in product((0, 0.3), PARAMETER_GRID["haste"][2::3])
    ]
    if not start:
        return [curves, constant_actions]
    alternatives = (constant_actions + curves)[: budget // _WARM_START_BUDGET_DIVISOR]
    return [[_round_to_grid(start), *alternatives]]


def _round_to_grid(parameters: ParameterSet) -> ParameterSet:
    parameters = {**DEFAULT_PARAMETERS, **parameters}
    return {
        name: min(values, key=lambda value: abs(value - parameters[name]))
        for name, values in PARAMETER_GRID.items()
    }


def _run_coordinate_search(
    evaluate: Callable[[ParameterSet], Candidate], best: Candidate
) -> Iterator[Candidate]:
    """Yield `best`, and then each improvement from changing one parameter, coarse strides first."""
    yield best
    for stride in _GRID_STRIDES:
        payoff_before_sweep = -math.inf
        while best.mean_payoff > payoff_before_sweep + _MIN_IMPROVEMENT:
            payoff_before_sweep = best.mean_payoff
            for name, step in product(PARAMETER_GRID, (stride, -stride)):
                while True:
                    candidate = evaluate(_step_parameter(best.parameters, name, step))
                    if candidate.mean_payoff <= best.mean_payoff:
                        break
                    best = candidate
                    yield best


def _step_parameter(parameters: ParameterSet, name: str, step: int) -> ParameterSet:
    """Move parameter `name` by `step` grid points, at most to the end of its grid."""
    values = PARAMETER_GRID[name]
    index = min(max(values.index(parameters[name]) + step, 0), len(values) - 1)
    return {**parameters, name: values[index]}
