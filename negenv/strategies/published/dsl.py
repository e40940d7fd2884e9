"""A provider's and a customer's rules for negotiating a price. A party follows those of its role.

The *base offer* has all issues but the price at their first value. Any offer is converted to the price at
which the base offer has the same utility. Under a protocol without rejection, a repeated offer counts as one.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from negenv.kernel.actions import ActionType
from negenv.kernel.preferences.additive import is_at_least
from negenv.kernel.requirements import Requirement
from negenv.strategies.constraints import get_best_offer
from negenv.strategies.parts import Parameter, Proposal, Turn, Verdict, generator, rule, schedule

_OPTIONAL_PRICE = Parameter(0.0)
"""`market_value` 0 means the customer's own limit, and `known_limit` 0 that the limit is unknown."""

_CONCESSION_RATE = 0.2
"""The fraction of the distance to its final price that a party concedes in one offer."""
_MARKUP = 1.05
_MARKDOWN = 0.95
_LOW_PRICE_RATIO = 0.75
_HIGH_PRICE_RATIO = 1.25
_MIN_SAVING_FRACTION = 0.1
_PROVIDER_WITHDRAWAL_TIME = 0.9
_REPEAT_TOLERANCE = 1e-6
_LEVEL_TOLERANCE = 1e-4


class _PriceScale(NamedTuple):
    """The linear map between the base offer's price and own utility. Each field is [B]."""

    min_price: Tensor
    max_price: Tensor
    min_price_utility: Tensor
    max_price_utility: Tensor

    @classmethod
    def from_turn(cls, turn: Turn) -> Self:
        preferences = turn.view.preferences
        price_info = preferences.price_info
        assert price_info is not None
        max_price_offer = price_info.is_price * preferences.max_level
        min_price = (price_info.is_price * price_info.level_offset * price_info.value_per_level).sum(0)
        return cls(
            min_price=min_price,
            max_price=min_price + (max_price_offer * price_info.value_per_level).sum(0),
            min_price_utility=preferences.compute_utility(torch.zeros_like(max_price_offer)),
            max_price_utility=preferences.compute_utility(max_price_offer),
        )

    @property
    def is_provider(self) -> Tensor:
        return self.max_price_utility > self.min_price_utility

    def to_range_fraction(self, utility: Tensor) -> Tensor:
        return (utility - self.min_price_utility) / (self.max_price_utility - self.min_price_utility)

    def to_price(self, utility: Tensor) -> Tensor:
        return torch.lerp(self.min_price, self.max_price, self.to_range_fraction(utility))

    def to_utility(self, price: Tensor) -> Tensor:
        range_fraction = (price - self.min_price) / (self.max_price - self.min_price)
        return torch.lerp(self.min_price_utility, self.max_price_utility, range_fraction)


class _Prices(NamedTuple):
    """The prices that the rules compare. Each field is [B]."""

    received: Tensor
    own: Tensor  # of the last own offer or, before the first, the best price
    limit: Tensor  # the reservation price or, for a customer, an initial or revised limit
    market: Tensor
    opponent_limit: Tensor  # 0 if unknown

    @classmethod
    def from_turn(cls, turn: Turn, scale: _PriceScale, market_value: Tensor, known_limit: Tensor) -> Self:
        view = turn.view
        limit = scale.to_price(turn.reservation)
        market = torch.where(market_value > 0, market_value, limit)
        best_price = torch.where(scale.is_provider, scale.max_price, scale.min_price)
        has_offered = view.own.offers.offer_count > 0
        if view.stage_info is not None:
            disclosed_utility = view.stage_info.opponent_limit_utility
            known_limit = torch.where(disclosed_utility >= 0, scale.to_price(disclosed_utility), known_limit)
        return cls(
            received=scale.to_price(turn.offered),
            own=torch.where(has_offered, scale.to_price(view.own.last_offer_utility), best_price),
            limit=_compute_current_limit(turn, scale, limit, market),
            market=market,
            opponent_limit=known_limit,
        )

    @property
    def customer_reject_threshold(self) -> Tensor:
        return torch.minimum(_HIGH_PRICE_RATIO * self.limit, _MARKUP * self.market)


@schedule(needs=Requirement.LINEAR_PRICE, market_value=_OPTIONAL_PRICE, known_limit=_OPTIONAL_PRICE)
def dsl(turn: Turn, *, market_value: Tensor, known_limit: Tensor) -> Tensor:
    """The utility of the provider's next asking price, or of the customer's next bid."""
    scale = _PriceScale.from_turn(turn)
    prices = _Prices.from_turn(turn, scale, market_value, known_limit)
    if turn.opening:
        return scale.to_utility(prices.own)
    price = torch.where(
        scale.is_provider, _compute_provider_ask(turn, prices), _compute_customer_bid(turn, prices)
    )
    return scale.to_utility(price)


@rule(needs=Requirement.LINEAR_PRICE, market_value=_OPTIONAL_PRICE, known_limit=_OPTIONAL_PRICE)
def dsl_terms(
    turn: Turn, target: Tensor, proposal: Proposal, *, market_value: Tensor, known_limit: Tensor
) -> Verdict:
    """The provider accepts 95% of its ask. The customer accepts a near-market price that saves enough."""
    view = turn.view
    scale = _PriceScale.from_turn(turn)
    prices = _Prices.from_turn(turn, scale, market_value, known_limit)
    is_provider = scale.is_provider

    has_no_agreement_zone = torch.where(
        is_provider,
        (prices.opponent_limit > 0) & (prices.opponent_limit < prices.limit),
        prices.limit < _LOW_PRICE_RATIO * prices.market,
    )
    provider_accepts = prices.received >= _MARKDOWN * prices.own
    saves_enough = prices.limit - prices.received >= _MIN_SAVING_FRACTION * (prices.limit - scale.min_price)
    customer_accepts = (prices.received <= _MARKUP * prices.market) & saves_enough
    verdict = Verdict(
        accept=torch.where(is_provider, provider_accepts, customer_accepts) & ~has_no_agreement_zone,
        withdraw=has_no_agreement_zone | (is_provider & (turn.time > _PROVIDER_WITHDRAWAL_TIME)),
    )
    if view.stage_info is None or not _has_rejection(turn):
        return verdict

    is_deadlocked = (
        view.has_standing_offer & (view.received.offer_count > 1) & _is_received_price_unchanged(turn)
    )
    extended_utility = view.own.last_offer_utility + view.stage_info.withheld_issue_utility
    can_add_issue = view.is_legal(ActionType.ADD_ISSUE) & view.preferences.meets_reservation(extended_utility)
    customer_rejects = view.has_standing_offer & (prices.received > prices.customer_reject_threshold)
    return verdict._replace(
        add_issue=is_provider & is_deadlocked & can_add_issue,
        remove_issue=is_provider & is_deadlocked if view.protocol.can_remove_issue else None,
        repeat=torch.where(is_provider, _is_below_provider_threshold(turn, prices), customer_rejects),
    )


@generator(needs=Requirement.LINEAR_PRICE)
def plain_deal(turn: Turn, target: Tensor) -> Proposal:
    """The base offer at the price that meets the target or, if no price does, the best offer.

    An issue that was added to the negotiation is included at its last value.
    """
    view = turn.view
    preferences = view.preferences
    assert preferences.price_info is not None
    assert preferences.segments is not None
    scale = _PriceScale.from_turn(turn)
    other_levels = torch.zeros_like(preferences.weights)
    base_utility = target
    rules = preferences.disclosure_rules
    if rules is not None and view.protocol_state is not None and view.stage_info is not None:
        is_issue_added = view.protocol_state.is_issue_added
        other_levels = is_issue_added * rules.is_withheld * preferences.max_level
        base_utility = target - is_issue_added * view.stage_info.withheld_issue_utility

    level = scale.to_range_fraction(base_utility).clamp(0, 1) * preferences.max_level
    rounded_level = torch.where(
        scale.is_provider, (level - _LEVEL_TOLERANCE).ceil(), (level + _LEVEL_TOLERANCE).floor()
    )
    level = torch.where(preferences.segments.continuous, level, rounded_level)
    offer = other_levels + preferences.price_info.is_price * level
    meets_target = is_at_least(preferences.compute_utility(offer), target)
    offer = torch.where(meets_target, offer, get_best_offer(preferences))
    return Proposal(offer, preferences.compute_utility(offer))


def _compute_current_limit(turn: Turn, scale: _PriceScale, final_limit: Tensor, market: Tensor) -> Tensor:
    """A customer whose first limit is far below the market revises it to that, within its final limit."""
    initial_reservation = turn.view.preferences.initial_reservation
    if initial_reservation is None:
        return final_limit
    initial_limit = scale.to_price(torch.maximum(initial_reservation, turn.reservation))
    revised_limit = torch.minimum(market, final_limit)
    limit = torch.where(initial_limit < _LOW_PRICE_RATIO * market, revised_limit, initial_limit)
    return torch.where(scale.is_provider, final_limit, limit)


def _compute_provider_ask(turn: Turn, prices: _Prices) -> Tensor:
    """Concede towards 105% of the own limit, or drop below the customer's. A very low bid gets neither."""
    exceeds_opponent_limit = (prices.opponent_limit > 0) & (prices.own > prices.opponent_limit)
    affordable_ask = torch.maximum(prices.limit, _MARKDOWN * prices.opponent_limit)
    conceding_ask = prices.own - _CONCESSION_RATE * (prices.own - _MARKUP * prices.limit)
    ask = torch.where(exceeds_opponent_limit, affordable_ask, conceding_ask)
    return torch.where(_is_below_provider_threshold(turn, prices), prices.own, torch.minimum(ask, prices.own))


def _compute_customer_bid(turn: Turn, prices: _Prices) -> Tensor:
    """After a rejection, concede towards 95% of the own limit. Answer a falling, affordable ask with 95%."""
    is_affordable = (prices.received <= prices.customer_reject_threshold) & (prices.received < prices.limit)
    bid = torch.where(is_affordable & (turn.their_concession > 0), _MARKDOWN * prices.received, prices.own)
    was_rejected = turn.view.is_in("rejected") if _has_rejection(turn) else _is_received_price_unchanged(turn)
    conceding_bid = prices.own + _CONCESSION_RATE * (_MARKDOWN * prices.limit - prices.own)
    bid = torch.where(was_rejected, conceding_bid, bid)
    return torch.where(turn.view.own.offers.offer_count > 0, torch.maximum(bid, prices.own), prices.own)


def _has_rejection(turn: Turn) -> bool:
    return "rejected" in turn.view.protocol.transition_table


def _is_received_price_unchanged(turn: Turn) -> Tensor:
    return turn.their_concession.abs() < _REPEAT_TOLERANCE


def _is_below_provider_threshold(turn: Turn, prices: _Prices) -> Tensor:
    return (prices.received < _LOW_PRICE_RATIO * prices.limit) & ~turn.view.is_in("rejected")
