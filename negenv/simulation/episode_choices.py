"""The `options` of `reset`, which fix conditions of the episodes that this one call starts."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from negenv.config.episode import MAX_ROUNDS
from negenv.config.resolved import ResolvedEnvConfig
from negenv.errors import NegenvError, add_error_context, make_unknown_name_error
from negenv.kernel import random
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.kernel.requirements import Requirement
from negenv.simulation.sampler import (
    MIN_ROUNDS_PER_STAGE,
    SAMPLED,
    EpisodeChoices,
    get_second_role_probability,
)
from negenv.strategies.batching.pool import collect_requirements
from negenv.utils.schema import validate_integer

RESET_OPTION_KEYS = "scenario", "opponent", "role", "seat", "rounds"

_VARIANT_STREAM = random.hash_stream_name("chosen scenario")
_TURN_ORDERS = {"first": 0, "second": 1, "random": SAMPLED}


class ResetChoices(NamedTuple):
    episode: EpisodeChoices
    opponent_index: Tensor | None  # [B] into the pool's names, or `SAMPLED`


def validate_reset_options(options: object, supported_keys: Sequence[str] = RESET_OPTION_KEYS) -> None:
    """Raise `NegenvError` unless `options` is None or a mapping with only `supported_keys`."""
    if options is None:
        return
    if not isinstance(options, Mapping):
        raise NegenvError(f"reset options should be a dict or None, not {options!r:.80}")
    for key in options:
        if key not in supported_keys:
            supported = f"only {', '.join(map(repr, supported_keys))}" if supported_keys else "none here"
            raise NegenvError(
                f"unsupported reset option {key!r:.80}: reset() takes {supported}. "
                "Pass other environment options to the constructor"
            )


def parse_reset_options(options: Mapping[str, Any], config: ResolvedEnvConfig, keys: Tensor) -> ResetChoices:
    """Convert `options` for the episodes with the RNG `keys` [2, B].

    A value applies to every environment, unless it is a list with one entry for each. None is sampled.

    Raises:
        NegenvError: If a value is invalid, or is incompatible with `config`.
    """
    parser = _OptionParser(config)
    env_count = keys.shape[1]

    def parse(key: str, parse_value: Callable[[Any], Any]) -> list[Any] | None:
        value = options.get(key)
        if value is None:
            return None
        value = value.tolist() if isinstance(value, np.ndarray | np.generic | Tensor) else value
        with add_error_context(f"reset option {key!r}"):
            if not isinstance(value, list | tuple):
                return [parse_value(value)] * env_count
            if len(value) != env_count:
                raise NegenvError(
                    f"expected one value, or one for each of {env_count} environments, not {len(value)}"
                )
            return [SAMPLED if entry is None else parse_value(entry) for entry in value]

    def to_tensor(values: list[Any] | None) -> Tensor | None:
        return None if values is None else torch.tensor(values, dtype=torch.float32, device=keys.device)

    scenario_indices = parse("scenario", parser.find_scenarios)
    if scenario_indices is not None:
        quantiles = random.sample_uniform(keys, _VARIANT_STREAM).tolist()
        scenario_indices = [
            SAMPLED if indices == SAMPLED else indices[int(quantile * len(indices))]
            for indices, quantile in zip(scenario_indices, quantiles, strict=True)
        ]
    episode_choices = EpisodeChoices(
        scenario_index=to_tensor(scenario_indices),
        role=to_tensor(parse("role", parser.parse_role)),
        turn_order=to_tensor(parse("seat", parser.parse_seat)),
        round_count=to_tensor(parse("rounds", parser.parse_rounds)),
    )
    return ResetChoices(episode_choices, to_tensor(parse("opponent", parser.find_opponent)))


class _OptionParser:
    def __init__(self, config: ResolvedEnvConfig) -> None:
        self._config = config

    def find_scenarios(self, value: Any) -> list[int]:
        """Several scenarios have one name if they are variants, or pairs of profiles of one domain."""
        source = self._config.scenarios
        if not isinstance(value, str):
            return [validate_integer("a scenario's index", value, 0, len(source.tables.score) // 2 - 1)]
        names = [scenario.name for scenario in source.explicit_scenarios]
        if not names:
            raise NegenvError(f"generated scenarios are chosen by index, not by a name such as {value!r:.80}")
        if value not in names:
            raise make_unknown_name_error("scenario", value, names)
        return [index for index, name in enumerate(names) if name == value]

    def find_opponent(self, value: Any) -> int:
        names = [entry.name for entry in self._config.opponents]
        if not isinstance(value, str):
            return validate_integer("an opponent's index", value, 0, len(names) - 1)
        if value not in names:
            raise make_unknown_name_error("opponent", value, names)
        return names.index(value)

    def parse_role(self, value: Any) -> float:
        episode = self._config.episode
        if self._config.intermediary:
            raise NegenvError("an intermediary plays both roles")
        probability = get_second_role_probability(self._config.scenarios, str(value))
        if probability not in (0, 1):
            return SAMPLED
        # Discounts are validated against the reservation values only for the roles that `episode` allows.
        if (
            episode.discounts
            and get_second_role_probability(self._config.scenarios, episode.role) == 1 - probability
        ):
            raise NegenvError(f"this environment fixes role={episode.role!r} together with `discounts`")
        return probability

    def parse_seat(self, value: Any) -> int:
        if not isinstance(value, str) or value not in _TURN_ORDERS:
            raise make_unknown_name_error("seat", value, _TURN_ORDERS)
        return _TURN_ORDERS[value]

    def parse_rounds(self, value: Any) -> int:
        episode = self._config.episode
        min_rounds, max_rounds = max(episode.deadlines or [MIN_ROUNDS_PER_STAGE]), MAX_ROUNDS
        if PROTOCOLS[episode.protocol].is_issue_by_issue:
            min_rounds = max(min_rounds, MIN_ROUNDS_PER_STAGE * self._config.scenarios.tables.score.shape[2])
        if Requirement.RANKING in collect_requirements(entry.agent for entry in self._config.opponents):
            _, max_rounds = episode.rounds  # A ranking has one outcome for each of these rounds.
        return validate_integer("rounds", value, min_rounds, max_rounds)
