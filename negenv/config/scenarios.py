"""The options that select the scenarios."""

import math
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator

from negenv.errors import NegenvError
from negenv.scenarios.issues import MAX_ISSUES, parse_number
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.base import ScenarioSource, Split, select_split
from negenv.scenarios.sources.generated import (
    DEFAULT_ISSUE_RANGE,
    DEFAULT_VALUE_RANGE,
    MAX_RANDOM_VALUES,
    RandomScenarios,
)
from negenv.scenarios.sources.loading import (
    RANDOM_SCENARIO_NAME,
    LoadedScenarios,
    load_scenarios,
    validate_profiles,
)
from negenv.scenarios.sources.weights import EQUAL_WEIGHTS, WeightChoice, apply_member_weights
from negenv.utils import resources
from negenv.utils.io import report_input
from negenv.utils.schema import Integer, Range, Schema, as_list

_MAX_VARIANTS = 10_000

VariantCount = Annotated[Integer, Field(ge=0, le=_MAX_VARIANTS)]

_get_random_scenarios = lru_cache(maxsize=8)(RandomScenarios)


def _validate_scenario_option(value: Any) -> Any:
    entries = as_list(value)
    if not entries:
        raise NegenvError(f"expected a name or a path, not {value!r}")
    for entry in entries:
        if not isinstance(entry, str | Path | Scenario):
            raise NegenvError(f"expected a name or a path, not {entry!r:.80}")
    return value


def _serialize_scenario_option(value: Any) -> Any:
    return [str(entry) for entry in value] if isinstance(value, list | tuple) else str(value)


ScenarioOption = Annotated[
    Any, PlainValidator(_validate_scenario_option), PlainSerializer(_serialize_scenario_option)
]


def _validate_scenario_weights(value: Any) -> WeightChoice:
    if value is None or value == EQUAL_WEIGHTS:
        return value
    if not isinstance(value, Mapping) or not value:
        raise NegenvError(
            f"expected {EQUAL_WEIGHTS!r}, or a weight for each member's name, not {value!r:.80}"
        )
    for name, weight in value.items():
        if not 0 < parse_number(weight) < math.inf:
            raise NegenvError(f"the weight of {name!r:.80} should be a positive number, not {weight!r:.80}")
    return {str(name): float(weight) for name, weight in value.items()}


class ScenarioConfig(Schema):
    """The scenarios from which episodes are sampled."""

    scenario: ScenarioOption = RANDOM_SCENARIO_NAME
    profiles: Annotated[Any, BeforeValidator(validate_profiles)] = None
    encoding: str = "utf-8"
    issues: Range[Annotated[Integer, Field(ge=1, le=MAX_ISSUES)]] = DEFAULT_ISSUE_RANGE
    values: Range[Annotated[Integer, Field(ge=2, le=MAX_RANDOM_VALUES)]] = DEFAULT_VALUE_RANGE
    split: Split = "train"
    split_seed: Integer = 0
    variants: VariantCount = 0
    scenario_weights: Annotated[Any, PlainValidator(_validate_scenario_weights)] = None

    @property
    def is_random(self) -> bool:
        return isinstance(self.scenario, str) and self.scenario == RANDOM_SCENARIO_NAME

    def build_scenario_source(self) -> ScenarioSource:
        """Return the scenarios of `split`, with their variants."""
        if self.profiles is not None and (self.is_random or isinstance(self.scenario, Scenario)):
            raise NegenvError("profiles: this applies only to a scenario that is read from files")
        if self.is_random:
            if self.scenario_weights is not None:
                raise NegenvError(
                    "scenario_weights: this applies to a set or a list, not to random scenarios"
                )
            if self.split == "all":
                raise NegenvError(
                    "split: expected 'train', 'validation' or 'test' for random scenarios, not 'all'"
                )
            return _get_random_scenarios(self.split, self.issues, self.values)
        if (self.issues, self.values) != (DEFAULT_ISSUE_RANGE, DEFAULT_VALUE_RANGE):
            raise NegenvError(
                "`issues` and `values` give the size of random scenarios, and apply to no others"
            )
        loaded = apply_member_weights(self.load_scenarios(), self.scenario_weights)
        return select_split(loaded, self.split, self.split_seed, self.variants)

    def load_scenarios(self) -> LoadedScenarios:
        """Return the scenarios of all splits, without variants. `scenario` must not be "random"."""
        loaded_entries = [self._load_entry(entry) for entry in as_list(self.scenario)]
        if len(loaded_entries) == 1:
            return loaded_entries[0]
        if any(loaded.is_set for loaded in loaded_entries):
            raise NegenvError("scenario: a list may contain only single scenarios. Pass a set by itself")
        members = {}
        for ordinal, loaded in enumerate(loaded_entries, start=1):
            (name,) = loaded.members
            members[f"{name} {ordinal}" if name in members else name] = loaded.scenarios
        return LoadedScenarios(members, is_set=False)

    def _load_entry(self, entry: str | Path | Scenario) -> LoadedScenarios:
        if isinstance(entry, Scenario):
            return LoadedScenarios({entry.name: [entry]}, is_set=False)
        if entry != RANDOM_SCENARIO_NAME:
            report_input(resources.find_file("scenario", entry, extra_suggestions=(RANDOM_SCENARIO_NAME,)))
        return load_scenarios(entry, self.profiles, self.encoding)
