"""Loads the inputs that a request for advice names."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from negenv.advice.advice import Advice
from negenv.advice.adviser import Adviser
from negenv.advice.context import AdviceContext
from negenv.advice.history.offers import History
from negenv.advice.history.reader import read_draft, read_histories
from negenv.advice.history.sources.loading import HistorySource
from negenv.advice.quotes import advise_on_quotes
from negenv.advice.scenario_input import ScenarioSpec, UserScenario, load_user_scenario
from negenv.advice.scoring import extend_vetoes
from negenv.agents.loading import AgentSpec, load_agent
from negenv.errors import NegenvError


def get_advice(
    agent: AgentSpec,
    scenario: ScenarioSpec,
    history: HistorySource,
    role: str | None,
    rounds: int | None,
    encoding: str,
    history_encoding: str,
    draft: Mapping[str, Any] | None,
    simulate: bool,
) -> Advice:
    """Implement `negenv.advise`, which documents the parameters."""
    loaded_agent = load_agent(agent)
    if loaded_agent.is_external:
        raise NegenvError(f"agent: expected a strategy or a policy, but {agent} is a NegMAS negotiator")
    user = load_user_scenario(scenario, role, encoding)
    histories = read_histories(history, user.issues, user.profile.name, history_encoding, user.profile)
    if draft is not None:
        histories = [_add_draft(histories, draft, user)]
    if len(histories) == 1 and not histories[0].is_own_turn:
        raise NegenvError(
            "the last offer in the history is yours, so it is their turn. Add their answer or, if you have "
            "not sent it, write `draft` in a `note` column of its row"
        )
    profile = extend_vetoes(user.issues, user.profile)
    contexts = [AdviceContext(user.issues, profile, parsed_history, rounds) for parsed_history in histories]
    advice = advise_on_quotes(Adviser(loaded_agent, user.counterparts, simulate), contexts)
    return replace(advice, notes=[*user.notes, *advice.notes])


def _add_draft(histories: list[History], draft: Mapping[str, Any], user: UserScenario) -> History:
    history, *others = histories
    if others or history.draft is not None:
        problem = "several counterparties" if others else "a draft already"
        raise NegenvError(f"draft: the history has {problem}. Give the draft as a row, with the note `draft`")
    own_offer = next(reversed(history.own_offers), None)
    return history._replace(draft=read_draft(draft, user.issues, user.profile, own_offer))
