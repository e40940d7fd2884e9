"""Truncated preference lists, and the Gale-Shapley algorithm with quotas.

All functions take a list of N candidate pairs, so their cost does not depend on buyers × sellers.
"""

from typing import NamedTuple

import numpy as np

from negenv.market.discovery.templates import Indices, Mask
from negenv.scenarios.value_functions import FloatArray


class Pairs(NamedTuple):
    """Distinct pairs of a buyer's and a seller's index. Each field is [N]."""

    buyer: Indices
    seller: Indices

    def select(self, selection: Indices | Mask | slice) -> "Pairs":
        return Pairs(self.buyer[selection], self.seller[selection])


class Matching(NamedTuple):
    is_matched: Mask  # [N]
    proposal_count: int


def compute_ranks(owners: Indices, scores: FloatArray) -> Indices:
    """Return [N] each pair's rank among those of its owner, from 0 for the highest score.

    Of two equal scores, the earlier pair ranks first.
    """
    order = np.lexsort((-scores, owners))
    sorted_owners = owners[order]
    ranks = np.empty(len(order), dtype=np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(sorted_owners, sorted_owners)
    return ranks


def match_stably(
    pairs: Pairs, buyer_scores: FloatArray, seller_scores: FloatArray, quotas: Indices, list_length: int
) -> Matching:
    """Return the buyer-optimal stable matching, by deferred acceptance with simultaneous proposals.

    Args:
        pairs: The candidate pairs.
        buyer_scores: [N] how each pair's buyer scores its seller. Higher is better.
        seller_scores: [N] how each pair's seller scores its buyer.
        quotas: Each seller's maximum number of buyers, by seller index. A buyer has at most one seller.
        list_length: A buyer proposes only to this many of its best candidates.
    """
    buyer_ranks = compute_ranks(pairs.buyer, buyer_scores)
    next_pair = np.full(len(buyer_ranks), -1)  # the pair that the same buyer proposes after a rejection
    by_buyer = np.lexsort((buyer_ranks, pairs.buyer))
    has_predecessor = (buyer_ranks[by_buyer[1:]] > 0) & (buyer_ranks[by_buyer[1:]] < list_length)
    next_pair[by_buyer[:-1][has_predecessor]] = by_buyer[1:][has_predecessor]

    is_held = np.zeros(len(buyer_ranks), dtype=bool)
    proposals = np.flatnonzero(buyer_ranks == 0)
    proposal_count = 0
    while len(proposals):
        proposal_count += len(proposals)
        is_held[proposals] = True
        held = np.flatnonzero(is_held)
        sellers = pairs.seller[held]
        rejected = held[compute_ranks(sellers, seller_scores[held]) >= quotas[sellers]]
        is_held[rejected] = False
        proposals = next_pair[rejected]
        proposals = proposals[proposals >= 0]
    return Matching(is_held, proposal_count)
