"""The registry in which sellers publish their templates, and which buyers query by hard constraints."""

import numpy as np

from negenv.market.discovery.matching import Pairs
from negenv.market.discovery.templates import Indices, Mask, Templates


class Registry:
    """One entry for each of `seller_count` sellers, over `issue_count` issues. None is published at first.

    Attributes:
        templates: The latest template of each seller.
        is_published: [S] which of them a query can return.
    """

    def __init__(self, seller_count: int, issue_count: int) -> None:
        self.templates = Templates(*np.zeros((2, seller_count, issue_count), dtype=np.float32))
        self.is_published = np.zeros(seller_count, dtype=bool)

    def update(self, templates: Templates, is_published: Mask) -> int:
        """Replace all entries. Return the number of sellers that published, changed or withdrew theirs."""
        is_changed = ((templates.low != self.templates.low) | (templates.high != self.templates.high)).any(1)
        update_count = int(((is_published != self.is_published) | (is_published & is_changed)).sum())
        self.templates = Templates(templates.low.copy(), templates.high.copy())
        self.is_published = is_published.copy()
        return update_count

    def find_sellers(self, constraints: Templates) -> Indices:
        """Return the sellers that serve some offer within `constraints`, which is one template."""
        return np.flatnonzero(self.is_published & ~self.templates.intersect(constraints).is_empty)

    def query(
        self, buyers: Indices, constraints: Templates, max_results: int, rng: np.random.Generator
    ) -> Pairs:
        """Pair each of `buyers` with a random subset of at most `max_results` of `find_sellers(constraints)`.

        The limit keeps the cost linear in the number of parties, and spreads similar buyers over the sellers.
        """
        sellers = rng.permutation(self.find_sellers(constraints))
        result_count = min(max_results, len(sellers))
        # Each buyer gets a window of the one shuffled list, since shuffling it for each would be quadratic.
        starts = rng.integers(max(len(sellers), 1), size=len(buyers))
        windows = starts[:, None] + np.arange(result_count)
        return Pairs(np.repeat(buyers, result_count), sellers.take(windows.ravel(), mode="wrap"))
