"""A scenario's bargaining solutions, zone of agreement and degree of conflict."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from negenv.scenarios import grid
from negenv.scenarios.analysis import sampling
from negenv.scenarios.analysis.frontier import TOLERANCE, find_frontier
from negenv.scenarios.issues import Issue, Offer, decode_offer
from negenv.scenarios.profile import Profile
from negenv.scenarios.value_functions import FloatArray

_MAX_SAMPLE_COUNT = 20_000
_RELATIVE_TIE_TOLERANCE = 1e-12


class SolutionPoint(NamedTuple):
    """A point on the Pareto frontier, and an offer that attains it."""

    utilities: tuple[float, float]
    offer: Offer


class Analysis:
    """Properties of a scenario's outcome space. All utilities are undiscounted.

    Attributes:
        frontier: The utilities [N, 2] of the Pareto frontier, from the first party's best point.
        exact: If False, the frontier's points are real outcomes, but outcomes that dominate them may exist.
    """

    def __init__(self, issues: Sequence[Issue], profiles: Sequence[Profile]) -> None:
        self._issues = issues
        self._profiles = profiles
        self._reservations = np.array([profile.reservation for profile in profiles])
        frontier = find_frontier(issues, profiles)
        self._frontier_outcomes = frontier.outcomes
        self.frontier: FloatArray = frontier.utilities.T
        self.exact = frontier.is_exact

    @property
    def zone(self) -> FloatArray:
        """The points [N, 2] of the frontier that meet both reservation values."""
        return self.frontier[self._zone_mask]

    @property
    def nash(self) -> SolutionPoint | None:
        """The point in `zone` that maximizes the product of the surpluses, or None if `zone` is empty."""
        return self._get_point(find_nash_index(self.frontier, self._reservations))

    @property
    def kalai_smorodinsky(self) -> SolutionPoint | None:
        """The point in `zone` that maximizes the smaller surplus, each relative to its party's maximum."""
        max_surpluses = self._surpluses[self._zone_mask].max(0, initial=TOLERANCE)
        return self._select_best_point((self._surpluses / max_surpluses).min(1), self._zone_mask)

    @property
    def greatest_welfare(self) -> SolutionPoint | None:
        """The point that maximizes the sum of the utilities, regardless of the reservation values."""
        return self._select_best_point(self.frontier.sum(1), np.ones_like(self._zone_mask))

    @property
    def conflict(self) -> float:
        """The frontier's distance from the utopia point, with each utility rescaled to [0, 1].

        It is 0 if one outcome is best for both parties, 0.71 for a zero-sum range, and 1 for winner-take-all.
        """
        if self.frontier.size == 0:
            return 1.0
        utopia_point = self.frontier.max(0)
        spans = utopia_point - [grid.compute_min_utility(self._issues, profile) for profile in self._profiles]
        shortfalls = (utopia_point - self.frontier) / spans.clip(min=TOLERANCE)
        return float(np.hypot(*shortfalls.T).min())

    @cached_property
    def sampled_utilities(self) -> tuple[FloatArray, bool]:
        """The utilities [N, 2] of uniformly sampled outcomes, NaN where vetoed; and whether they are all."""
        # One interval more than the sample size, so that a longer range does not count as fully enumerated.
        max_interval_count = _MAX_SAMPLE_COUNT + 1
        grids = [
            grid.compute_knots(issue, (), min(issue.size or max_interval_count, max_interval_count))
            for issue in self._issues
        ]
        outcomes, is_complete = sampling.sample_outcomes(grids, _MAX_SAMPLE_COUNT)
        utilities = np.array([profile.compute_utility(list(outcomes)) for profile in self._profiles]).T
        for profile in self._profiles:
            for issue_index in profile.allowed_intervals:
                utilities[~profile.is_allowed(issue_index, outcomes[issue_index])] = np.nan
        return utilities, is_complete

    @property
    def zone_share(self) -> float:
        """The fraction of outcomes that meet both reservation values. Above 20,000 outcomes, an estimate."""
        utilities, _ = self.sampled_utilities
        return float(meets_reservations(utilities, self._reservations).mean())

    @property
    def _surpluses(self) -> FloatArray:
        return (self.frontier - self._reservations).clip(min=0)

    @property
    def _zone_mask(self) -> NDArray[np.bool_]:
        return meets_reservations(self.frontier, self._reservations)

    def _select_best_point(self, objective: FloatArray, mask: NDArray[np.bool_]) -> SolutionPoint | None:
        return self._get_point(_find_best_index(self.frontier, objective, mask))

    def _get_point(self, index: int | None) -> SolutionPoint | None:
        if index is None:
            return None
        first_utility, second_utility = self.frontier[index].tolist()
        offer = decode_offer(self._issues, self._frontier_outcomes[:, index].tolist())
        return SolutionPoint((first_utility, second_utility), offer)


def meets_reservations(utilities: FloatArray, reservations: FloatArray) -> NDArray[np.bool_]:
    """Return [N] whether the points `utilities` [N, 2] meet both `reservations` [2]."""
    return np.asarray((utilities >= reservations - TOLERANCE).all(1))


def find_nash_index(frontier: FloatArray, reservations: FloatArray) -> int | None:
    """Return the index of the Nash point in `frontier` [N, 2], or None if there is no zone of agreement."""
    nash_products = (frontier - reservations).clip(min=0).prod(1)
    return _find_best_index(frontier, nash_products, meets_reservations(frontier, reservations))


def _find_best_index(frontier: FloatArray, objective: FloatArray, mask: NDArray[np.bool_]) -> int | None:
    """Maximize `objective` within `mask`. Ties go to the greater welfare, and then to the first party."""
    if not mask.any():
        return None
    maximum = objective[mask].max()
    is_tied = mask & (objective >= maximum * (1 - _RELATIVE_TIE_TOLERANCE * np.sign(maximum)))
    return int(np.where(is_tied, frontier.sum(1), -np.inf).argmax())
