"""Selects the advised action among accepting, walking away and the permitted counteroffers."""

from enum import Enum, auto
from typing import Literal, NamedTuple

from negenv.advice.context import TYPICAL_ROUND_COUNT, AdviceContext
from negenv.advice.counteroffers.packages import Package, PackageSearch
from negenv.advice.replay import AgentAction
from negenv.advice.scoring import UTILITY_TOLERANCE
from negenv.kernel.actions import ActionType

DecisionName = Literal["accept", "counter", "walk away", "wait"]

_FLOAT32_TOLERANCE = 1e-5


class DecisionRule(Enum):
    """The rule that selected a decision."""

    LAST_TURN = auto()
    OWN_OFFER_MATCHED = auto()
    NO_COUNTEROFFER = auto()
    DEADLOCK = auto()
    AGENT = auto()
    SIMULATION = auto()
    OPPONENT_TURN = auto()


class Decision(NamedTuple):
    name: DecisionName
    rule: DecisionRule
    packages: tuple[Package, ...] = ()  # For "counter": the recommended one first.


def find_forced_decision(context: AdviceContext, candidates: list[Package]) -> Decision | None:
    """Return the decision if the rules leave no choice."""
    name: DecisionName = "accept" if context.can_accept else "walk away"
    own_offer, standing_offer = context.own_offer, context.standing_offer
    if context.remaining_offer_count == 0:
        return Decision(name, DecisionRule.LAST_TURN)
    if own_offer and standing_offer and context.can_accept:
        gap = context.compute_utility(own_offer) - context.compute_utility(standing_offer)
        if gap <= UTILITY_TOLERANCE:
            return Decision("accept", DecisionRule.OWN_OFFER_MATCHED)
    if not candidates:
        return Decision(name, DecisionRule.NO_COUNTEROFFER)
    is_overdue = context.deadline is None and context.history.current_round > TYPICAL_ROUND_COUNT
    if is_overdue and context.is_opponent_stalled and own_offer:
        has_no_concession = candidates[-1].utility >= context.compute_utility(own_offer) - UTILITY_TOLERANCE
        if has_no_concession or context.can_accept:
            return Decision(name, DecisionRule.DEADLOCK)
    return None


def select_agent_package(candidates: list[Package], action: AgentAction) -> Package:
    """Return the candidate that concedes most without falling below the utility of the agent's offer."""
    sufficient = [package for package in candidates if package.utility >= action.utility - _FLOAT32_TOLERANCE]
    return sufficient[-1] if sufficient else candidates[0]


def follow_agent(
    context: AdviceContext, search: PackageSearch, candidates: list[Package], action: AgentAction
) -> Decision:
    """Return the agent's decision, with its offer replaced by a candidate of about the same utility."""
    if context.can_accept and action.action_type == ActionType.ACCEPT:
        return Decision("accept", DecisionRule.AGENT)
    if action.action_type == ActionType.WITHDRAW:
        return Decision("accept" if context.can_accept else "walk away", DecisionRule.AGENT)
    package = select_agent_package(candidates, action)
    return Decision("counter", DecisionRule.AGENT, (package, *search.list_alternatives(package)))
