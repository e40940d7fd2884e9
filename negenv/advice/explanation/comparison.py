"""Compares offers issue by issue: the positions, the trade in a counteroffer, and the user's draft."""

from collections.abc import Sequence

from negenv.advice.context import AdviceContext
from negenv.advice.explanation.limits import describe_violation, list_veto_violations
from negenv.advice.explanation.money import MoneyScale
from negenv.advice.explanation.records import ConcessionDirection, DraftAssessment, IssueComparison
from negenv.advice.explanation.values import (
    decode_value,
    decode_values,
    format_number,
    format_term,
    join_phrases,
)
from negenv.advice.scoring import compute_issue_scores, is_permitted

_SCORE_TOLERANCE = 1e-9
_MAX_NAMED_REQUESTS = 4


def compare_issues(
    context: AdviceContext, advised: Sequence[float] | None, money: MoneyScale | None
) -> list[IssueComparison]:
    received, standing = context.history.opponent_offers, context.standing_offer
    movements = _compute_changes(context, received[0], received[-1]) if len(received) > 1 else None
    gains = _compute_changes(context, standing, advised) if standing and advised else None
    rows = []
    for index, issue in enumerate(context.issues):
        own_value, opponent_value, advised_value = (
            decode_value(issue, offer[index]) if offer else None
            for offer in (context.own_offer, standing, advised)
        )
        movement = _classify_movement(movements[index]) if movements else None
        money_equivalent = money.convert_difference(gains[index]) if money and gains else None
        rows.append(
            IssueComparison(issue.name, own_value, opponent_value, advised_value, movement, money_equivalent)
        )
    return rows


def describe_trade(context: AdviceContext, offer: Sequence[float]) -> str:
    """Return text such as `Term 36 months in return for Price 2.45 USD`. It reveals no preference."""
    issues, own, standing = context.issues, context.own_offer, context.standing_offer
    values = [decode_value(issue, level) for issue, level in zip(issues, offer, strict=True)]
    terms = [format_term(issue, value) for issue, value in zip(issues, values, strict=True)]
    if standing is None:
        return join_phrases(terms)
    requested = [
        index for index, issue in enumerate(issues) if values[index] != decode_value(issue, standing[index])
    ]
    if own is None:
        return join_phrases([terms[index] for index in requested])

    if values == [decode_value(issue, level) for issue, level in zip(issues, own, strict=True)]:
        return "our last offer stands"

    changes = _compute_changes(context, own, offer)
    conceded = [
        index
        for index, issue in enumerate(issues)
        if changes[index] <= _SCORE_TOLERANCE and values[index] != decode_value(issue, own[index])
    ]
    # A price that has moved is still what the user asks for, if there is another concession to pay for it.
    given = [
        index for index in conceded if index != context.price_index or index not in requested
    ] or conceded
    asked = [index for index in requested if index not in given]
    if set(given) <= set(requested) and set(asked) <= set(conceded):
        given, asked = conceded, []  # Each open issue moves part of the way, so nothing is traded.
    for index in set(conceded).intersection(requested):
        terms[index] += f" (from {format_number(issues[index], decode_value(issues[index], own[index]))})"

    gains = _compute_changes(context, standing, offer)
    asked.sort(key=lambda index: (index != context.price_index, index))
    request_terms = [terms[index] for index in asked]
    if len(asked) > _MAX_NAMED_REQUESTS:
        named = sorted(asked, key=lambda index: (index not in conceded, -gains[index]))[
            : _MAX_NAMED_REQUESTS - 1
        ]
        request_terms = [terms[index] for index in asked if index in named]
        request_terms.append(f"{len(asked) - len(named)} more terms as we last proposed")
    concession_text, request_text = (
        join_phrases([terms[index] for index in given]),
        join_phrases(request_terms),
    )
    if not given:
        return f"{request_text}, as we last proposed" if len(asked) <= _MAX_NAMED_REQUESTS else request_text
    if asked:
        return f"{concession_text} in return for {request_text}"
    return (
        f"{concession_text}, with the other terms as quoted" if len(given) < len(issues) else concession_text
    )


def assess_draft(
    context: AdviceContext, draft: Sequence[float], advised: Sequence[float] | None, money: MoneyScale | None
) -> DraftAssessment:
    issues, own, standing = context.issues, context.own_offer, context.standing_offer
    problems = [describe_violation(issues, violation) for violation in list_veto_violations(context, draft)]
    if not problems and not is_permitted(context.profile, draft):
        problems.append("it is worth less to you than no deal")
    gains_over_standing = _compute_changes(context, standing, draft) if standing else None
    over_own = _compute_changes(context, own, draft) if own else None
    for index, issue in enumerate(issues):
        term = format_term(issue, decode_value(issue, draft[index]))
        if standing and gains_over_standing and gains_over_standing[index] < -_SCORE_TOLERANCE:
            value = format_number(issue, decode_value(issue, standing[index]))
            problems.append(f"{term} asks for less than the {value} that they already offer")
        is_granted = gains_over_standing is not None and gains_over_standing[index] <= _SCORE_TOLERANCE
        if own and over_own and over_own[index] > _SCORE_TOLERANCE and not is_granted:
            value = format_number(issue, decode_value(issue, own[index]))
            problems.append(f"{term} takes back your offer of {value}")
    money_equivalent = money.compare_offers(draft, advised) if money and advised else None
    return DraftAssessment(
        decode_values(issues, draft), context.compute_utility(draft), money_equivalent, problems
    )


def _compute_changes(context: AdviceContext, before: Sequence[float], after: Sequence[float]) -> list[float]:
    """Return the user's gain on each issue."""
    scores = compute_issue_scores(context.profile, [before, after])
    return (scores[1] - scores[0]).tolist()


def _classify_movement(gain: float) -> ConcessionDirection:
    if abs(gain) <= _SCORE_TOLERANCE:
        return "held"
    return "conceded" if gain > 0 else "hardened"
