"""The indexed collections from which episodes sample their scenarios, and the splits of a scenario set."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Literal, Protocol

import numpy as np

from negenv.errors import NegenvError
from negenv.scenarios.analysis import ranking
from negenv.scenarios.issues import Issue
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.loading import LoadedScenarios
from negenv.scenarios.tables import ScenarioTables, build_tables
from negenv.scenarios.value_functions import FloatArray
from negenv.utils.hashing import hash_bytes

Split = Literal["train", "validation", "test", "all"]

_TEST_FRACTION = 0.2
_VALIDATION_FRACTION = 0.1


class ScenarioSource(Protocol):
    """An indexed collection of scenarios. It is hashable, so that data derived from it can be cached."""

    @property
    def defines_reservation_and_discount(self) -> bool:
        """Whether the scenarios have their own reservation values and discounts."""

    @property
    def roles(self) -> tuple[str, ...]:
        """The parties' names if all scenarios have the same, and otherwise an empty tuple."""

    @property
    def max_value_counts(self) -> tuple[float, ...]:
        """For each issue index, the maximum number of values in any split. Infinity if it is continuous."""

    @property
    def explicit_scenarios(self) -> Sequence[Scenario]:
        """All scenarios, or none if they are generated, since those define only additive utilities."""

    @property
    def tables(self) -> ScenarioTables: ...

    @property
    def value_scores(self) -> FloatArray:
        """[P, V, I] the score of every level, for `rank_outcomes`."""

    @property
    def fingerprints(self) -> dict[str, str]:
        """Maps each scenario's fingerprint to its name. A variant counts as the scenario that it varies."""

    @property
    def split_seed(self) -> int | None:
        """The seed that selected these scenarios from a set, or None if no set was split."""

    def get_group_label(self, index: int) -> str:
        """Return the label by which results are grouped."""

    def get_issues(self, index: int) -> Sequence[Issue]:
        """Return `self[index].issues` without building the scenario."""

    def __getitem__(self, index: int) -> Scenario: ...

    def __hash__(self) -> int: ...


class ScenarioList:
    """A `ScenarioSource` that holds its scenarios as objects.

    Args:
        scenarios: The scenarios of this source.
        all_split_scenarios: Those of every split, which determine the action space. Defaults to `scenarios`.
        base_scenarios: If `scenarios` are variants, the scenarios that they vary.
        split_seed: The seed that selected `scenarios` from a set.
        weights: The relative probability of each of `scenarios`, or None if all are equal.
    """

    defines_reservation_and_discount = True

    def __init__(
        self,
        scenarios: Sequence[Scenario],
        all_split_scenarios: Sequence[Scenario] = (),
        base_scenarios: Sequence[Scenario] = (),
        split_seed: int | None = None,
        weights: FloatArray | None = None,
    ) -> None:
        self.weights = weights
        self.explicit_scenarios = scenarios
        self.split_seed = split_seed
        self._base_scenarios = base_scenarios or scenarios
        sizes_by_scenario = [
            [issue.size or math.inf for issue in scenario.issues]
            for scenario in all_split_scenarios or scenarios
        ]
        self.max_value_counts = tuple(max(sizes) for sizes in zip_longest(*sizes_by_scenario, fillvalue=0.0))
        has_common_roles = len({scenario.roles for scenario in scenarios}) == 1
        self.roles = scenarios[0].roles if has_common_roles else ()

    @cached_property
    def tables(self) -> ScenarioTables:
        return build_tables(self.explicit_scenarios)

    @property
    def value_scores(self) -> FloatArray:
        return ranking.compute_value_scores(self.explicit_scenarios, issue_count=self.tables.score.shape[2])

    @property
    def fingerprints(self) -> dict[str, str]:
        return {scenario.fingerprint: scenario.name for scenario in self._base_scenarios}

    def get_group_label(self, index: int) -> str:
        return self[index].name

    def get_issues(self, index: int) -> Sequence[Issue]:
        return self[index].issues

    def __getitem__(self, index: int) -> Scenario:
        return self.explicit_scenarios[index]


def get_weights(source: ScenarioSource) -> FloatArray | None:
    """Return the relative probability of each scenario, or None if all are equal."""
    return source.weights if isinstance(source, ScenarioList) else None


def select_split(loaded: LoadedScenarios, split: Split, seed: int, variant_count: int) -> ScenarioList:
    """Return the scenarios of `split`, or about `variant_count` variants of them if they have ranges."""
    split_seed = seed if loaded.is_set and split != "all" else None
    member_names = list(loaded.members)
    if split_seed is not None:
        splits_by_name = assign_splits(member_names, seed)
        member_names = [name for name in member_names if split in splits_by_name[name]]
    scenarios = [scenario for name in member_names for scenario in loaded.members[name]]
    weights = None
    if loaded.weights is not None:
        sizes = [len(loaded.members[name]) for name in member_names]
        weights = np.repeat(np.array([loaded.weights[name] for name in member_names]) / sizes, sizes)
    if variant_count == 0 or not any(scenario.sample_variant for scenario in scenarios):
        return ScenarioList(scenarios, loaded.scenarios, split_seed=split_seed, weights=weights)

    rng = np.random.default_rng(_hash_name(seed, split))
    variants_per_scenario = math.ceil(variant_count / len(scenarios))
    # A scenario without ranges is repeated, so that all scenarios keep the same probability.
    variants = [
        scenario.sample_variant(rng) if scenario.sample_variant else scenario
        for scenario in scenarios
        for _ in range(variants_per_scenario)
    ]
    variant_weights = None if weights is None else weights.repeat(variants_per_scenario)
    return ScenarioList(variants, loaded.scenarios, scenarios, split_seed, variant_weights)


def assign_splits(names: Iterable[str], seed: int) -> dict[str, tuple[str, ...]]:
    """Return the splits of each member of a set. Only in a set of two is a member in more than one."""
    shuffled_names = sorted(names, key=lambda name: _hash_name(seed, name))
    member_count = len(shuffled_names)
    if member_count < 2:
        raise NegenvError(
            f"a set needs at least 2 members to be split, and this one has {member_count}. "
            "Pass the scenario itself, or use the split 'all'"
        )
    if member_count == 2:
        return {shuffled_names[0]: ("test",), shuffled_names[1]: ("train", "validation")}
    test_count = max(1, round(_TEST_FRACTION * member_count))
    validation_count = max(1, round(_VALIDATION_FRACTION * member_count))
    train_count = member_count - test_count - validation_count
    splits = ["test"] * test_count + ["validation"] * validation_count + ["train"] * train_count
    return {name: (split,) for name, split in zip(shuffled_names, splits, strict=True)}


def _hash_name(seed: int, name: str) -> int:
    return int.from_bytes(hash_bytes(ascii((seed, name)).encode()))
