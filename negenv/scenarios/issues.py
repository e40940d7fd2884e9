"""Issues and offers. An issue encodes its values as the kernel's numeric *levels*, and decodes them."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from negenv.errors import NegenvError, add_error_context, make_unknown_name_error

Value = str | int | float
Offer = dict[str, Value]
"""Maps each issue's name to its value."""

MAX_ISSUES = 200
MAX_VALUES = 10_000
MAX_STEPS = 10_000_000
"""Levels are float32, which represents every integer up to 2**24."""

_NEGLIGIBLE_LEVEL_ERROR = 1e-10
_MAX_VALUE_ERROR_ULPS = 4
_LAST_STEP_TOLERANCE = 1e-7
"""A range includes a step that lies at most this many levels above `high`."""
_LOWER_BOUND_TOLERANCE = 1e-9
_ENCODING_TOLERANCE = 1e-6
"""A value may miss a step, or exceed the upper bound, by this many levels."""
_MAX_ROUNDED_MAGNITUDE = 1e5
"""A larger continuous value is shown in full, since 6 significant digits would drop its decimals."""


@dataclass(frozen=True)
class DiscreteIssue:
    """An issue with a list of values. Level i is `values[i]`."""

    name: str
    values: tuple[Value, ...]
    unit: str = ""

    def __post_init__(self) -> None:
        if not 1 <= len(self.values) <= MAX_VALUES:
            raise NegenvError(f"an issue must have from 1 to {MAX_VALUES:,} values, not {len(self.values):,}")
        if len(self._level_by_text) < len(self.values):
            [(duplicate, _)] = Counter(map(str, self.values)).most_common(1)
            raise NegenvError(f"the value {duplicate!r} is listed twice")

    @cached_property
    def _level_by_text(self) -> dict[str, int]:
        return {str(value): level for level, value in enumerate(self.values)}

    @cached_property
    def _levels_by_number(self) -> dict[float, list[int]]:
        levels: dict[float, list[int]] = {}
        for level, value in enumerate(self.values):
            if math.isfinite(number := parse_number(value)):
                levels.setdefault(number, []).append(level)
        return levels

    @property
    def size(self) -> int:
        """The number of values."""
        return len(self.values)

    def __contains__(self, value: object) -> bool:
        return str(value) in self._level_by_text or parse_number(value) in self._levels_by_number

    def decode_level(self, level: float) -> Value:
        return self.values[int(level)]

    def encode_value(self, value: object) -> int:
        """Return the level of the value with the same text or, failing that, of the only equal number."""
        text = str(value)
        if text in self._level_by_text:
            return self._level_by_text[text]
        if isinstance(value, bool) and text.lower() in self._level_by_text:
            return self._level_by_text[text.lower()]
        matching_levels = self._levels_by_number.get(parse_number(value), [])
        if len(matching_levels) != 1:
            raise make_unknown_name_error("value", value, self.values)
        return matching_levels[0]


@dataclass(frozen=True)
class RangeIssue:
    """A numeric issue. With a step, level i is `low + i * step`. Without one, levels cover [0, 1]."""

    name: str
    low: float
    high: float
    step: float | None = None
    unit: str = ""

    def __post_init__(self) -> None:
        if not 0 <= self.high - self.low < math.inf or (self.step is None and self.low == self.high):
            raise NegenvError(
                f"a range needs finite bounds in ascending order, not {self.low:.15g} and {self.high:.15g}"
            )
        if self.step is None:
            return
        if not self.step > 0:
            raise NegenvError(f"`step` should be greater than 0, not {self.step:g}")
        if (self.high - self.low) / self.step > MAX_STEPS:
            raise NegenvError(
                f"with `step` {self.step:g}, the range exceeds the limit of {MAX_STEPS:,} steps"
            )

    @cached_property
    def size(self) -> int | None:
        """The number of values, or None if the issue is continuous."""
        if self.step is None:
            return None
        return math.floor(self.compute_level(self.high) + _LAST_STEP_TOLERANCE) + 1

    @property
    def max_level(self) -> int:
        return 1 if self.size is None else self.size - 1

    @property
    def value_per_level(self) -> float:
        return self.step or self.high - self.low

    def __contains__(self, value: object) -> bool:
        try:
            self.encode_value(value)
        except NegenvError:
            return False
        return True

    def decode_level(self, level: float) -> float:
        if self.step is None:
            return min(self.low + level * self.value_per_level, self.high)
        # Decimal arithmetic, so that three steps of 0.1 are 0.3.
        value = Decimal(str(self.low)) + round(level) * Decimal(str(self.step))
        has_integer_values = self.step % 1 == 0 and self.low % 1 == 0
        return int(value) if has_integer_values else float(value)

    def compute_level(self, value: float) -> float:
        """Return the level of any number, even one outside the range or between two steps."""
        level = (value - self.low) / self.value_per_level
        if self.step is None or not math.isfinite(level):
            return level
        # Far from 0, the rounding error of a value is a noticeable fraction of a step.
        max_error = _MAX_VALUE_ERROR_ULPS * math.ulp(max(abs(value), abs(self.low))) / self.step
        is_rounding_error = _NEGLIGIBLE_LEVEL_ERROR < abs(level - round(level)) <= max_error
        return float(round(level)) if is_rounding_error else level

    def encode_value(self, value: object) -> float:
        """Return the level of `value`. Raise `NegenvError` if it is outside the range or between steps."""
        level = self.compute_level(parse_number(value))
        if not -_LOWER_BOUND_TOLERANCE <= level <= self.max_level + _ENCODING_TOLERANCE:
            raise NegenvError(
                f"{value!r} is not a number from {self.low:.15g} to {self.decode_level(self.max_level):.15g}"
            )
        if self.step is None:
            return level
        if abs(level - round(level)) > _ENCODING_TOLERANCE:
            raise NegenvError(
                f"{value!r} falls between steps. The nearest value is {self.decode_level(level):.15g}"
            )
        return round(level)


Issue = DiscreteIssue | RangeIssue


def validate_issue_count(issue_count: int) -> None:
    if not 1 <= issue_count <= MAX_ISSUES:
        raise NegenvError(f"a scenario must have from 1 to {MAX_ISSUES} issues, not {issue_count:,}")


def decode_offer(issues: Sequence[Issue], levels: Sequence[float]) -> Offer:
    """Return the offer that `levels` encode. Levels after the last issue are padding, and are ignored."""
    return {issue.name: issue.decode_level(level) for issue, level in zip(issues, levels, strict=False)}


def reject_unknown_issues(names: Iterable[str], issue_names: Collection[str]) -> None:
    """Raise `NegenvError` for the first of `names` that is not in `issue_names`."""
    for name in names:
        if name not in issue_names:
            raise make_unknown_name_error("issue", name, issue_names)


def encode_offer(issues: Sequence[Issue], offer: Mapping[str, object]) -> list[float]:
    """Return each issue's level. Raise `NegenvError` for a missing, unknown or invalid entry."""
    if not isinstance(offer, Mapping):
        raise NegenvError(f"an offer should map each issue's name to its value, not be {offer!r:.80}")
    reject_unknown_issues(offer, [issue.name for issue in issues])
    levels = []
    for issue in issues:
        with add_error_context(issue.name):
            if issue.name not in offer:
                raise NegenvError("the offer has no value for this issue")
            levels.append(issue.encode_value(offer[issue.name]))
    return levels


def parse_value(text: str) -> Value:
    """Return a number if it formats as `text` again, so that `8` is a number and `1.10` stays a string."""
    number = parse_number(text)
    if math.isfinite(number):
        for candidate in (int(number), number):
            if str(candidate) == text:
                return candidate
    return text


def parse_number(value: object) -> float:
    """Return `value` as a float, or NaN if it is not a number."""
    try:
        return float(str(value))
    except ValueError:
        return math.nan


def format_issue_value(issue: Issue, value: Value) -> str:
    """Return text such as `Price 120.5 USD`."""
    is_rounded = issue.size is None and abs(float(value)) < _MAX_ROUNDED_MAGNITUDE
    text = f"{value:.6g}" if is_rounded else value
    return f"{issue.name} {text} {issue.unit}".rstrip()
