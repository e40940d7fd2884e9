"""Scenario files with a `generate` section, whose variants mix discrete issues, ranges and coupled terms."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from negenv.scenarios.issues import MAX_ISSUES, Issue, RangeIssue
from negenv.scenarios.profile import InteractionTerm, Interval, Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.generated import MAX_RANDOM_VALUES, make_discrete_issue, sample_scores
from negenv.scenarios.value_functions import FloatArray, LookupTable, PiecewiseFunction, ValueFunction
from negenv.utils.schema import Integer, Range, Schema, UnitInterval

_ROLES = "A", "B"
_CONTINUOUS_PROBABILITY = 0.5
"""Other ranges have a step."""
_OPPOSED_PROBABILITY = 0.9
"""On other ranges, both parties prefer the same end."""
_MIDPOINT_SCORE_RANGE = (0.25, 0.85)
_VETOED_FRACTIONS = (0.1, 0.2, 0.3)
"""Of a range. They lie on the kernel's grid of ten intervals, so a veto adds no segment."""
_COUPLED_AMOUNT_RANGE = (0.05, 0.25)
_CONTRACT_RANGE_PROBABILITY = 0.6
_PRICE_WEIGHT_RANGE = (0.15, 0.6)
_REFERENCE_LEVEL_RANGE = (0.35, 0.65)
"""As fractions of a continuous issue. No veto covers them."""
_RESERVATION_OFFSET_RANGE = (-0.2, 0.15)
"""A contract's reservation value minus the utility of its reference outcome."""


class MixedDistribution(Schema):
    """The `generate` section. docs/scenarios.md describes each key."""

    issues: Range[Annotated[Integer, Field(ge=1, le=MAX_ISSUES)]] = (3, 8)
    values: Range[Annotated[Integer, Field(ge=2, le=MAX_RANDOM_VALUES)]] = (2, 10)
    range_probability: UnitInterval = 0
    contract_probability: UnitInterval = 0
    purchase_probability: UnitInterval = 0
    veto_probability: UnitInterval = 0
    coupled_terms: Range[Annotated[Integer, Field(ge=0, le=20)]] = (0, 0)
    worst_utility_probability: UnitInterval = 0
    worst_utilities: Range[Annotated[float, Field(ge=0, lt=1)]] = (0, 0.4)
    reservation_probability: UnitInterval = 0.6
    reservations: Range[UnitInterval] = (0.1, 0.8)
    discount_probability: UnitInterval = 0.4
    discounts: Range[Annotated[float, Field(gt=0, le=1)]] = (0.4, 1)


class _GeneratorFile(Schema):
    description: str = ""
    generate: MixedDistribution


def is_generator(document: object) -> bool:
    return isinstance(document, dict) and "generate" in document and "parties" not in document


def read_generator(document: Any, name: str) -> Scenario:
    """Return a scenario whose variants are samples of the file's distribution.

    The scenario itself is a sample of the maximum size, since it determines the action space of its variants.
    """
    file = _GeneratorFile.parse(document)
    distribution = file.generate
    sizes = {"issues": (max(distribution.issues),) * 2, "values": (max(distribution.values),) * 2}
    has_ranges = distribution.range_probability > 0 or distribution.contract_probability > 0
    scenario = sample_scenario(
        distribution.model_copy(update=sizes), name, np.random.default_rng(0), has_continuous_issue=has_ranges
    )
    sample_variant = partial(sample_scenario, distribution, name)
    return replace(scenario, description=file.description, sample_variant=sample_variant)


def sample_scenario(
    distribution: MixedDistribution, name: str, rng: np.random.Generator, has_continuous_issue: bool = False
) -> Scenario:
    """Return a scenario in which each party's greatest utility is 1."""
    issue_count = rng.integers(*distribution.issues, endpoint=True)
    value_counts = rng.integers(*distribution.values, size=issue_count, endpoint=True)
    scores = sample_scores(rng, value_counts[None], int(value_counts.max()))  # [party, value, issue]
    is_contract = rng.random() < distribution.contract_probability
    is_purchase = is_contract and rng.random() < distribution.purchase_probability
    if is_purchase:
        scores = _convert_to_purchase(rng, scores, value_counts.tolist())
    range_probability = _CONTRACT_RANGE_PROBABILITY if is_contract else distribution.range_probability

    issues: list[Issue] = []
    functions: tuple[list[ValueFunction], ...] = [], []
    allowed_intervals: tuple[dict[int, tuple[Interval, ...]], ...] = {}, {}
    for index, value_count in enumerate(value_counts.tolist()):
        discrete_issue = make_discrete_issue(index, value_count)
        must_be_continuous = (has_continuous_issue or is_contract) and index == 0
        if rng.random() >= range_probability and not must_be_continuous:
            issues.append(discrete_issue)
            for party in range(2):
                functions[party].append(LookupTable(tuple(scores[party, :value_count, index].tolist())))
            continue
        is_continuous = must_be_continuous or rng.random() < _CONTINUOUS_PROBABILITY
        issue = RangeIssue(discrete_issue.name, 0, value_count - 1, step=None if is_continuous else 1)
        issues.append(issue)
        first_is_rising = rng.random() < 0.5
        is_opposed = is_purchase or rng.random() < _OPPOSED_PROBABILITY
        for party, is_rising in enumerate((first_is_rising, first_is_rising != is_opposed)):
            has_veto = is_continuous and rng.random() < distribution.veto_probability
            vetoed_fraction = float(rng.choice(_VETOED_FRACTIONS)) if has_veto else 0
            weight = float(scores[party, :, index].max())
            function = _sample_monotonic_function(rng, issue, is_rising, vetoed_fraction)
            functions[party].append(function.scale_scores(weight))
            if has_veto:
                allowed_intervals[party][index] = ((function.levels[0], function.levels[-1]),)

    has_worst_utility = rng.random() < distribution.worst_utility_probability
    worst_utility = float(rng.uniform(*distribution.worst_utilities)) if has_worst_utility else 0.0
    first, second = (
        _sample_profile(distribution, rng, worst_utility, *party_fields)
        for party_fields in zip(_ROLES, functions, allowed_intervals, strict=True)
    )
    if is_contract:
        reference_levels = [
            rng.integers(issue.size) if issue.size else rng.uniform(*_REFERENCE_LEVEL_RANGE)
            for issue in issues
        ]
        first, second = (_anchor_reservation(profile, reference_levels, rng) for profile in (first, second))
    return Scenario(name, tuple(issues), (first, second))


def _convert_to_purchase(
    rng: np.random.Generator, scores: FloatArray, value_counts: Sequence[int]
) -> FloatArray:
    """Return `scores` [party, value, issue] with opposite rankings, and a large weight on the first issue."""
    scores = scores.copy()
    for index, value_count in enumerate(value_counts):
        buyer_scores, seller_scores = np.sort(scores[:, :value_count, index])
        scores[:, :value_count, index] = buyer_scores, seller_scores[::-1]
    if len(value_counts) > 1:
        price_weights = rng.uniform(*_PRICE_WEIGHT_RANGE, size=(2, 1, 1))
        old_weights = scores[:, :, :1].max(1, keepdims=True)
        scores[:, :, :1] *= price_weights / old_weights
        scores[:, :, 1:] *= (1 - price_weights) / (1 - old_weights)
    return scores


def _anchor_reservation(profile: Profile, levels: Sequence[ArrayLike], rng: np.random.Generator) -> Profile:
    """Both parties' alternatives resemble one outcome at market terms, so the zone of agreement is narrow."""
    reservation = profile.compute_utility(levels) + rng.uniform(*_RESERVATION_OFFSET_RANGE)
    return replace(profile, reservation=float(reservation.clip(0, 1)))


def _sample_monotonic_function(
    rng: np.random.Generator, issue: RangeIssue, is_rising: bool, vetoed_fraction: float
) -> PiecewiseFunction:
    """Return a function with scores from 0 to 1 on the part of `issue` that is not vetoed."""
    fractions: FloatArray = np.array([vetoed_fraction, 0.5, 1])
    scores = 0.0, float(rng.uniform(*_MIDPOINT_SCORE_RANGE)), 1.0
    if not is_rising:
        fractions = 1 - fractions[::-1]
        scores = scores[2], scores[1], scores[0]
    return PiecewiseFunction(tuple((fractions.round(1) * issue.max_level).tolist()), scores)


def _sample_profile(
    distribution: MixedDistribution,
    rng: np.random.Generator,
    worst_utility: float,
    name: str,
    functions: list[ValueFunction],
    allowed_intervals: dict[int, tuple[Interval, ...]],
) -> Profile:
    term_count = rng.integers(*distribution.coupled_terms, endpoint=True) if len(functions) > 1 else 0
    amounts = rng.uniform(*_COUPLED_AMOUNT_RANGE, size=term_count).tolist()
    scale = (1 - worst_utility) / (1 + sum(amounts))
    terms = []
    for term_index, amount in enumerate(amounts):
        # The two issues are complements: the term is the product of their scores, rescaled to [0, 1].
        issue_indices = rng.choice(len(functions), size=2, replace=False).tolist()
        factors = {
            index: functions[index].scale_scores(1 / max(functions[index].scores)) for index in issue_indices
        }
        terms.append(InteractionTerm(f"term{term_index + 1}", amount * scale, factors))

    has_reservation = rng.random() < distribution.reservation_probability
    has_discount = rng.random() < distribution.discount_probability
    return Profile(
        name,
        tuple(function.scale_scores(scale) for function in functions),
        reservation=float(rng.uniform(*distribution.reservations)) if has_reservation else 0.0,
        discount=float(rng.uniform(*distribution.discounts)) if has_discount else 1.0,
        offset=worst_utility,
        interaction_terms=tuple(terms),
        allowed_intervals=allowed_intervals,
    )
