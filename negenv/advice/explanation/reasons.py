"""The reason for a decision, in words."""

import operator

from negenv.advice.context import AdviceContext
from negenv.advice.counteroffers.packages import Package
from negenv.advice.decision import Decision, DecisionRule
from negenv.advice.explanation.limits import describe_violation, list_veto_violations
from negenv.advice.explanation.values import join_phrases
from negenv.advice.forecast.rollouts import Estimate
from negenv.advice.scoring import UTILITY_TOLERANCE, is_permitted

_UNLIKELY_AGREEMENT_PROBABILITY = 0.15


def explain_decision(
    context: AdviceContext, decision: Decision, estimate: Estimate | None, outside_option: str | None
) -> str:
    """`estimate` is that of the best counteroffer, and `outside_option` the name of the best other quote."""
    fallback = f"{outside_option}'s quote" if outside_option else "no deal"
    sentences = [
        _assess_standing_offer(context, fallback),
        _describe_rule(context, decision, estimate, fallback),
    ]
    if decision.name == "counter":
        sentences.append(_explain_package(context, decision.packages[0]))
        if context.remaining_offer_count == 1:
            sentences.append("This is your last offer that they can answer.")
    return " ".join(filter(None, sentences))


def _assess_standing_offer(context: AdviceContext, fallback: str) -> str:
    if context.standing_offer is None:
        return ""
    if violations := list_veto_violations(context, context.standing_offer):
        clauses = [describe_violation(context.issues, violation) for violation in violations]
        return f"You cannot accept their offer: {join_phrases(clauses)}."
    utility, reservation = context.compute_utility(context.standing_offer), context.profile.reservation
    relation = "more than" if context.can_accept else "less than"
    if abs(utility - reservation) <= UTILITY_TOLERANCE:
        relation = "as much as"
    return f"Their offer is worth {utility:.3f} to you, {relation} {fallback} ({reservation:.3f})."


def _describe_rule(
    context: AdviceContext, decision: Decision, estimate: Estimate | None, fallback: str
) -> str:
    match decision.rule:
        case DecisionRule.OPPONENT_TURN:
            return "They have not answered your last offer."
        case DecisionRule.LAST_TURN:
            return "A counteroffer would not be answered before the deadline."
        case DecisionRule.OWN_OFFER_MATCHED:
            return "It is as good as your own last offer."
        case DecisionRule.DEADLOCK if context.can_accept:
            return "They have stopped conceding, and no deadline will make them move."
        case DecisionRule.DEADLOCK:
            return "They have stopped conceding, and you have no concession left within your limits."
        case DecisionRule.NO_COUNTEROFFER:
            return _explain_missing_counteroffer(context, fallback)
        case DecisionRule.SIMULATION if estimate is not None:
            return _explain_estimate(decision, estimate, fallback)
    if decision.name == "counter":
        return "The counteroffer concedes at the agent's pace."
    return f"The agent would {'accept it' if decision.name == 'accept' else 'withdraw'} now."


def _explain_package(context: AdviceContext, package: Package) -> str:
    if context.own_offer is None:
        return "A first offer is ambitious, to leave room for concessions."
    if not package.grid_indices.any():
        if context.is_opponent_stalled:
            return "It concedes nothing new, since their latest offer did not either."
        return "It concedes nothing new."
    open_issue_count = sum(map(operator.ne, context.own_offer, context.standing_offer or ()))
    if open_issue_count < 2:
        return ""
    return "It concedes where they are estimated to gain most for what it costs you."


def _explain_missing_counteroffer(context: AdviceContext, fallback: str) -> str:
    if context.can_accept:
        return "Nothing between your two positions is better for you."
    if context.own_offer is not None and not is_permitted(context.profile, context.own_offer):
        return (
            f"Your own last offer is vetoed or worth less than {fallback}, so any further offer would take "
            "back a concession. To go on, withdraw that offer and remove it from the history."
        )
    return f"No offer is within your limits and as good as {fallback}."


def _explain_estimate(decision: Decision, estimate: Estimate, fallback: str) -> str:
    value = f"{estimate.expected_utility:.3f}"
    if decision.name == "accept":
        return f"The best counteroffer has an expected value of {value}, so holding out gains nothing."
    if decision.name == "walk away":
        return f"With your cost of time, the best counteroffer has an expected value of only {value}."
    if estimate.agreement_probability < _UNLIKELY_AGREEMENT_PROBABILITY:
        return f"An agreement is unlikely, so prepare for {fallback}, but a counteroffer costs you nothing."
    return f"Countering does better than stopping now, with an expected value of {value}."
