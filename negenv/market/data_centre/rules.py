"""Capacity, overbooking, violations and reputation."""

from typing import NamedTuple

import torch
from torch import Tensor

_CAPACITY_TOLERANCE = 1e-6
"""A demand that fills the limit exactly fits, despite rounding."""
_TREND_SMOOTHING = 0.5


class DataCentre(NamedTuple):
    """The parameters of B data centres. The batch axis may have size 1, and then broadcasts."""

    capacity: Tensor  # [R, B]
    unit_cost: Tensor  # [R, B] the running cost of one reserved unit for one hour
    overbooking_limit: Tensor  # [B] the highest utilisation that agreements may reach, at least 1
    violation_probability: Tensor  # [B] in each hour, without overbooking
    overbooking_risk: Tensor  # [B] the increase of that probability per unit of utilisation above 1
    reputation_rate: Tensor  # [B] the weight of the latest hour in the reputation

    def compute_utilisation(self, reserved: Tensor) -> Tensor:
        """Return [..., R, B] the fraction of each capacity that is `reserved`. Above 1, it is overbooked."""
        return reserved / self.capacity

    def can_reserve(self, reserved: Tensor, demand: Tensor) -> Tensor:
        """Return [B] whether `reserved` plus `demand`, both [R, B], is within the overbooking limit."""
        utilisation = self.compute_utilisation(reserved + demand).amax(0)
        return utilisation <= self.overbooking_limit + _CAPACITY_TOLERANCE

    def compute_running_cost(self, demand: Tensor) -> Tensor:
        """Return [B] the cost of serving `demand` [R, B] for one hour."""
        return (demand * self.unit_cost).sum(0)

    def compute_violation_probability(self, reserved: Tensor) -> Tensor:
        """Return [B] the probability that an hour violates all running contracts, or 0 if there are none."""
        utilisation = self.compute_utilisation(reserved).amax(0)
        probability = self.violation_probability + self.overbooking_risk * (utilisation - 1).clamp(min=0)
        return probability.clamp(max=1) * (utilisation > 0)

    def update_reputation(self, reputation: Tensor, is_violated: Tensor) -> Tensor:
        """Return [B] the moving average of the hours without a violation, after one more hour."""
        return reputation + self.reputation_rate * (1 - is_violated.float() - reputation)


def update_trend(trend: Tensor, previous_utilisation: Tensor, utilisation: Tensor) -> Tensor:
    """Return [R, B] the moving average of the hourly change in utilisation, after one more hour."""
    return torch.lerp(trend, utilisation - previous_utilisation, _TREND_SMOOTHING)


def forecast_utilisation(utilisation: Tensor, trend: Tensor) -> Tensor:
    """Return [R, B] the utilisation in one hour, if `trend` continues. Strategies read this value."""
    return (utilisation + trend).clamp(min=0)
