"""A party's preference profile, in float64 and on the scenario's own utility scale."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from negenv.errors import NegenvError
from negenv.scenarios.value_functions import FloatArray, ValueFunction

MAX_INTERACTION_TERMS = 2_000
MAX_UTILITY = 1e12
LEVEL_TOLERANCE = 1e-9
"""A level this close to an allowed interval is inside it."""

_FLOAT32_RELATIVE_ERROR = 5e-7

# Tversky and Kahneman's (1992) estimates. The kernel, which cannot import this package, has its own copy.
PROSPECT_EXPONENT = 0.88
LOSS_AVERSION = 2.25

Interval = tuple[float, float]
"""Inclusive bounds on a level."""


@dataclass(frozen=True)
class InteractionTerm:
    """A non-additive term of a utility function: `amount` times the product of the factors.

    `factors` maps an issue's index to a function of its level. Scenario files call this a `coupled` term.
    """

    name: str
    amount: float
    factors: Mapping[int, ValueFunction]

    def __call__(self, levels: Sequence[ArrayLike]) -> FloatArray:
        factor_values = (factor(levels[index]) for index, factor in self.factors.items())
        return math.prod(factor_values, start=np.asarray(self.amount))

    def compute_bounds(self) -> tuple[float, float]:
        """Return the term's minimum and maximum, by interval arithmetic."""
        low = high = self.amount
        for factor in self.factors.values():
            products = [bound * score for bound in (low, high) for score in factor.scores]
            low, high = min(products), max(products)
        return low, high


@dataclass(frozen=True)
class Market:
    """What one party knows about its market. None means unknown."""

    competitors: int | None = None  # parties in the same role, including this one
    counterparts: int | None = None  # parties in the opposite role
    utilisation: float | None = None  # of the data centre


@dataclass(frozen=True)
class Profile:
    """A party's utility function, reservation value and time preference.

    The *total* of an outcome is the offset, plus one value function for each issue, plus the interaction
    terms. Its utility is a non-decreasing transform of the total: a cap, and then prospect theory.

    The parameter `levels` has one entry for each issue: a level, or an array of levels of any common shape.
    """

    name: str
    value_functions: tuple[ValueFunction, ...]  # one for each issue, with its weight applied
    reservation: float = 0.0
    discount: float = 1.0
    depreciation: float = 0.0  # subtracted from the payoff, in proportion to the elapsed time
    offset: float = 0.0
    interaction_terms: tuple[InteractionTerm, ...] = ()
    allowed_intervals: Mapping[int, tuple[Interval, ...]] = field(
        default_factory=dict
    )  # other levels are vetoed
    cap: float = math.inf
    prospect_reference: float | None = (
        None  # prospect theory's reference point, or None for no such transform
    )
    utilisation: Mapping[int, float] = field(default_factory=dict)  # of each resource, by issue index
    market: Market | None = None
    # Only the `dsl` protocol reads these three.
    withheld_issue: int | None = None  # the index of an issue that stays at level 0 until it is added
    discloses_at: float | None = None  # the time from which the opponent knows this party's limit price
    initial_reservation: float | None = None  # a first limit, which `dsl_customer` may revise

    def __post_init__(self) -> None:
        if len(self.interaction_terms) > MAX_INTERACTION_TERMS:
            raise NegenvError(
                f"{len(self.interaction_terms):,} coupled terms exceed the limit of {MAX_INTERACTION_TERMS:,}"
            )
        utilities = [self.offset, self.reservation, self.depreciation]
        utilities += [score for function in self.value_functions for score in function.scores]
        utilities += [bound for term in self.interaction_terms for bound in term.compute_bounds()]
        for utility in utilities:
            if not abs(utility) <= MAX_UTILITY:
                raise NegenvError(
                    f"the utility {utility:g} exceeds the limit of {MAX_UTILITY:g} in magnitude"
                )

    @property
    def is_additive(self) -> bool:
        """Whether the profile has no interaction terms, vetoes or prospect theory. It may have a cap."""
        return not self.interaction_terms and not self.allowed_intervals and self.prospect_reference is None

    def compute_utility(self, levels: Sequence[ArrayLike]) -> FloatArray:
        """Return the undiscounted utility of each outcome, which is 0 if it has a vetoed level."""
        utility = self.compute_utility_without_vetoes(levels)
        return np.where(self.is_free_of_vetoes(levels), utility, 0) if self.allowed_intervals else utility

    def compute_utility_without_vetoes(self, levels: Sequence[ArrayLike]) -> FloatArray:
        return self.apply_transform(self.compute_total(levels))

    def compute_total(self, levels: Sequence[ArrayLike]) -> FloatArray:
        issue_scores = [function(level) for function, level in zip(self.value_functions, levels, strict=True)]
        additive_total = self.offset + np.sum(issue_scores, axis=0)
        return sum((term(levels) for term in self.interaction_terms), start=additive_total)

    def apply_transform(self, total: ArrayLike) -> FloatArray:
        """Return the utility for `total`. The prospect value is rescaled so that 0 and 1 are fixed points."""
        capped_total = np.minimum(total, self.cap)
        if self.prospect_reference is None:
            return capped_total
        value = _compute_prospect_value(capped_total, self.prospect_reference)
        value_at_zero = _compute_prospect_value(0, self.prospect_reference)
        value_at_one = _compute_prospect_value(1, self.prospect_reference)
        return (value - value_at_zero) / (value_at_one - value_at_zero)

    def is_free_of_vetoes(self, levels: Sequence[ArrayLike]) -> NDArray[np.bool_]:
        """Return whether each outcome has no vetoed level."""
        is_free = np.ones(np.shape(levels[0]), dtype=bool)
        for issue_index in self.allowed_intervals:
            is_free = is_free & self.is_allowed(issue_index, levels[issue_index])
        return is_free

    def is_allowed(self, issue_index: int, levels: ArrayLike) -> NDArray[np.bool_]:
        """Return whether each of `levels`, all of one issue, is free of a veto."""
        intervals = sorted(self.allowed_intervals.get(issue_index, [(-np.inf, np.inf)]))
        # The empty sentinel interval serves the levels below the first real one.
        lows, highs = np.array([(-np.inf, -np.inf), *intervals]).T
        levels = np.asarray(levels, dtype=float)
        interval_indices = np.searchsorted(lows - LEVEL_TOLERANCE, levels, side="right") - 1
        return np.asarray(levels <= np.maximum.accumulate(highs)[interval_indices] + LEVEL_TOLERANCE)


def restore_float64(kernel_value: float, scenario_value: float) -> float:
    """Return `scenario_value` if the float32 `kernel_value` is its rounding, or else the shortest decimal."""
    if math.isclose(kernel_value, scenario_value, rel_tol=_FLOAT32_RELATIVE_ERROR):
        return scenario_value
    return float(str(np.float32(kernel_value)))


def _compute_prospect_value(total: ArrayLike, reference: float) -> FloatArray:
    gain = np.subtract(total, reference)
    return np.where(gain < 0, -LOSS_AVERSION, 1) * np.abs(gain) ** PROSPECT_EXPONENT
