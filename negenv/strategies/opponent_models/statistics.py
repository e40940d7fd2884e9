"""The opponent model of a policy: the running statistics that it observes."""

from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.pytree import tree_where
from negenv.kernel.view import PartyView
from negenv.strategies.opponent_models.preferences import FrequencyModelState, frequency, init_frequency_model
from negenv.strategies.parts import Turn, model

_FREQUENCY_PARAMETERS = {"learning_rate": 0.2, "first_count": 3.0, "fading": 0.25}
"""Early offers count most, since they are nearest to the opponent's optimum."""
_NO_FALLBACK_UTILITY = -1.0
_EMA_WINDOWS_PER_EPISODE = 8
_MIN_EMA_WINDOW = 2
_OFFER_EQUALITY_TOLERANCE = 1e-4
"""On a continuous issue, rounding must not make a repeated offer a new one."""


class OpponentStats(NamedTuple):
    """Each field is [B] unless marked. Opponent utilities are the frequency model's estimates."""

    frequency_state: FrequencyModelState
    fallback: Tensor  # [I, B] the best acceptable offer received since one was last returned
    fallback_utility: Tensor  # own utility of `fallback`; negative if there is none
    own_offer_opponent_utility: Tensor  # of the latest own offer
    opponent_offer_opponent_utility: Tensor  # of the latest received offer
    # Exponential moving averages over about an eighth of the rounds:
    own_offer_opponent_utility_ema: Tensor
    opponent_offer_opponent_utility_ema: Tensor
    received_utility_ema: Tensor  # of own utility y of the received offers
    volatility_ema: Tensor  # of |Δy|
    repeat_rate_ema: Tensor  # of whether a received offer equals the one before
    # Sums for the regression of the opponent's concessions (y) on own concessions (x):
    reciprocity_sum_xy: Tensor
    reciprocity_sum_xx: Tensor


def init_opponent_stats(view: PartyView) -> OpponentStats:
    """Return the statistics before any offer."""
    zeros = torch.zeros_like(view.own.last_offer_utility)
    return OpponentStats._make(zeros for _ in OpponentStats._fields)._replace(
        frequency_state=init_frequency_model(view),
        fallback=torch.zeros_like(view.received.latest),
        fallback_utility=zeros + _NO_FALLBACK_UTILITY,
    )


@model(init_opponent_stats)
def impressions(turn: Turn, stats: OpponentStats) -> OpponentStats:
    """`frequency`, with the best offer to fall back on and running statistics of both parties' offers."""
    view = turn.view
    sent = view.own.offers
    received = view.received
    frequency_state = frequency(turn, stats.frequency_state, **_FREQUENCY_PARAMETERS)
    sent_estimate = frequency_state.estimate_offer_utility(view.preferences, sent.latest) * (
        sent.offer_count > 0
    )
    received_estimate = frequency_state.estimate_offer_utility(view.preferences, received.latest)
    fallback, fallback_utility = _update_fallback(turn, stats)
    own_concession = torch.where(sent.offer_count > 1, sent_estimate - stats.own_offer_opponent_utility, 0)
    is_repeat = _are_offers_equal(received.latest, received.previous).float()

    # The plain mean, until there are enough offers to fill a window.
    max_rounds = view.clock.max_rounds.clamp(min=_MIN_EMA_WINDOW * _EMA_WINDOWS_PER_EPISODE)
    ema_rate = torch.maximum(1 / received.offer_count.clamp(min=1), _EMA_WINDOWS_PER_EPISODE / max_rounds)

    def update_ema(average: Tensor, value: Tensor) -> Tensor:
        return average + ema_rate * (value - average)

    return OpponentStats(
        frequency_state=frequency_state,
        fallback=fallback,
        fallback_utility=fallback_utility,
        own_offer_opponent_utility=sent_estimate,
        opponent_offer_opponent_utility=received_estimate,
        own_offer_opponent_utility_ema=update_ema(stats.own_offer_opponent_utility_ema, sent_estimate),
        opponent_offer_opponent_utility_ema=update_ema(
            stats.opponent_offer_opponent_utility_ema, received_estimate
        ),
        received_utility_ema=update_ema(stats.received_utility_ema, turn.offered),
        volatility_ema=update_ema(stats.volatility_ema, turn.their_concession.abs()),
        repeat_rate_ema=update_ema(stats.repeat_rate_ema, is_repeat),
        reciprocity_sum_xy=stats.reciprocity_sum_xy + own_concession * turn.their_concession,
        reciprocity_sum_xx=stats.reciprocity_sum_xx + own_concession**2,
    )


def _update_fallback(turn: Turn, stats: OpponentStats) -> tuple[Tensor, Tensor]:
    """Return the fallback offer and its utility. One that was returned and not accepted is discarded."""
    view = turn.view
    was_rejected = (view.own.offers.offer_count > 0) & _are_offers_equal(
        view.own.offers.latest, stats.fallback
    )
    if view.protocol.can_remove_issue:
        was_rejected |= view.contains_removed_issue(stats.fallback)
    fallback_utility = torch.where(was_rejected, _NO_FALLBACK_UTILITY, stats.fallback_utility)
    is_better = view.own.received_stats.is_acceptable & (turn.offered >= fallback_utility)
    return tree_where(is_better, (view.received.latest, turn.offered), (stats.fallback, fallback_utility))


def _are_offers_equal(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).abs().amax(0) < _OFFER_EQUALITY_TOLERANCE
