"""The user's valuation of offers, in float64: limits, scores by issue, and the price issue."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from negenv.advice.history.units import parse_issue_unit
from negenv.scenarios.issues import Issue, RangeIssue
from negenv.scenarios.profile import Profile
from negenv.scenarios.value_functions import FloatArray, PiecewiseFunction
from negenv.utils.tables.table import split_words

UTILITY_TOLERANCE = 1e-12
_PROSPECT_TOTAL_RANGE = -1, 2
_PROSPECT_POINT_COUNT = 601
_PRICE_WORDS = frozenset({"price", "cost", "rent", "salary"})


def is_permitted(profile: Profile, levels: Sequence[ArrayLike]) -> NDArray[np.bool_]:
    """Return whether each offer has no vetoed value and meets the reservation value."""
    meets_reservation = profile.compute_utility(levels) >= profile.reservation - UTILITY_TOLERANCE
    return profile.is_free_of_vetoes(levels) & meets_reservation


def extend_vetoes(issues: Sequence[Issue], profile: Profile) -> Profile:
    """Return `profile` with its allowed levels continued beyond the ranges, at whose ends it cuts them off.

    They continue without limit past the best values, and elsewhere as far as the value function has points.
    """
    allowed_intervals = dict(profile.allowed_intervals)
    for index, intervals in profile.allowed_intervals.items():
        issue, function = issues[index], profile.value_functions[index]
        if isinstance(issue, RangeIssue):
            best_score = max(function.scores)
            lowest = -np.inf if function.scores[0] == best_score else min(function.levels[0], 0)
            highest = (
                np.inf if function.scores[-1] == best_score else max(function.levels[-1], issue.max_level)
            )
            allowed_intervals[index] = tuple(
                (lowest if low <= 0 else low, highest if high >= issue.max_level else high)
                for low, high in intervals
            )
    return replace(profile, allowed_intervals=allowed_intervals)


def vary_issue(offer: Sequence[float], issue_index: int, levels: ArrayLike) -> list[FloatArray]:
    """Return the offers that equal `offer` except for having each of `levels` on one issue."""
    levels = np.asarray(levels, dtype=float)
    return [
        levels if index == issue_index else np.full(levels.shape, float(level))
        for index, level in enumerate(offer)
    ]


def compute_marginal_scores(
    profile: Profile, offer: Sequence[float], issue_index: int, levels: ArrayLike
) -> FloatArray:
    """Return the part of the total that depends on one issue at `levels`, with the others as in `offer`."""
    scores = profile.value_functions[issue_index](levels)
    for term in profile.interaction_terms:
        if issue_index in term.factors:
            scores = scores + term(vary_issue(offer, issue_index, levels))
    return scores


def invert_transform(profile: Profile, utility: float) -> float:
    """Return the lowest total that has `utility`."""
    if profile.prospect_reference is None:
        return utility
    totals = np.linspace(*_PROSPECT_TOTAL_RANGE, _PROSPECT_POINT_COUNT)
    return float(np.interp(utility, replace(profile, cap=np.inf).apply_transform(totals), totals))


def compute_issue_scores(profile: Profile, offers: Sequence[Sequence[float]]) -> FloatArray:
    """Return [N, I] the part of each offer's total that each issue contributes, for judging concessions.

    Vetoes are ignored, and a score keeps falling beyond the worst point of its value function: a move from a
    very bad price to a bad one is a concession. Interaction terms are evaluated at the last offer.
    """
    columns = []
    for index, levels in enumerate(np.transpose(offers)):
        function = profile.value_functions[index]
        scores = compute_marginal_scores(profile, offers[-1], index, levels)
        if isinstance(function, PiecewiseFunction) and len(function.levels) > 1:
            first, last = function.levels[0], function.levels[-1]
            slope = (function.scores[-1] - function.scores[0]) / (last - first)
            scores = scores + np.minimum(slope * (levels - levels.clip(first, last)), 0)
        columns.append(scores)
    return np.stack(columns, axis=1)


def find_price_index(issues: Sequence[Issue], profile: Profile) -> int | None:
    """Return the index of the range that is named as a price or, failing that, has a currency as its unit.

    Of several, it is the one with the highest weight.
    """
    ranks = {}
    for index, (issue, function) in enumerate(zip(issues, profile.value_functions, strict=True)):
        if not isinstance(issue, RangeIssue):
            continue
        has_price_name = bool(_PRICE_WORDS.intersection(split_words(issue.name)))
        weight = abs(float(function(issue.max_level) - function(0)))
        if weight > 0 and (has_price_name or parse_issue_unit(issue).currencies):
            ranks[index] = has_price_name, weight
    return max(ranks, key=lambda index: ranks[index], default=None)
