"""Serialization of an additive scenario as GeniusWeb files, plus the file of `ProfileExtras`."""

import json
import re
from dataclasses import asdict
from decimal import Decimal
from typing import Any

import numpy as np

from negenv.errors import NegenvError, add_error_context
from negenv.scenarios import grid
from negenv.scenarios.analysis import sampling
from negenv.scenarios.analysis.frontier import TOLERANCE
from negenv.scenarios.formats.common import get_distinct_roles
from negenv.scenarios.formats.geniusweb.extras import EXTRAS_FILENAME, ProfileExtras
from negenv.scenarios.formats.geniusweb.reader import PROFILE_KEY
from negenv.scenarios.formats.native.party_schema import MarketEntry
from negenv.scenarios.issues import MAX_VALUES, Offer, RangeIssue, decode_offer, encode_offer
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.value_functions import FloatArray, is_linear

_PROFILE_FILENAMES = "profileA.json", "profileB.json"
_MAX_CANDIDATE_BIDS = 200_000
_BID_GRID_INTERVAL_COUNT = 1000
_DECIMAL_SCALE = 10**15
"""GeniusWeb computes in decimal. A float is written as the intended decimal if that has at most 15 digits."""


def serialize_scenario(scenario: Scenario) -> dict[str, str]:
    """Return each file's text, by file name. Raise `NegenvError` if GeniusWeb cannot express `scenario`."""
    for profile in scenario.profiles:
        if not profile.is_additive:
            raise NegenvError(
                f"GeniusWeb's utilities are additive, but those of {profile.name} have coupled terms, "
                "vetoes or prospect theory. Export to YAML instead"
            )
    value_sets = {}
    for index, issue in enumerate(scenario.issues):
        with add_error_context(issue.name):
            value_sets[issue.name] = _serialize_value_set(scenario, index)
    domain = {"name": _sanitize_name(scenario.name), "issuesValues": value_sets}
    documents: dict[str, Any] = {"domain.json": domain}
    extras_by_filename = {}
    roles = get_distinct_roles(scenario)
    for filename, role, profile in zip(_PROFILE_FILENAMES, roles, scenario.profiles, strict=True):
        documents[filename], extras = _serialize_profile(scenario, profile, role, domain)
        extras_by_filename[filename] = extras.model_dump()
    documents[EXTRAS_FILENAME] = extras_by_filename
    return {filename: json.dumps(document, indent=2) + "\n" for filename, document in documents.items()}


def _sanitize_name(name: str) -> str:
    """GeniusWeb allows only ASCII letters and digits in a name."""
    return re.sub(r"[^A-Za-z0-9]", "", name) or "unnamed"


def _serialize_value_set(scenario: Scenario, issue_index: int) -> dict[str, Any]:
    issue = scenario.issues[issue_index]
    if issue.size is None:
        raise NegenvError("GeniusWeb has no continuous issues. Give this one a `step`, or export to YAML")
    if isinstance(issue, RangeIssue) and issue.size > 1:
        has_linear_scores = all(
            is_linear(issue, profile.value_functions[issue_index]) for profile in scenario.profiles
        )
        if has_linear_scores and _has_exact_decimal_values(issue):
            high = issue.decode_level(issue.max_level)
            return {"range": {"low": issue.low, "high": high, "step": issue.step}}
    if issue.size > MAX_VALUES:
        raise NegenvError(
            "a GeniusWeb range needs linear utilities and values of at most 15 digits, "
            f"and {issue.size:,} values exceed the limit of {MAX_VALUES:,} for a list"
        )
    return {"values": [str(issue.decode_level(level)) for level in range(issue.size)]}


def _has_exact_decimal_values(issue: RangeIssue) -> bool:
    """If not, GeniusWeb would drop the last value, and reject a bid as lying between two steps."""
    exponent = min(
        int(Decimal(str(number)).normalize().as_tuple().exponent) for number in (issue.low, issue.step)
    )
    return Decimal(max(abs(issue.low), abs(issue.high))).scaleb(-exponent) < _DECIMAL_SCALE


def _compute_weights(spans: FloatArray) -> FloatArray:
    """Return weights proportional to `spans`, whose decimal forms sum to exactly 1."""
    cumulative_spans = np.cumsum(spans if spans.any() else np.ones_like(spans))
    # The differences of rounded partial sums add up to the last one, with no accumulated error.
    boundaries = np.round(cumulative_spans / cumulative_spans[-1] * _DECIMAL_SCALE)
    return np.diff(boundaries, prepend=0) / _DECIMAL_SCALE


def _normalize_scores(scores: FloatArray, max_score: float) -> FloatArray:
    return (scores / max_score).clip(0, 1) if max_score else np.zeros_like(scores)


def _serialize_profile(
    scenario: Scenario, profile: Profile, role: str, domain: dict[str, Any]
) -> tuple[dict[str, Any], ProfileExtras]:
    """GeniusWeb requires weights that sum to exactly 1, and utilities in [0, 1]."""
    value_sets = domain["issuesValues"]
    scores_by_issue = []
    for issue, function in zip(scenario.issues, profile.value_functions, strict=True):
        assert issue.size is not None
        levels = [0, issue.size - 1] if "range" in value_sets[issue.name] else range(issue.size)
        scores_by_issue.append(function(np.array(levels)))
    issue_offsets = np.array([min(scores.min(), 0) for scores in scores_by_issue])
    spans = np.array([scores.max() for scores in scores_by_issue]) - issue_offsets
    scale = max(spans.sum(), 1)
    offset = profile.offset + issue_offsets.sum()
    weights = _compute_weights(spans)

    issue_utilities = {}
    for index, name in enumerate(scenario.issue_names):
        utilities = _normalize_scores(scores_by_issue[index] - issue_offsets[index], scale * weights[index])
        issue_utilities[name] = _serialize_utilities(value_sets[name], utilities.tolist())

    serialized_bid = None
    bid_utility = 0.0
    if (bid := _find_reservation_bid(scenario, profile)) is not None:
        bid_values = {
            name: str(value) if "values" in value_sets[name] else value for name, value in bid.items()
        }
        serialized_bid = {"issuevalues": bid_values}
        bid_utility = float(profile.compute_total(encode_offer(scenario.issues, bid)) - offset) / scale

    space = {
        "name": _sanitize_name(role),
        "domain": domain,
        "issueWeights": dict(zip(scenario.issue_names, weights.tolist(), strict=True)),
        "issueUtilities": issue_utilities,
        "reservationBid": serialized_bid,
    }
    extras = ProfileExtras(
        role=role,
        scale=scale,
        offset=offset,
        bid=bid_utility,
        cap=profile.cap if profile.cap < np.inf else None,
        reservation=profile.reservation,
        discount=profile.discount,
        depreciation=profile.depreciation,
        utilisation=dict(profile.utilisation),
        market=MarketEntry(**asdict(profile.market)) if profile.market else None,
        holds_back=profile.withheld_issue,
        discloses_at=profile.discloses_at,
        initial_reservation=profile.initial_reservation,
    )
    return {PROFILE_KEY: space}, extras


def _serialize_utilities(value_set: dict[str, Any], utilities: list[float]) -> dict[str, Any]:
    if "values" in value_set:
        value_utilities = dict(zip(value_set["values"], utilities, strict=True))
        return {"DiscreteValueSetUtilities": {"valueUtilities": value_utilities}}
    low_utility, high_utility = utilities
    return {
        "NumberValueSetUtilities": {
            "lowValue": value_set["range"]["low"],
            "highValue": value_set["range"]["high"],
            "lowUtility": low_utility,
            "highUtility": high_utility,
        }
    }


def _find_reservation_bid(scenario: Scenario, profile: Profile) -> Offer | None:
    """Return the worst outcome found that meets the reservation value, or the best outcome if none does.

    Return None if every outcome meets it.
    """
    if profile.reservation <= grid.compute_min_utility(scenario.issues, profile):
        return None
    grids = grid.list_allowed_knots(scenario.issues, [profile], _BID_GRID_INTERVAL_COUNT)
    best_outcome = [
        [knots[function(knots).argmax()]]
        for function, knots in zip(profile.value_functions, grids, strict=True)
    ]
    sampled_outcomes, _ = sampling.sample_outcomes(grids, _MAX_CANDIDATE_BIDS)
    # The best outcome is first, so that `argmin` selects it if every surplus is negative.
    outcomes = np.hstack([best_outcome, sampled_outcomes])
    surpluses = profile.compute_utility(list(outcomes)) - profile.reservation
    index = np.where(surpluses >= -TOLERANCE, surpluses, np.inf).argmin()
    return decode_offer(scenario.issues, outcomes[:, index].tolist())
