"""The values of each issue that lie between the user's last offer and the counterparty's latest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from negenv.advice.context import AdviceContext
from negenv.advice.counteroffers.round_numbers import list_adjacent_round_levels, list_round_levels
from negenv.advice.scoring import UTILITY_TOLERANCE, is_permitted, vary_issue
from negenv.scenarios.grid import compute_knots, get_breakpoints
from negenv.scenarios.issues import RangeIssue
from negenv.scenarios.profile import LEVEL_TOLERANCE
from negenv.scenarios.value_functions import FloatArray

_MAX_MAIN_VALUE_COUNT = 14
"""For the price, and for every issue of a small scenario."""
_MAX_MINOR_VALUE_COUNT = 8
_MAX_SMALL_ISSUE_COUNT = 2
_MAX_VALUE_COUNT_BEYOND_LIMIT = 4
_LIMIT_SEARCH_VALUE_COUNT = 2000


class IssueValues(NamedTuple):
    """The values of one issue, from the user's side to the counterparty's. Each field is [V]."""

    levels: FloatArray
    losses: FloatArray  # the fall in the user's total from the first value
    is_offerable: NDArray[np.bool_]  # the others are there for the counterparty's simulated offers


class OfferGrid(NamedTuple):
    """An offer on the grid is an index into each issue's values. Index 0 concedes nothing."""

    issues: list[IssueValues]

    @property
    def start(self) -> list[float]:
        """The user's last offer, with each term that the counterparty has granted."""
        return [float(values.levels[0]) for values in self.issues]

    def get_losses(self, indices: NDArray[np.int64]) -> FloatArray:
        """Return the user's loss on each issue for the offer `indices` [I]."""
        return np.array([values.losses[index] for values, index in zip(self.issues, indices, strict=True)])

    def decode(self, indices: NDArray[np.int64]) -> list[FloatArray]:
        """Return each issue's levels for `indices` [..., I]."""
        return [values.levels[indices[..., index]] for index, values in enumerate(self.issues)]


def build_grid(context: AdviceContext, best_offer: Sequence[float]) -> OfferGrid:
    """Return the grid. Before the user's first offer, it starts at `best_offer`."""
    own = context.own_offer or _round_offer(context, best_offer)
    opposite = context.standing_offer or _find_worst_offer(context, own)
    start = list(own)
    for index in range(len(own)):
        if context.standing_offer is not None and _is_granted(context, start, index, opposite[index]):
            start[index] = opposite[index]
    return OfferGrid([_list_values(context, start, index, end) for index, end in enumerate(opposite)])


def _is_granted(context: AdviceContext, own: Sequence[float], index: int, level: float) -> bool:
    """Return whether the counterparty's `level` is at least as good for the user as the user's own."""
    own_total, total = context.profile.compute_total(vary_issue(own, index, [own[index], level]))
    if not context.profile.is_allowed(index, level):
        return False
    if _is_outside_range(context, index, level):  # Preferences are flat there, so a tie is no evidence.
        function = context.profile.value_functions[index]
        is_best = function(level) >= max(function.scores) - UTILITY_TOLERANCE
        return bool(is_best or total > own_total + UTILITY_TOLERANCE)
    return bool(total >= own_total - UTILITY_TOLERANCE)


def _is_outside_range(context: AdviceContext, index: int, level: float) -> bool:
    issue = context.issues[index]
    return isinstance(issue, RangeIssue) and not (
        -LEVEL_TOLERANCE <= level <= issue.max_level + LEVEL_TOLERANCE
    )


def _list_values(context: AdviceContext, start: Sequence[float], index: int, end: float) -> IssueValues:
    if start[index] == end:
        levels = np.array([end], dtype=float)
    else:
        is_main = index == context.price_index or len(start) <= _MAX_SMALL_ISSUE_COUNT
        max_count = _MAX_MAIN_VALUE_COUNT if is_main else _MAX_MINOR_VALUE_COUNT
        inner_levels = _list_inner_levels(context, start, index, end, max_count)
        levels = np.r_[start[index], inner_levels, end]
    totals = context.profile.compute_total(vary_issue(start, index, levels))
    is_offerable = context.profile.is_allowed(index, levels)
    if len(levels) > 1 and (context.standing_offer is None or _is_outside_range(context, index, end)):
        is_offerable[-1] = False
    return IssueValues(levels, totals[0] - totals, is_offerable)


def _list_inner_levels(
    context: AdviceContext, start: Sequence[float], index: int, end: float, max_count: int
) -> FloatArray:
    """Return levels strictly between the two positions, whose scores are between theirs too."""
    issue, profile, first = context.issues[index], context.profile, start[index]
    if isinstance(issue, RangeIssue):
        # The finer values go where the user's limits allow an offer.
        levels = list_round_levels(issue, first, end, _LIMIT_SEARCH_VALUE_COUNT)
        permitted_levels = levels[is_permitted(profile, vary_issue(start, index, levels))]
        limit = permitted_levels[-1] if permitted_levels.size else end
        levels = np.r_[
            list_round_levels(issue, first, limit, max_count),
            limit,
            list_round_levels(issue, limit, end, _MAX_VALUE_COUNT_BEYOND_LIMIT),
        ]
        levels = levels[np.abs(np.diff(levels, prepend=first)) > LEVEL_TOLERANCE]
    else:
        levels = np.arange(float(issue.size))
    totals = profile.compute_total(vary_issue(start, index, levels))
    low, high = np.sort(profile.compute_total(vary_issue(start, index, [first, end])))
    is_inner = (np.abs(levels - first) > LEVEL_TOLERANCE) & (np.abs(levels - end) > LEVEL_TOLERANCE)
    is_inner &= (totals >= low - UTILITY_TOLERANCE) & (totals <= high + UTILITY_TOLERANCE)
    if isinstance(issue, RangeIssue):
        return levels[is_inner]
    levels = levels[is_inner][np.argsort(-totals[is_inner], kind="stable")]
    return levels[np.linspace(0, len(levels) - 1, min(len(levels), max_count)).round().astype(int)]


def _round_offer(context: AdviceContext, offer: Sequence[float]) -> list[float]:
    """Round each continuous value up or down, whichever gives the user the higher utility."""
    rounded = list(offer)
    for index, issue in enumerate(context.issues):
        if isinstance(issue, RangeIssue) and issue.step is None:
            levels = list_adjacent_round_levels(issue, offer[index])
            utilities = context.profile.compute_utility(vary_issue(rounded, index, levels))
            rounded[index] = levels[int(utilities.argmax())]
    return rounded


def _find_worst_offer(context: AdviceContext, own: Sequence[float]) -> list[float]:
    """Return the position that a counterparty which has made no offer is assumed to hold."""
    offer = []
    for index, issue in enumerate(context.issues):
        knots = compute_knots(issue, get_breakpoints(context.profile, index))
        totals = context.profile.compute_total(vary_issue(own, index, knots))
        worst_knots = knots[totals <= totals.min() + UTILITY_TOLERANCE]
        offer.append(float(worst_knots[np.abs(worst_knots - own[index]).argmax()]))
    return offer
