"""The rules that join a consumer's threads: the outside option, the allocation and the combined payoff."""

from dataclasses import dataclass

import torch
from torch import Tensor

from negenv.kernel.payoffs import compute_payoff
from negenv.kernel.preferences.additive import TOLERANCE
from negenv.kernel.pytree import broadcast_arange
from negenv.kernel.state import AGENT, NegotiationState, TerminationReason
from negenv.kernel.view import PartyView

NO_OFFER = -1.0
"""Below the utility of any acceptable offer."""


@dataclass(frozen=True)
class ThreadLayout:
    """The N = S × P × B threads of a batch: by service, then by provider, then by environment."""

    service_count: int
    threads_per_service: int

    @property
    def thread_count(self) -> int:
        return self.service_count * self.threads_per_service

    def split(self, values: Tensor) -> Tensor:
        """Return `values` [..., N] as [..., S, P, B]."""
        return values.unflatten(-1, (self.service_count, self.threads_per_service, -1))

    def broadcast(self, values: Tensor) -> Tensor:
        """Return [N] for `values` that broadcast to [S, P, B]."""
        return values.expand(self.service_count, self.threads_per_service, -1).flatten()

    def count_by_service(self, mask: Tensor) -> Tensor:
        """Return [S, 1, B] the number of each service's threads in `mask` [N]."""
        return self.split(mask.float()).sum(1, keepdim=True)

    def make_provider_indices(self, template: Tensor) -> Tensor:
        """Return [P, 1], with the dtype and device of `template` [N]."""
        return broadcast_arange(self.threads_per_service, template)


def has_agreement(threads: NegotiationState) -> Tensor:
    return threads.termination_reason == TerminationReason.AGREEMENT


def compute_outside_options(layout: ThreadLayout, threads: NegotiationState) -> Tensor:
    """Return [N] the best acceptable standing offer in the service's other open threads, or `NO_OFFER`."""
    received = threads.parties[AGENT].received_stats
    utilities = layout.split(
        torch.where(threads.is_running & received.is_acceptable, received.latest, NO_OFFER)
    )
    best = utilities.amax(1, keepdim=True)
    is_best = _select_first(layout, utilities == best)
    second_best = torch.where(is_best, NO_OFFER, utilities).amax(1, keepdim=True)
    return torch.where(is_best, second_best, best).flatten()


def apply_outside_options(view: PartyView, outside_options: Tensor) -> PartyView:
    """Raise the consumer's reservation value to `outside_options` [N]. Its payoff keeps the original one."""
    preferences, received = view.preferences, view.own.received_stats
    is_raised = outside_options > preferences.reservation
    min_utility = torch.maximum(preferences.min_utility, outside_options - TOLERANCE)
    preferences = preferences._replace(
        reservation=torch.maximum(preferences.reservation, outside_options),
        min_utility=torch.where(is_raised, min_utility, preferences.min_utility),
    )
    is_outbid = is_raised & ~preferences.meets_reservation(received.latest)
    received = received._replace(meets_reservation=torch.where(is_outbid, 0, received.meets_reservation))
    return view._replace(own=view.own._replace(preferences=preferences, received_stats=received))


def allocate_agreements(layout: ThreadLayout, threads: NegotiationState, rule: str) -> NegotiationState:
    """Keep one agreement for each service, and withdraw from the service's other threads.

    Of the agreements of one turn, "best" keeps the consumer's best, and "first" that of the first provider.
    """
    is_agreed = has_agreement(threads)
    is_candidate = layout.split(is_agreed)
    if rule == "best":
        utilities = threads.protocol.compute_agreed_utility(threads, AGENT)
        utilities = layout.split(torch.where(is_agreed, utilities, NO_OFFER))
        is_candidate = is_candidate & (utilities == utilities.amax(1, keepdim=True))
    is_settled = layout.broadcast(layout.count_by_service(is_agreed)) > 0
    is_selected = _select_first(layout, is_candidate).flatten()
    return withdraw(threads, is_settled & (is_agreed | threads.is_running) & ~is_selected)


def withdraw(threads: NegotiationState, mask: Tensor) -> NegotiationState:
    """Close the threads in `mask` [N] without an agreement."""
    reason = torch.where(mask, TerminationReason.WITHDRAWAL, threads.termination_reason)
    return threads._replace(termination_reason=reason)


def compute_consumer_payoff(layout: ThreadLayout, threads: NegotiationState, is_complete: Tensor) -> Tensor:
    """Return [B] the mean payoff of the services' agreements or, unless `is_complete` [B], of none.

    The reservation values are then discounted to the episode's last round.
    """
    is_void = layout.broadcast(~is_complete)
    last_round = layout.broadcast(layout.split(threads.clock.round).amax((0, 1)))
    clock = threads.clock._replace(round=torch.where(is_void, last_round, threads.clock.round))
    payoffs = compute_payoff(withdraw(threads._replace(clock=clock), is_void), AGENT)
    is_paid = _select_first(layout, layout.split(has_agreement(threads) | is_void))
    return torch.where(is_paid, layout.split(payoffs), 0).sum((0, 1)) / layout.service_count


def _select_first(layout: ThreadLayout, mask: Tensor) -> Tensor:
    """Keep only each service's first entry of `mask` [S, P, B]. Unlike `argmax`, this vectorizes."""
    indices = torch.arange(layout.threads_per_service, dtype=torch.float32, device=mask.device)[:, None]
    return indices == torch.where(mask, indices, layout.threads_per_service).amin(1, keepdim=True)
