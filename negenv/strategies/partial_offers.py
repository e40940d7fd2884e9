"""Sending and completing offers that leave issues open."""

import torch
from torch import Tensor

from negenv.kernel.actions import OPEN_LEVEL, Action, ActionType
from negenv.kernel.preferences.additive import Preferences, is_at_least
from negenv.kernel.pytree import broadcast_arange
from negenv.kernel.view import PartyView
from negenv.strategies.constraints import get_best_offer, override_action_type
from negenv.strategies.parts import Proposal, Turn, Verdict, fraction, rule
from negenv.strategies.tensor_ops import select_at_argmax


def compute_open_costs(preferences: Preferences, offer: Tensor) -> Tensor:
    """Return [I, B] the utility that `offer` loses if the other party selects an issue's worst value."""
    return preferences.weights - preferences.compute_losses(offer)


def select_open_issues(preferences: Preferences, offer: Tensor, max_cost: Tensor) -> Tensor:
    """Return [I, B] bool: the issues that cost at most `max_cost` [B], but never the costliest."""
    costs = compute_open_costs(preferences, offer)
    indices = broadcast_arange(len(costs), max_cost)
    is_candidate = (preferences.has_issue > 0) & (indices != select_at_argmax(costs, indices))
    return is_candidate & is_at_least(max_cost, costs)


def select_cheapest_open_issues(preferences: Preferences, offer: Tensor, max_cost: Tensor) -> Tensor:
    """Like `select_open_issues`, but `max_cost` is raised to the cost of the cheapest issue."""
    costs = torch.where(preferences.has_issue > 0, compute_open_costs(preferences, offer), torch.inf)
    return select_open_issues(preferences, offer, torch.maximum(max_cost, costs.amin(0)))


def leave_issues_open(view: PartyView, action: Action, open_issues: Tensor) -> Action:
    """Make a counteroffer partial where `open_issues` [I, B] bool has any issue, and that is legal."""
    is_partial = (action.action_type == ActionType.OFFER) & open_issues.any(0)
    action = override_action_type(view, action, ActionType.PARTIAL_OFFER, is_partial)
    return action._replace(open_issues=open_issues.float())


def get_partial_offer(view: PartyView) -> Tensor:
    """Return [I, B] the latest partial offer, under a protocol that has them."""
    assert view.protocol_state is not None
    assert view.protocol_state.partial_offer is not None
    return view.protocol_state.partial_offer


def complete_partial_offer(view: PartyView) -> Proposal:
    """Return the latest partial offer, with the party's best value for each open issue."""
    partial_offer = get_partial_offer(view)
    offer = torch.where(partial_offer == OPEN_LEVEL, get_best_offer(view.preferences), partial_offer)
    return Proposal(offer, view.preferences.compute_utility(offer))


def prefer_completion(view: PartyView, offer: Tensor, target: Tensor) -> Tensor:
    """Return the completion of a received partial offer where it meets `target`, and elsewhere `offer`."""
    if not view.protocol.partial_offer_states:
        return offer
    completion = complete_partial_offer(view)
    is_acceptable = view.preferences.is_acceptable(*completion) & is_at_least(completion.utility, target)
    return torch.where(
        view.is_in(*view.protocol.partial_offer_states) & is_acceptable, completion.offer, offer
    )


@rule(max_open_cost=fraction(0.05))
def leave_open(turn: Turn, target: Tensor, proposal: Proposal, *, max_open_cost: Tensor) -> Verdict:
    """Never accepts. In every second round, it leaves open the issues that cost at most `max_open_cost`.

    The other rounds have complete offers, so that an opponent that completes none can still accept.
    """
    view = turn.view
    verdict = Verdict(accept=torch.zeros_like(view.is_own_turn))
    if not view.protocol.partial_offer_states:
        return verdict
    # The last two rounds have complete offers, which can be accepted in time.
    is_due = (view.turns_left % 2 == 1) & (view.turns_left > 1)
    is_due &= ~view.is_in(*view.protocol.partial_offer_states)
    open_issues = select_open_issues(view.preferences, proposal.offer, max_open_cost)
    return verdict._replace(leave_open=open_issues & is_due)
