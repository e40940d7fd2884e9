"""Utility differences in the unit of the price, and the prices at which the standing terms are acceptable."""

import math
from collections.abc import Sequence

import numpy as np

from negenv.advice.context import AdviceContext
from negenv.advice.counteroffers.round_numbers import list_round_levels
from negenv.advice.explanation.records import PriceSummary
from negenv.advice.explanation.values import decode_value
from negenv.advice.scoring import (
    UTILITY_TOLERANCE,
    compute_issue_scores,
    compute_marginal_scores,
    invert_transform,
    is_permitted,
    vary_issue,
)
from negenv.scenarios.issues import RangeIssue

_SLOPE_POINT_COUNT = 201
_PRICE_SEARCH_VALUE_COUNT = 2000
_PRICE_DIGITS = 3
"""A money equivalent is rounded at this significant digit of the price."""


class MoneyScale:
    """Converts a difference between totals to money, by the price's slope at `offer` or nearest to it."""

    def __init__(self, context: AdviceContext, offer: Sequence[float]) -> None:
        assert context.price_index is not None
        self._context = context
        self._index = index = context.price_index
        issue = context.issues[index]
        assert isinstance(issue, RangeIssue)
        self._issue = issue

        levels = np.linspace(0, issue.max_level, min(issue.size or _SLOPE_POINT_COUNT, _SLOPE_POINT_COUNT))
        scores = compute_marginal_scores(context.profile, offer, index, levels)
        slopes = np.diff(scores) / np.diff(levels) / issue.value_per_level
        # A cell that is partly flat understates the slope, so the steepest of the nearest few is used.
        distances = np.where(slopes != 0, np.abs(levels[:-1] - offer[index]), np.inf)
        self._slope = float(np.abs(slopes[np.argsort(distances)[:3]]).max())
        self.is_lower_better = bool(scores[0] > scores[-1])
        price = abs(float(decode_value(issue, offer[index]))) or issue.high - issue.low
        self._decimals = _PRICE_DIGITS - 1 - math.floor(math.log10(price))

    def convert_difference(self, total_difference: float) -> float:
        return round(float(total_difference) / self._slope, self._decimals) + 0.0

    def compare_offers(self, offer: Sequence[float], baseline: Sequence[float]) -> float:
        """Return how much more `offer` is worth than `baseline`, apart from vetoes."""
        scores = compute_issue_scores(self._context.profile, [baseline, offer])
        return self.convert_difference((scores[1] - scores[0]).sum())

    def summarize_prices(self, advised: Sequence[float] | None, continuation_utility: float) -> PriceSummary:
        """`continuation_utility` is what the user expects from not accepting."""
        profile, standing = self._context.profile, self._context.standing_offer
        assert standing is not None
        gain_over_offer = gain_over_reservation = None
        if advised is not None:
            gain_over_offer = self.compare_offers(advised, standing)
            surplus = profile.compute_total(advised) - invert_transform(profile, profile.reservation)
            gain_over_reservation = self.convert_difference(float(surplus))
        return PriceSummary(
            issue=self._issue.name,
            is_lower_better=self.is_lower_better,
            acceptance_price=self._find_worst_price(standing, continuation_utility),
            limit_price=self._find_worst_price(standing, profile.reservation),
            gain_over_offer=gain_over_offer,
            gain_over_reservation=gain_over_reservation,
        )

    def _find_worst_price(self, offer: Sequence[float], min_utility: float) -> float | None:
        """Return the worst round price at which `offer` is permitted and has `min_utility`."""
        ends = (0, self._issue.max_level) if self.is_lower_better else (self._issue.max_level, 0)
        levels = list_round_levels(self._issue, *ends, _PRICE_SEARCH_VALUE_COUNT)
        offers = vary_issue(offer, self._index, levels)
        profile = self._context.profile
        is_sufficient = profile.compute_utility(offers) >= min_utility - UTILITY_TOLERANCE
        levels = levels[is_sufficient & is_permitted(profile, offers)]
        return float(decode_value(self._issue, float(levels[-1]))) if levels.size else None
