"""Rule files and selector files, which name other strategies."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Annotated

from pydantic import Field

from negenv.errors import NegenvError, add_error_context
from negenv.strategies.registry import Parameter
from negenv.strategies.strategy import Bounds, Strategy
from negenv.strategies.switching.features import FEATURES
from negenv.strategies.switching.regression import PayoffRegression, parse_term
from negenv.strategies.switching.rules import NAME_PATTERN, RuleList, parse_condition
from negenv.strategies.switching.switch import build_switching_strategy
from negenv.utils.io import find_yaml_line
from negenv.utils.schema import Range, Schema

_MAX_CANDIDATE_COUNT = 64
_MAX_COEFFICIENT = 1_000_000_000  # so that a prediction is finite in float32

type StrategyLoader = Callable[[str], Strategy]
"""Reads the strategy that a file refers to by name or path."""


class _CandidateEntry(Schema):
    strategy: str
    parameters: dict[str, Range[float]] = Field(default_factory=dict)

    def load(self, load_strategy: StrategyLoader) -> Strategy:
        return load_strategy(self.strategy).with_parameters(self.parameters)


class _RuleEntry(_CandidateEntry):
    when: str | None = None


class _RegressionEntry(_CandidateEntry):
    coefficients: list[Annotated[float, Field(ge=-_MAX_COEFFICIENT, le=_MAX_COEFFICIENT)]]


class RuleFile(Schema):
    """The schema of a rule file. Its entries are validated singly, so that an error can give the line."""

    description: str | None = None
    rules: Annotated[list[object], Field(min_length=1, max_length=_MAX_CANDIDATE_COUNT)]
    parameters: dict[str, Range[float]] = Field(default_factory=dict)  # further names for the conditions
    as_opponent: dict[str, Range[float]] = Field(default_factory=dict)

    def build_strategy(self, name: str, text: str, load_strategy: StrategyLoader) -> Strategy:
        """`text` is the file's YAML."""
        candidates, conditions = [], []
        for index, data in enumerate(self.rules):
            with add_error_context(f"line {find_yaml_line(text, 'rules', index)}"):
                rule = _RuleEntry.parse(data)
                _validate_position(rule, is_last=index == len(self.rules) - 1)
            with add_error_context(f"line {find_yaml_line(text, 'rules', index, 'when')}"):
                if rule.when is not None:
                    conditions.append(parse_condition(rule.when, self.parameters))
            with add_error_context(f"line {find_yaml_line(text, 'rules', index, 'strategy')}"):
                candidates.append(rule.load(load_strategy))
        parameters = _declare_parameters(self.parameters)
        strategy = build_switching_strategy(name, candidates, RuleList(tuple(conditions)), parameters)
        return strategy.with_parameters(self.parameters)


class SelectorFile(Schema):
    """The schema of a selector file, which train/selector.py writes."""

    description: str | None = None
    terms: Annotated[list[str], Field(min_length=1)]
    candidates: Annotated[list[_RegressionEntry], Field(min_length=1, max_length=_MAX_CANDIDATE_COUNT)]

    def build_strategy(self, name: str, load_strategy: StrategyLoader) -> Strategy:
        with add_error_context("terms"):
            terms = tuple(map(parse_term, self.terms))
        candidates = []
        for index, entry in enumerate(self.candidates):
            with add_error_context(f"candidates.{index}"):
                if len(entry.coefficients) != len(terms):
                    raise NegenvError(
                        f"expected {len(terms)} coefficients, one for each of `terms`, "
                        f"not {len(entry.coefficients)}"
                    )
                candidates.append(entry.load(load_strategy))
        coefficients = tuple(tuple(entry.coefficients) for entry in self.candidates)
        return build_switching_strategy(name, candidates, PayoffRegression(terms, coefficients), {})


def _validate_position(rule: _RuleEntry, is_last: bool) -> None:
    if is_last and rule.when is not None:
        raise NegenvError("the last rule has a `when`. Add one without it, for when no condition holds")
    if not is_last and rule.when is None:
        raise NegenvError("this rule has no `when`, so the rules after it could never apply")


def _declare_parameters(ranges: Mapping[str, Bounds]) -> dict[str, Parameter]:
    for name in ranges:
        if not re.fullmatch(NAME_PATTERN, name):
            raise NegenvError(f"parameters: the name {name!r} should have only letters, digits and _")
        if name in FEATURES and not FEATURES[name].is_optional:
            raise NegenvError(
                f"parameters: {name!r} is a feature, so conditions would ignore this parameter. Rename it"
            )
    return {name: Parameter(low, low=-math.inf) for name, (low, _) in ranges.items()}
