"""Samples the initial conditions of episodes. An episode is a deterministic function of its RNG key."""

import math
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from negenv.config.episode import EpisodeConfig
from negenv.errors import NegenvError, make_unknown_name_error
from negenv.kernel import random
from negenv.kernel.clock import Clock
from negenv.kernel.party import PartyState
from negenv.kernel.payoffs import get_reservation
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.protocols.base import Protocol
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.kernel.pytree import broadcast_arange, tree_map, unbatched
from negenv.kernel.requirements import Requirement
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState, init_party_state
from negenv.scenarios.profile import restore_float64
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.base import ScenarioSource, get_weights
from negenv.simulation.preference_table import attach_metadata, build_preference_table, gather_profiles
from negenv.simulation.reservations import ReservationTable, build_reservation_table, compute_utility_error

_RNG_STREAM = random.hash_stream_name("terms")
"""Part of every seeded result, so its value must not change."""
SAMPLED = -1
"""In `EpisodeChoices`, a condition that is sampled as usual."""
MIN_ROUNDS_PER_STAGE = 2
_FIRST_MOVER_PROBABILITIES = {"random": 0.5, "first": 1.0, "second": 0.0}

# The distributions for scenarios that define no reservation values and discounts.
_RESERVATION_PROBABILITY = 0.6
_RESERVATION_RANGE = (0.1, 0.8)
_DISCOUNT_PROBABILITY = 0.4
_DISCOUNT_RANGE = (0.4, 1.0)

# Indices into an episode's uniform samples. A slice has one sample for each party.
_SCENARIO_SAMPLE = 0
_ROLE_SAMPLE = 1
_TURN_ORDER_SAMPLE = 2
_ROUND_COUNT_SAMPLE = 3
_DEADLINE_SAMPLES = slice(4, 6)
_RESERVATION_SAMPLES = slice(6, 8)
_DISCOUNT_SAMPLES = slice(8, 10)
_SAMPLE_COUNT = 10


class Episode(NamedTuple):
    state: NegotiationState
    scenario_index: Tensor  # [B] the index into the scenario source
    role: Tensor  # [B] the index of the agent's profile in the scenario
    second_counterparty: PartyState | None = None  # the opponent in an intermediary's second leg


class EpisodeChoices(NamedTuple):
    """Conditions [B] that replace the sampled ones, except where they are `SAMPLED`."""

    scenario_index: Tensor | None = None
    role: Tensor | None = None
    turn_order: Tensor | None = None  # the agent's: 0 if it moves first
    round_count: Tensor | None = None


NO_CHOICES = EpisodeChoices()


def get_episode_scenario(source: ScenarioSource, episode: Episode, env_index: int) -> Scenario:
    """Return one environment's scenario, with its episode's reservation values and discounts."""
    scenario = source[int(episode.scenario_index[env_index])]
    profiles = []
    for role, profile in enumerate(scenario.profiles):
        party = AGENT if role == int(episode.role[env_index]) else OPPONENT
        preferences = episode.state.parties[party].preferences
        reservation = restore_float64(
            get_reservation(episode.state, party)[env_index].item(), profile.reservation
        )
        discount = restore_float64(preferences.discount[env_index].item(), profile.discount)
        profiles.append(replace(profile, reservation=reservation, discount=discount))
    return replace(scenario, profiles=(profiles[0], profiles[1]))


class _GatedUniform(NamedTuple):
    """With `probability`, a uniform value in [low, high] replaces a default. Fields are [2, 1], by party."""

    probability: Tensor
    low: Tensor
    high: Tensor

    @classmethod
    def from_range(
        cls, probability: float, value_range: tuple[float, float], device: torch.device
    ) -> "_GatedUniform":
        return cls._make(_to_column((value, value), device) for value in (probability, *value_range))

    @classmethod
    def from_fixed_values(cls, values: tuple[float, float], device: torch.device) -> "_GatedUniform":
        return cls(_to_column((1, 1), device), _to_column(values, device), _to_column(values, device))

    def is_active(self, uniform_samples: Tensor) -> Tensor:
        return uniform_samples < self.probability

    def compute_values(self, uniform_samples: Tensor) -> Tensor:
        """Rescale the samples [2, B] for which `is_active` holds to [low, high]."""
        return self.low + (self.high - self.low) * uniform_samples / self.probability.clamp(min=1e-9)


@unbatched
class EpisodeSampler(NamedTuple):
    """The distribution of episodes. Its parameters are tensors, so other values need no recompilation."""

    preference_table: Preferences  # The first axis is the profile.
    reservation_tables: tuple[ReservationTable, ...]  # by party
    reservation_distribution: _GatedUniform
    discount_distribution: _GatedUniform
    fixed_deadlines: Tensor  # [2, 1] by party; 0 if sampled
    round_range: Tensor  # [2, 1] the minimum and maximum public deadline
    probabilities: Tensor  # [4, 1] of role 1, of moving first, of a private deadline and of breakdown
    round_offset: Tensor  # [1]
    protocol: Protocol
    scenario_thresholds: Tensor | None = None  # [scenarios] the quantile at which each starts, with weights
    log_round_ratio: Tensor | None = None  # [1] ln((maximum + 1)/minimum), if the deadline is log-uniform

    @classmethod
    def from_source(
        cls,
        source: ScenarioSource,
        config: EpisodeConfig,
        device: torch.device,
        requirements: Requirement = Requirement.NONE,
    ) -> "EpisodeSampler":
        """Build the sampler's tables.

        Args:
            source: The scenarios.
            config: Fixes or bounds the other conditions.
            device: Holds the tables and the sampled episodes.
            requirements: The optional preference data that the negotiators read.

        Raises:
            NegenvError: If the role is unknown, or the protocol, discounts or reservation values are
                incompatible with a scenario.
        """
        protocol = PROTOCOLS[config.protocol]
        if protocol.is_issue_by_issue:
            _validate_issue_by_issue(source, config)
        second_role_probability = get_second_role_probability(source, config.role)
        _validate_discounts(source, config, second_role_probability)
        preference_table = build_preference_table(source, config.reservations)
        preference_table = attach_metadata(preference_table, source, requirements, config)
        reservation_tables = tuple(
            build_reservation_table(source, config.reservations, party) for party in (AGENT, OPPONENT)
        )

        samples_values = not source.defines_reservation_and_discount
        # Fixed reservation values are already in `reservation_tables`.
        samples_reservations = samples_values and config.reservations is None
        reservation_probability = _RESERVATION_PROBABILITY if samples_reservations else 0
        if config.discounts is None:
            discount_probability = _DISCOUNT_PROBABILITY if samples_values else 0
            discount_distribution = _GatedUniform.from_range(discount_probability, _DISCOUNT_RANGE, device)
        else:
            discount_distribution = _GatedUniform.from_fixed_values(config.discounts, device)
        probabilities = (
            second_role_probability,
            _FIRST_MOVER_PROBABILITIES[config.seat],
            config.private_deadline_chance,
            config.breakdown,
        )
        scenario_thresholds = None
        if (weights := get_weights(source)) is not None:
            starts = (weights.cumsum() - weights) / weights.sum()
            scenario_thresholds = torch.tensor(starts, dtype=torch.float32, device=device)
        log_round_ratio = None
        if config.round_distribution == "log_uniform":
            min_rounds, max_rounds = config.rounds
            log_round_ratio = _to_column((math.log((max_rounds + 1) / min_rounds),), device)[0]
        return cls(
            preference_table=tree_map(lambda tensor: tensor.to(device), preference_table),
            reservation_tables=tree_map(lambda tensor: tensor.to(device), reservation_tables),
            reservation_distribution=_GatedUniform.from_range(
                reservation_probability, _RESERVATION_RANGE, device
            ),
            discount_distribution=discount_distribution,
            fixed_deadlines=_to_column(config.deadlines or (0, 0), device),
            round_range=_to_column(config.rounds, device),
            probabilities=_to_column(probabilities, device),
            round_offset=torch.tensor([config.clock == "negmas"], dtype=torch.float32, device=device),
            protocol=protocol.with_monotonic_offers if config.monotonic_offers else protocol,
            log_round_ratio=log_round_ratio,
            scenario_thresholds=scenario_thresholds,
        )

    def sample(self, key: Tensor, env_index: Tensor, choices: EpisodeChoices = NO_CHOICES) -> Episode:
        """Return episodes in which no party has acted.

        Args:
            key: One RNG key for each episode [2, B].
            env_index: Each episode's index in the whole batch [B], as float32.
            choices: Replace some of the sampled conditions. The others stay as they would be.
        """
        samples = random.sample_uniform(key, _RNG_STREAM, broadcast_arange(_SAMPLE_COUNT, key[0]))
        second_role_probability, first_mover_probability, deadline_probability, breakdown_probability = (
            self.probabilities
        )
        scenario_index = _override_sample(
            choices.scenario_index, self._select_scenarios(samples[_SCENARIO_SAMPLE])
        )
        role = _override_sample(choices.role, (samples[_ROLE_SAMPLE] < second_role_probability).float())
        agent_moves_first = samples[_TURN_ORDER_SAMPLE] < first_mover_probability
        if choices.turn_order is not None:
            agent_moves_first = _override_sample(choices.turn_order, (~agent_moves_first).float()) == 0
        round_count, deadlines = self._sample_deadlines(
            samples, scenario_index, deadline_probability, choices.round_count
        )

        agent, opponent = (
            init_party_state(
                self._sample_preferences(samples, party, 2 * scenario_index + (role - party).abs()),
                deadlines[party],
                random.fold_in(key, party),
                agent_moves_first if party == AGENT else ~agent_moves_first,
                self.protocol,
            )
            for party in (AGENT, OPPONENT)
        )
        zeros = torch.zeros_like(round_count)
        state = NegotiationState(
            parties=(agent, opponent),
            clock=Clock(zeros, round_count, self.round_offset.expand_as(round_count)),
            current_party=(~agent_moves_first).float(),
            termination_reason=zeros,
            breakdown_probability=breakdown_probability.expand_as(round_count),
            key=key,
            env_index=env_index,
            protocol=self.protocol,
            protocol_state=self.protocol.init_protocol_state(agent.preferences),
        )
        return Episode(state, scenario_index, role)

    def _select_scenarios(self, quantiles: Tensor) -> Tensor:
        scenario_count = len(self.preference_table.max_utility) // 2
        if self.scenario_thresholds is None:
            return (quantiles * scenario_count).floor()
        # An unrolled binary search, since `searchsorted` would split the compiled loop.
        index = torch.zeros_like(quantiles)
        for bit in reversed(range((scenario_count - 1).bit_length())):
            candidate = (index + 2**bit).clamp(max=scenario_count - 1)
            index = torch.where(quantiles >= self.scenario_thresholds[candidate.long()], candidate, index)
        return index

    def _sample_deadlines(
        self,
        samples: Tensor,
        scenario_index: Tensor,
        private_probability: Tensor,
        chosen_rounds: Tensor | None,
    ) -> tuple[Tensor, Tensor]:
        """Return the public deadline [B] and the private deadlines [2, B]."""
        min_rounds, max_rounds = self.round_range
        min_deadline = torch.full_like(scenario_index, MIN_ROUNDS_PER_STAGE)
        if self.protocol.is_issue_by_issue:
            issue_count = (self.preference_table.max_level[2 * scenario_index.long()] >= 0).float().sum(1)
            min_deadline = MIN_ROUNDS_PER_STAGE * issue_count
            min_rounds = torch.maximum(min_rounds, min_deadline)
        quantile = samples[_ROUND_COUNT_SAMPLE]
        if self.log_round_ratio is not None:
            quantile = torch.expm1(quantile * self.log_round_ratio) / torch.expm1(self.log_round_ratio)
        extra_rounds = (quantile * (max_rounds - min_rounds + 1)).floor()
        round_count = _override_sample(chosen_rounds, torch.minimum(min_rounds + extra_rounds, max_rounds))

        # A private deadline removes up to half of the rounds.
        deadline_samples = samples[_DEADLINE_SAMPLES]
        removed_rounds = torch.where(
            deadline_samples < private_probability,
            deadline_samples / private_probability * (round_count // 2 + 1),
            0,
        )
        sampled_deadlines = torch.maximum(round_count - removed_rounds.floor(), min_deadline)
        return round_count, torch.where(self.fixed_deadlines > 0, self.fixed_deadlines, sampled_deadlines)

    def _sample_preferences(self, samples: Tensor, party: int, profile_index: Tensor) -> Preferences:
        preferences = gather_profiles(self.preference_table, profile_index.long())
        defaults = gather_profiles(self.reservation_tables[party], profile_index.long())

        reservation_samples = samples[_RESERVATION_SAMPLES]
        samples_reservation = self.reservation_distribution.is_active(reservation_samples)[party]
        reservation = self.reservation_distribution.compute_values(reservation_samples)[party]
        reservation = (reservation - preferences.offset) / preferences.scale
        min_utility = reservation + float(compute_utility_error(len(preferences.weights)))

        discount_samples = samples[_DISCOUNT_SAMPLES]
        samples_discount = self.discount_distribution.is_active(discount_samples)[party]
        discount = self.discount_distribution.compute_values(discount_samples)[party]
        return preferences._replace(
            reservation=torch.where(samples_reservation, reservation, defaults.reservation),
            min_utility=torch.where(samples_reservation, min_utility, defaults.min_utility),
            level_bounds=defaults.level_bounds,
            discount=torch.where(samples_discount, discount, preferences.discount),
        )


def _override_sample(chosen: Tensor | None, sampled: Tensor) -> Tensor:
    return sampled if chosen is None else torch.where(chosen == SAMPLED, sampled, chosen)


def _to_column(values: tuple[float, ...], device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device)[:, None]


def _validate_discounts(
    source: ScenarioSource, config: EpisodeConfig, second_role_probability: float
) -> None:
    """Reject a discount on a negative reservation value: it moves the payoff towards 0, and rewards delay."""
    if config.reservations is not None:  # These are never negative.
        return
    for scenario in source.explicit_scenarios:
        for role, profile in enumerate(scenario.profiles):
            agent_probability = second_role_probability if role else 1 - second_role_probability
            discounts = config.discounts or (profile.discount, profile.discount)
            discount = min(
                discounts[AGENT] if agent_probability > 0 else 1,
                discounts[OPPONENT] if agent_probability < 1 else 1,
            )
            if profile.reservation < 0 and discount < 1:
                raise NegenvError(
                    f"{scenario.name}: {profile.name} has discount={discount:g} and the negative reservation "
                    f"value {profile.reservation:g}, so delay would raise its payoff. Set the discount to 1 "
                    "(and use `depreciation` for a cost of time), or shift its utilities to be non-negative"
                )


def _validate_issue_by_issue(source: ScenarioSource, config: EpisodeConfig) -> None:
    if source.tables.interactions is not None:
        raise NegenvError(
            f"protocol={config.protocol!r} negotiates each issue separately, "
            "but the scenario has coupled terms"
        )
    issue_count = source.tables.score.shape[2]
    required_rounds = MIN_ROUNDS_PER_STAGE * issue_count
    _, max_rounds = config.rounds
    available_rounds = min(config.deadlines) if config.deadlines else max_rounds
    if available_rounds < required_rounds:
        option = "deadlines" if config.deadlines else "rounds"
        raise NegenvError(
            f"protocol={config.protocol!r} gives each issue at least {MIN_ROUNDS_PER_STAGE} rounds, so "
            f"{issue_count} issues need {required_rounds}, but `{option}` allows {available_rounds}"
        )


def get_second_role_probability(source: ScenarioSource, role: str) -> float:
    """Return the probability that the agent has a scenario's second profile."""
    probabilities = {"random": 0.5, "0": 0.0, "1": 1.0}
    # Reversed, so that a name which both roles share selects the first.
    for role_index, name in reversed(list(enumerate(source.roles))):
        probabilities[name] = float(role_index)
    if role not in probabilities:
        raise make_unknown_name_error("role", role, probabilities)
    return probabilities[role]
