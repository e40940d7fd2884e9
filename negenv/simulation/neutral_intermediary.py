"""An intermediary that does not negotiate: it forwards each party's offer to the other, with a markup."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from negenv.kernel.actions import Action, ActionType
from negenv.kernel.negotiators.base import Negotiator
from negenv.kernel.pytree import tree_where
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState, TerminationReason
from negenv.kernel.step import get_agreement
from negenv.kernel.view import PartyView
from negenv.simulation.brokering import create_leg, get_price_range
from negenv.simulation.loop import EpisodeRunner, RoundState, run_round
from negenv.simulation.negotiators import FixedActionNegotiator
from negenv.utils.schema import Schema


class Markup(Schema):
    """The consumer's price is the provider's × (1 + rate + early_rate × (1 − t)) + fixed."""

    fixed: NonNegativeFloat = 0.0
    rate: NonNegativeFloat = 0.0
    early_rate: NonNegativeFloat = 0.0

    def to_consumer_price(self, provider_price: Tensor, time: Tensor) -> Tensor:
        """Return the consumer's price at the normalized `time`."""
        return provider_price * self._compute_factor(time) + self.fixed

    def to_provider_price(self, consumer_price: Tensor, time: Tensor) -> Tensor:
        """Return the provider's price at the normalized `time`."""
        return (consumer_price - self.fixed) / self._compute_factor(time)

    def _compute_factor(self, time: Tensor) -> Tensor:
        return 1 + self.rate + self.early_rate * (1 - time)


def run_neutral_intermediary(
    state: NegotiationState, markup: Markup, counterparties: Negotiator
) -> tuple[NegotiationState, Tensor]:
    """Run episodes in which the consumer and the provider negotiate through a neutral intermediary.

    Args:
        state: Initial states with the consumer as party 0 and the provider as party 1.
        markup: Converts between the two parties' prices.
        counterparties: Acts for both the consumer and the provider.

    Returns:
        The terminal state of the sale leg, and the profit [B] in units of the price range's span.
    """
    consumer, provider = state.parties
    zeros = torch.zeros_like(state.env_index)
    sale = create_leg(state, provider, consumer, reservation=zeros, moves_first=zeros > 0)
    purchase = create_leg(state, consumer, provider, reservation=zeros, moves_first=zeros == 0)
    runner = EpisodeRunner(sale, (_ForwardingNegotiator(markup, purchase, counterparties), counterparties))
    sale = runner.run_episodes()
    purchase = runner.memories[AGENT].state
    # If the consumer accepted, the purchase leg is still running and closes at the provider's latest ask.
    latest_ask = purchase.parties[OPPONENT].offers.latest
    purchase_level = torch.where(purchase.is_running, latest_ask, get_agreement(purchase))
    return sale, (get_agreement(sale) - purchase_level)[0].nan_to_num()


class _PurchaseLeg(NamedTuple):
    state: NegotiationState
    provider_memory: Any


@dataclass(frozen=True)
class _ForwardingNegotiator:
    """The agent of the sale leg. Each turn runs one round of the purchase leg, which is its memory."""

    markup: Markup
    initial_purchase: NegotiationState
    provider: Negotiator

    def init_memory(self, view: PartyView) -> _PurchaseLeg:
        provider_memory = self.provider.init_memory(self.initial_purchase.get_view(OPPONENT))
        return _PurchaseLeg(self.initial_purchase, provider_memory)

    def make_opening_offer(self, memory: _PurchaseLeg, view: PartyView) -> Action:
        # Never applied: the consumer opens the sale leg.
        return _forward_offer(view, self.markup.to_provider_price)

    def act(self, memory: _PurchaseLeg, view: PartyView) -> tuple[_PurchaseLeg, Action]:
        bidder = FixedActionNegotiator(_forward_offer(view, self.markup.to_provider_price))
        purchase, _, (_, provider_memory) = run_round(
            RoundState(memory.state, (bidder, self.provider), (None, memory.provider_memory))
        )
        purchase = tree_where(view.is_own_turn, purchase, memory.state)
        ask = _forward_offer(purchase.get_view(AGENT), self.markup.to_consumer_price)
        is_agreement = purchase.termination_reason == TerminationReason.AGREEMENT
        terminal_action_type = torch.where(is_agreement, ActionType.ACCEPT, ActionType.WITHDRAW)
        action_type = torch.where(purchase.is_running, ask.action_type, terminal_action_type)
        return _PurchaseLeg(purchase, provider_memory), ask._replace(action_type=action_type)


def _forward_offer(view: PartyView, convert_price: Callable[[Tensor, Tensor], Tensor]) -> Action:
    """Return the offer that the intermediary received in one leg, as its own offer in the other."""
    min_price, span = get_price_range(view.preferences)
    price = convert_price((min_price + view.received.latest[0]) * span, view.clock.public_time)
    level = (price / span - min_price).clamp(0, 1)
    return Action(torch.full_like(level, ActionType.OFFER), level[None], price)
