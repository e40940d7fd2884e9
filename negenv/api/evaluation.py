"""The public functions that score agents."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from negenv.agents.learned import LearnedAgent
from negenv.agents.loading import AgentSpecs, load_agents, name_agents
from negenv.api.training_configs import load_bilateral_suite, load_suite
from negenv.compiler.settings import CompileChoice
from negenv.config.keywords import EvaluateOptions, IntermediaryOptions, TournamentOptions, validate_keywords
from negenv.evaluation import DEFAULT_BATCH_SIZE
from negenv.evaluation.threads import avoid_spinning_threads
from negenv.kernel.context import with_default_torch_settings
from negenv.utils.schema import as_list, validate_integer

if TYPE_CHECKING:
    from negenv.evaluation.results import Results

_INTERMEDIARY_BASELINES = ("random", "linear", "boulware")


@with_default_torch_settings
@avoid_spinning_threads()
def evaluate(
    agents: AgentSpecs,
    episodes: int | None = None,
    seed: int = 0,
    batch_size: int = DEFAULT_BATCH_SIZE,
    device: str = "cpu",
    suite: str | Path = "default",
    yardsticks: bool = True,
    compile: CompileChoice = "auto",
    meetings: int | None = None,
    **options: Unpack[EvaluateOptions],
) -> "Results":
    """Score each agent against a suite's opponents. All agents play the same held-out episodes.

    Args:
        agents: One agent, a list of agents, or a mapping from display names to agents. Each is anything
            that `load_agent` accepts, or a sweep's directory, which expands to its finished runs.
        episodes: The number of episodes for each pair of agent and opponent. The default is the suite's.
        seed: Selects the episodes.
        batch_size: The number of episodes that run at once. It does not affect the results.
        device: "cpu", "cuda" or "auto".
        suite: A built-in name, a suite file, or a run directory, which selects that run's training task.
        yardsticks: Whether to add the baseline strategies if one of `agents` is a policy or a model.
        compile: True waits for compiled code, and False runs eagerly. "auto" uses cached code, and compiles
            if that saves time. The results differ only through float rounding.
        meetings: The length of each series of episodes with one opponent. A strategy that reads past meetings
            remembers the earlier episodes of its series. The default is the suite's, or 1.
        **options: Environment options, which override the suite's. `intermediary` is not accepted.
            With the suite of a market, they are that market's options.

    Returns:
        The metrics with their confidence intervals, overall and for each opponent.

    Raises:
        NegenvError: If an argument is invalid or without effect, a file cannot be loaded, or an agent is
            incompatible with the scenarios or the protocol.
    """
    from negenv.evaluation.option_checks import validate_options_apply
    from negenv.evaluation.plan import EvaluationPlan
    from negenv.evaluation.run import run_evaluation
    from negenv.evaluation.suites import BASELINES

    arguments: dict[str, Any] = {
        "agents": name_agents(agents),
        "suite": suite,
        "seed": seed,
        "device": device,
        "yardsticks": yardsticks,
        "options": options,
    }
    loaded_suite = load_suite(suite).with_meetings(meetings)
    if loaded_suite.market is not None:
        from negenv.evaluation.market.run import run_market_evaluation

        arguments["episodes"] = episodes
        return run_market_evaluation(loaded_suite, load_agents(agents), arguments, batch_size, compile)

    validate_keywords(
        options, "episodes", "seed", "batch_size", "device", "suite", "compile", "meetings", "yardsticks"
    )
    loaded_agents = load_agents(agents)
    if yardsticks and any(isinstance(agent, LearnedAgent) for agent in loaded_agents.values()):
        loaded_agents |= load_agents([name for name in BASELINES if name not in loaded_agents])
    plan = EvaluationPlan(loaded_suite, loaded_agents, options, episodes, seed, batch_size, device)
    validate_options_apply(plan.suite, options, plan.part_configs, loaded_agents)
    return run_evaluation(plan, arguments, compile)


@with_default_torch_settings
@avoid_spinning_threads()
def tournament(
    agents: AgentSpecs | None = None,
    episodes: int | None = None,
    seed: int = 0,
    batch_size: int = DEFAULT_BATCH_SIZE,
    device: str = "cpu",
    suite: str | Path = "default",
    compile: CompileChoice = "auto",
    meetings: int | None = None,
    **options: Unpack[TournamentOptions],
) -> "Results":
    """Run a round robin, in which each pair of agents plays in both roles and both turn orders.

    Args:
        agents: A list of agents and pools, or a mapping from display names to agents. The default is every
            built-in strategy that is compatible with the scenarios.
        episodes: The number of episodes for each pair, rounded up to a multiple of 4. The default is the
            suite's.
        seed: Selects the episodes.
        batch_size: The number of episodes that run at once. It does not affect the results.
        device: "cpu", "cuda" or "auto".
        suite: A built-in name, a suite file or a run directory. It gives the scenarios and episode rules.
        compile: True waits for compiled code, and False runs eagerly. "auto" uses cached code, and compiles
            if that saves time. The results differ only through float rounding.
        meetings: The length of each series of episodes with one opponent. A strategy that reads past meetings
            remembers the earlier episodes of its series. The default is the suite's, or 1.
        **options: Environment options, which override the suite's. `opponents`, `vary_opponents`, `role`,
            `seat` and `intermediary` are not accepted.

    Returns:
        The ranking, and the metrics of each agent against each other one.

    Raises:
        NegenvError: If there are fewer than two agents, an argument is invalid or without effect, a file
            cannot be loaded, or an agent is incompatible with the scenarios or the protocol.
    """
    from negenv.evaluation.option_checks import validate_options_apply
    from negenv.evaluation.plan import EvaluationPlan, resolve_participants
    from negenv.evaluation.run import run_evaluation

    validate_keywords(options, "episodes", "seed", "batch_size", "device", "suite", "compile", "meetings")
    loaded_suite = load_bilateral_suite(suite).with_meetings(meetings)
    participants = resolve_participants(agents, loaded_suite.build_part_options(options))
    plan = EvaluationPlan(
        loaded_suite, participants, options, episodes, seed, batch_size, device, round_robin=True
    )
    validate_options_apply(loaded_suite, options, plan.part_configs, participants)
    arguments = {
        "agents": list(participants) if agents is None else agents,
        "suite": suite,
        "seed": seed,
        "device": device,
        "options": options,
    }
    return run_evaluation(plan, arguments, compile)


@with_default_torch_settings
@avoid_spinning_threads()
def evaluate_intermediaries(
    agents: AgentSpecs = (),
    forms: Sequence[str] = (),
    markups: Mapping[str, Mapping[str, float]] | None = None,
    episodes: int | None = None,
    seed: int = 0,
    suite: str | Path | None = None,
    device: str = "cpu",
    **options: Unpack[IntermediaryOptions],
) -> "Results":
    """Score intermediaries: neutral ones by markup, and agents that buy first or sell first.

    Args:
        agents: The agents to score in addition to the baselines `random`, `linear` and `boulware`.
        forms: Any of "neutral", "buy_first" and "sell_first". The default is all three or, if `intermediary`
            is set, "neutral" and that form.
        markups: The neutral intermediaries by name, each with any of `fixed`, `rate` and `early_rate`. The
            defaults are named `fixed`, `proportional` and `time_dependent`.
        episodes: The number of episodes against each opponent. The default is the suite's, or 400.
        seed: Selects the episodes.
        suite: A suite file with one part, or a run directory. The default is 200 variants of `dsl`.
        device: "cpu", "cuda" or "auto".
        **options: Environment options, which override the suite's. `protocol`, `role`, `reservations`,
            `reward` and `reward_mix` are not accepted.

    Returns:
        The profit and the other metrics of each form and agent.

    Raises:
        NegenvError: If an argument is invalid or without effect, a file cannot be loaded, or a scenario has
            no suitable price issue.
    """
    from negenv.evaluation.brokers.config import (
        DEFAULT_BROKER_EPISODE_COUNT,
        DEFAULT_BROKER_SUITE,
        DEFAULT_MARKUPS,
    )
    from negenv.evaluation.run import run_broker_evaluation
    from negenv.simulation.neutral_intermediary import Markup

    validate_keywords(options, "forms", "markups", "episodes", "seed", "suite", "device")
    loaded_agents = load_agents(agents)
    loaded_agents |= load_agents([name for name in _INTERMEDIARY_BASELINES if name not in loaded_agents])
    parsed_markups = DEFAULT_MARKUPS
    if markups is not None:
        parsed_markups = {name: Markup.parse(markup) for name, markup in markups.items()}
    loaded_suite = DEFAULT_BROKER_SUITE if suite is None else load_bilateral_suite(suite)
    if episodes is None:
        episodes = (
            loaded_suite.episodes
            if "episodes" in loaded_suite.model_fields_set
            else DEFAULT_BROKER_EPISODE_COUNT
        )
    arguments = {
        "agents": name_agents(agents),
        "forms": as_list(forms),
        "markups": markups,
        "episodes": episodes,
        "seed": validate_integer("seed", seed, 0),
        "suite": suite,
        "device": device,
        "options": options,
    }
    return run_broker_evaluation(loaded_agents, parsed_markups, loaded_suite, arguments)
