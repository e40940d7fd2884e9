"""The record of a run's agreements."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from negenv.market.discovery.templates import Indices, Levels, Mask
from negenv.scenarios.value_functions import FloatArray


class Contracts(NamedTuple):
    """Each field is [N] unless marked. Money and surpluses are per hour, for all instances."""

    buyer: Indices
    seller: Indices
    provider: Indices  # whose data centre runs the instances: the seller, or the supplier of its lot
    start: Indices
    end: Indices  # the first hour after the term
    instances: Indices
    offer: Levels  # [N, I]
    demand: FloatArray  # [N, R]
    price: FloatArray
    credit: FloatArray  # what the seller pays for an hour with a violation
    buyer_surplus: FloatArray
    provider_surplus: FloatArray  # as if the provider had agreed to `offer` itself

    @classmethod
    def create_empty(cls, issue_count: int, resource_count: int) -> "Contracts":
        indices, amounts = np.empty(0, dtype=np.int64), np.empty(0)
        offer, demand = np.empty((0, issue_count), dtype=np.float32), np.empty((0, resource_count))
        return cls._make([*[indices] * 6, offer, demand, *[amounts] * 4])

    @classmethod
    def concatenate(cls, parts: Sequence["Contracts"]) -> "Contracts":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def select(self, selection: Indices | Mask) -> "Contracts":
        return Contracts._make(field[selection] for field in self)
