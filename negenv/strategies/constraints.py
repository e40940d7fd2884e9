"""The constraints that every built-in negotiator satisfies, whether it is a strategy or a policy."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from negenv.kernel.actions import Action, ActionType
from negenv.kernel.arguments import Argument
from negenv.kernel.preferences.additive import TOLERANCE, Preferences
from negenv.kernel.pytree import broadcast_arange, tree_where
from negenv.kernel.view import PartyView
from negenv.strategies.bid_selection.monotonic import project_onto_interval
from negenv.strategies.bid_selection.targets import find_uniform_bid
from negenv.strategies.turn import Proposal, Turn

_TARGET_ROUNDING_ERROR = 2e-7
_MISSING_CANDIDATE_UTILITY = -1


def clip_target(view: PartyView, target: Tensor) -> Tensor:
    """Clip the target utility [B] between the reservation value and the maximum utility."""
    preferences = view.preferences
    return torch.minimum(torch.maximum(target, preferences.min_target), preferences.max_utility)


def clip_offer(preferences: Preferences, offer: Tensor, target: Tensor) -> Tensor:
    """Correct the rounding error of an offer near the reservation value, where exact bounds are known."""
    if preferences.level_bounds is None:
        return offer
    lowest, highest = preferences.level_bounds
    # A target at the reservation value gives the bound itself, which may be the only possible agreement.
    is_at_reservation = target <= preferences.reservation + _TARGET_ROUNDING_ERROR
    snap_distance = torch.where(is_at_reservation, TOLERANCE * preferences.max_level, 0)
    offer = torch.where(offer <= lowest + snap_distance, lowest, offer)
    return torch.where(offer >= highest - snap_distance, highest, offer)


def build_constrained_action(
    view: PartyView, offer: Tensor, target: Tensor, accept: Tensor | bool, withdraw: Tensor | bool = False
) -> Action:
    """Build an individually rational action.

    Args:
        view: The acting party's view.
        offer: [I, B] the counteroffer, sent where the party neither accepts nor withdraws.
        target: [B] the target utility of `offer`.
        accept: Where to accept. It is ignored where the received offer is below the reservation value.
        withdraw: Where to withdraw. A party also withdraws if no outcome meets its reservation value.

    Returns:
        The action. Under the burst protocol, its extra offers all equal `offer`.
    """
    is_infeasible = ~view.preferences.meets_reservation(view.preferences.max_utility)
    action_type = torch.where(
        is_infeasible | withdraw, ActionType.WITHDRAW, torch.full_like(target, ActionType.OFFER)
    )
    if view.protocol.can_remove_issue and view.preferences.disclosure_rules is not None:
        # A negotiator may repeat or return an offer from before the removal.
        replacement = find_uniform_bid(view.preferences, clip_target(view, target)).offer
        offer = torch.where(view.contains_removed_issue(offer), replacement, offer)
    offer = clip_offer(view.preferences, offer, target)
    if view.protocol.has_monotonic_offers:
        offer = project_onto_interval(view, offer)
    extra_offer_count = view.protocol.max_offers_per_turn - 1
    extra_offers = offer.expand(extra_offer_count, -1, -1) if extra_offer_count else None
    action_type = torch.where(view.own.received_stats.is_acceptable & accept, ActionType.ACCEPT, action_type)
    argument = Argument.create_empty(target) if view.protocol.has_arguments else None
    open_issues = torch.zeros_like(offer) if view.protocol.partial_offer_states else None
    return Action(action_type, offer, target, extra_offers, argument, open_issues)


def override_action_type(view: PartyView, action: Action, action_type: int, mask: Tensor) -> Action:
    """Return `action` with `action_type`, one of a protocol's extra types, where `mask` and it is legal."""
    if action_type not in view.protocol.extra_action_types:
        return action
    return action._replace(
        action_type=torch.where(mask & view.is_legal(action_type), action_type, action.action_type)
    )


def add_burst_offers(turn: Turn, action: Action, propose: Callable[[Turn], Tensor]) -> Action:
    """Return `action` with the extra offers of a burst, each from `propose` with another `turn.variant`.

    If `propose` ignores the variant, all offers are equal and count as one.
    """
    if action.extra_offers is None or turn.opening:
        return action
    target = action.target_utility
    variants = broadcast_arange(len(action.extra_offers), target) + torch.ones_like(target)
    offers = torch.vmap(lambda variant: propose(turn._replace(variant=variant)))(variants)
    offers = clip_offer(turn.view.preferences, offers, target)
    if turn.view.protocol.has_monotonic_offers:
        offers = torch.vmap(partial(project_onto_interval, turn.view))(offers)
    return action._replace(extra_offers=offers)


def get_best_offer(preferences: Preferences) -> Tensor:
    """Return [I, B] the offer with the maximum own utility."""
    best_levels = torch.where(preferences.utility_loss == 0, preferences.segment_levels, torch.inf).amin(0)
    if preferences.interactions is None:
        return best_levels
    offers, utilities = preferences.interactions.get_candidates(preferences.max_utility)
    return torch.where(utilities[0] > _MISSING_CANDIDATE_UTILITY, offers[0], best_levels)


def get_repeated_offer(view: PartyView) -> Tensor:
    """Return [I, B] the last own offer or, before the first, the best offer."""
    own_offers = view.own.offers
    return torch.where(own_offers.offer_count > 0, own_offers.latest, get_best_offer(view.preferences))


def replace_unacceptable_offer(view: PartyView, proposal: Proposal) -> Proposal:
    """Repeat the last offer where the proposal is vetoed or below the reservation value."""
    is_acceptable = view.preferences.meets_reservation(view.preferences.compute_utility(proposal.offer))
    repeated = Proposal(get_repeated_offer(view), view.own.last_offer_utility)
    return tree_where(is_acceptable, proposal, repeated)
