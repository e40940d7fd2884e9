"""After Abedin et al.: received offers are stored, and returned once they are good enough."""

import torch
from torch import Tensor

from negenv.kernel.preferences.additive import is_at_least
from negenv.kernel.pytree import tree_where
from negenv.kernel.requirements import Requirement
from negenv.kernel.view import PartyView
from negenv.strategies.bid_selection.plans import select_planned_bid
from negenv.strategies.parts import Proposal, Turn, generator, model

_NO_OFFER_UTILITY = -1


def _init_stored_offers(view: PartyView) -> Proposal:
    return Proposal(
        torch.zeros_like(view.received.latest), torch.full_like(view.env_index, _NO_OFFER_UTILITY)
    )


@model(_init_stored_offers)
def stored_offers(turn: Turn, best: Proposal) -> Proposal:
    """The best acceptable offer received. Any other would meet a target later than it does."""
    if turn.view.protocol.can_remove_issue:
        best = tree_where(turn.view.contains_removed_issue(best.offer), _init_stored_offers(turn.view), best)
    is_best = turn.view.own.received_stats.is_acceptable & (turn.offered > best.utility)
    return tree_where(is_best, Proposal(turn.view.received.latest, turn.offered), best)


@generator(model=stored_offers.__name__, needs=Requirement.PLAN)
def stored_or_planned(turn: Turn, target: Tensor) -> Proposal:
    """Returns the stored offer once it meets the target, and until then follows the planner."""
    best: Proposal = turn.belief
    return tree_where(is_at_least(best.utility, target), best, select_planned_bid(turn, target))
