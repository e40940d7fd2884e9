"""Plays the pairs of one hour as a batch of bilateral threads. The buyer is the agent of each thread."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from negenv.config.episode import EpisodeConfig
from negenv.kernel.payoffs import compute_final_utility, get_reservation
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.pytree import tree_index, tree_map, tree_where
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState, TerminationReason, init_party_state
from negenv.kernel.step import get_agreement
from negenv.market import threads as live_values
from negenv.market.open_market.restriction import restrict_preferences
from negenv.scenarios.sources.base import ScenarioSource
from negenv.simulation.loop import EpisodeRunner
from negenv.simulation.preference_table import gather_profiles
from negenv.simulation.sampler import EpisodeChoices, EpisodeSampler
from negenv.strategies.batching.pool import NegotiatorPool, PoolEntry, collect_requirements

BUYER, SELLER = AGENT, OPPONENT

_MAX_BATCH_SIZE = 4096
_MAX_TABLE_ELEMENTS = 1 << 22
"""Bounds each preference table of a batch, so that large scenarios run in smaller batches."""


class Threads(NamedTuple):
    """The inputs of N threads. Each field is [N] unless marked, and [2, N] is by party."""

    key: Tensor  # [2, N] the RNG key
    group: Tensor  # [2, N]
    variant: Tensor  # [2, N]
    party_count: Tensor  # [2, N] the number of buyers and of sellers in the market
    low: Tensor  # [I, N] the intersection of both parties' templates
    high: Tensor  # [I, N]
    reputation: Tensor  # the seller's
    reputation_weight: Tensor  # the buyer's
    utilisation: Tensor  # [R, N] of the seller's data centre or lot
    is_resale: Tensor  # bool
    resale_limit: Tensor  # [I, N] in a resale, the offer that gives the seller's reservation value


class ThreadResults(NamedTuple):
    """Each field is [N] unless marked. A surplus is the undiscounted utility above the reservation value."""

    is_agreement: Tensor
    offer: Tensor  # [I, N] NaN without an agreement
    buyer_surplus: Tensor
    seller_surplus: Tensor
    message_count: Tensor


class ThreadRunner:
    """Runs threads between any buyer's and any seller's agent.

    Args:
        source: The variants of the scenario.
        config: The rules of each thread.
        buyer_role: The index of the buyer's profile in each variant.
        agents: The agent of each group of buyers, and of each group of sellers.
        resource_issues: The issue index of each resource.
    """

    def __init__(
        self,
        source: ScenarioSource,
        config: EpisodeConfig,
        buyer_role: int,
        agents: tuple[Sequence[PoolEntry], Sequence[PoolEntry]],
        resource_issues: Sequence[int],
    ) -> None:
        self.buyer_role = buyer_role
        self.variant_count = len(source.explicit_scenarios)
        self.batch_size = min(_MAX_BATCH_SIZE, 1 + _MAX_TABLE_ELEMENTS // source.tables.max_table_size)
        requirements = collect_requirements(entry.agent for entries in agents for entry in entries)
        config = config.model_copy(update={"role": str(buyer_role)})
        self._sampler = EpisodeSampler.from_source(source, config, torch.device("cpu"), requirements)
        self._pools = tuple(NegotiatorPool(entries, self.batch_size, use_blocks=False) for entries in agents)
        self._resource_issues = resource_issues
        self._uses_workload_weights = torch.tensor(
            [live_values.uses_workload_weights(entry.agent) for entry in agents[SELLER]]
        )

    def get_preferences(self, party: int, variants: Tensor) -> Preferences:
        """Return the buyer's or the seller's preferences in `variants` [N], without any live value."""
        role = self.buyer_role if party == BUYER else 1 - self.buyer_role
        return gather_profiles(self._sampler.preference_table, 2 * variants + role)

    def compute_provider_surplus(self, variants: Tensor, offers: Tensor) -> Tensor:
        """Return [N] the surplus of `offers` [I, N] under the seller's profile in `variants`."""
        surpluses = []
        for batch_variants, batch_offers in zip(
            variants.split(self.batch_size), offers.split(self.batch_size, 1), strict=True
        ):
            preferences = self.get_preferences(SELLER, batch_variants)
            # A resale may have a vetoed value.
            utility = preferences.compute_utility(batch_offers).clamp(min=0)
            surpluses.append(preferences.scale * (utility - preferences.reservation))
        return torch.cat(surpluses)

    def run_threads(self, threads: Threads) -> ThreadResults:
        """Run at least one thread to termination."""
        starts = range(0, len(threads.is_resale), self.batch_size)
        batches = [
            self._run_batch(tree_index(threads, slice(start, start + self.batch_size))) for start in starts
        ]
        return tree_map(lambda *parts: torch.cat(parts, -1), *batches)

    def _run_batch(self, threads: Threads) -> ThreadResults:
        pools = self._pools[BUYER], self._pools[SELLER]
        state = EpisodeRunner(self._create_state(threads), pools).run_episodes()
        buyer_surplus, seller_surplus = (
            compute_final_utility(state, party) - get_reservation(state, party) for party in (BUYER, SELLER)
        )
        is_agreement = state.termination_reason == TerminationReason.AGREEMENT
        return ThreadResults(
            is_agreement, get_agreement(state), buyer_surplus, seller_surplus, _count_messages(state)
        )

    def _create_state(self, threads: Threads) -> NegotiationState:
        env_index = torch.arange(len(threads.is_resale), dtype=torch.float32)
        buyer_state, seller_state = (
            self._sampler.sample(threads.key, env_index, EpisodeChoices(variant.float())).state
            for variant in threads.variant
        )
        state = buyer_state._replace(parties=(buyer_state.parties[BUYER], seller_state.parties[SELLER]))
        state = self._add_live_values(state, threads)

        parties = []
        for party, (own, pool) in enumerate(zip(state.parties, self._pools, strict=True)):
            preferences = restrict_preferences(own.preferences, threads.low, threads.high)
            if party == SELLER and threads.is_resale.any():
                resale = preferences.with_reservation(preferences.compute_utility(threads.resale_limit))
                preferences = tree_where(threads.is_resale, resale, preferences)
            key = pool.find_member_keys(
                pool.init_memory(state.get_view(party)), own.key, threads.group[party]
            )
            parties.append(init_party_state(preferences, own.deadline, key, own.moves_first, state.protocol))
        return state._replace(parties=(parties[BUYER], parties[SELLER]))

    def _add_live_values(self, state: NegotiationState, threads: Threads) -> NegotiationState:
        for party in (BUYER, SELLER):
            competitors, counterparts = threads.party_count[party], threads.party_count[1 - party]
            state = live_values.with_party_counts(state, party, competitors, counterparts)
        state = live_values.with_reputation(state, BUYER, threads.reputation, threads.reputation_weight)
        state = live_values.with_utilisation(state, SELLER, threads.utilisation, self._resource_issues)
        is_weighted = self._uses_workload_weights[threads.group[SELLER]] & ~threads.is_resale
        if is_weighted.any():
            utilisation = threads.utilisation * is_weighted
            state = live_values.with_workload_weights(state, SELLER, utilisation, self._resource_issues)
        return state


def _count_messages(state: NegotiationState) -> Tensor:
    """Return [N] the number of actions of both parties."""
    buyer, seller = state.parties
    if buyer.last_action is not None and seller.last_action is not None:
        return buyer.last_action.action_count + seller.last_action.action_count
    reason = state.termination_reason
    has_final_reply = (reason == TerminationReason.AGREEMENT) | (reason == TerminationReason.WITHDRAWAL)
    return buyer.offers.offer_count + seller.offers.offer_count + has_final_reply
