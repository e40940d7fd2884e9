"""The options of a data centre."""

from collections.abc import Sequence
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from negenv.market.data_centre.rules import DataCentre
from negenv.utils.schema import Schema, UnitInterval

_MIN_CAPACITY = 1e-6
_MAX_AMOUNT = 1e12
"""Sums of products of such amounts stay finite in float32."""


class ResourceConfig(Schema):
    """One resource, in the unit of the scenario's issue with its name."""

    capacity: Annotated[float, Field(gt=0, ge=_MIN_CAPACITY, le=_MAX_AMOUNT)]
    cost: Annotated[float, Field(ge=0, le=_MAX_AMOUNT)] = 0.0  # of one reserved unit for one hour


class DataCentreConfig(Schema):
    """The fields of `DataCentre`, and the initial reputation. The defaults suit `cloud_instance`."""

    resources: Annotated[dict[str, ResourceConfig], Field(min_length=1)] = {  # noqa: RUF012 - pydantic copies it
        "vCPUs": ResourceConfig(capacity=64, cost=0.02),
        "RAM": ResourceConfig(capacity=256, cost=0.004),
    }
    overbooking_limit: Annotated[float, Field(ge=1)] = 1.25
    violation_probability: UnitInterval = 0.01
    overbooking_risk: NonNegativeFloat = 1.0
    reputation: UnitInterval = 0.9
    reputation_rate: UnitInterval = 0.2


def build_data_centres(configs: Sequence[DataCentreConfig], device: torch.device) -> DataCentre:
    """Return a batch with one data centre for each of `configs`, which must name the same resources."""

    def to_tensor(values: object) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=device)

    resources = [[config.resources[name] for config in configs] for name in configs[0].resources]
    return DataCentre(
        capacity=to_tensor([[resource.capacity for resource in row] for row in resources]),
        unit_cost=to_tensor([[resource.cost for resource in row] for row in resources]),
        overbooking_limit=to_tensor([config.overbooking_limit for config in configs]),
        violation_probability=to_tensor([config.violation_probability for config in configs]),
        overbooking_risk=to_tensor([config.overbooking_risk for config in configs]),
        reputation_rate=to_tensor([config.reputation_rate for config in configs]),
    )
