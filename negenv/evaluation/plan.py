"""Which agents play which opponents on which episodes: against a suite's opponents, or in a round robin."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from negenv.agents.base import Agent
from negenv.agents.loading import load_agent, load_agents, make_unique_name, validate_compatibility
from negenv.config.env import NEGMAS_SCENARIO_SIZES, EnvConfig
from negenv.config.opponents import has_explicit_weights, parse_opponents, validate_unique_names
from negenv.errors import NegenvError, add_error_context, make_unknown_name_error
from negenv.evaluation import DEFAULT_BATCH_SIZE, EVALUATION_SEED_LABEL, VALIDATION_SEED_LABEL
from negenv.evaluation.evaluator import MAX_EPISODES, Evaluator
from negenv.evaluation.suites import TUNED_BASELINE_NAME, Suite
from negenv.evaluation.training_runs import get_provenances, select_split_seed
from negenv.scenarios.sources.base import ScenarioSource
from negenv.utils import resources
from negenv.utils.schema import validate_integer

_ROUND_ROBIN_OPTIONS = {"role": "random", "seat": "random", "opponents": "default"}
"""They replace the suite's values in a round robin, and the caller cannot set them."""

# NegMAS negotiators enumerate all outcomes, and support neither private deadlines nor discounts.
_NEGMAS_DEFAULTS = {"private_deadline_chance": 0}
_NEGMAS_RANDOM_SCENARIO_DEFAULTS = {**NEGMAS_SCENARIO_SIZES, "discounts": 1}

# The episodes that share one sample of the initial conditions.
_EPISODES_PER_SAMPLE = 2  # both turn orders
_ROUND_ROBIN_EPISODES_PER_SAMPLE = 4  # both turn orders in both roles


class EvaluatorSpec(NamedTuple):
    """The data that determine an `Evaluator`, and thus a fixed list of episodes."""

    scenarios: ScenarioSource
    config: EnvConfig
    episode_count: int
    seed_namespace: tuple[str | int, ...]
    batch_size: int
    device: str
    plays_both_roles: bool
    meeting_count: int = 1

    def create_evaluator(self) -> Evaluator:
        return Evaluator(
            self.scenarios,
            self.config,
            self.episode_count,
            self.seed_namespace,
            self.batch_size,
            self.device,
            self.plays_both_roles,
            self.meeting_count,
        )


class SuitePart(NamedTuple):
    """One part of a suite, ready to run."""

    evaluator: Evaluator
    agents: dict[str, Agent]
    opponents: dict[str, Agent]
    role: str  # the name of the agents' role, or "random"


class EvaluationPlan:
    """A suite resolved for some agents, and validated. It plays no episode.

    Args:
        suite: The opponents, scenarios and episode options.
        agents: The agents to score, by name. It may be empty if the caller uses only the evaluators.
        options: Environment options that override the suite's.
        episodes: The number of episodes for each agent and opponent. None means the suite's.
        seed: Selects the episodes.
        batch_size: The maximum number of episodes in one batch.
        device: The torch device.
        round_robin: Whether the agents play each other instead of the suite's opponents.

    Raises:
        NegenvError: If an argument is invalid, or an agent cannot play the scenarios or the protocol.
    """

    def __init__(
        self,
        suite: Suite,
        agents: Mapping[str, Agent],
        options: Mapping[str, Any],
        episodes: int | None = None,
        seed: int = 0,
        batch_size: int = DEFAULT_BATCH_SIZE,
        device: str = "cpu",
        round_robin: bool = False,
    ) -> None:
        if round_robin:
            _validate_round_robin(agents, options)
        self.suite = suite
        self.is_round_robin = round_robin
        self.seed = validate_integer("seed", seed, 0)
        self.episode_count = validate_integer(
            "episodes", suite.episodes if episodes is None else episodes, 1, MAX_EPISODES
        )
        self.provenances = get_provenances(agents)

        part_options = suite.build_part_options(
            {**options, **_ROUND_ROBIN_OPTIONS} if round_robin else options
        )
        first_config = EnvConfig.parse(part_options[0])
        opponents = dict(agents) if round_robin else first_config.load_opponents()
        self.has_opponent_weights = has_explicit_weights(part_options[0].get("opponents", ()))
        self.has_external_agents = any(agent.is_external for agent in (*agents.values(), *opponents.values()))

        if self.has_external_agents and suite.meetings > 1:
            raise NegenvError(f"meetings: expected 1 with a NegMAS negotiator, not {suite.meetings}")

        episode_counts = self._split_episodes(len(part_options))
        self.part_configs = [self._parse_part(part) for part in part_options]
        self.evaluator_specs: list[EvaluatorSpec] = []
        self.parts: list[SuitePart] = []
        for part_index, config in enumerate(self.part_configs):
            seed_label = VALIDATION_SEED_LABEL if config.split == "validation" else EVALUATION_SEED_LABEL
            spec = EvaluatorSpec(
                scenarios=config.build_scenario_source(),
                config=config,
                episode_count=episode_counts[part_index],
                seed_namespace=(seed_label, seed, part_index),
                batch_size=batch_size,
                device=device,
                plays_both_roles=round_robin,
                meeting_count=suite.meetings,
            )
            can_share_opponents = config.vary_opponents == first_config.vary_opponents
            part_opponents = opponents if round_robin or can_share_opponents else config.load_opponents()
            self.evaluator_specs.append(spec)
            self.parts.append(self._build_part(spec, agents, part_opponents))
        if isinstance(suite.tuned, dict) and "scenario" not in options:
            self._validate_tuned_roles(suite.tuned)

    def _split_episodes(self, part_count: int) -> list[int]:
        """Each part's episode count. Paired episodes stay in one part, and only a round robin rounds up."""
        group_size = _ROUND_ROBIN_EPISODES_PER_SAMPLE if self.is_round_robin else _EPISODES_PER_SAMPLE
        sample_count = math.ceil(self.episode_count / group_size)
        if sample_count < part_count:
            raise NegenvError(
                f"episodes: this suite has {part_count} parts, so it needs at least "
                f"{group_size * part_count} episodes, got {self.episode_count}"
            )
        counts = [group_size * len(samples) for samples in np.array_split(range(sample_count), part_count)]
        if not self.is_round_robin:
            counts[0] -= sum(counts) - self.episode_count
        return counts

    def _parse_part(self, options: Mapping[str, Any]) -> EnvConfig:
        defaults: dict[str, Any] = {"split_seed": select_split_seed(self.provenances, options)}
        if self.has_external_agents:
            defaults |= _NEGMAS_DEFAULTS
            if EnvConfig.parse(options).is_random:
                defaults |= _NEGMAS_RANDOM_SCENARIO_DEFAULTS
        config = EnvConfig.parse({**defaults, **options})
        if config.intermediary:
            raise NegenvError(
                f"intermediary: {config.intermediary!r} does not apply here. "
                "Score intermediaries with `negenv intermediaries`"
            )
        if self.has_external_agents:
            _validate_negmas_config(config)
        return config

    def _build_part(
        self, spec: EvaluatorSpec, agents: Mapping[str, Agent], opponents: dict[str, Agent]
    ) -> SuitePart:
        evaluator = spec.create_evaluator()
        role_names = {str(index): name for index, name in enumerate(spec.scenarios.roles)}
        role = role_names.get(spec.config.role, spec.config.role)
        part_agents = dict(agents)
        if agents.get(TUNED_BASELINE_NAME) == load_agent(TUNED_BASELINE_NAME):
            part_agents[TUNED_BASELINE_NAME] = load_agent(self.suite.get_tuned_agent(role))
        for name, agent in (*part_agents.items(), *opponents.items()):
            with add_error_context(name):
                validate_compatibility(agent, spec.scenarios, spec.config.protocol)
        return SuitePart(evaluator, part_agents, part_agents if self.is_round_robin else opponents, role)

    def _validate_tuned_roles(self, tuned_by_role: Mapping[str, str]) -> None:
        roles = [role for part in self.parts for role in (*part.evaluator.scenarios.roles, part.role)]
        for role in tuned_by_role:
            if role not in roles:
                raise NegenvError(f"suite: tuned: {make_unknown_name_error('role', role, roles)}")


def _validate_round_robin(agents: Mapping[str, Agent], options: Mapping[str, Any]) -> None:
    if len(agents) < 2:
        raise NegenvError(f"agents: a tournament needs at least two agents, got {list(agents)}")
    for key in _ROUND_ROBIN_OPTIONS:
        if key in options:
            raise NegenvError(
                f"{key}: in a tournament, the agents play each other in both roles and turn orders. Remove it"
            )
    if options.get("vary_opponents"):
        raise NegenvError("vary_opponents: in a tournament, every agent is scored with its own parameters")


def _validate_negmas_config(config: EnvConfig) -> None:
    for key in ("private_deadline_chance", "deadlines", "breakdown"):
        if value := getattr(config, key):
            raise NegenvError(
                f"{key}: {value!r} cannot apply to a NegMAS negotiator, because a NegMAS mechanism has "
                "no private deadlines and no breakdown"
            )
    if config.monotonic_offers:
        raise NegenvError(
            "monotonic_offers: a NegMAS mechanism does not enforce it, so it cannot apply to a "
            "NegMAS negotiator"
        )


def resolve_participants(agents: Any, part_options: Sequence[Mapping[str, Any]]) -> dict[str, Agent]:
    """Load the participants of a tournament, by name.

    Args:
        agents: A mapping from names to agents, or agents and pools, where a pool adds its members.
            None means every shipped strategy that can play all parts.
        part_options: The environment options of each part of the suite.

    Raises:
        NegenvError: If an agent cannot be loaded, has a weight, or is listed twice.
    """
    if agents is None:
        return _load_compatible_strategies([EnvConfig.parse(options) for options in part_options])
    if isinstance(agents, Mapping):
        return load_agents(agents)
    if has_explicit_weights(agents):
        raise NegenvError("weight: in a tournament, every agent plays every other equally often")
    entries = parse_opponents(agents)
    names: list[str] = []
    for ordinal, entry in enumerate(entries, start=1):
        is_named = entry.name or isinstance(entry.agent, str | Path)
        names.append(entry.display_name if is_named else make_unique_name(entry.agent, ordinal, names))
    validate_unique_names(names)
    return {name: entry.load(varied=False) for name, entry in zip(names, entries, strict=True)}


def _load_compatible_strategies(configs: Sequence[EnvConfig]) -> dict[str, Agent]:
    sources_and_protocols = [(config.build_scenario_source(), config.protocol) for config in configs]

    def is_compatible(agent: Agent) -> bool:
        try:
            for source, protocol in sources_and_protocols:
                validate_compatibility(agent, source, protocol)
        except NegenvError:
            return False
        return True

    strategies = load_agents(list(resources.list_files("strategy")))
    return {name: strategy for name, strategy in strategies.items() if is_compatible(strategy)}
