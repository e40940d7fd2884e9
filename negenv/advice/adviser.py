"""Runs the steps of one piece of advice, and assembles their results."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from negenv.advice.advice import Advice
from negenv.advice.context import AdviceContext
from negenv.advice.counteroffers.grid import build_grid
from negenv.advice.counteroffers.packages import PackageSearch
from negenv.advice.decision import (
    Decision,
    DecisionRule,
    find_forced_decision,
    follow_agent,
    select_agent_package,
)
from negenv.advice.explanation.comparison import assess_draft, compare_issues, describe_trade
from negenv.advice.explanation.limits import list_veto_violations
from negenv.advice.explanation.money import MoneyScale
from negenv.advice.explanation.reasons import explain_decision
from negenv.advice.explanation.records import AdvisedPackage, ScoredOffer
from negenv.advice.explanation.values import decode_values
from negenv.advice.forecast.inference import infer_counterparty
from negenv.advice.forecast.profiles import CounterpartProfiles
from negenv.advice.forecast.rollouts import Estimate, Simulator
from negenv.advice.forecast.selection import select_by_simulation
from negenv.advice.opponent_analysis import estimate_concession_trend, estimate_issue_weights
from negenv.advice.replay import replay_history
from negenv.agents.base import Agent

_MAX_VIOLATION_PROBABILITY = 0.95


class _DecisionResult(NamedTuple):
    decision: Decision
    estimates: Sequence[Estimate] = ()  # for each of the decision's packages, if they were simulated
    notes: Sequence[str] = ()


class Adviser(NamedTuple):
    agent: Agent
    counterparts: CounterpartProfiles
    simulate: bool = True

    def build_advice(self, context: AdviceContext, outside_option: str | None = None) -> Advice:
        """`outside_option` names the counterparty whose quote is the profile's reservation value."""
        decision, estimates, notes = self._select_decision(context)
        issues, profile, history = context.issues, context.profile, context.history
        standing = context.standing_offer
        advised = standing if decision.name == "accept" else None
        if decision.name == "counter":
            advised = decision.packages[0].levels

        money = price = None
        if context.price_index is not None and (reference := advised or standing):
            money = MoneyScale(context, reference)
            if standing is not None:
                price = money.summarize_prices(
                    advised, _get_continuation_utility(context, decision, estimates)
                )
        return Advice(
            decision=decision.name,
            offer=decode_values(issues, advised) if advised else None,
            utility=context.compute_utility(advised) if advised else profile.reservation,
            reservation=profile.reservation,
            offered=context.compute_utility(standing) if standing else None,
            round=history.current_round,
            rounds=context.horizon,
            is_deadline_known=context.deadline is not None,
            reason=explain_decision(context, decision, next(iter(estimates), None), outside_option),
            packages=_describe_packages(context, decision, estimates),
            comparison=compare_issues(context, advised, money),
            vetoes=list_veto_violations(context, standing) if standing else [],
            price=price,
            draft=assess_draft(context, history.draft, advised, money) if history.draft else None,
            concerns=estimate_issue_weights(issues, history.opponent_offers),
            trend=estimate_concession_trend(profile, history.opponent_offers),
            history=[_score_offer(context, entry.is_own, entry.levels) for entry in history.entries],
            role=profile.name,
            counterpart_model=self.counterparts.model,
            issues=issues,
            counterparty=history.counterparty,
            outside_option=outside_option,
            notes=[*history.notes, *notes],
            unused_columns=history.unused_columns,
            unused_sheets=history.unused_sheets,
        )

    def _select_decision(self, context: AdviceContext) -> _DecisionResult:
        if not context.history.is_own_turn:
            return _DecisionResult(Decision("wait", DecisionRule.OPPONENT_TURN))
        action = replay_history(self.agent, context)
        grid = build_grid(context, action.best_offer)
        posterior = infer_counterparty(context, grid, self.counterparts.profiles)
        notes = []
        if (
            self.counterparts.model == "ranges"
            and posterior.violation_probability > _MAX_VIOLATION_PROBABILITY
        ):
            notes.append("They have offered more than your ranges for them allow. Widen those ranges.")
        search = PackageSearch(context, grid, posterior.compute_gains())
        candidates = search.list_candidates()
        if decision := find_forced_decision(context, candidates):
            return _DecisionResult(decision, notes=notes)
        if not self.simulate:
            return _DecisionResult(follow_agent(context, search, candidates, action), notes=notes)
        simulator = Simulator(context, grid, posterior)
        agent_package = select_agent_package(candidates, action)
        return _DecisionResult(
            *select_by_simulation(context, simulator, search, candidates, agent_package), notes
        )


def _get_continuation_utility(
    context: AdviceContext, decision: Decision, estimates: Sequence[Estimate]
) -> float:
    """Return the utility that the user expects from not accepting."""
    if estimates:
        return estimates[0].expected_utility
    if decision.packages:
        return decision.packages[0].utility
    if decision.rule is DecisionRule.OPPONENT_TURN and context.own_offer:
        return context.compute_utility(context.own_offer)
    return context.profile.reservation


def _describe_packages(
    context: AdviceContext, decision: Decision, estimates: Sequence[Estimate]
) -> list[AdvisedPackage]:
    results = []
    for package, estimate in zip_longest(decision.packages, estimates):
        offer = decode_values(context.issues, package.levels)
        result = AdvisedPackage(offer, package.utility, describe_trade(context, package.levels))
        if estimate is not None:
            result = result._replace(
                acceptance_probability=estimate.acceptance_probability,
                agreement_probability=estimate.agreement_probability,
                expected_utility=estimate.expected_utility,
            )
        results.append(result)
    return results


def _score_offer(context: AdviceContext, is_own: bool, levels: Sequence[float]) -> ScoredOffer:
    profile = context.profile
    without_vetoes = float(profile.compute_utility_without_vetoes(levels))
    return ScoredOffer(
        is_own, decode_values(context.issues, levels), context.compute_utility(levels), without_vetoes
    )
