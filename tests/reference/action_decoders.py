"""The meaning of a learner's action in each action mode. In `concession`, the fourth entry must be 1."""

import math

from tests.reference import offer_search
from tests.reference.negotiation import ACCEPT, TOLERANCE, WITHDRAW, ScalarAction

TACTIC_CONCESSION_RATES = 0, 0.25, 1, 4, 16


def decode_action(mode, party, action, target_offset):
    if not party.meets_reservation(party.max_utility):
        return WITHDRAW
    if mode == "offer":
        return decode_offer_action(party, action)
    decode = {"concession": decode_concession_action, "tactic": decode_tactic_action}[mode]
    return decode(party, action, target_offset)


def make_counteroffer(party, concession_rate, target_offset):
    previous_target = party.clip_target(party.previous_target)
    concession = (previous_target - party.reservation) * concession_rate / party.turns_left
    target = party.clip_target(previous_target - concession + target_offset)
    fallback = find_fallback_offer(party)
    if fallback is not None and party.compute_utility(fallback) >= target - TOLERANCE:
        return ScalarAction("offer", fallback, target)
    opponent_scores = offer_search.estimate_opponent_scores(party, first_offer_count=3, decay_exponent=0.25)
    return ScalarAction("offer", offer_search.find_greedy_offer(party, target, opponent_scores), target)


def find_fallback_offer(party):
    """Return the best acceptable offer received since the party last sent one back, or None."""
    preceding_offers = party.sent_offers if party.moves_first else [None, *party.sent_offers]
    best_offer, best_utility = None, -math.inf
    history = zip(preceding_offers, party.received_offers, party.received_utilities, strict=False)
    for sent_offer, received_offer, utility in history:
        if sent_offer is not None and sent_offer == best_offer:
            best_offer, best_utility = None, -math.inf
        if utility >= party.profile.reservation - TOLERANCE and utility >= best_utility:
            best_offer, best_utility = received_offer, utility
    return best_offer


def repeat_last_offer(party, target):
    if party.sent_offers:
        return ScalarAction("offer", party.sent_offers[-1], target)
    return ScalarAction("offer", [scores.argmax() for scores in party.level_scores], target)


def decode_concession_action(party, action, target_offset):
    pace, readiness, impatience, _ = action
    counteroffer = make_counteroffer(party, (16 ** (pace + 1) - 1) / 15, target_offset)
    if party.can_accept:
        threshold = counteroffer.target_utility
        if not party.is_last_decision:
            threshold = party.compute_utility(counteroffer.offer)
        bound = party.reservation if readiness > 0 else party.max_utility
        threshold += readiness**2 * (bound - threshold)
        return ACCEPT if party.received_utilities[-1] >= threshold - TOLERANCE else counteroffer
    if party.received_offers and impatience > 0 and party.time >= 1 - impatience:
        return WITHDRAW
    return counteroffer


def decode_tactic_action(party, action, target_offset):
    if action == 0:
        return (
            ACCEPT if party.can_accept else repeat_last_offer(party, party.clip_target(party.previous_target))
        )
    if action == 1:
        return WITHDRAW
    return make_counteroffer(party, TACTIC_CONCESSION_RATES[action - 2], target_offset)


def decode_offer_action(party, action):
    decision, *values = action
    issue_values = list(zip(party.issues, values, strict=False))  # The other values are for padding.
    if isinstance(decision, int):  # MultiDiscrete
        accepts, withdraws = decision == 1, decision == 2
        levels = [min(value, issue.size - 1) for issue, value in issue_values]
    else:  # Box
        accepts, withdraws = decision > 0.5, decision < -0.5
        levels = [
            math.floor((value + 1) / 2 * issue.size) if issue.size else (value + 1) / 2
            for issue, value in issue_values
        ]
    if withdraws:
        return WITHDRAW
    if accepts and party.can_accept:
        return ACCEPT
    utility = party.compute_utility(levels)
    if accepts or not party.meets_reservation(utility):
        return repeat_last_offer(party, party.previous_target)
    return ScalarAction("offer", levels, utility)
