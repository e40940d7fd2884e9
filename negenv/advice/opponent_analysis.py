"""Estimates the opponent's issue weights and concession pattern from its offers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from negenv.advice.context import MIN_CONCESSION
from negenv.advice.scoring import compute_issue_scores
from negenv.scenarios.issues import Issue, RangeIssue, Value
from negenv.scenarios.profile import Profile
from negenv.strategies.opponent_models.preferences import compute_concession_weights

_MIN_OFFER_COUNT = 2
_RATE_CHANGE_FACTOR = 1.5
"""The concession rate has changed if it differs by more than this factor between the two halves."""


class IssueWeightEstimate(NamedTuple):
    issue: str
    weight: float  # The weights of all issues sum to 1.
    first: Value  # The value in the opponent's first offer, presumably its preferred one.
    latest: Value


class ConcessionTrend(NamedTuple):
    first: float  # The user's utility of the opponent's first offer.
    latest: float
    manner: str  # The concession pattern, such as "conceding steadily".


def estimate_issue_weights(
    issues: Sequence[Issue], offers: Sequence[Sequence[float]]
) -> list[IssueWeightEstimate]:
    """Weight each issue inversely to its mean distance from the first of the opponent's encoded `offers`.

    Returns:
        The estimates by descending weight, or an empty list for fewer than two offers.
    """
    if len(offers) < _MIN_OFFER_COUNT:
        return []
    # After clipping, the distance between two different discrete values is 1.
    level_spans = [max(issue.max_level, 1) if isinstance(issue, RangeIssue) else 1 for issue in issues]
    distances = (np.abs(np.subtract(offers[1:], offers[0])) / level_spans).clip(max=1)
    weights = compute_concession_weights(torch.from_numpy(distances.mean(axis=0)))
    estimates = [
        IssueWeightEstimate(issue.name, weight, issue.decode_level(first), issue.decode_level(latest))
        for issue, weight, first, latest in zip(issues, weights.tolist(), offers[0], offers[-1], strict=True)
    ]
    return sorted(estimates, key=lambda estimate: -estimate.weight)


def estimate_concession_trend(profile: Profile, offers: Sequence[Sequence[float]]) -> ConcessionTrend | None:
    """Return the trend of the opponent's encoded `offers` for the user, or None for fewer than two."""
    if len(offers) < _MIN_OFFER_COUNT:
        return None
    first, latest = (float(profile.compute_utility(offer)) for offer in (offers[0], offers[-1]))
    totals = compute_issue_scores(profile, offers).sum(1)
    return ConcessionTrend(first, latest, classify_concession_pattern(totals.tolist()))


def classify_concession_pattern(totals: Sequence[float]) -> str:
    """Compare the later half of the changes in the user's `totals` with the earlier half."""
    concessions = np.diff(totals)
    midpoint = len(concessions) // 2
    early_rate = concessions[: max(midpoint, 1)].mean()
    late_rate = concessions[midpoint:].mean()
    if late_rate < -MIN_CONCESSION:
        return "taking back ground"
    if late_rate <= MIN_CONCESSION:
        return "holding firm, after conceding at first" if early_rate > MIN_CONCESSION else "holding firm"
    if late_rate > _RATE_CHANGE_FACTOR * early_rate:
        return "conceding faster"
    if early_rate > _RATE_CHANGE_FACTOR * late_rate:
        return "conceding more slowly"
    return "conceding steadily"
