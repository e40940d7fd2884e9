"""A neutral prior over the preferences of a counterpart about whom nothing is known."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from negenv.scenarios import grid
from negenv.scenarios.issues import Issue, RangeIssue
from negenv.scenarios.profile import Interval, Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.value_functions import FloatArray, LookupTable, PiecewiseFunction, ValueFunction

COUNTERPART_NAME = "counterpart"

_MIN_WEIGHT = 0.02
_WEIGHT_EXPONENT = 0.75
"""Below 1, since an issue that matters to one party tends to matter to the other, but less extremely."""
_LOG_WEIGHT_DEVIATION = 0.7
_COMPATIBLE_ISSUE_PROBABILITY = 0.08
_VETO_PROBABILITY = 0.6
_MAX_VETOED_FRACTION = 0.6
_OWN_SIDE_MARGIN, _OTHER_SIDE_MARGIN = 0.25, 0.5
"""The counterpart's score varies this far beyond the party's best and worst value, relative to their span."""
_RESERVATION_RANGE = 0.4, 1.1
"""In units of the concession that takes the party to its own reservation value: above 1, the limits cross."""


class _IssuePrior(NamedTuple):
    own_weight: float
    function: ValueFunction  # the counterpart's, opposed to the party's and from 0 to 1
    ranks: FloatArray | None  # of listed values: an evenly spaced alternative to `function`
    own_ends: tuple[float, float]  # the levels that are best and worst for the party
    max_level: float


class CounterpartPrior:
    """Additive profiles that oppose `profile`, with random weights and reservation values."""

    def __init__(self, issues: Sequence[Issue], profile: Profile) -> None:
        self._name = COUNTERPART_NAME if profile.name != COUNTERPART_NAME else f"other {COUNTERPART_NAME}"
        self._issues = [
            _build_issue_prior(issue, function)
            for issue, function in zip(issues, profile.value_functions, strict=True)
        ]
        own_weights = np.array([prior.own_weight for prior in self._issues])
        self._weights = (own_weights / (own_weights.sum() or 1) + _MIN_WEIGHT) ** _WEIGHT_EXPONENT
        best, worst = (
            float(profile.compute_utility_without_vetoes(levels))
            for levels in zip(*(prior.own_ends for prior in self._issues), strict=True)
        )
        self._max_concession = float(np.clip((best - profile.reservation) / (best - worst or 1), 0, 1))

    def build_typical_profile(self) -> Profile:
        """Return the profile with the median weights and reservation value."""
        functions = [prior.function for prior in self._issues]
        return self._build_profile(functions, self._weights, float(np.mean(_RESERVATION_RANGE)))

    def sample_profile(self, rng: np.random.Generator) -> Profile:
        functions = []
        for prior, weight in zip(self._issues, self._weights, strict=True):
            scores = np.array(prior.function.scores)
            if prior.ranks is not None:
                scores += rng.random() * (prior.ranks - scores)
            # The parties never agree on the party's most important issue.
            if weight < self._weights.max() and rng.random() < _COMPATIBLE_ISSUE_PROBABILITY:
                scores = 1 - scores
            functions.append(_replace_scores(prior.function, scores))
        weights = self._weights * rng.lognormal(0, _LOG_WEIGHT_DEVIATION, len(functions))
        profile = self._build_profile(functions, weights, rng.uniform(*_RESERVATION_RANGE))
        return replace(profile, allowed_intervals=self._sample_veto(rng))

    def _sample_veto(self, rng: np.random.Generator) -> dict[int, tuple[Interval, ...]]:
        """On the party's most important range, the counterpart often has a hard limit, such as its cost."""
        index = int(self._weights.argmax())
        prior = self._issues[index]
        if prior.ranks is not None or rng.random() >= _VETO_PROBABILITY:
            return {}
        best, worst = prior.own_ends
        limit = best + rng.uniform(0, _MAX_VETOED_FRACTION) * self._max_concession * (worst - best)
        return {index: ((limit, prior.max_level) if worst > best else (0, limit),)}

    def _build_profile(self, functions: list[ValueFunction], weights: FloatArray, demand: float) -> Profile:
        weighted = tuple(
            function.scale_scores(weight)
            for function, weight in zip(functions, (weights / weights.sum()).tolist(), strict=True)
        )
        at_best, at_worst = np.sum(
            [function(prior.own_ends) for function, prior in zip(weighted, self._issues, strict=True)], axis=0
        )
        concession = min(demand * self._max_concession, 1)
        return Profile(self._name, weighted, reservation=float(at_best + concession * (at_worst - at_best)))


def add_prior_counterpart(scenario: Scenario) -> Scenario:
    """Replace the second profile with the prior's typical one, and with a sample in each variant."""
    profile = scenario.profiles[0]
    prior = CounterpartPrior(scenario.issues, profile)
    return replace(
        scenario,
        profiles=(profile, prior.build_typical_profile()),
        sample_variant=partial(_sample_variant, scenario, prior),
    )


def has_prior_counterpart(scenario: Scenario) -> bool:
    return isinstance(scenario.sample_variant, partial) and scenario.sample_variant.func is _sample_variant


def _sample_variant(scenario: Scenario, prior: CounterpartPrior, rng: np.random.Generator) -> Scenario:
    variant = scenario.sample_variant(rng) if scenario.sample_variant else scenario
    return replace(variant, profiles=(variant.profiles[0], prior.sample_profile(rng)))


def _build_issue_prior(issue: Issue, own_function: ValueFunction) -> _IssuePrior:
    knots = grid.compute_knots(issue, own_function.levels)
    scores = own_function(knots)
    own_weight = float(np.ptp(scores))
    best_knots, worst_knots = knots[scores == scores.max()], knots[scores == scores.min()]
    # Where the scores are flat, the nearest two levels bound the part that matters.
    distances = np.abs(best_knots[[0, -1], None] - worst_knots[[0, -1]])
    best_index, worst_index = np.unravel_index(distances.argmin(), distances.shape)
    best, worst = float(best_knots[-best_index]), float(worst_knots[-worst_index])
    if own_weight == 0:
        best, worst = float(knots[0]), float(knots[-1])

    if isinstance(issue, RangeIssue) and best != worst:
        low = float(np.clip(best - _OWN_SIDE_MARGIN * (worst - best), 0, issue.max_level))
        high = float(np.clip(worst + _OTHER_SIDE_MARGIN * (worst - best), 0, issue.max_level))
        levels, point_scores = zip(*sorted([(low, 0.0), (high, 1.0)]), strict=True)
        return _IssuePrior(
            own_weight, PiecewiseFunction(levels, point_scores), None, (best, worst), issue.max_level
        )
    opposed = (scores.max() - scores) / own_weight if own_weight else knots / max(float(knots[-1]), 1)
    _, ranks = np.unique(opposed, return_inverse=True)
    table = LookupTable(tuple(opposed.tolist()))
    return _IssuePrior(own_weight, table, ranks / max(int(ranks.max()), 1), (best, worst), len(knots) - 1)


def _replace_scores(function: ValueFunction, scores: FloatArray) -> ValueFunction:
    if isinstance(function, LookupTable):
        return LookupTable(tuple(scores.tolist()))
    return PiecewiseFunction(function.levels, tuple(scores.tolist()))
