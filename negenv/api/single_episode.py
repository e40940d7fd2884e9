"""Builds the evaluation plan of one episode, for `negotiate` and `negotiate_as_human`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from negenv.agents.base import Agent
from negenv.agents.loading import AgentSpec
from negenv.config.keywords import reject_keywords, validate_keywords
from negenv.config.opponents import parse_opponents
from negenv.errors import NegenvError

if TYPE_CHECKING:
    from negenv.evaluation.plan import SuitePart


def plan_single_episode(
    agents: Mapping[str, Agent], opponent: AgentSpec, seed: int, device: str, options: Mapping[str, Any]
) -> "SuitePart":
    """Validate the arguments, and return the evaluator of the episode with its participants."""
    from negenv.evaluation.option_checks import validate_options_apply
    from negenv.evaluation.plan import EvaluationPlan
    from negenv.evaluation.suites import Suite

    validate_keywords(options, "seed", "device", "opponent")
    reject_keywords(options, ["opponents"], "one negotiation has one opponent, the argument `opponent`")
    if len(parse_opponents([opponent])) > 1:
        raise NegenvError(f"opponent: {opponent!r} is a pool, and one negotiation has one opponent")
    options = {"vary_opponents": False, **options, "opponents": [opponent]}
    plan = EvaluationPlan(Suite(), agents, options, 1, seed, device=device)
    if plan.part_configs[0].reward != "payoff":
        raise NegenvError("reward: a transcript reports payoffs. `evaluate` reports the mean of a reward")
    validate_options_apply(plan.suite, options, plan.part_configs, agents)
    return plan.parts[0]
