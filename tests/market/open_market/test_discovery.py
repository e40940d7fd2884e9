import itertools
from collections import Counter

import numpy as np
import pytest
import torch

from negenv import NegenvError
from negenv.market.discovery.matching import Pairs, match_stably
from negenv.market.discovery.registry import Registry
from negenv.market.discovery.similarity import compute_similarity
from negenv.market.discovery.templates import Templates, ValueRange, encode_template
from negenv.scenarios.issues import DiscreteIssue, RangeIssue

ISSUES = (
    RangeIssue("Price", 100, 300),
    RangeIssue("Storage", 100, 1000, step=50),
    DiscreteIssue("Latency", (200, 80, 20)),
    DiscreteIssue("Support", ("basic", "business", "premium")),
    DiscreteIssue("Unsorted", (1, 9, 2)),
)


def encode_ranges(**ranges):
    return encode_template(ISSUES, {name: ValueRange.parse(bounds) for name, bounds in ranges.items()})


def test_template_encodes_bounds_as_levels():
    template = encode_ranges(
        Price={"min": "150", "max": "900"},
        Storage={"min": 120, "max": 300},
        Latency={"max": 100},
        Support="business",
    )
    assert template.low.tolist() == [0.25, 1, 1, 1, 0]
    assert template.high.tolist() == [1, 4, 2, 1, 2]


@pytest.mark.parametrize(
    ("ranges", "expected_message"),
    [
        ({"Prise": 100}, "unknown issue 'Prise'. Did you mean 'Price'"),
        ({"Price": {"max": 50}}, "Price: no value meets max=50. The issue's values are from 100 to 300"),
        ({"Price": "200 USD"}, "Price: min: expected a number such as 0.5, without a unit"),
        ({"Storage": {"min": 110, "max": 140}}, "Storage: no value meets min=110 and max=140"),
        ({"Latency": 50}, "Latency: no value meets"),
        ({"Support": "gold"}, "Support: unknown value 'gold'"),
        ({"Support": {"min": "premium", "max": "basic"}}, "Support: no value meets"),
        ({"Unsorted": {"max": 5}}, "not adjacent"),
        ({"Latency": [200, 20]}, "expected one value or a range such as"),
    ],
)
def test_invalid_template_names_the_cause(ranges, expected_message):
    with pytest.raises(NegenvError, match=expected_message):
        encode_ranges(**ranges)


def test_query_returns_the_published_sellers_that_share_an_offer_with_the_constraints():
    rng = np.random.default_rng(0)
    templates = Templates(*np.sort(rng.integers(5, size=(2, 31, 2)), axis=0).astype(np.float32))
    registry = Registry(30, 2)
    registry.update(templates.select(np.arange(30)), rng.random(30) < 0.8)

    def list_offers(index):
        bounds = zip(templates.low[index], templates.high[index], strict=True)
        return set(itertools.product(*(range(int(low), int(high) + 1) for low, high in bounds)))

    expected = {s for s in range(30) if registry.is_published[s] and list_offers(s) & list_offers(30)}
    assert 4 < len(expected) < registry.is_published.sum()
    buyers = np.arange(50)
    for max_results in (100, 4):
        pairs = registry.query(buyers, templates.select(30), max_results, rng)
        assert len(set(zip(*pairs, strict=True))) == len(buyers) * min(max_results, len(expected))
        assert set(pairs.seller) == expected


def test_registry_counts_publications_changes_and_withdrawals():
    registry = Registry(3, 1)
    templates = Templates(np.zeros((3, 1), np.float32), np.ones((3, 1), np.float32))
    assert registry.update(templates, np.array([True, True, False])) == 2
    assert registry.update(templates, np.array([True, True, False])) == 0
    assert registry.update(templates._replace(low=templates.low + 0.5), np.array([True, False, False])) == 2


def test_similarity_is_weighted_by_the_party_that_ranks():
    weights = torch.tensor([[0.6, 0.1], [0.2, 0.3]])
    similarities = torch.tensor([[1.0, 1.0], [0.5, 0.5]])
    assert compute_similarity(weights, similarities).tolist() == pytest.approx([0.875, 0.625])


def test_deferred_acceptance_worked_example():
    # All buyers prefer seller 0, which prefers buyer 2. Seller 1 then keeps buyer 1 and rejects buyer 0.
    pairs = Pairs(np.repeat(np.arange(3), 2), np.tile(np.arange(2), 3))
    buyer_scores, seller_scores = np.tile([1.0, 0.0], 3), np.array([1.0, 1, 2, 2, 3, 0])
    matching = match_stably(pairs, buyer_scores, seller_scores, np.array([1, 1]), list_length=2)
    assert list(zip(*pairs.select(matching.is_matched), strict=True)) == [(1, 1), (2, 0)]
    assert matching.proposal_count == 5


def find_blocking_pairs(matched, buyer_scores, seller_scores, quotas):
    """Search all acceptable pairs, which are the keys of `buyer_scores`."""
    blocking_pairs = []
    for pair in buyer_scores.keys() - matched:
        buyer, seller = pair
        held_scores = [seller_scores[other] for other in matched if other[1] == seller]
        buyer_gains = all(buyer_scores[pair] > buyer_scores[other] for other in matched if other[0] == buyer)
        seller_gains = len(held_scores) < quotas[seller] or any(seller_scores[pair] > s for s in held_scores)
        if buyer_gains and seller_gains:
            blocking_pairs.append(pair)
    return blocking_pairs


def test_matchings_are_stable_and_respect_quotas_and_truncation():
    rng = np.random.default_rng(1)
    rejection_count = 0
    for _ in range(300):
        buyer_count, seller_count, list_length = rng.integers(1, (14, 7, 6))
        pairs = Pairs(*np.nonzero(rng.random((buyer_count, seller_count)) < 0.7))
        pairs = pairs.select(rng.permutation(len(pairs.buyer)))
        keys = list(zip(*pairs, strict=True))
        scores = rng.random((2, len(keys)))
        scores[1] = scores[1].round(1)  # ties
        quotas = rng.integers(4, size=seller_count)
        matching = match_stably(pairs, *scores, quotas, list_length)

        buyer_scores, seller_scores = (dict(zip(keys, row, strict=True)) for row in scores)
        acceptable = {
            pair: score
            for pair, score in buyer_scores.items()
            if sum(other[0] == pair[0] and buyer_scores[other] > score for other in keys) < list_length
        }
        matched = set(itertools.compress(keys, matching.is_matched))
        assert matched <= acceptable.keys()
        assert len({buyer for buyer, _ in matched}) == len(matched)
        assert all(count <= quotas[seller] for seller, count in Counter(s for _, s in matched).items())
        assert not find_blocking_pairs(matched, acceptable, seller_scores, quotas)
        if matched:  # The search finds a pair that is removed from the matching.
            assert find_blocking_pairs(matched - {min(matched)}, acceptable, seller_scores, quotas)
        rejection_count += matching.proposal_count - len(matched)
    assert rejection_count > 1000
