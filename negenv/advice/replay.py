"""The action that the agent would take next, had it made the user's offers."""

from collections.abc import Sequence
from typing import NamedTuple

from negenv.advice.context import AdviceContext
from negenv.agents.base import Agent
from negenv.config.episode import EpisodeConfig
from negenv.scenarios.issues import Issue, RangeIssue
from negenv.simulation.sessions.session import AgentSession


class AgentAction(NamedTuple):
    action_type: int
    utility: float  # of the offer that the agent would send
    best_offer: list[float]  # the offer with the user's highest utility


def replay_history(agent: Agent, context: AdviceContext) -> AgentAction:
    history = context.history
    seat = "first" if history.moves_first else "second"
    config = EpisodeConfig.parse({"rounds": context.horizon, "seat": seat})
    session = AgentSession(agent, context.issues, context.profile, config)
    received_levels = None
    for entry in history.entries:
        levels = snap_to_issues(context.issues, entry.levels)
        if entry.is_own:
            session.respond(received_levels, levels)
        else:
            received_levels = levels
    action_type, levels = session.respond(received_levels)
    # A float32 level may lie just beyond a veto, which must not zero the utility.
    utility = context.profile.compute_utility_without_vetoes(levels)
    return AgentAction(action_type, float(utility), session.best_offer)


def snap_to_issues(issues: Sequence[Issue], levels: Sequence[float]) -> list[float]:
    """Return the nearest offer that has no value outside a range or between two steps."""
    snapped = []
    for issue, level in zip(issues, levels, strict=True):
        if isinstance(issue, RangeIssue):
            level = min(max(level if issue.step is None else round(level), 0), issue.max_level)
        snapped.append(level)
    return snapped
