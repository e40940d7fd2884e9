"""Selects the plans to simulate, and the decision with the highest estimated value."""

import numpy as np

from negenv.advice.context import AdviceContext
from negenv.advice.counteroffers.packages import Package, PackageSearch
from negenv.advice.decision import Decision, DecisionRule
from negenv.advice.forecast.rollout_builder import Plan
from negenv.advice.forecast.rollouts import Estimate, Simulator

_FINAL_LEVEL_COUNT = 4
_LAST_OFFER_LEVEL_COUNT = 16
_INDIFFERENCE = 0.002
"""Expected utilities within this fraction of the user's span are within the simulation's noise."""
_SCORE_INDIFFERENCE = 0.01
"""Likewise for scores, as a fraction of the best."""


def select_by_simulation(
    context: AdviceContext,
    simulator: Simulator,
    search: PackageSearch,
    candidates: list[Package],
    agent_package: Package,
) -> tuple[Decision, list[Estimate]]:
    """Return the decision, and an estimate for each of its packages.

    A decision to accept or to walk away also has packages: the counteroffers that it was compared with.
    """
    plans = _list_plans(context, candidates, agent_package)
    estimates = simulator.estimate_plans(plans)
    margin = _INDIFFERENCE * context.utility_span
    scores = np.array([estimate.score for estimate in estimates])
    is_promising = max(estimate.expected_utility for estimate in estimates) > search.min_utility + margin

    def rank_plan(index: int) -> tuple[bool, float, float]:
        """Among equals, the agent's offer comes first, and then the larger concession, for goodwill."""
        package = plans[index].package
        return package is agent_package, -package.utility if is_promising else 0, scores[index]

    best_index = max(
        np.flatnonzero(scores >= (1 - _SCORE_INDIFFERENCE) * scores.max()).tolist(), key=rank_plan
    )
    plan, estimate = plans[best_index], estimates[best_index]
    if context.can_accept and search.min_utility >= estimate.expected_utility - margin:
        return Decision("accept", DecisionRule.SIMULATION, (plan.package,)), [estimate]
    if context.profile.reservation > estimate.expected_utility + margin:
        return Decision("walk away", DecisionRule.SIMULATION, (plan.package,)), [estimate]

    results = [(plan.package, estimate)]
    if alternatives := search.list_alternatives(plan.package):
        alternative_plans = [
            Plan(package, min(package, plan.final_package, key=lambda option: option.utility))
            for package in alternatives
        ]
        results += zip(alternatives, simulator.estimate_plans(alternative_plans), strict=True)
    results.sort(key=lambda result: -result[1].score)
    # An alternative with more expected utility has too few agreements, and would only look better.
    results = [result for result in results if result[1].expected_utility <= results[0][1].expected_utility]
    packages, package_estimates = zip(*results, strict=True)
    return Decision("counter", DecisionRule.SIMULATION, packages), list(package_estimates)


def _list_plans(context: AdviceContext, candidates: list[Package], agent_package: Package) -> list[Plan]:
    """For each of several final utilities, start with the least concession, an even one, or the agent's."""
    utilities = np.array([package.utility for package in candidates])

    def find_nearest(utility: float) -> int:
        return int(np.abs(utilities - utility).argmin())

    offer_count = context.remaining_offer_count
    level_count = _LAST_OFFER_LEVEL_COUNT if offer_count == 1 else _FINAL_LEVEL_COUNT
    agent_index = next(index for index, package in enumerate(candidates) if package is agent_package)
    index_pairs = {(agent_index, agent_index)}
    for final_utility in np.linspace(utilities[0], utilities[-1], level_count):
        final_index = find_nearest(final_utility)
        first_indices = {find_nearest(utilities[0] + (final_utility - utilities[0]) / offer_count)}
        if offer_count > 1:
            first_indices |= {0, agent_index}
        index_pairs |= {(index, final_index) for index in first_indices if index <= final_index}
    if offer_count == 2:  # The next offer is the last, which each rollout selects for itself.
        index_pairs = {(first, first) for first, _ in index_pairs}
    return [Plan(candidates[first], candidates[final]) for first, final in sorted(index_pairs)]
