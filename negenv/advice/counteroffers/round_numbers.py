"""Levels of a range whose values are round numbers in the issue's own unit."""

import math

import numpy as np

from negenv.scenarios.issues import RangeIssue
from negenv.scenarios.value_functions import FloatArray

_MIN_STEP_COUNT = 50
"""The finest step is the largest power of 10 that divides both a range and its values into this many."""
_ROUND_FACTORS = 1, 2, 5, 10
_STEP_DECIMALS = 4
"""A value this close to a multiple of a step is that multiple, which absorbs float32 error."""


def compute_value(issue: RangeIssue, level: float) -> float:
    """Return the value of any level, even one outside the range or between two steps."""
    return issue.low + level * issue.value_per_level


def list_round_levels(issue: RangeIssue, start: float, end: float, max_count: int) -> FloatArray:
    """Return about `max_count` or fewer of the issue's levels in [`start`, `end`], in that direction."""
    low, high = max(min(start, end), 0), min(max(start, end), issue.max_level)
    if issue.step is not None and high - low <= max_count:
        levels = np.arange(math.ceil(low), math.floor(high) + 1, dtype=float)
    else:
        low_value, high_value = compute_value(issue, low), compute_value(issue, high)
        step = _select_step(issue, low_value, high_value, max_count)
        first = math.ceil(round(low_value / step, _STEP_DECIMALS))
        last = math.floor(round(high_value / step, _STEP_DECIMALS))
        levels = (np.arange(first, last + 1) * step - issue.low) / issue.value_per_level
        if issue.step is None:
            levels = levels.clip(0, 1)
        else:
            levels = np.unique(levels.round().clip(math.ceil(low), math.floor(high)))
    return levels if start <= end else levels[::-1]


def list_adjacent_round_levels(issue: RangeIssue, level: float) -> list[float]:
    """Return the levels of the finest round values below and above `level` of a continuous issue."""
    value = compute_value(issue, level)
    step = _get_finest_step(issue, abs(value))
    step_count = round(value / step, _STEP_DECIMALS - 1)
    values = math.floor(step_count) * step, math.ceil(step_count) * step
    return [min(max(issue.compute_level(value), 0), 1) for value in values]


def _get_finest_step(issue: RangeIssue, magnitude: float) -> float:
    width = issue.high - issue.low
    return 10.0 ** math.floor(math.log10(min(width, magnitude or width) / _MIN_STEP_COUNT))


def _select_step(issue: RangeIssue, low: float, high: float, max_count: int) -> float:
    """Return the smallest of 1, 2 and 5 times a power of 10 that gives at most `max_count` intervals."""
    min_step = max((high - low) / max_count, issue.step or _get_finest_step(issue, max(abs(low), abs(high))))
    power = 10.0 ** math.floor(math.log10(min_step))
    return next(factor * power for factor in _ROUND_FACTORS if factor * power >= min_step * (1 - 1e-9))
