"""The parties of one run, as arrays.

The *buyers* are the consumers and then the intermediaries' lots, and the *sellers* are the providers and then
those lots. A lot buys while it is empty, and sells while it holds a contract.
"""

from typing import NamedTuple

import numpy as np

from negenv.errors import NegenvError, add_error_context
from negenv.market.discovery.templates import Indices, Mask
from negenv.market.open_market.config import (
    ConsumerGroup,
    IntermediaryGroup,
    OpenMarketConfig,
    ProviderGroup,
    count_parties,
)
from negenv.utils.hashing import hash_bytes


class Parties(NamedTuple):
    """The buyers or the sellers. Each field is [N], and 0 where a group has no such option."""

    group: Indices  # among the groups of this side
    variant: Indices  # of the scenario, which gives the profile
    enters: Indices
    leaves: Indices  # the first hour in which it no longer negotiates
    instances: Indices
    term: Indices
    quota: Indices

    def is_present(self, hour: int) -> Mask:
        return (self.enters <= hour) & (hour < self.leaves)


class Population(NamedTuple):
    buyers: Parties
    sellers: Parties
    consumer_count: int
    provider_count: int


def make_rng(seed: int, stream: str) -> np.random.Generator:
    """Return a generator that is independent of those of other streams."""
    return np.random.default_rng([seed, int.from_bytes(hash_bytes(ascii(stream).encode()))])


def sample_population(config: OpenMarketConfig, variant_count: int, seed: int) -> Population:
    """Each group has its own stream, so its parties depend neither on other groups nor on the matching."""
    samples = {
        key: _sample_group(key, group, config.hours, variant_count, make_rng(seed, key))
        for key, group in config.groups.items()
    }

    def concatenate_groups(section: str) -> Parties:
        groups = [parties for key, parties in samples.items() if key.startswith((section, "intermediaries."))]
        groups = [parties._replace(group=parties.group + index) for index, parties in enumerate(groups)]
        return Parties(*np.concatenate(groups, axis=1))

    return Population(
        concatenate_groups("consumers."),
        concatenate_groups("providers."),
        count_parties(config.consumers),
        count_parties(config.providers),
    )


def _sample_group(
    key: str,
    group: ConsumerGroup | ProviderGroup | IntermediaryGroup,
    hours: int,
    variant_count: int,
    rng: np.random.Generator,
) -> Parties:
    def sample(low: int, high: int) -> Indices:
        return rng.integers(low, high, group.count, endpoint=True)

    zeros = np.zeros(group.count, dtype=np.int64)
    variant = sample(0, variant_count - 1)
    if isinstance(group, ConsumerGroup):
        enters = _sample_arrivals(key, group, hours, rng)
        leaves = enters + sample(*group.timeout)
        return Parties(zeros, variant, enters, leaves, sample(*group.instances), sample(*group.term), zeros)
    parties = Parties(
        zeros, variant, sample(*group.enters), sample(*group.leaves), zeros, zeros, zeros + group.quota
    )
    if isinstance(group, ProviderGroup):
        return parties
    parties = parties._replace(instances=sample(*group.instances), term=sample(*group.term))
    return Parties(*np.repeat(parties, group.lots, axis=1))


def _sample_arrivals(key: str, group: ConsumerGroup, hours: int, rng: np.random.Generator) -> Indices:
    first_hour, last_hour = group.enters
    entry_hours = np.arange(first_hour, min(last_hour + 1, hours))
    with add_error_context(key):
        rates = group.compute_hourly_rates().take(entry_hours, mode="wrap")
        if not rates.any():
            raise NegenvError(f"enters: the arrival rate is 0 from hour {first_hour} to {entry_hours[-1]}")
    return rng.choice(entry_hours, group.count, p=rates / rates.sum())
