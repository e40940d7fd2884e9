"""The Pareto frontier. Utilities are arrays [2, N], and outcomes are arrays of levels [I, N]."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from negenv.scenarios import grid
from negenv.scenarios.analysis import sampling
from negenv.scenarios.issues import Issue, RangeIssue
from negenv.scenarios.profile import Profile
from negenv.scenarios.value_functions import FloatArray

TOLERANCE = 1e-9
"""Utilities that differ by less than this are equal."""

_MERGE_TOLERANCE = TOLERANCE / 1000
"""Smaller than `TOLERANCE`, because the errors of successive merges add up."""
_MAX_ENUMERATED_OUTCOMES = 200_000
_MAX_EXACT_SUMS = 2_000_000
_MAX_APPROXIMATE_SUMS = 400_000
_FINE_INTERVAL_COUNT = 200
_COARSE_INTERVAL_COUNT = 20
_BISECTION_STEP_COUNT = 40
_CHAIN_COUNT = 512
_MAX_LOCAL_SEARCH_ROUNDS = 30
_MAX_NEIGHBORS_PER_ROUND = 50_000


class Frontier(NamedTuple):
    """The Pareto-optimal points, from the first party's best to the second party's."""

    utilities: FloatArray  # [2, N]
    outcomes: FloatArray  # [I, N]
    is_exact: bool


def find_frontier(issues: Sequence[Issue], profiles: Sequence[Profile]) -> Frontier:
    """Return the Pareto frontier of the outcomes that neither party vetoes."""
    is_discrete = all(issue.size and issue.size <= _MAX_ENUMERATED_OUTCOMES for issue in issues)
    interval_count = _MAX_ENUMERATED_OUTCOMES if is_discrete else _FINE_INTERVAL_COUNT
    grids = grid.list_allowed_knots(issues, profiles, interval_count)
    outcome_count = sampling.count_outcomes(grids)
    has_interactions = any(profile.interaction_terms for profile in profiles)

    if outcome_count == 0 or (has_interactions and outcome_count <= _MAX_ENUMERATED_OUTCOMES):
        outcomes = sampling.enumerate_outcomes(grids)
        is_complete = True
    elif has_interactions:
        outcomes = _search_frontier(issues, profiles, grids)
        is_complete = False
    else:
        max_sums = _MAX_EXACT_SUMS if is_discrete else _MAX_APPROXIMATE_SUMS
        outcomes, is_complete = _merge_issue_frontiers(grids, profiles, max_sums)

    if not is_discrete and outcomes.size:
        outcomes = _remove_dominated(profiles, outcomes)
        outcomes = np.hstack([outcomes, _find_reservation_crossings(issues, profiles, outcomes)])
    utilities = _compute_utilities(profiles, outcomes)
    indices = _find_undominated(utilities, TOLERANCE)
    return Frontier(utilities[:, indices], outcomes[:, indices], is_exact=is_discrete and is_complete)


def find_additive_frontiers(scores: FloatArray) -> list[FloatArray]:
    """Return the frontier utilities [2, N] of many small additive scenarios, from one array computation.

    `scores` is [scenarios, 2, values, issues], with −inf for padding. It is `_merge_issue_frontiers`, without
    the outcomes and the bound on the number of sums.
    """
    scenario_ids = np.arange(len(scores))
    totals = np.zeros((2, len(scores)))
    for issue_scores in np.moveaxis(scores, -1, 0):
        value_ids, levels = np.nonzero(np.isfinite(issue_scores).all(1))
        values = issue_scores[value_ids, :, levels].T
        value_indices = _find_undominated(values, _MERGE_TOLERANCE, value_ids)
        # Pair each total with each undominated value of its scenario.
        value_counts = np.bincount(value_ids[value_indices])
        pair_counts = value_counts[scenario_ids]
        total_indices = np.repeat(np.arange(len(scenario_ids)), pair_counts)
        offsets = value_counts.cumsum()[scenario_ids] - pair_counts.cumsum()
        value_indices = value_indices[np.arange(len(total_indices)) + offsets[total_indices]]
        sums = totals[:, total_indices] + values[:, value_indices]
        sum_indices = _find_undominated(sums, _MERGE_TOLERANCE, scenario_ids[total_indices])
        totals = sums[:, sum_indices]
        scenario_ids = scenario_ids[total_indices[sum_indices]]
    indices = _find_undominated(totals, TOLERANCE, scenario_ids)
    return np.split(totals[:, indices], np.bincount(scenario_ids[indices]).cumsum()[:-1], axis=1)


def make_grouped_keys(group_ids: NDArray[np.intp] | None, values: FloatArray) -> NDArray[np.inexact]:
    """Return keys that compare by group and then by value, as NumPy's complex numbers do."""
    return values if group_ids is None else group_ids + 1j * values


def _find_undominated(
    utilities: FloatArray, tolerance: float, group_ids: NDArray[np.intp] | None = None
) -> NDArray[np.intp]:
    """Return the indices of the distinct undominated points, in descending order of the first utility.

    With `group_ids` [N], points are compared only within their group, and the groups are in ascending order.
    """
    first_keys = make_grouped_keys(group_ids, -utilities[0])
    second_keys = make_grouped_keys(group_ids, utilities[1])
    margin = tolerance if group_ids is None else 1j * tolerance
    order = np.argsort(first_keys, kind="stable")
    previous_max = np.maximum.accumulate(np.r_[-np.inf, second_keys[order]])[:-1]
    order = order[second_keys[order] > previous_max + margin]
    # The second utility now rises along the order, so the last of several equal first utilities is the best.
    return order[np.diff(first_keys[order], append=np.inf) > margin]


def _remove_dominated(profiles: Sequence[Profile], outcomes: FloatArray) -> FloatArray:
    return outcomes[:, _find_undominated(_compute_utilities(profiles, outcomes), TOLERANCE)]


def _merge_issue_frontiers(
    grids: Sequence[FloatArray], profiles: Sequence[Profile], max_sums: int
) -> tuple[FloatArray, bool]:
    """Return the frontier's outcomes under additive utilities, and whether none was dropped for `max_sums`.

    This is dynamic programming: every prefix of a Pareto-optimal outcome is Pareto-optimal for its issues.
    """
    prefix_totals = np.zeros((2, 1))
    backpointers = []
    is_complete = True
    for issue_index, knots in enumerate(grids):
        scores = np.array([profile.value_functions[issue_index](knots) for profile in profiles])
        knot_indices = _find_undominated(scores, _MERGE_TOLERANCE)
        prefix_indices = np.arange(prefix_totals.shape[1])
        if len(knot_indices) * len(prefix_indices) > max_sums:
            is_complete = False
            knot_indices = knot_indices[_subsample_frontier(scores[:, knot_indices], int(max_sums**0.5))]
            prefix_indices = _subsample_frontier(prefix_totals, max_sums // len(knot_indices))
        sums = (scores[:, knot_indices, None] + prefix_totals[:, None, prefix_indices]).reshape(2, -1)
        sum_indices = _find_undominated(sums, _MERGE_TOLERANCE)
        prefix_totals = sums[:, sum_indices]
        rows, columns = np.divmod(sum_indices, len(prefix_indices))
        backpointers.append((knots[knot_indices[rows]], prefix_indices[columns]))

    outcomes = np.empty((len(grids), prefix_totals.shape[1]))
    point_indices = np.arange(prefix_totals.shape[1])
    for issue_index, (levels, parent_indices) in reversed(list(enumerate(backpointers))):
        outcomes[issue_index] = levels[point_indices]
        point_indices = parent_indices[point_indices]
    return outcomes, is_complete


def _search_frontier(
    issues: Sequence[Issue], profiles: Sequence[Profile], grids: Sequence[FloatArray]
) -> FloatArray:
    """Anneal towards each region of the frontier, then search locally, changing one issue at a time."""
    coarse_grids = grid.list_allowed_knots(issues, profiles, _COARSE_INTERVAL_COUNT)
    first_weights = np.linspace(0, 1, _CHAIN_COUNT)
    outcomes = sampling.anneal_outcomes(coarse_grids, profiles, np.array([first_weights, 1 - first_weights]))
    outcomes = _remove_dominated(profiles, outcomes)

    moves = [
        (issue_index, level)
        for issue_index, knots in enumerate(grids)
        for level in knots[:: len(knots) // _FINE_INTERVAL_COUNT + 1]
    ]
    max_expanded_count = max(2, _MAX_NEIGHBORS_PER_ROUND // len(moves))
    expanded_outcomes: set[bytes] = set()
    for _ in range(_MAX_LOCAL_SEARCH_ROUNDS):
        pending = outcomes[:, [outcome.tobytes() not in expanded_outcomes for outcome in outcomes.T]]
        if pending.size == 0:
            break
        pending = pending[:, _subsample_frontier(_compute_utilities(profiles, pending), max_expanded_count)]
        expanded_outcomes.update(outcome.tobytes() for outcome in pending.T)
        outcomes = _remove_dominated(profiles, np.hstack([outcomes, _apply_moves(pending, moves)]))
    return outcomes


def _find_reservation_crossings(
    issues: Sequence[Issue], profiles: Sequence[Profile], frontier_outcomes: FloatArray
) -> FloatArray:
    """Return outcomes at a party's reservation value, so that the grid misses no narrow zone of agreement.

    From the frontier points on either side of that value, each range is bisected towards each of its bounds.
    """
    moves = [
        (issue_index, bound)
        for issue_index, issue in enumerate(issues)
        if isinstance(issue, RangeIssue)
        for bound in (0, issue.max_level)
    ]
    crossings = [np.empty((len(issues), 0))]
    for profile in profiles:
        before_indices = np.flatnonzero(np.diff(_meets_reservation(profile, frontier_outcomes)))
        for index in (*before_indices, *(before_indices + 1)):
            starts = frontier_outcomes[:, [index] * len(moves)]
            ends = _apply_moves(frontier_outcomes[:, [index]], moves)
            crossings.append(_bisect_at_reservation(issues, profile, starts, ends))
    outcomes = np.hstack(crossings)
    is_allowed = [
        profile.is_allowed(index, levels) for profile in profiles for index, levels in enumerate(outcomes)
    ]
    return outcomes[:, np.all(is_allowed, axis=0)]


def _bisect_at_reservation(
    issues: Sequence[Issue], profile: Profile, starts: FloatArray, ends: FloatArray
) -> FloatArray:
    """Bisect the line from each start to its end, and return the endpoint on the acceptable side."""
    has_integer_levels = np.array([[issue.size is not None] for issue in issues])
    is_start_acceptable = _meets_reservation(profile, starts)
    for _ in range(_BISECTION_STEP_COUNT):
        midpoints = (starts + ends) / 2
        midpoints = np.where(has_integer_levels, np.round(midpoints), midpoints)
        is_on_start_side = _meets_reservation(profile, midpoints) == is_start_acceptable
        starts = np.where(is_on_start_side, midpoints, starts)
        ends = np.where(is_on_start_side, ends, midpoints)
    return np.where(is_start_acceptable, starts, ends)


def _apply_moves(outcomes: FloatArray, moves: Sequence[tuple[int, float]]) -> FloatArray:
    """Return one neighbor [I, N × moves] for each outcome and move. A move sets one issue to a level."""
    issue_indices, levels = map(np.array, zip(*moves, strict=True))
    is_changed = np.arange(len(outcomes))[:, None] == issue_indices
    return np.where(is_changed[:, None], levels, outcomes[..., None]).reshape(len(outcomes), -1)


def _subsample_frontier(utilities: FloatArray, max_count: int) -> NDArray[np.intp]:
    """Return the indices of at most `max_count` evenly spaced points of a frontier, including both ends."""
    if utilities.shape[1] <= max_count:
        return np.arange(utilities.shape[1])
    differences = utilities[1] - utilities[0]
    return np.unique(np.searchsorted(differences, np.linspace(differences[0], differences[-1], max_count)))


def _meets_reservation(profile: Profile, outcomes: FloatArray) -> NDArray[np.bool_]:
    return profile.compute_utility(list(outcomes)) >= profile.reservation


def _compute_utilities(profiles: Sequence[Profile], outcomes: FloatArray) -> FloatArray:
    return np.array([profile.compute_utility(list(outcomes)) for profile in profiles])
