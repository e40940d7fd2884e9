"""Importance sampling of the counterparty's profile and strategy, given the history.

Each *particle* is a profile with perturbed weights, and a strategy. Its utilities are scaled to [0, 1].
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from negenv.advice.context import AdviceContext
from negenv.advice.counteroffers.grid import OfferGrid
from negenv.advice.forecast.behaviour import Behaviour
from negenv.advice.replay import snap_to_issues
from negenv.advice.scoring import compute_marginal_scores, invert_transform
from negenv.scenarios.grid import compute_knots
from negenv.scenarios.profile import Profile
from negenv.scenarios.value_functions import FloatArray

_PROPOSAL_COUNT = 8192
_PARTICLE_COUNT = 128
_MAX_OBSERVED_OFFER_COUNT = 12
_LOG_WEIGHT_DEVIATION = 0.12
_RESERVATION_DEVIATION = 0.015
_RELATIVE_SCORE_ERROR = 0.2
"""Of a particle's estimate of what a change of one issue costs the counterparty."""
_TARGET_ERROR_DEGREES_OF_FREEDOM = 4
_OPENING_SHORTFALL_SCALE = 0.15
_THRESHOLD_SOFTNESS = 0.015
_VIOLATION_LIKELIHOOD = 0.005
"""Of an offer that breaks the particle's own limits, or of its rejecting an offer that it should accept."""
_VETO_PENALTY = 0.3


class Posterior(NamedTuple):
    """N equally weighted particles."""

    scores: list[FloatArray]  # for each issue, [N, V] each grid value's part of the utility
    is_allowed: list[NDArray[np.bool_]]  # likewise
    reservation: FloatArray  # [N]
    floor: FloatArray  # [N]
    offered_utility: FloatArray  # [N] of its latest offer; 1 before the first
    received_utility: FloatArray  # [N] of the user's last offer
    behaviour: Behaviour
    violation_probability: float  # that a sampled profile forbids one of the counterparty's own offers

    def compute_gains(self) -> list[FloatArray]:
        """Return, for each issue, [V] the expected gain over the grid's first value, net of vetoes."""
        values = [
            scores.mean(0) + _VETO_PENALTY * is_allowed.mean(0)
            for scores, is_allowed in zip(self.scores, self.is_allowed, strict=True)
        ]
        return [value - value[0] for value in values]


class _ProfileTables(NamedTuple):
    """P profiles at the K observed offers, followed by the values of the grid."""

    scores: list[FloatArray]  # for each issue, [P, K + V] above the issue's worst score
    is_allowed: list[NDArray[np.bool_]]
    weights: FloatArray  # [P, I]
    reservation: FloatArray  # [P] as a fraction of the sum of the weights


def infer_counterparty(context: AdviceContext, grid: OfferGrid, profiles: Sequence[Profile]) -> Posterior:
    rng = np.random.default_rng(0)
    entries = context.history.entries[-_MAX_OBSERVED_OFFER_COUNT:]
    offer_count = len(entries)
    offers = np.reshape(
        [snap_to_issues(context.issues, entry.levels) for entry in entries], (-1, len(context.issues))
    )
    tables = _tabulate_profiles(context, grid, offers, profiles)

    profile_indices = np.arange(_PROPOSAL_COUNT) % len(profiles)
    factors = rng.lognormal(0, _LOG_WEIGHT_DEVIATION, (_PROPOSAL_COUNT, len(context.issues)))
    factors /= (factors * tables.weights[profile_indices]).sum(1, keepdims=True).clip(min=1e-12)
    reservation = tables.reservation[profile_indices] + rng.normal(0, _RESERVATION_DEVIATION, _PROPOSAL_COUNT)
    behaviour = Behaviour.sample(rng, _PROPOSAL_COUNT)

    is_own = np.array([entry.is_own for entry in entries], dtype=bool)
    utilities = np.zeros((offer_count, _PROPOSAL_COUNT))
    squared_changes = np.diff(utilities[~is_own], axis=0)
    is_allowed = np.ones(utilities.shape, dtype=bool)
    for scores, allowed, factor in zip(tables.scores, tables.is_allowed, factors.T, strict=True):
        issue_scores = scores[profile_indices, :offer_count].T * factor
        utilities += issue_scores
        squared_changes += np.diff(issue_scores[~is_own], axis=0) ** 2
        is_allowed &= allowed[profile_indices, :offer_count].T
    offered, received = utilities[~is_own], (utilities * is_allowed)[is_own]
    margins = np.where(is_allowed[~is_own], offered - reservation, -1)
    log_likelihood = _compute_threshold_log_likelihood(margins)
    opening_utility = offered[0] if len(offered) else 1
    floor = reservation + behaviour.floor_fraction * (opening_utility - reservation)
    if len(offered):
        targets = np.maximum(_predict_targets(context, behaviour, floor, offered, received), reservation)
        error_scales = np.sqrt(behaviour.noise**2 + _RELATIVE_SCORE_ERROR**2 * squared_changes)
        log_likelihood += _compute_error_log_likelihood(offered[1:] - targets, error_scales)
        if len(offered) == len(context.history.opponent_offers):
            log_likelihood -= (1 - opening_utility) / _OPENING_SHORTFALL_SCALE
    if len(received):  # It rejected each offer, so it valued its own answer more.
        log_likelihood += _compute_threshold_log_likelihood(offered[-len(received) :] - received)

    indices = _resample_particles(rng, log_likelihood, order=np.argsort(floor))
    offered_utility = offered[-1, indices] if len(offered) else np.ones(len(indices))
    selected = profile_indices[indices]
    return Posterior(
        scores=[
            scores[selected, offer_count:] * factor[indices, None]
            for scores, factor in zip(tables.scores, factors.T, strict=True)
        ],
        is_allowed=[allowed[selected, offer_count:] for allowed in tables.is_allowed],
        reservation=np.minimum(reservation[indices], offered_utility),
        floor=np.minimum(floor[indices], offered_utility),
        offered_utility=offered_utility,
        received_utility=received[-1, indices] if len(received) else np.zeros(len(indices)),
        behaviour=behaviour.select(indices),
        violation_probability=float((margins < 0).any(0).mean()),
    )


def _tabulate_profiles(
    context: AdviceContext, grid: OfferGrid, offers: FloatArray, profiles: Sequence[Profile]
) -> _ProfileTables:
    """With interaction terms, the scores are marginal ones at the last offer."""
    reference = offers[-1].tolist() if len(offers) else snap_to_issues(context.issues, grid.start)
    all_scores, all_allowed, weights, reference_scores = [], [], [], []
    totals = np.array([profile.offset for profile in profiles])
    for index, (issue, values) in enumerate(zip(context.issues, grid.issues, strict=True)):
        grid_levels = values.levels.clip(0, issue.size - 1 if issue.size else 1)
        levels = np.r_[offers[:, index], grid_levels]
        knots = compute_knots(issue, profiles[0].value_functions[index].levels)
        all_levels = np.r_[levels, knots, reference[index]]
        scores = np.array(
            [compute_marginal_scores(profile, reference, index, all_levels) for profile in profiles]
        )
        totals += scores[:, -1]
        scores -= scores.min(1, keepdims=True)
        all_scores.append(scores[:, : len(levels)])
        weights.append(scores.max(1))
        reference_scores.append(scores[:, -1])
        is_allowed = np.ones((len(profiles), len(levels)), dtype=bool)
        for row, profile in enumerate(profiles):
            if index in profile.allowed_intervals:
                is_allowed[row] = profile.is_allowed(index, levels)
        all_allowed.append(is_allowed)
    for row, profile in enumerate(profiles):
        if profile.interaction_terms:  # The marginal scores count each of these once for each factor.
            totals[row] = profile.compute_total(reference)
    surplus = totals - [invert_transform(profile, profile.reservation) for profile in profiles]
    reservation = (np.sum(reference_scores, axis=0) - surplus) / np.sum(weights, axis=0).clip(min=1e-12)
    return _ProfileTables(all_scores, all_allowed, np.transpose(weights), reservation)


def _predict_targets(
    context: AdviceContext, behaviour: Behaviour, floor: FloatArray, offered: FloatArray, received: FloatArray
) -> FloatArray:
    """Return [K − 1, N] the target for each of `offered` but the first, given the offer before it.

    `offered` and `received` are the particles' utilities of each party's most recent offers, [K, N].
    """
    rounds = np.arange(len(context.history.opponent_offers), dtype=float)[-len(offered) :]
    # The history ends with their offer, so the last rows of both arrays are an offer and its answer.
    concessions = np.zeros_like(offered)
    if len(received) > 1:
        concessions[1 - len(received) :] = np.diff(received, axis=0)
    return np.minimum(
        floor + behaviour.compute_retention(context, rounds) * (offered[:-1] - floor),
        offered[:-1] - behaviour.gain * concessions[1:],
    )


def _compute_error_log_likelihood(errors: FloatArray, scales: FloatArray) -> FloatArray:
    """Return [N] for `errors` [K, N] under Student's t-distribution, up to a constant."""
    degrees = _TARGET_ERROR_DEGREES_OF_FREEDOM
    return -((degrees + 1) / 2 * np.log1p((errors / scales) ** 2 / degrees) + np.log(scales)).sum(0)


def _compute_threshold_log_likelihood(margins: FloatArray) -> FloatArray:
    """Return [N] for `margins` [K, N], each of which should be at least 0."""
    probabilities = (1 + np.tanh(margins / _THRESHOLD_SOFTNESS + 1)) / 2
    return np.log(probabilities + _VIOLATION_LIKELIHOOD).sum(0)


def _resample_particles(
    rng: np.random.Generator, log_likelihood: FloatArray, order: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Systematic resampling. Sorting by `order` first stratifies the particles by that quantity."""
    cumulative = np.cumsum(np.exp(log_likelihood - log_likelihood.max())[order])
    quantiles = (np.arange(_PARTICLE_COUNT) + rng.random()) / _PARTICLE_COUNT
    return order[np.searchsorted(cumulative, quantiles * cumulative[-1])]
