"""Which of the user's vetoes an offer breaks, and by how much."""

import math
from collections.abc import Sequence

import numpy as np

from negenv.advice.context import AdviceContext
from negenv.advice.explanation.records import VetoViolation
from negenv.advice.explanation.values import decode_value, format_number, format_quantity, format_term
from negenv.scenarios.issues import Issue, RangeIssue, parse_number
from negenv.scenarios.profile import LEVEL_TOLERANCE


def list_veto_violations(context: AdviceContext, levels: Sequence[float]) -> list[VetoViolation]:
    violations = []
    for index, issue in enumerate(context.issues):
        if context.profile.is_allowed(index, levels[index]):
            continue
        value = decode_value(issue, levels[index])
        limit = decode_value(issue, _find_nearest_allowed_level(context, index, levels[index]))
        excess = float(f"{abs(parse_number(value) - parse_number(limit)):.9g}")
        violations.append(VetoViolation(issue.name, value, limit, excess if math.isfinite(excess) else None))
    return violations


def describe_violation(issues: Sequence[Issue], violation: VetoViolation) -> str:
    """Return a clause such as `Price 3.02 USD is 0.02 beyond your limit of 3.00`."""
    issue = next(issue for issue in issues if issue.name == violation.issue)
    term = format_term(issue, violation.value)
    if violation.excess is None:
        return f"{term} is vetoed, and the nearest you allow is {format_quantity(issue, violation.limit)}"
    excess = (
        format_number(issue, violation.excess) if isinstance(issue, RangeIssue) else f"{violation.excess:g}"
    )
    return f"{term} is {excess} beyond your limit of {format_number(issue, violation.limit)}"


def _find_nearest_allowed_level(context: AdviceContext, index: int, level: float) -> float:
    issue, profile = context.issues[index], context.profile
    if isinstance(issue, RangeIssue):
        lows, highs = np.array(profile.allowed_intervals[index], dtype=float).T
        if issue.step is not None:
            lows, highs = np.ceil(lows - LEVEL_TOLERANCE), np.floor(highs + LEVEL_TOLERANCE)
        levels = np.r_[lows, highs]
        return float(levels[np.abs(levels - level).argmin()])
    levels = np.flatnonzero(profile.is_allowed(index, np.arange(issue.size)))
    function = profile.value_functions[index]
    return float(levels[np.abs(function(levels) - function(level)).argmin()])
