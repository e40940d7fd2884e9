"""A model of the opponent's reservation value and private deadline.

Each hypothesis is a deadline d and an exponent e. It states that own utility of the received offers is
y = y₀ + c (1 − y₀) (t/d)^e plus noise, where c is the fraction of the range that the opponent will concede.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.pytree import broadcast_arange
from negenv.kernel.view import PartyView
from negenv.strategies.parts import Turn, model
from negenv.strategies.tensor_ops import power

_EXPONENT_COUNT = 7  # 1/2, 1, ... 32
_DEADLINE_COUNT = 6  # 1, 0.9, ... 0.5 of the public deadline
_DEADLINE_STEP = 0.1
_PUBLIC_DEADLINE_PRIOR_ODDS = 20
"""Against each earlier deadline, which makes its prior probability 0.8."""
_PRIOR_MEAN = 0.7
_PRIOR_PRECISION = 1 / 0.25**2
_MIN_NOISE_STD = 0.1
_RESIDUAL_VARIANCE_FACTOR = 10
"""Successive residuals are correlated, so each carries less evidence than an independent one."""
_MIN_SUM_OF_SQUARES = 1e-6
_RESERVATION_PER_WITHHELD_FRACTION = 0.9


class LimitPosterior(NamedTuple):
    """The sufficient statistics of each hypothesis's regression of Δ = y − y₀ on its regressor z."""

    sum_zz: Tensor  # [deadlines, exponents, B]
    sum_z_delta: Tensor  # [deadlines, exponents, B]
    sum_delta_delta: Tensor  # [B]

    def estimate_reservation(self, view: PartyView) -> Tensor:
        """Return [B] the opponent's reservation value, in its own normalized utility."""
        mean, precision = self._infer_concession(view)
        conceded_fraction = (_compute_probabilities(view, mean, precision) * mean.clamp(0, 1)).sum((0, 1))
        return _RESERVATION_PER_WITHHELD_FRACTION * (1 - conceded_fraction)

    def estimate_deadline(self, view: PartyView) -> Tensor:
        """Return [B] the opponent's deadline, in rounds."""
        probabilities = _compute_probabilities(view, *self._infer_concession(view))
        return (probabilities * _get_deadline_fractions(view)).sum((0, 1)) * view.clock.max_rounds

    def _infer_concession(self, view: PartyView) -> tuple[Tensor, Tensor]:
        """Return each hypothesis's posterior mean and precision of c."""
        # The noise is estimated from the residuals of the hypothesis that fits best.
        explained = (self.sum_z_delta**2 / self.sum_zz.clamp(min=_MIN_SUM_OF_SQUARES)).amax((0, 1))
        offer_count = view.received.offer_count.clamp(min=1)
        residual_variance = (self.sum_delta_delta - explained).clamp(min=0) / offer_count
        variance = _MIN_NOISE_STD**2 + _RESIDUAL_VARIANCE_FACTOR * residual_variance
        precision = _PRIOR_PRECISION + self.sum_zz / variance
        return (_PRIOR_MEAN * _PRIOR_PRECISION + self.sum_z_delta / variance) / precision, precision


def _compute_probabilities(view: PartyView, mean: Tensor, precision: Tensor) -> Tensor:
    """Return each hypothesis's posterior probability, given its posterior `mean` and `precision` of c."""
    log_evidence = (mean**2 * precision - precision.log()) / 2
    fractions = _get_deadline_fractions(view)
    has_passed = fractions * view.clock.max_rounds <= view.clock.round
    log_evidence = log_evidence.masked_fill(has_passed, -torch.inf)
    odds = (log_evidence - log_evidence.amax((0, 1))).exp()
    odds = odds * torch.where(fractions == 1, _PUBLIC_DEADLINE_PRIOR_ODDS, 1)
    return odds / odds.sum((0, 1))


def _get_deadline_fractions(view: PartyView) -> Tensor:
    """Return [deadlines, 1, 1] each hypothesis's deadline, as a fraction of the public one."""
    return 1 - _DEADLINE_STEP * broadcast_arange(_DEADLINE_COUNT, view.clock.round)[:, None]


def _init_posterior(view: PartyView) -> LimitPosterior:
    zeros = view.clock.round.new_zeros(_DEADLINE_COUNT, _EXPONENT_COUNT, len(view.clock.round))
    return LimitPosterior(zeros, zeros, torch.zeros_like(view.clock.round))


@model(_init_posterior)
def limits(turn: Turn, state: LimitPosterior) -> LimitPosterior:
    """Bayesian linear regression of the received utilities for each deadline and exponent."""
    view = turn.view
    offer_round = view.clock.round - view.own.moves_first.float()
    public_time = view.clock.compute_time(offer_round, view.clock.max_rounds)
    opponent_time = (public_time / _get_deadline_fractions(view)).clamp(0, 1)
    exponents = torch.exp2(broadcast_arange(_EXPONENT_COUNT, public_time) - 1)
    first_utility = view.own.received_stats.first
    regressors = (1 - first_utility) * power(opponent_time, exponents)
    change = turn.offered - first_utility
    return LimitPosterior(
        sum_zz=state.sum_zz + regressors**2,
        sum_z_delta=state.sum_z_delta + regressors * change,
        sum_delta_delta=state.sum_delta_delta + change**2,
    )
