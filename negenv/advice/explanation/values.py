"""Levels as values in the issues' own units, and those values as a reader expects to see them."""

import math
from collections.abc import Sequence

import numpy as np

from negenv.advice.counteroffers.round_numbers import compute_value
from negenv.advice.history.units import parse_issue_unit
from negenv.scenarios.issues import Issue, Offer, RangeIssue, Value

_SIGNIFICANT_DIGITS = 12
_DISPLAYED_DIGITS = 9
_MIN_GROUPED_MAGNITUDE = 10_000
_MAX_PRICE_WITH_CENTS = 20
"""In a range that ends below this, a whole amount is written as `3.00`."""


def decode_value(issue: Issue, level: float) -> Value:
    """Return the value of any level, without the floating-point error of encoding and decoding."""
    if not isinstance(issue, RangeIssue) or (issue.step is not None and level == round(level)):
        return issue.decode_level(level)
    magnitude = max(abs(issue.low), abs(issue.high))
    return (
        round(compute_value(issue, level), _SIGNIFICANT_DIGITS - math.floor(math.log10(magnitude or 1))) + 0.0
    )


def decode_values(issues: Sequence[Issue], levels: Sequence[float]) -> Offer:
    return {issue.name: decode_value(issue, level) for issue, level in zip(issues, levels, strict=True)}


def format_number(issue: Issue, value: Value) -> str:
    """Return `2.80` for an amount of money, `36` for a count, and a listed value unchanged."""
    if not isinstance(issue, RangeIssue):
        return str(value)
    text = np.format_float_positional(float(value), _DISPLAYED_DIGITS, fractional=False, trim="-")
    whole, _, decimals = text.partition(".")
    if issue.high >= _MIN_GROUPED_MAGNITUDE and abs(float(value)) >= 1:
        whole = f"{int(whole):,}"
    if parse_issue_unit(issue).currencies and (
        decimals or 0 < abs(float(value)) <= issue.high < _MAX_PRICE_WITH_CENTS
    ):
        decimals = decimals.ljust(2, "0")
    return f"{whole}.{decimals}" if decimals else whole


def format_quantity(issue: Issue, value: Value) -> str:
    """Return text such as `2.80 USD/hour` or `99.9%`."""
    separator = "" if issue.unit == "%" else " "
    return f"{format_number(issue, value)}{separator}{issue.unit}".rstrip()


def format_term(issue: Issue, value: Value) -> str:
    """Return text such as `Term 36 months`."""
    return f"{issue.name} {format_quantity(issue, value)}"


def join_phrases(phrases: Sequence[str]) -> str:
    """Return text such as `a, b and c`."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
