"""The preference profiles that the counterparty may have, before any of its offers is considered."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from negenv.scenarios.formats.native.prior import CounterpartPrior
from negenv.scenarios.issues import Issue
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario

_RANGE_SAMPLE_COUNT = 48
"""Few, because each takes milliseconds to build. Inference perturbs their weights."""
_PRIOR_SAMPLE_COUNT = 256
_MAX_VALUE_FUNCTION_COUNT = 2000
_MIN_SAMPLE_COUNT = 8

CounterpartModel = Literal["ranges", "prior"]


class CounterpartProfiles(NamedTuple):
    model: CounterpartModel
    profiles: Sequence[Profile]


def sample_from_prior(issues: Sequence[Issue], own_profile: Profile) -> CounterpartProfiles:
    prior = CounterpartPrior(issues, own_profile)
    rng = np.random.default_rng(0)
    count = _limit_count(_PRIOR_SAMPLE_COUNT, issues)
    return CounterpartProfiles("prior", [prior.sample_profile(rng) for _ in range(count)])


def sample_from_ranges(scenario: Scenario, role: str) -> CounterpartProfiles | None:
    """Return samples of the party `role`, or None if it has no `between` range."""
    if scenario.sample_variant is None:
        return None
    rng = np.random.default_rng(0)
    profiles: list[Profile] = []
    while len(profiles) < _limit_count(_RANGE_SAMPLE_COUNT, scenario.issues):
        profiles += [profile for profile in scenario.sample_variant(rng).profiles if profile.name == role]
        if len(profiles) >= _MIN_SAMPLE_COUNT and all(profile == profiles[0] for profile in profiles):
            return None
    return CounterpartProfiles("ranges", profiles)


def _limit_count(count: int, issues: Sequence[Issue]) -> int:
    return max(min(count, _MAX_VALUE_FUNCTION_COUNT // len(issues)), _MIN_SAMPLE_COUNT)
