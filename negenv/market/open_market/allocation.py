"""Decides which of an hour's provisional agreements become contracts."""

from collections.abc import Callable

import numpy as np

from negenv.market.discovery.matching import compute_ranks
from negenv.market.discovery.templates import Indices, Mask
from negenv.market.open_market.contracts import Contracts
from negenv.scenarios.value_functions import FloatArray


def allocate_agreements(
    agreements: Contracts,
    seller_scores: FloatArray,
    can_supply: Callable[[Contracts], Mask],
    sign: Callable[[Contracts], None],
) -> Mask:
    """Sign at most one agreement for each buyer, within each seller's capacity. Return [N] which.

    In each pass, a buyer selects its best agreement that still fits. Each seller signs those selected, in
    the order of `seller_scores`, up to the first that does not fit.

    Args:
        agreements: The provisional agreements.
        seller_scores: [N] the seller's gain from each.
        can_supply: Returns whether each contract, by itself, fits its seller's remaining capacity.
        sign: Reserves that capacity.
    """
    is_signed = np.zeros(len(seller_scores), dtype=bool)
    pending = np.arange(len(seller_scores))
    while len(pending := pending[can_supply(agreements.select(pending))]):
        selected = pending[compute_ranks(agreements.buyer[pending], agreements.buyer_surplus[pending]) == 0]
        selected = selected[np.lexsort((-seller_scores[selected], agreements.seller[selected]))]
        queue = agreements.select(selected)
        cumulative = queue._replace(
            demand=_accumulate_by_seller(queue.seller, queue.demand),
            instances=_accumulate_by_seller(queue.seller, queue.instances),
        )
        signed = selected[can_supply(cumulative)]
        sign(agreements.select(signed))
        is_signed[signed] = True
        pending = pending[~np.isin(agreements.buyer[pending], agreements.buyer[signed])]
    return is_signed


def _accumulate_by_seller[Amounts: (FloatArray, Indices)](
    sorted_sellers: Indices, amounts: Amounts
) -> Amounts:
    """Return the cumulative sums of `amounts` [N, ...] within each seller. A seller's first is exact."""
    preceding = amounts.cumsum(0) - amounts
    return amounts + (preceding - preceding[np.searchsorted(sorted_sellers, sorted_sellers)])
