"""Scores agents on a suite of a market, and collects them into `Results`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from negenv.agents.base import Agent
from negenv.agents.learned import LearnedAgent
from negenv.agents.loading import load_agent, load_agents
from negenv.compiler.settings import CompileChoice, validate_compile_choice
from negenv.errors import NegenvError, add_error_context
from negenv.evaluation import EVALUATION_SEED_LABEL, VALIDATION_SEED_LABEL
from negenv.evaluation.market.evaluator import MarketEvaluator, is_market_agent
from negenv.evaluation.metrics import MarketMetrics
from negenv.evaluation.option_checks import validate_options_apply
from negenv.evaluation.records.labels import EpisodeLabels
from negenv.evaluation.records.notes import describe_training_overlap
from negenv.evaluation.records.settings import serialize_settings
from negenv.evaluation.results import Results
from negenv.evaluation.suites import TUNED_BASELINE_NAME, Suite
from negenv.evaluation.training_runs import get_provenances, group_runs_by_config, select_split_seed
from negenv.market.registry import MARKET_KEY, parse_market_options
from negenv.scenarios.sources.base import ScenarioSource
from negenv.utils.schema import validate_integer


def run_market_evaluation(
    suite: Suite,
    agents: Mapping[str, Agent],
    arguments: Mapping[str, Any],
    batch_size: int,
    compile: CompileChoice,
) -> Results:
    """Score `agents`, and any baselines, on the same episodes. `arguments` are those of `evaluate`.

    Raises:
        NegenvError: If an argument is invalid or without effect, or an agent cannot play the market.
    """
    if not agents:
        raise NegenvError("agents: expected at least one agent, got none")
    if MARKET_KEY in arguments["options"]:
        raise NegenvError(f"{MARKET_KEY}: the suite selects the market. Choose another suite")
    seed = validate_integer("seed", arguments["seed"], 0)
    episode_count = suite.episodes if arguments["episodes"] is None else arguments["episodes"]
    provenances = get_provenances(agents)
    (options,) = suite.build_part_options(arguments["options"])
    config = parse_market_options({**options, "split_seed": select_split_seed(provenances, options)})
    validate_options_apply(suite, arguments["options"], [config], agents)
    seed_label = VALIDATION_SEED_LABEL if config.split == "validation" else EVALUATION_SEED_LABEL
    # With "auto", a few thousand episodes end long before their code would be compiled.
    is_compiled = validate_compile_choice(compile) is True
    evaluator = MarketEvaluator(
        config, episode_count, (seed_label, seed, 0), batch_size, arguments["device"], is_compiled
    )
    market = config.resolve()

    agents = dict(agents)
    if arguments["yardsticks"] and any(isinstance(agent, LearnedAgent) for agent in agents.values()):
        agents |= load_agents([name for name in config.baselines if name not in agents])
    agents = replace_tuned_agent(agents, suite)
    for name, agent in agents.items():
        with add_error_context(name):
            evaluator.validate_agent(agent)
    scores: dict[str, MarketMetrics] = {name: evaluator.run_episodes(agent) for name, agent in agents.items()}

    opponents = {entry.name: entry.agent for entry in market.opponents}
    return Results(
        kind="evaluation",
        seed=seed,
        opponents=(config.market,),
        scores=scores,
        episode_labels=_label_episodes(evaluator, market.scenarios),
        settings=serialize_settings(arguments, suite, [config], evaluator.episode_count),
        pooled_agents=group_runs_by_config(provenances),
        notes=[
            *describe_training_overlap(provenances, opponents, [market.scenarios]),
            *_describe_bilateral_policies(agents),
        ],
    )


def replace_tuned_agent(agents: Mapping[str, Agent], suite: Suite) -> dict[str, Agent]:
    """Give `tuned` the parameters of the market's `suite`, by default those of the market's shipped suite."""
    if agents.get(TUNED_BASELINE_NAME) != load_agent(TUNED_BASELINE_NAME):
        return dict(agents)
    if suite.tuned == TUNED_BASELINE_NAME:
        suite = Suite.load(suite.env[MARKET_KEY])
    return {**agents, TUNED_BASELINE_NAME: load_agent(suite.get_tuned_agent(role=""))}


def _label_episodes(evaluator: MarketEvaluator, scenarios: ScenarioSource) -> EpisodeLabels:
    sample_ids = np.arange(evaluator.episode_count)
    if evaluator.scenario_indices is None:
        return EpisodeLabels({}, sample_ids, sample_ids)
    titles = np.array([scenarios.get_group_label(index) for index in evaluator.scenario_indices.tolist()])
    return EpisodeLabels({"scenario": titles}, evaluator.scenario_indices, sample_ids)


def _describe_bilateral_policies(agents: Mapping[str, Agent]) -> Sequence[str]:
    return [
        f"{name} is a bilateral policy, so it ran separately in each thread."
        for name, agent in agents.items()
        if isinstance(agent, LearnedAgent) and not is_market_agent(agent)
    ]
