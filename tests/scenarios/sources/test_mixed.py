"""Scenario files with a `generate` section."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

import negenv
from negenv import NegenvError
from negenv.config.env import EnvConfig
from tests.payoffs import assert_payoffs_match_scenario


def sample_variants(scenario, count, split="train"):
    return (
        EnvConfig(scenario=scenario, variants=count, split=split).build_scenario_source().explicit_scenarios
    )


def write_generator(section):
    Path("generator.yaml").write_text(f"generate: {section}")
    return "generator.yaml"


def test_variants_cover_the_ranges_of_the_file():
    scenarios = sample_variants("mixed_large", 300)
    issues = [issue for scenario in scenarios for issue in scenario.issues]
    profiles = [profile for scenario in scenarios for profile in scenario.profiles]
    assert {len(scenario.issues) for scenario in scenarios} == set(range(2, 9))
    assert {issue.size for issue in issues} == {None, *range(2, 31)}
    assert {len(profile.interaction_terms) for profile in profiles} == {0, 1, 2, 3}
    has_reservation = [profile.reservation > 0 for profile in profiles]
    assert np.mean(has_reservation) == pytest.approx(0.25 + 0.75 * 0.6, abs=0.06)
    assert np.mean([profile.discount < 1 for profile in profiles]) == pytest.approx(0.3, abs=0.06)
    assert any(profile.allowed_intervals for profile in profiles)


@pytest.mark.parametrize(
    ("keys", "worst_utility"),
    [
        ("range_probability: 0.5", 0),
        ("contract_probability: 1, purchase_probability: 1", 0),
        ("range_probability: 0.5, worst_utility_probability: 1, worst_utilities: 0.3", 0.3),
    ],
)
def test_utilities_of_all_outcomes_span_the_interval_up_to_one(keys, worst_utility):
    path = write_generator(
        f"{{issues: 3, values: [2, 5], veto_probability: 0.5, coupled_terms: [0, 2], {keys}}}"
    )
    for scenario in sample_variants(path, 30):
        grids = [range(issue.size) if issue.size else np.linspace(0, 1, 11) for issue in scenario.issues]
        levels = np.array(list(product(*grids))).T
        for profile in scenario.profiles:
            utilities = profile.compute_utility(levels)
            lowest = 0 if profile.allowed_intervals else worst_utility  # A vetoed outcome has utility 0.
            assert (utilities.min(), utilities.max()) == pytest.approx((lowest, 1))


def test_parties_to_a_purchase_are_opposed_on_every_issue():
    path = write_generator("{issues: 4, contract_probability: 1, purchase_probability: 1}")
    for scenario in sample_variants(path, 30):
        buyer_functions, seller_functions = (profile.value_functions for profile in scenario.profiles)
        for buyer_function, seller_function in zip(buyer_functions, seller_functions, strict=True):
            assert (np.diff(buyer_function.scores) * np.diff(seller_function.scores) < 0).all()
        assert 0.15 <= max(buyer_functions[0].scores) <= 0.6


def test_reservation_values_of_a_contract_are_near_one_outcome():
    for scenario in sample_variants(write_generator("{issues: 1, contract_probability: 1}"), 30):
        assert scenario.n_outcomes is None
        levels = [np.linspace(0.35, 0.65, 301)]
        offsets = np.array([party.reservation - party.compute_utility(levels) for party in scenario.profiles])
        assert ((offsets > -0.205) & (offsets < 0.155)).all(0).any()


def test_splits_are_disjoint_and_reproducible():
    train, repeated, test = (
        {scenario.fingerprint for scenario in sample_variants("mixed", 20, split)}
        for split in ("train", "train", "test")
    )
    assert train == repeated
    assert len(train | test) == 40


@pytest.mark.parametrize("range_probability", [0, 0.3])
def test_action_space_contains_every_variant(range_probability):
    path = write_generator(f"{{issues: [1, 4], values: [2, 6], range_probability: {range_probability}}}")
    source = EnvConfig(scenario=path, variants=50).build_scenario_source()
    assert len(source.max_value_counts) == 4
    assert max(source.max_value_counts) == (np.inf if range_probability else 6)
    env = negenv.BatchedEnv(8, scenario=path, variants=50, action="offer", opponents="linear")
    assert env.reset(seed=0).isfinite().all()


def test_wide_pool_plays_valid_episodes_on_coupled_scenarios():
    assert assert_payoffs_match_scenario(
        "mixed_large", 128, variants=12, opponents="wide", reservations=(0, 0.45)
    )


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{values: 1}", "generate.values"),
        ("{isues: 3}", "Did you mean 'issues'"),
        ("{discounts: 0}", "discounts"),
    ],
)
def test_invalid_section_is_rejected(section, message):
    with pytest.raises(NegenvError, match=message):
        negenv.load_scenario(write_generator(section))
