"""Converts an acceptance decision to an action, with the defaults for protocol states that it ignores."""

from enum import IntEnum
from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.actions import Action, ActionType
from negenv.kernel.pytree import tree_where
from negenv.strategies.bid_selection.substitution import propose_post_settlement_offer
from negenv.strategies.constraints import build_constrained_action, get_repeated_offer, override_action_type
from negenv.strategies.partial_offers import leave_issues_open, prefer_completion
from negenv.strategies.turn import Turn, Verdict

_MIN_POST_SETTLEMENT_GAIN = 1e-5


class _Code(IntEnum):
    COUNTER = 0
    REPEAT = 1
    ADD_ISSUE = 2
    ECHO = 3
    WITHDRAW = 4
    ACCEPT = 5
    REMOVE_ISSUE = 6


class Decision(NamedTuple):
    """A `Verdict` in a fixed form, so that acceptance strategies that set different masks share a batch."""

    codes: Tensor  # [B]
    open_issues: Tensor | None  # [I, B] bool, under a protocol with partial offers


def encode_decision(turn: Turn, verdict: Verdict) -> Decision:
    view = turn.view
    open_issues = None
    if view.protocol.partial_offer_states:
        open_issues = torch.zeros_like(view.received.latest, dtype=torch.bool)
        if verdict.leave_open is not None:
            open_issues = open_issues | verdict.leave_open
    return Decision(_encode_verdict(turn, verdict), open_issues)


def _encode_verdict(turn: Turn, verdict: Verdict) -> Tensor:
    view = turn.view
    removes_issue = None
    if view.protocol.can_remove_issue and verdict.remove_issue is not None:
        removes_issue = verdict.remove_issue & view.is_legal(ActionType.REMOVE_ISSUE)
    can_reject = ActionType.REJECT in view.protocol.extra_action_types
    can_repeat = view.has_standing_offer if can_reject else view.own.offers.offer_count > 0
    is_acceptable = view.own.received_stats.is_acceptable
    codes = torch.full_like(turn.offered, _Code.COUNTER)
    # In increasing order of precedence.
    for code, is_requested, is_possible in (
        (_Code.REPEAT, verdict.repeat, can_repeat),
        (_Code.ADD_ISSUE, verdict.add_issue, view.is_own_turn),
        (_Code.REMOVE_ISSUE, removes_issue, view.is_own_turn),
        (_Code.ECHO, verdict.echo, is_acceptable),
        (_Code.WITHDRAW, verdict.withdraw, view.is_own_turn),
        (_Code.ACCEPT, verdict.accept, is_acceptable),
    ):
        if is_requested is not None:
            codes = torch.where(is_requested & is_possible, code, codes)
    if not view.protocol.confirmation_states:
        return codes

    must_confirm = view.is_in(*view.protocol.confirmation_states)
    if verdict.renege is None:
        return torch.where(must_confirm, _Code.ACCEPT, codes)
    return torch.where(must_confirm, torch.where(verdict.renege, _Code.REPEAT, _Code.ACCEPT), codes)


def build_action(turn: Turn, decision: Decision, offer: Tensor, target: Tensor) -> Action:
    """Return the action for `decision`. `offer` and `target` are the counteroffer's."""
    view = turn.view
    own = view.own
    codes = decision.codes
    offer = prefer_completion(view, offer, target)
    is_repeated = (codes == _Code.REPEAT) & (own.offers.offer_count > 0)
    offer, target = tree_where(is_repeated, (own.offers.latest, own.target_utility), (offer, target))
    offer, target = tree_where(codes == _Code.ECHO, (view.received.latest, turn.offered), (offer, target))

    disclosure_rules = view.preferences.disclosure_rules
    if disclosure_rules is not None:
        extended_offer = get_repeated_offer(view) + disclosure_rules.is_withheld * view.preferences.max_level
        offer = torch.where(codes == _Code.ADD_ISSUE, extended_offer, offer)

    if view.protocol.post_settlement_states:
        # The first agreement is now the reservation value: accept any improvement, or propose one.
        is_post_settlement = view.is_in(*view.protocol.post_settlement_states)
        is_improvement = turn.offered > turn.reservation + _MIN_POST_SETTLEMENT_GAIN
        post_settlement_codes = torch.where(is_improvement, _Code.ACCEPT, _Code.COUNTER)
        codes = torch.where(is_post_settlement, post_settlement_codes, codes)
        offer, target = tree_where(
            is_post_settlement, (propose_post_settlement_offer(view), turn.reservation), (offer, target)
        )

    action = build_constrained_action(
        view, offer, target, accept=codes == _Code.ACCEPT, withdraw=codes == _Code.WITHDRAW
    )
    action = override_action_type(view, action, ActionType.REJECT, codes == _Code.REPEAT)
    if view.protocol.can_remove_issue:
        action = override_action_type(view, action, ActionType.REMOVE_ISSUE, codes == _Code.REMOVE_ISSUE)
    if decision.open_issues is not None:
        action = leave_issues_open(view, action, decision.open_issues & (codes == _Code.COUNTER))
    return override_action_type(view, action, ActionType.ADD_ISSUE, codes == _Code.ADD_ISSUE)
