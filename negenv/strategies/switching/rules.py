"""Ordered rules whose conditions compare named features. A condition is parsed as data, and never run."""

import math
import operator
import re
from collections.abc import Callable, Collection, Mapping
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from negenv.errors import NegenvError, make_unknown_name_error
from negenv.kernel.preferences.additive import TOLERANCE
from negenv.kernel.requirements import Requirement
from negenv.strategies.switching.features import FEATURES, normalize_notation
from negenv.strategies.turn import Turn

NAME_PATTERN = r"[A-Za-z_]\w*"
_NUMBER_PATTERN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_OPERAND_PATTERN = f"({NAME_PATTERN}|{_NUMBER_PATTERN})"
_COMPARISON_PATTERN = re.compile(rf"{_OPERAND_PATTERN}\s*(<=|>=|==|<|>)\s*{_OPERAND_PATTERN}")
_MAX_CONDITION_LENGTH = 500

# Each takes the left operand minus the right one. The tolerance makes `time >= 0.3` true in round 4 of 11.
_RELATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "<": lambda difference: difference < -TOLERANCE,
    "<=": lambda difference: difference <= TOLERANCE,
    "==": lambda difference: difference.abs() <= TOLERANCE,
    ">=": lambda difference: difference >= -TOLERANCE,
    ">": lambda difference: difference > TOLERANCE,
}

type Operand = str | float
"""The name of a feature or a parameter, or a number."""


class Comparison(NamedTuple):
    left: Operand
    relation: str
    right: Operand

    def evaluate(self, turn: Turn, parameters: Mapping[str, Tensor]) -> Tensor:
        """Return [B] bool, which is False where a feature is unspecified."""
        left, right = (_get_value(operand, turn, parameters) for operand in (self.left, self.right))
        return _RELATIONS[self.relation](left - right)


type Condition = tuple[Comparison, ...]
"""It holds if all of its comparisons do."""


class RuleList(NamedTuple):
    """Chooses candidate i for the first condition i that holds, and the last candidate if none does."""

    conditions: tuple[Condition, ...]

    @property
    def names(self) -> set[str]:
        """The features and parameters that the conditions read."""
        operands = (
            operand
            for condition in self.conditions
            for comparison in condition
            for operand in (comparison.left, comparison.right)
        )
        return {operand for operand in operands if isinstance(operand, str)}

    @property
    def requirements(self) -> Requirement:
        requirements = (FEATURES[name].requirements for name in self.names & FEATURES.keys())
        return reduce(operator.or_, requirements, Requirement.NONE)

    def choose_candidate(self, turn: Turn, parameters: Mapping[str, Tensor]) -> Tensor:
        choice = torch.full_like(turn.reservation, len(self.conditions))
        for index, condition in reversed(list(enumerate(self.conditions))):
            masks = (comparison.evaluate(turn, parameters) for comparison in condition)
            choice = torch.where(reduce(operator.and_, masks), index, choice)
        return choice


def parse_condition(text: str, parameter_names: Collection[str]) -> Condition:
    """Parse comparisons that are joined by `and`. Raise `NegenvError` for anything else."""
    if len(text) > _MAX_CONDITION_LENGTH:
        raise NegenvError(
            f"a condition may have at most {_MAX_CONDITION_LENGTH} characters, not {len(text):,}"
        )
    comparisons = []
    for part in re.split(r"\s+and\s+", normalize_notation(text).strip(), flags=re.IGNORECASE):
        match = _COMPARISON_PATTERN.fullmatch(part)
        if match is None:
            raise NegenvError(
                f"{part!r} is not a comparison such as `time > 0.8`. The relations are "
                f"{', '.join(_RELATIONS)}. Join comparisons with `and`, and write each alternative as a rule"
            )
        left, relation, right = match.groups()
        comparisons.append(
            Comparison(
                _parse_operand(left, parameter_names), relation, _parse_operand(right, parameter_names)
            )
        )
    return tuple(comparisons)


def _parse_operand(text: str, parameter_names: Collection[str]) -> Operand:
    if re.fullmatch(_NUMBER_PATTERN, text):
        if not math.isfinite(number := float(text)) or abs(number) > torch.finfo(torch.float32).max:
            raise NegenvError(f"the number {text} is too large")
        return number
    if text not in FEATURES and text not in parameter_names:
        raise make_unknown_name_error("feature", text, [*FEATURES, *parameter_names])
    return text


def _get_value(operand: Operand, turn: Turn, parameters: Mapping[str, Tensor]) -> Tensor:
    """A parameter with a feature's name applies where the scenario does not specify that feature."""
    if not isinstance(operand, str):
        return torch.full_like(turn.reservation, operand)
    if operand not in FEATURES:
        return parameters[operand]
    values = FEATURES[operand].compute(turn)
    return torch.where(values.isnan(), parameters[operand], values) if operand in parameters else values
