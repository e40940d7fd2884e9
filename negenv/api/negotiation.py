"""The public functions for a single negotiation."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from negenv.agents.loading import AgentSpec, load_agents
from negenv.api.single_episode import plan_single_episode
from negenv.config.keywords import NegotiateOptions
from negenv.errors import NegenvError
from negenv.kernel.context import with_default_torch_settings
from negenv.simulation.sampler import get_episode_scenario
from negenv.simulation.transcript import Transcript

if TYPE_CHECKING:
    from negenv.advice.advice import Advice
    from negenv.advice.history.sources.loading import HistorySource
    from negenv.advice.scenario_input import ScenarioSpec


@with_default_torch_settings
def negotiate(
    agent: AgentSpec,
    opponent: AgentSpec,
    seed: int = 0,
    device: str = "cpu",
    **options: Unpack[NegotiateOptions],
) -> Transcript:
    """Run one negotiation, and record every action.

    Args:
        agent: Anything that `load_agent` accepts.
        opponent: Likewise. It has its default parameters, unless `vary_opponents` is True.
        seed: Selects the episode.
        device: "cpu", "cuda" or "auto".
        **options: The environment options, except `opponents`, `intermediary`, `reward` and `reward_mix`.

    Returns:
        The transcript, with the actions, the termination reason and the payoffs. It can be printed.

    Raises:
        NegenvError: If `opponent` is a pool, an argument is invalid or without effect, a file cannot be
            loaded, or an agent is incompatible with the scenario or the protocol.
    """
    plan = plan_single_episode(load_agents([agent]), opponent, seed, device, options)
    ((name, loaded_agent),) = plan.agents.items()
    (transcript,) = plan.evaluator.record_transcripts(name, loaded_agent, plan.opponents)
    return transcript


@with_default_torch_settings
def negotiate_as_human(
    opponent: AgentSpec,
    prompt: Callable[[str, str], str],
    display: Callable[[Any], None],
    seed: int = 0,
    **options: Unpack[NegotiateOptions],
) -> Transcript:
    """Run one negotiation in which a human selects the agent's actions.

    Args:
        opponent: Anything that `load_agent` accepts, except a NegMAS negotiator.
        prompt: Called with a question and its default answer. It returns the human's answer.
        display: Called with each line or table to display.
        seed: Selects the episode.
        **options: As in `negotiate`.

    Returns:
        The transcript, in which the human is named "you".

    Raises:
        NegenvError: As in `negotiate`, or if `opponent` is a NegMAS negotiator.
    """
    from negenv.advice.human import HumanNegotiator
    from negenv.reporting.scenario_tables import format_preferences

    # The plan has no agent, because the human's negotiator needs the issues of the sampled scenario.
    plan = plan_single_episode({}, opponent, seed, "cpu", options)
    if any(agent.is_external for agent in plan.opponents.values()):
        raise NegenvError(f"opponent: a human cannot play the NegMAS negotiator {opponent}")
    episode = plan.evaluator.sample_episodes(np.arange(1))
    scenario = get_episode_scenario(plan.evaluator.scenarios, episode, 0)
    display(format_preferences(scenario, [scenario.profiles[int(episode.role)]]))
    human = HumanNegotiator(scenario.issues, prompt, display)
    (transcript,) = plan.evaluator.record_transcripts("you", human, plan.opponents)
    return transcript


@with_default_torch_settings
def advise(
    agent: AgentSpec,
    scenario: "ScenarioSpec",
    history: "HistorySource" = (),
    role: str | None = None,
    rounds: int | None = None,
    encoding: str = "utf-8",
    *,
    draft: Mapping[str, Any] | None = None,
    simulate: bool = True,
    history_encoding: str = "utf-8",
) -> "Advice":
    """Recommend whether to accept, counter or walk away in a real negotiation.

    Args:
        agent: The strategy or policy that proposes a counteroffer, as anything that `load_agent` accepts.
        scenario: The issues and the user's own preferences: a name, a path, a `Scenario`, or native YAML as a
            mapping or a file object. The opponent's preferences are read only if they have `between` ranges.
        history: The offers so far: a CSV, .xlsx or YAML file or file object, a pandas DataFrame, a list with
            one mapping for each offer, or a mapping from headings to columns.
        role: The user's party, if the scenario has several.
        rounds: The deadline, or None if it is unknown.
        encoding: The text encoding of the scenario's files.
        draft: An offer of the user's own to assess. Issues that it omits keep the user's last values.
        simulate: Whether the option with the best simulated outcome is advised. If False, the agent decides.
        history_encoding: The text encoding of the history's file.

    Returns:
        The decision, its counteroffers and explanation, and an analysis of the opponent's offers. With
        several counterparties, it is the advice on the best quote, and `others` has the rest.

    Raises:
        NegenvError: If the scenario or the history is invalid or ambiguous, or `agent` is a NegMAS
            negotiator or needs the opponent's private values.
    """
    from negenv.advice.request import get_advice

    for option, value, source in (
        ("encoding", encoding, scenario),
        ("history_encoding", history_encoding, history),
    ):
        if value != "utf-8" and not (isinstance(source, str | Path) or hasattr(source, "read")):
            raise NegenvError(f"{option}: this applies only to a file, not to a {type(source).__name__}")
    return get_advice(agent, scenario, history, role, rounds, encoding, history_encoding, draft, simulate)
