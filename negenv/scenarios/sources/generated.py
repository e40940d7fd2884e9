"""Random additive scenarios over discrete issues, from zero-sum to mildly aligned preferences."""

import zlib
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from negenv.scenarios.issues import DiscreteIssue, Issue
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.tables import ScenarioTables
from negenv.scenarios.value_functions import FloatArray, LookupTable

DEFAULT_ISSUE_RANGE = (3, 8)
DEFAULT_VALUE_RANGE = (2, 10)
MAX_RANDOM_VALUES = 1000

_MAX_SCENARIO_COUNT = 16_384
_MAX_TABLE_SIZE = 1 << 22
"""Bounds scenarios × issues × values."""
_LOG_WEIGHT_STD = 0.6
# Each scenario samples the two parties' correlations uniformly from these ranges.
_SCORE_CORRELATION_RANGE = (-1.0, 0.3)
_WEIGHT_CORRELATION_RANGE = (-1.0, 1.0)
_MIN_SCORE_SPAN = 1e-12


class RandomScenarios:
    """A `ScenarioSource` with a fixed collection of random scenarios for each split. Splits are disjoint.

    All scenarios are generated at once, as arrays, so that starting an episode is only an index operation.

    Args:
        split: The name of the split, which seeds the generator.
        issue_range: Inclusive bounds on a scenario's number of issues.
        value_range: Inclusive bounds on an issue's number of values.
    """

    defines_reservation_and_discount = False
    roles = "A", "B"
    split_seed = None
    explicit_scenarios = ()

    def __init__(
        self,
        split: str,
        issue_range: tuple[int, int] = DEFAULT_ISSUE_RANGE,
        value_range: tuple[int, int] = DEFAULT_VALUE_RANGE,
    ) -> None:
        max_issue_count = max(issue_range)
        max_value_count = max(value_range)
        scenario_count = min(_MAX_SCENARIO_COUNT, _MAX_TABLE_SIZE // (max_issue_count * max_value_count))
        self._split = split
        self.fingerprints = {f"random {split} {issue_range} {value_range}": f"the random {split} scenarios"}
        self.max_value_counts = (float(max_value_count),) * max_issue_count

        rng = np.random.default_rng(zlib.crc32(split.encode()))
        issue_counts = rng.integers(*issue_range, size=(scenario_count, 1), endpoint=True)
        has_issue = np.arange(max_issue_count) < issue_counts
        self._value_counts = has_issue * rng.integers(*value_range, size=has_issue.shape, endpoint=True)
        self.value_scores = sample_scores(rng, self._value_counts, max_value_count)
        self.tables = ScenarioTables(
            score=self.value_scores,
            end_score=self.value_scores,
            max_level=(self._value_counts - 1).repeat(2, axis=0).astype(float),
            reservation=np.zeros(2 * scenario_count),
            discount=np.ones(2 * scenario_count),
        )

    def get_group_label(self, index: int) -> str:
        return f"random, {np.count_nonzero(self._value_counts[index])} issues"

    def get_issues(self, index: int) -> Sequence[Issue]:
        value_counts = self._value_counts[index].tolist()
        return [
            make_discrete_issue(issue_index, count)
            for issue_index, count in enumerate(value_counts)
            if count > 0
        ]

    def __getitem__(self, index: int) -> Scenario:
        issues = tuple(self.get_issues(index))

        def build_profile(role: int) -> Profile:
            scores_by_issue = self.tables.score[2 * index + role].T.tolist()
            functions = [
                LookupTable(tuple(scores[: issue.size]))
                for issue, scores in zip(issues, scores_by_issue, strict=False)
            ]
            return Profile(self.roles[role], tuple(functions))

        return Scenario(f"random {self._split} {index}", issues, (build_profile(0), build_profile(1)))


@cache
def make_discrete_issue(issue_index: int, value_count: int) -> DiscreteIssue:
    return DiscreteIssue(f"issue{issue_index + 1}", tuple(f"v{level + 1}" for level in range(value_count)))


def sample_scores(
    rng: np.random.Generator, value_counts: NDArray[np.int64], max_value_count: int
) -> FloatArray:
    """Return scores [P, V, I] under which each utility spans [0, 1]. `value_counts` is [scenarios, I]."""
    scenario_count, issue_count = value_counts.shape
    # Below, the axes are scenario, party, value and issue. A padding issue has one value.
    has_value = np.arange(max_value_count)[:, None] < value_counts.clip(min=1)[:, None, None]
    score_correlations = rng.uniform(*_SCORE_CORRELATION_RANGE, size=(scenario_count,))
    raw_scores = _sample_correlated_normals(rng, score_correlations, (max_value_count, issue_count))
    min_scores = raw_scores.min(2, keepdims=True, where=has_value, initial=np.inf)
    max_scores = raw_scores.max(2, keepdims=True, where=has_value, initial=-np.inf)

    weight_correlations = rng.uniform(*_WEIGHT_CORRELATION_RANGE, size=(scenario_count,))
    weights = np.exp(_LOG_WEIGHT_STD * _sample_correlated_normals(rng, weight_correlations, (1, issue_count)))
    weights *= (value_counts > 0)[:, None, None]
    weights /= weights.sum(-1, keepdims=True)

    scores = (raw_scores - min_scores) * (weights / (max_scores - min_scores).clip(min=_MIN_SCORE_SPAN))
    return np.where(has_value, scores, -np.inf).reshape(2 * scenario_count, max_value_count, issue_count)


def _sample_correlated_normals(
    rng: np.random.Generator, correlations: FloatArray, shape: tuple[int, int]
) -> FloatArray:
    """Return standard normals [scenarios, 2, *shape], correlated between each scenario's parties."""
    samples = rng.standard_normal((len(correlations), 2, *shape))
    correlation = correlations[:, None, None]
    samples[:, 1] = correlation * samples[:, 0] + np.sqrt(1 - correlation**2) * samples[:, 1]
    return samples
