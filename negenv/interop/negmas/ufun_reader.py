"""A NegMAS utility function in float64: its utilities, constraints, discounts and reservation value."""

import math
from typing import Any

import numpy as np
from negmas import preferences

from negenv.errors import NegenvError
from negenv.interop.negmas.outcomes import Outcome

_ADDITIVE_TYPES = (
    preferences.LinearAdditiveUtilityFunction,
    preferences.AffineUtilityFunction,
    preferences.LinearUtilityFunction,
)
_DISCOUNT_METHODS = (preferences.ExpDiscountedUFun.eval_on_state, preferences.LinDiscountedUFun.eval_on_state)
_NON_STATIONARY_TYPES = (
    preferences.DiscountedUtilityFunction,
    preferences.StateDependentUFunMixin,
    preferences.VolatileUFunMixin,
)
_STATE_FIELDS_BY_FACTOR = {"current_step": "step", "real_time": "time"}
"""NegMAS builds discounts with these values of `factor`, although its state has no such fields."""
_MIN_MULTIPLIER = 1e-200
_ROUNDING_MARGIN = 1e-12
"""Relative. Inverting a discount rounds differently from applying it."""


class UfunReader:
    """Splits a utility function into a stationary base and the discounts that wrap it.

    Utilities and reservation values are undiscounted, on the base function's scale.
    """

    def __init__(self, ufun: Any, outcome_space: Any) -> None:
        self.outcome_space = outcome_space
        self._discount_layers: list[Any] = []  # innermost first
        while getattr(type(ufun), "eval_on_state", None) in _DISCOUNT_METHODS:
            self._discount_layers.insert(0, ufun)
            ufun = ufun.ufun
        if isinstance(ufun, _NON_STATIONARY_TYPES):
            raise NegenvError(
                f"the utility function {type(ufun).__name__} is not stationary. It may depend on the state "
                "only through ExpDiscountedUFun and LinDiscountedUFun"
            )
        self._base_ufun = ufun

    @property
    def is_additive_type(self) -> bool:
        return type(self._base_ufun) in _ADDITIVE_TYPES

    @property
    def is_cartesian(self) -> bool:
        """Whether the outcome space has every combination of issue values, before its constraints."""
        issues = getattr(self.outcome_space, "issues", None)
        if issues is None:
            return False
        return not self.outcome_space.cardinality < math.prod(issue.cardinality for issue in issues)

    @property
    def has_constraints(self) -> bool:
        is_adapter = isinstance(self._base_ufun, preferences.UFunConstraint)
        return is_adapter or any(owner.constraints for owner in self._get_constraint_owners())

    @property
    def has_static_reservation(self) -> bool:
        """Whether there are discounts, and none of them applies to the payoff of disagreement."""
        return bool(self._discount_layers) and not self._discount_layers[-1].dynamic_reservation

    def is_valid(self, outcome: Outcome) -> bool:
        """Whether `outcome` is in the outcome space, satisfies all constraints and has a finite utility."""
        return (
            isinstance(outcome, tuple | list)
            and self.outcome_space.is_valid(tuple(outcome))
            and all(owner.satisfies_constraints(outcome) for owner in self._get_constraint_owners())
            and self.evaluate(outcome) > -math.inf
        )

    def evaluate(self, outcome: Outcome) -> float:
        """Return the utility, or -inf where the function gives None or NaN."""
        utility = _convert_to_float(self._base_ufun(outcome))
        if utility == math.inf:
            raise NegenvError(f"the utility function is not finite: it gives inf for {outcome!r:.200}")
        return utility

    def get_reservation(self, *states: Any) -> float:
        """Return the lowest utility that is no worse than disagreement, undiscounted and in all `states`."""
        layers = [self._base_ufun, *self._discount_layers]
        reserved_outcomes = [layer.reserved_outcome for layer in layers if layer.reserved_outcome is not None]
        bounds = [self.evaluate(outcome) for outcome in reserved_outcomes]

        reservation = _convert_to_float(self._base_ufun.reserved_value)
        for layer_count, layer in enumerate(self._discount_layers, start=1):
            own_reservation = _convert_to_float(layer.reserved_value)
            if layer.dynamic_reservation:
                # NegMAS discounts the inner value like any utility, but `ufun(None)` returns the outer one.
                reservation = max(reservation, own_reservation)
                continue
            if own_reservation > -math.inf:
                reservation = own_reservation
            bounds += [self._invert_discounts(reservation, state, layer_count) for state in states]
        return max([reservation, *bounds])

    def compute_discount(self, state: Any, layer_count: int | None = None) -> tuple[float, float]:
        """Return (multiplier, cost): in `state`, a utility u is discounted to multiplier * u - cost.

        `layer_count` limits this to the innermost discounts.
        """
        multiplier, cost = 1.0, 0.0
        for layer in self._discount_layers[:layer_count]:
            if isinstance(layer, preferences.ExpDiscountedUFun):
                if layer.discount:
                    factor = _compute_power(layer.discount, _get_elapsed_time(layer, state), "discount")
                    multiplier, cost = multiplier * factor, cost * factor
            elif layer.cost:
                cost += _compute_power(_get_elapsed_time(layer, state) * layer.cost, layer.power, "cost")
        return multiplier, cost

    def _invert_discounts(self, reservation: float, state: Any, layer_count: int) -> float:
        """Return the utility that is discounted to `reservation` in `state`."""
        multiplier, cost = self.compute_discount(state, layer_count)
        if math.isinf(reservation) or (multiplier == 1 and cost == 0):
            return reservation
        margin = _ROUNDING_MARGIN * (abs(reservation) + abs(cost))
        return (reservation + cost + margin) / max(multiplier, _MIN_MULTIPLIER)

    def _get_constraint_owners(self) -> list[Any]:
        return [self.outcome_space, self._base_ufun, *self._discount_layers]


def _convert_to_float(value: Any) -> float:
    """None and NaN become -inf. A probabilistic value converts to its mean or location."""
    number = math.nan if value is None else float(value)
    return -math.inf if math.isnan(number) else number


def _get_elapsed_time(layer: Any, state: Any) -> float:
    if callable(layer.factor):
        return float(layer.factor(state))
    field = _STATE_FIELDS_BY_FACTOR.get(layer.factor, layer.factor)
    if not hasattr(state, field):
        raise NegenvError(f"the discount's factor={layer.factor!r} is not a field of the mechanism's state")
    return float(getattr(state, field))


def _compute_power(base: float, exponent: float, parameter_name: str) -> float:
    with np.errstate(all="ignore"):
        power = float(np.float64(base) ** exponent)
    if math.isnan(power) or (parameter_name == "discount" and base < 0):
        raise NegenvError(f"the utility function's {parameter_name} is negative: {base:g} ** {exponent:g}")
    return min(power, 1 / _MIN_MULTIPLIER)
