"""Plays the episodes of an evaluation, and collects them into `Results`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from negenv.agents.base import Agent
from negenv.agents.loading import validate_batched_agent
from negenv.compiler.settings import CompileChoice
from negenv.config.env import EnvConfig
from negenv.config.opponents import has_explicit_weights
from negenv.errors import NegenvError, add_error_context
from negenv.evaluation import INTERMEDIARIES_SEED_LABEL
from negenv.evaluation.brokers.config import NEUTRAL_FORM, build_configs_by_form
from negenv.evaluation.brokers.evaluator import BrokerEvaluator
from negenv.evaluation.compiled.runner import Pairing, PairingRunner
from negenv.evaluation.metrics import (
    INFO_METRICS,
    BrokerMetrics,
    EpisodeMetrics,
    EpisodeStats,
    compute_broker_metrics,
)
from negenv.evaluation.plan import EvaluationPlan, SuitePart
from negenv.evaluation.records.labels import label_broker_episodes, label_episodes
from negenv.evaluation.records.notes import collect_notes
from negenv.evaluation.records.outcomes import EpisodeOutcomes
from negenv.evaluation.records.samples import SampleSource, collect_outcome_panels
from negenv.evaluation.records.settings import serialize_settings
from negenv.evaluation.records.summary import join_broker_name
from negenv.evaluation.results import Results
from negenv.evaluation.suites import Suite
from negenv.evaluation.training_runs import get_provenances, group_runs_by_config
from negenv.scenarios.value_functions import FloatArray
from negenv.simulation.neutral_intermediary import Markup
from negenv.spaces.rewards import Reward


def run_evaluation(
    plan: EvaluationPlan, arguments: Mapping[str, Any], compile: CompileChoice = "auto"
) -> Results:
    """Play the episodes of `plan`. `arguments` are those of the public function, for `Results.settings`."""
    first_part = plan.parts[0]
    if not first_part.agents:
        raise NegenvError("agents: expected at least one agent, got none")
    run_part = _run_round_robin if plan.is_round_robin else _run_against_opponents
    runners = [PairingRunner(part.evaluator, compile) for part in plan.parts]
    stats_by_part = list(map(run_part, plan.parts, runners))

    reports_reward = plan.has_opponent_weights or any(
        config.reward != "payoff" for config in plan.part_configs
    )
    scores: dict[str, EpisodeMetrics] = {}
    rewards: dict[str, FloatArray] = {}
    for agent in first_part.agents:
        metrics_by_part = [
            part.evaluator.compute_agent_metrics(stats[agent])
            for part, stats in zip(plan.parts, stats_by_part, strict=True)
        ]
        scores[agent] = EpisodeMetrics._make(map(np.hstack, zip(*metrics_by_part, strict=True)))
        if reports_reward:
            rewards[agent] = np.hstack(list(map(_compute_rewards, metrics_by_part, plan.part_configs)))

    settings = serialize_settings(arguments, plan.suite, plan.part_configs, plan.episode_count)
    if plan.is_round_robin:
        del settings["resolved_suite"]["env"]  # It holds only the opponents, which a round robin ignores.
    return Results(
        kind="tournament" if plan.is_round_robin else "evaluation",
        seed=plan.seed,
        opponents=tuple(first_part.opponents),
        scores=scores,
        episode_labels=label_episodes([part.evaluator for part in plan.parts]),
        settings=settings,
        rewards=rewards,
        opponent_weights=None if plan.is_round_robin else _get_opponent_weights(plan.part_configs[0]),
        pooled_agents={} if plan.is_round_robin else group_runs_by_config(plan.provenances),
        notes=collect_notes(plan),
        outcomes=EpisodeOutcomes.from_stats([part.evaluator for part in plan.parts], stats_by_part),
        self_play_payoffs=_run_self_play(plan, runners) if plan.is_round_robin else {},
        has_parts_by_role=len({part.role for part in plan.parts}) > 1,
        sample_source=SampleSource(
            evaluator_spec=plan.evaluator_specs[0],
            agents=first_part.agents,
            opponents=first_part.opponents,
            outcome_panels=collect_outcome_panels(first_part.evaluator, stats_by_part[0]),
        ),
    )


def run_broker_evaluation(
    agents: Mapping[str, Agent], markups: Mapping[str, Markup], suite: Suite, arguments: Mapping[str, Any]
) -> Results:
    """Score `markups` as neutral intermediaries, and `agents` in each other form, on the same episodes.

    `arguments` are those of `evaluate_intermediaries`. Their `options` override the suite's.

    Raises:
        NegenvError: If an argument is invalid or has no effect, or an agent cannot play the scenarios.
    """
    configs_by_form = build_configs_by_form(agents, suite, arguments)
    pooled_runs = group_runs_by_config(get_provenances(agents))
    seed_namespace = INTERMEDIARIES_SEED_LABEL, arguments["seed"]
    scores: dict[str, BrokerMetrics] = {}
    pooled_agents: dict[str, list[str]] = {}
    for form, config in configs_by_form.items():
        evaluator = BrokerEvaluator(config, arguments["episodes"], seed_namespace, arguments["device"])
        opponents_by_name = config.load_opponents()
        for name, agent in (*agents.items(), *opponents_by_name.items()):
            with add_error_context(name):
                validate_batched_agent(agent, evaluator.scenarios)
        opponents = list(opponents_by_name.values())
        if form == NEUTRAL_FORM:
            for name, markup in markups.items():
                stats = evaluator.run_neutral_episodes(markup, opponents)
                scores[join_broker_name(form, name)] = compute_broker_metrics(stats)
            continue
        for name, agent in agents.items():
            stats = evaluator.run_episodes(agent, opponents)
            scores[join_broker_name(form, name)] = compute_broker_metrics(stats)
        for name, runs in pooled_runs.items():
            pooled_agents[join_broker_name(form, name)] = [join_broker_name(form, run) for run in runs]

    # The forms share their opponents and episodes, so the last form's config and evaluator describe all.
    has_weights = has_explicit_weights(suite.build_part_options(arguments["options"])[0].get("opponents", ()))
    return Results(
        kind="intermediaries",
        seed=arguments["seed"],
        opponents=tuple(opponents_by_name),
        scores=scores,
        episode_labels=label_broker_episodes(evaluator),
        settings=serialize_settings(arguments, suite, [config], arguments["episodes"]),
        rewards={name: metrics.profit for name, metrics in scores.items()} if has_weights else {},
        opponent_weights=_get_opponent_weights(config),
        pooled_agents=pooled_agents,
    )


def _run_against_opponents(part: SuitePart, runner: PairingRunner) -> dict[str, EpisodeStats]:
    opponents = list(part.opponents.values())
    stats = runner.run_pairings([Pairing(agent, opponents) for agent in part.agents.values()])
    return dict(zip(part.agents, stats, strict=True))


def _run_round_robin(part: SuitePart, runner: PairingRunner) -> dict[str, EpisodeStats]:
    """Each pair plays once, which gives both agents' statistics. An agent's row against itself is NaN."""
    agents = list(part.agents.values())
    # In each group of four, episodes 0 and 2, like 1 and 3, are one negotiation with the parties exchanged.
    mirror_indices = torch.arange(part.evaluator.episode_count) ^ 2
    matrices: EpisodeStats = {}  # [agent, opponent, episode], with a last party axis for some keys
    pairings = [Pairing(agent, agents[index + 1 :]) for index, agent in enumerate(agents[:-1])]
    for index, stats in enumerate(runner.run_pairings(pairings)):
        later = slice(index + 1, None)
        for key, values in stats.items():
            if key not in matrices:
                matrices[key] = torch.full((len(agents), len(agents), *values.shape[1:]), torch.nan)
            mirrored_values = values[:, mirror_indices]
            has_party_axis = values.dim() > 2 and key != "agreement"
            matrices[key][index, later] = values
            matrices[key][later, index] = mirrored_values.flip(-1) if has_party_axis else mirrored_values
    return {
        name: {key: matrix[index] for key, matrix in matrices.items()}
        for index, name in enumerate(part.agents)
    }


def _run_self_play(plan: EvaluationPlan, runners: Sequence[PairingRunner]) -> dict[str, float]:
    """Return each agent's mean payoff against itself, which the equilibrium needs."""
    payoffs_by_part = []  # each [agent, episode]
    for part, runner in zip(plan.parts, runners, strict=True):
        stats = runner.run_pairings([Pairing(agent, [agent]) for agent in part.agents.values()])
        payoffs_by_part.append(torch.cat([INFO_METRICS["utility"](agent_stats) for agent_stats in stats]))
    mean_payoffs = torch.cat(payoffs_by_part, dim=1).double().mean(1)
    return dict(zip(plan.parts[0].agents, mean_payoffs.tolist(), strict=True))


def _compute_rewards(metrics: EpisodeMetrics, config: EnvConfig) -> FloatArray:
    return metrics.compute_rewards(Reward(config.reward, config.reward_mix))


def _get_opponent_weights(config: EnvConfig) -> Sequence[float]:
    return [opponent.weight for opponent in config.opponents]
