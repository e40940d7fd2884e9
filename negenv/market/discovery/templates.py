"""Templates: a range of values for each issue, which a seller serves or a buyer requires."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from negenv.errors import NegenvError, add_error_context
from negenv.scenarios.issues import (
    DiscreteIssue,
    Issue,
    RangeIssue,
    Value,
    parse_number,
    reject_unknown_issues,
)
from negenv.scenarios.profile import LEVEL_TOLERANCE
from negenv.utils.schema import Schema

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Levels = NDArray[np.float32]


class ValueRange(Schema):
    """Inclusive bounds on an issue. Values that are not numbers are in the order of the scenario's list."""

    min: Value | None = None
    max: Value | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, data: Any) -> Any:
        if isinstance(data, list | tuple):  # It could mean these values only, or all between them.
            raise NegenvError("expected one value or a range such as {min: 8, max: 32}, not a list")
        return {"min": data, "max": data} if isinstance(data, str | int | float) else data


class Templates(NamedTuple):
    """Inclusive bounds on each issue's level. Each field is [N, I], or [I] for one template."""

    low: Levels
    high: Levels

    @property
    def is_empty(self) -> Mask:
        """[N] whether no offer lies within the bounds."""
        return np.asarray((self.low > self.high).any(-1))

    def select(self, indices: Indices | int) -> "Templates":
        return Templates(self.low[indices], self.high[indices])

    def intersect(self, other: "Templates") -> "Templates":
        return Templates(np.maximum(self.low, other.low), np.minimum(self.high, other.high))


def encode_template(issues: Sequence[Issue], ranges: Mapping[str, ValueRange]) -> Templates:
    """Return the template with `ranges`, by issue name. The other issues are unrestricted.

    Raises:
        NegenvError: If an issue or a value is unknown, or if a range contains none of its issue's values.
    """
    reject_unknown_issues(ranges, [issue.name for issue in issues])
    bounds = []
    for issue in issues:
        with add_error_context(issue.name):
            bounds.append(_encode_range(issue, ranges.get(issue.name, ValueRange())))
    return Templates(*np.array(bounds, dtype=np.float32).T)


def _encode_range(issue: Issue, bounds: ValueRange) -> tuple[float, float]:
    if isinstance(issue, RangeIssue):
        low, high = _encode_interval(issue, bounds)
        values_text = f"from {issue.low:g} to {issue.high:g}"
    else:
        low, high = _encode_listed_values(issue, bounds)
        values_text = f"{', '.join(map(str, issue.values)):.200}"
    if low > high:
        bounds_text = " and ".join(f"{key}={value}" for key, value in bounds if value is not None)
        raise NegenvError(f"no value meets {bounds_text}. The issue's values are {values_text}")
    return low, high


def _encode_interval(issue: RangeIssue, bounds: ValueRange) -> tuple[float, float]:
    low, high = map(issue.compute_level, _parse_bounds(bounds))
    low, high = max(low, 0), min(high, issue.max_level)
    if issue.step is None or low > high:
        return low, high
    return math.ceil(low - LEVEL_TOLERANCE), math.floor(high + LEVEL_TOLERANCE)


def _encode_listed_values(issue: DiscreteIssue, bounds: ValueRange) -> tuple[float, float]:
    numbers = np.array([parse_number(value) for value in issue.values])
    if np.isnan(numbers).any():
        return (
            0 if bounds.min is None else issue.encode_value(bounds.min),
            issue.size - 1 if bounds.max is None else issue.encode_value(bounds.max),
        )
    low, high = _parse_bounds(bounds)
    levels = np.flatnonzero((low <= numbers) & (numbers <= high))
    if (np.diff(levels) > 1).any():
        raise NegenvError("the values in this range are not adjacent in the scenario's list. Sort that list")
    return (levels[0], levels[-1]) if len(levels) else (1, 0)


def _parse_bounds(bounds: ValueRange) -> tuple[float, float]:
    for key, value in bounds:
        if value is not None and not math.isfinite(parse_number(value)):
            raise NegenvError(f"{key}: expected a number such as 0.5, without a unit, not {value!r:.80}")
    return (
        -math.inf if bounds.min is None else parse_number(bounds.min),
        math.inf if bounds.max is None else parse_number(bounds.max),
    )
