"""The broker, which queries the registry for each buyer and decides which pairs negotiate."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from negenv.market.discovery.matching import Pairs, match_stably
from negenv.market.discovery.registry import Registry
from negenv.market.discovery.similarity import compute_similarity, find_reference_offer
from negenv.market.discovery.templates import Indices, Levels, Mask, Templates
from negenv.market.open_market.config import MatchingConfig
from negenv.market.open_market.negotiations import BUYER, SELLER, ThreadRunner
from negenv.market.open_market.parties import Population
from negenv.market.open_market.restriction import restrict_preferences
from negenv.scenarios.value_functions import FloatArray

_MESSAGES_PER_EXCHANGE = 2
"""A query or a proposal, and its answer."""


class Listings(NamedTuple):
    """What N parties tell the broker, and no other party. Each field is [I, N]."""

    offer: Tensor
    weights: Tensor


class Broker:
    """Keeps the registry and the pairs that negotiated recently.

    Args:
        config: The matching method and its limits.
        population: The parties.
        constraints: The template of each group of buyers.
        provider_templates: The template of each provider.
        thread_runner: Supplies the parties' preferences.
        rng: Samples the registry's results, and the random method's rankings.

    Attributes:
        message_count: The number of registry updates, queries, proposals and answers so far.
    """

    def __init__(
        self,
        config: MatchingConfig,
        population: Population,
        constraints: Templates,
        provider_templates: Templates,
        thread_runner: ThreadRunner,
        rng: np.random.Generator,
    ) -> None:
        self.message_count = 0
        self._config = config
        self._population = population
        self._constraints = constraints
        self._rng = rng
        buyers, sellers = population.buyers, population.sellers
        self.registry = Registry(len(sellers.group), constraints.low.shape[1])
        self._blocked_pair_ids, self._retry_hours = np.empty((2, 0), dtype=np.int64)

        # A lot's own offer replaces that of its placeholder template before each matching.
        seller_templates = provider_templates.select(
            np.arange(len(sellers.group)) % population.provider_count
        )
        self._buyer_listings = _build_listings(
            thread_runner, BUYER, buyers.variant, constraints.select(buyers.group)
        )
        self._seller_listings = _build_listings(thread_runner, SELLER, sellers.variant, seller_templates)
        self._reference_preferences = thread_runner.get_preferences(BUYER, torch.tensor([0]))

    def publish(self, templates: Templates, is_published: Mask, lot_offers: Tensor) -> None:
        """Update the registry, and the offers [I, L] by which lots are ranked."""
        self.message_count += self.registry.update(templates, is_published)
        self._seller_listings.offer[:, self._population.provider_count :] = lot_offers

    def get_common_templates(self, pairs: Pairs) -> Templates:
        """Return the offers that each pair's buyer requires and its seller serves."""
        constraints = self._constraints.select(self._population.buyers.group[pairs.buyer])
        return constraints.intersect(self.registry.templates.select(pairs.seller))

    def get_requests(self, pairs: Pairs) -> Levels:
        """Return [N, I] each buyer's reference offer, within what its seller serves."""
        return self._buyer_listings.offer.numpy().T[pairs.buyer].clip(*self.get_common_templates(pairs))

    def find_candidates(self, buyers: Indices, hour: int, is_feasible: Callable[[Pairs], Mask]) -> Pairs:
        """Return the results of each buyer's query that are feasible, and have not negotiated recently."""
        self.message_count += _MESSAGES_PER_EXCHANGE * len(buyers)
        seller_count = len(self.registry.is_published)
        max_results = seller_count if self._config.method == "all_pairs" else self._config.max_results
        groups = self._population.buyers.group[buyers]
        results = [
            self.registry.query(
                buyers[groups == group], self._constraints.select(group), max_results, self._rng
            )
            for group in range(len(self._constraints.low))
        ]
        pairs = Pairs(*np.concatenate(results, axis=1))
        is_blocked = self._retry_hours > hour
        self._blocked_pair_ids, self._retry_hours = (
            self._blocked_pair_ids[is_blocked],
            self._retry_hours[is_blocked],
        )
        return pairs.select(is_feasible(pairs) & ~np.isin(self._encode_pairs(pairs), self._blocked_pair_ids))

    def match(
        self, pairs: Pairs, quotas: Indices, reputation: FloatArray, reputation_weight: FloatArray
    ) -> Pairs:
        """Return the candidates that negotiate. `quotas` is by seller, and the other arrays are by pair."""
        if self._config.method == "all_pairs":
            return pairs
        if self._config.method == "random":
            buyer_scores, seller_scores = self._rng.random((2, len(pairs.buyer)))
        else:
            buyer_scores, seller_scores = self._compute_similarities(pairs)
            buyer_scores += reputation_weight * (reputation - buyer_scores)
        matching = match_stably(pairs, buyer_scores, seller_scores, quotas, self._config.list_length)
        self.message_count += _MESSAGES_PER_EXCHANGE * matching.proposal_count
        return pairs.select(matching.is_matched)

    def record_negotiations(self, pairs: Pairs, hour: int) -> None:
        """Block `pairs` for `retry_after` hours, so that a buyer without a contract tries another seller."""
        retry_hours = np.full(len(pairs.buyer), hour + self._config.retry_after)
        self._blocked_pair_ids = np.r_[self._blocked_pair_ids, self._encode_pairs(pairs)]
        self._retry_hours = np.r_[self._retry_hours, retry_hours]

    def _encode_pairs(self, pairs: Pairs) -> Indices:
        return pairs.buyer * len(self.registry.is_published) + pairs.seller

    def _compute_similarities(self, pairs: Pairs) -> FloatArray:
        """Return [2, N] each pair's similarity, under the buyer's issue weights and under the seller's."""
        requested, buyer_weights = (table[:, pairs.buyer] for table in self._buyer_listings)
        advertised, seller_weights = (table[:, pairs.seller] for table in self._seller_listings)
        by_issue = self._reference_preferences.compute_similarity(requested, advertised)
        similarities = [compute_similarity(weights, by_issue) for weights in (buyer_weights, seller_weights)]
        return torch.stack(similarities).double().numpy()


def _build_listings(
    thread_runner: ThreadRunner, party: int, variants: Indices, templates: Templates
) -> Listings:
    offers, weights = [], []
    for start in range(0, len(variants), thread_runner.batch_size):
        batch = slice(start, start + thread_runner.batch_size)
        preferences = thread_runner.get_preferences(party, torch.from_numpy(variants[batch]))
        low, high = (torch.from_numpy(levels[batch]).T for levels in templates)
        offers.append(find_reference_offer(restrict_preferences(preferences, low, high)))
        weights.append(preferences.weights)
    return Listings(torch.cat(offers, 1), torch.cat(weights, 1))
