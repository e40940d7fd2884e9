"""Each episode's Pareto frontier, Nash point and utility upper bound, in undiscounted utility."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from negenv.kernel.preferences.additive import TOLERANCE
from negenv.scenarios.analysis.frontier import find_additive_frontiers, make_grouped_keys
from negenv.scenarios.analysis.solution_points import find_nash_index, meets_reservations
from negenv.scenarios.sources.base import ScenarioSource
from negenv.scenarios.sources.generated import RandomScenarios
from negenv.scenarios.value_functions import FloatArray

_MAX_BATCHED_TABLE_SIZE = 100
"""Random scenarios with more issues × values have frontiers too large to merge all at once."""
_FRONTIER_SEPARATION = 1e100


class ParetoFrontiers:
    """The Pareto frontiers of E episodes. A point is the agent's utility followed by the opponent's.

    Attributes:
        nash_points: [E, 2]. The reservation values if there is no zone of agreement.
        utility_upper_bounds: [E]. The agent's highest utility in the zone of agreement, or its reservation
            value if there is no such zone.
    """

    def __init__(
        self,
        source: ScenarioSource,
        scenario_indices: NDArray[np.int64],
        agent_roles: NDArray[np.int64],
        reservations: FloatArray,
    ) -> None:
        """`scenario_indices` and `agent_roles` are [E]. `reservations` is [E, 2], with the agent's first."""
        self._is_swapped = agent_roles[:, None] == 1
        reservations_by_role = self._swap_order(reservations.astype(float))
        nash_points = reservations_by_role.copy()
        upper_bounds = reservations_by_role.copy()
        distinct_indices, self._frontier_ids = np.unique(scenario_indices, return_inverse=True)
        frontiers = _find_frontiers(source, distinct_indices)
        for episode_indices in _group_equal_rows(np.column_stack([scenario_indices, reservations_by_role])):
            frontier = frontiers[self._frontier_ids[episode_indices[0]]]
            # Reservation values come from float32 tensors, and an outcome exactly at one is acceptable.
            limits = reservations_by_role[episode_indices[0]] - TOLERANCE * np.abs(frontier).max(initial=1)
            if (nash_index := find_nash_index(frontier, limits)) is not None:
                nash_points[episode_indices] = frontier[nash_index]
                upper_bounds[episode_indices] = frontier[meets_reservations(frontier, limits)].max(0)
        self.nash_points = self._swap_order(nash_points)
        self.utility_upper_bounds = self._swap_order(upper_bounds)[:, 0]

        # All frontiers in one array. Each descends in the first utility, and therefore ascends in the second.
        self._points = np.vstack(frontiers)
        self._point_frontier_ids = np.repeat(np.arange(len(frontiers)), list(map(len, frontiers)))

    def compute_distances(self, points: FloatArray) -> FloatArray:
        """The distance [..., E] from `points` [..., E, 2] to the nearest frontier point.

        It is 0 if no frontier point weakly dominates the point.
        """
        points_by_role = self._swap_order(points)
        frontier_ids = np.broadcast_to(self._frontier_ids, points.shape[:-1])
        is_dominated = self._is_weakly_dominated(points_by_role, frontier_ids)
        distances = np.zeros(points.shape[:-1])
        if is_dominated.any():
            queries = points_by_role[is_dominated]
            distances[is_dominated] = self._compute_nearest_distances(queries, frontier_ids[is_dominated])
        return distances

    def _is_weakly_dominated(self, points: FloatArray, frontier_ids: NDArray[np.intp]) -> NDArray[np.bool_]:
        # The last frontier point that is at least as good for the first role is the best for the second.
        indices = np.searchsorted(
            make_grouped_keys(self._point_frontier_ids, -self._points[:, 0]),
            make_grouped_keys(frontier_ids, TOLERANCE - points[..., 0]),
            side="right",
        )
        has_point = np.r_[-1, self._point_frontier_ids][indices] == frontier_ids
        return has_point & (np.r_[-np.inf, self._points[:, 1]][indices] >= points[..., 1] - TOLERANCE)

    def _compute_nearest_distances(self, points: FloatArray, frontier_ids: NDArray[np.intp]) -> FloatArray:
        distances, _ = self._kd_tree.query(_separate_frontiers(points, frontier_ids))
        return np.asarray(distances)

    @cached_property
    def _kd_tree(self) -> KDTree:
        return KDTree(_separate_frontiers(self._points, self._point_frontier_ids))

    def _swap_order(self, points: FloatArray) -> FloatArray:
        """Convert from (agent, opponent) order to the scenario's role order, or back."""
        return np.where(self._is_swapped, points[..., ::-1], points)


def _find_frontiers(source: ScenarioSource, scenario_indices: NDArray[np.int64]) -> list[FloatArray]:
    """The utilities [N, 2] of each scenario's frontier."""
    if isinstance(source, RandomScenarios) and source.tables.max_table_size <= _MAX_BATCHED_TABLE_SIZE:
        scores = source.value_scores.reshape(-1, 2, *source.value_scores.shape[1:])
        return [utilities.T for utilities in find_additive_frontiers(scores[scenario_indices])]
    return [source[index].analysis.frontier for index in scenario_indices.tolist()]


def _separate_frontiers(points: FloatArray, frontier_ids: NDArray[np.intp]) -> FloatArray:
    """Add a coordinate to `points` [N, 2], under which nearest neighbors have the same frontier ID."""
    return np.column_stack([points, _FRONTIER_SEPARATION * frontier_ids])


def _group_equal_rows(keys: NDArray[np.generic]) -> list[NDArray[np.intp]]:
    """The indices of each distinct key along the first axis."""
    _, group_ids, counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    return np.split(np.argsort(group_ids.ravel(), kind="stable"), counts.cumsum()[:-1])
