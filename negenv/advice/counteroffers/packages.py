"""Selects complete offers on the grid: those that give the counterparty most for what they cost the user."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from negenv.advice.context import AdviceContext
from negenv.advice.counteroffers.grid import OfferGrid
from negenv.advice.scoring import UTILITY_TOLERANCE, is_permitted
from negenv.scenarios.value_functions import FloatArray

MAX_PACKAGE_COUNT = 3
MAX_VALUE_DIFFERENCE = 0.02
"""Packages are of about equal value if their utilities differ by at most this fraction of the user's span."""

_MAX_FRONTIER_SIZE = 300
_MIN_CONCESSION_PER_DEADLINE = 0.15
"""Divided by the remaining offers, this is the least fraction of the gap that a counteroffer closes."""
_MAX_REMAINING_OFFERS_WITH_CONCESSION = 8
_ENDGAME_OFFER_COUNT = 2
_MIN_PRICE_CONCESSION = 0.1
"""The least fraction of the price gap, up to the user's limit, that an offer closes near the deadline."""
_MAX_VARIED_ISSUE_COUNT = 6
_MIN_ALTERNATIVE_EFFICIENCY = 0.5
"""An alternative gives the counterparty at least this fraction of the first package's estimated gain."""
_MIN_ALTERNATIVE_DISTANCE = 0.2
"""An alternative places at least this fraction of the concession on other issues."""

Masks = Mapping[int, NDArray[np.bool_]]
"""By issue index, the values of the grid that a search may use."""


class Package(NamedTuple):
    grid_indices: NDArray[np.int64]  # [I]
    levels: list[float]
    utility: float  # the user's
    opponent_gain: float  # estimated, over the start of the grid


class PackageSearch:
    """Finds packages that meet the user's limits and are better for the user than the standing offer.

    Args:
        context: The negotiation.
        grid: The values between the parties' positions.
        gains: For each issue, [V] the counterparty's estimated gain from each value of the grid.
    """

    def __init__(self, context: AdviceContext, grid: OfferGrid, gains: Sequence[FloatArray]) -> None:
        self._context = context
        self._grid = grid
        self._gains = gains
        self._standing_utility = -np.inf
        if context.can_accept and context.standing_offer is not None:
            self._standing_utility = context.compute_utility(context.standing_offer)
        self._masks = self._require_price_concession()

    @property
    def min_utility(self) -> float:
        """The utility that the user already has: the standing offer's, or the reservation value."""
        return max(self._standing_utility, self._context.profile.reservation)

    def list_candidates(self) -> list[Package]:
        """Return the efficient packages that concede enough for the deadline, by descending utility."""
        packages = self._find_frontier(self._masks)
        if not packages:
            self._masks = {}
            packages = self._find_frontier({})
        start_utility = self._context.compute_utility(self._grid.start)
        concession = _get_min_concession(self._context) * max(start_utility - self.min_utility, 0)
        max_utility = start_utility - concession + UTILITY_TOLERANCE
        if self._context.own_offer is None or not is_permitted(self._context.profile, self._grid.start):
            max_utility = np.inf
        return [package for package in packages if package.utility <= max_utility] or packages[-1:]

    def list_alternatives(self, first: Package) -> list[Package]:
        """Return packages of about the value of `first`, each of which withholds one of its concessions."""
        losses = self._grid.get_losses(first.grid_indices)
        max_difference = min(MAX_VALUE_DIFFERENCE * self._context.utility_span, losses.sum() / 2)
        # Where the price has to move, any step will do for an alternative.
        base_masks = {index: np.arange(len(mask)) > 0 for index, mask in self._masks.items() if not mask[0]}
        packages = [first]
        for issue_index in np.argsort(-losses, kind="stable")[:_MAX_VARIED_ISSUE_COUNT].tolist():
            if losses[issue_index] <= UTILITY_TOLERANCE or len(packages) == MAX_PACKAGE_COUNT:
                break
            mask = self._grid.issues[issue_index].losses <= losses[issue_index] / 2 + UTILITY_TOLERANCE
            masks = {**base_masks, issue_index: mask & base_masks.get(issue_index, True)}
            options = [
                package
                for package in self._find_frontier(masks)
                if abs(package.utility - first.utility) <= max_difference
                and package.opponent_gain >= _MIN_ALTERNATIVE_EFFICIENCY * first.opponent_gain
                and self._compute_distance(package, packages) >= _MIN_ALTERNATIVE_DISTANCE * losses.sum()
            ]
            if options:
                packages.append(min(options, key=lambda package: abs(package.utility - first.utility)))
        return packages[1:]

    def _compute_distance(self, package: Package, others: Sequence[Package]) -> float:
        """Return the least utility that `package` moves between issues, relative to any of `others`."""
        losses = self._grid.get_losses(package.grid_indices)
        differences = [losses - self._grid.get_losses(other.grid_indices) for other in others]
        return min(
            min(difference.clip(min=0).sum(), -difference.clip(max=0).sum()) for difference in differences
        )

    def _require_price_concession(self) -> Masks:
        """Near the deadline, exclude the prices that leave an open gap as it is."""
        context, index = self._context, self._context.price_index
        is_late = context.history.current_round - 1 >= (context.horizon - 1) / 2
        is_near_deadline = is_late or context.remaining_offer_count <= _ENDGAME_OFFER_COUNT
        if index is None or not is_near_deadline or _get_min_concession(context) == 0:
            return {}
        values = self._grid.issues[index]
        distances = np.abs(values.levels - values.levels[0])
        max_distance = distances.max(where=values.is_offerable, initial=0)
        return {index: distances >= _MIN_PRICE_CONCESSION * max_distance}

    def _find_frontier(self, masks: Masks) -> list[Package]:
        """Add one issue at a time, and keep the combinations that no other beats on both loss and gain."""
        indices = np.zeros((1, 0), dtype=np.int64)
        losses, gains = np.zeros(1), np.zeros(1)
        for issue_index, values in enumerate(self._grid.issues):
            choices = np.flatnonzero(values.is_offerable & masks.get(issue_index, True))
            if choices.size == 0:
                return []
            losses = np.add.outer(losses, values.losses[choices]).ravel()
            gains = np.add.outer(gains, self._gains[issue_index][choices]).ravel()
            kept = _find_undominated(losses, gains)
            indices = np.c_[indices[kept // len(choices)], choices[kept % len(choices)]]
            losses, gains = losses[kept], gains[kept]

        # Interaction terms make the losses an estimate, so the limits are checked on the exact utility.
        levels = self._grid.decode(indices)
        utilities = self._context.profile.compute_utility(levels)
        is_valid = is_permitted(self._context.profile, levels)
        is_valid &= utilities > self._standing_utility + UTILITY_TOLERANCE
        offers = np.transpose(levels).tolist()
        return [
            Package(indices[row], offers[row], float(utilities[row]), float(gains[row]))
            for row in np.argsort(-utilities, kind="stable").tolist()
            if is_valid[row]
        ]


def _find_undominated(losses: FloatArray, gains: FloatArray) -> NDArray[np.int64]:
    """Return the indices of the Pareto-optimal points by ascending loss, thinned if there are many."""
    order = np.lexsort((-gains, losses.round(12)))
    best_earlier_gains = np.r_[-np.inf, np.maximum.accumulate(gains[order])[:-1]]
    kept = order[gains[order] > best_earlier_gains + UTILITY_TOLERANCE]
    return kept[np.linspace(0, len(kept) - 1, min(len(kept), _MAX_FRONTIER_SIZE)).round().astype(int)]


def _get_min_concession(context: AdviceContext) -> float:
    """Return the least fraction of the remaining utility gap that the next offer closes."""
    remaining_count = context.remaining_offer_count
    if context.own_offer is None:
        return 0
    if context.deadline is None:  # No last round forces a concession, so every offer makes one.
        return 1 / (remaining_count + 1)
    can_hold = context.is_opponent_stalled and remaining_count > _ENDGAME_OFFER_COUNT
    if can_hold or remaining_count > _MAX_REMAINING_OFFERS_WITH_CONCESSION:
        return 0
    return _MIN_CONCESSION_PER_DEADLINE / max(remaining_count, 1)
