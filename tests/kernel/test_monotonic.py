"""The option `monotonic_offers`, against the scalar reference and worked offers."""

import pickle
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch

import negenv
from negenv import NegenvError
from negenv.kernel.actions import Action
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.kernel.state import AGENT
from negenv.kernel.step import apply_action
from negenv.scenarios.issues import encode_offer
from tests.reference.checker import compare_with_reference
from tests.reference.monotonic import is_in_interval
from tests.support import ACTION_MODES, REFERENCE_STRATEGIES

SCENARIO = """
issues:
  Price: {range: [0, 10], step: 1}
  Colour: {values: [red, green, blue, grey]}
parties:
  buyer:
    preferences:
      Price: {weight: 1, best: 0, worst: 10}
      Colour: {weight: 1, table: {red: 8, green: 0, blue: 10, grey: 4}}
  seller:
    preferences:
      Price: {weight: 1, best: 10, worst: 0}
      Colour: {weight: 1, table: {red: 0, green: 1, blue: 0, grey: 5}}
"""


@pytest.fixture
def env():
    """The buyer has offered price 3 in red, and the seller insists on price 10 in grey."""
    Path("paint.yaml").write_text(SCENARIO, "utf-8")
    options = {"opponents": "hardliner", "vary_opponents": False, "role": "buyer", "seat": "first"}
    env = negenv.BatchedEnv(
        1, compile=False, scenario="paint.yaml", action="offer", monotonic_offers=True, **options
    )
    env.reset(seed=0)
    env.step([[0, 3, 0]])
    return env


def get_last_offer(state):
    return state.parties[AGENT].offers.latest[:, 0].tolist()


def test_masks_allow_ranges_by_value_and_listed_values_by_score(env):
    prices, colours = env.action_masks()[0, 3:].split([11, 4])
    assert prices.nonzero()[:, 0].tolist() == list(range(3, 11))
    assert colours.tolist() == [True, False, False, True]


@pytest.mark.parametrize(
    ("offer", "expected_offer"),
    [
        ([5, 3], [5, 3]),  # in the interval
        ([6, 2], [4, 0]),  # Both have the utility 0.7.
        ([0, 3], [4, 0]),  # likewise
        ([0, 2], [3, 0]),  # better than anything in the interval
        ([10, 1], [10, 3]),  # worse than anything in it
    ],
)
def test_learners_offer_moves_into_the_interval_at_the_same_utility(env, offer, expected_offer):
    env.step_without_reset([[0, *offer]])
    assert get_last_offer(env.episode.state) == expected_offer


@pytest.mark.parametrize(("offer", "expected_offer"), [([5, 3], [5, 3]), ([2, 3], [3, 0]), ([5, 1], [3, 0])])
def test_kernel_replaces_an_offer_outside_the_interval_with_the_last_one(env, offer, expected_offer):
    action = Action(torch.zeros(1), torch.tensor(offer, dtype=torch.float32)[:, None], torch.ones(1))
    assert get_last_offer(apply_action(env.episode.state, AGENT, action)) == expected_offer


@pytest.mark.parametrize(
    ("action", "scenario"), [*((mode, "random") for mode in ACTION_MODES), ("offer", "cloud_vm")]
)
def test_eager_kernel_matches_reference(action, scenario):
    options = {"opponents": REFERENCE_STRATEGIES, "action": action, "scenario": scenario, "rounds": (3, 12)}
    env = negenv.BatchedEnv(16, compile=False, monotonic_offers=True, **options)
    reason_counts, _ = compare_with_reference(env, step_count=20)
    assert reason_counts["deal"] > 12


def count_violations(transcript, scenario):
    offers = [encode_offer(scenario.issues, entry.offer) for entry in transcript.offers]
    sides = [entry.side for entry in transcript.offers]
    assert len(offers) > 5
    assert all(first != second for first, second in pairwise(sides))
    return sum(
        not is_in_interval(scenario.issues, scenario.profiles[sides[index]], *offers[index - 2 : index + 1])
        for index in range(2, len(offers))
    )


@pytest.mark.parametrize(("agent", "name"), [("generalist", "cloud_vm"), ("boulware", "cloud_sla")])
def test_strategies_and_policies_retract_only_without_the_option(agent, name):
    scenario = negenv.load_scenario(name)
    options = {"scenario": scenario, "variants": 0, "role": 0, "rounds": 12, "private_deadline_chance": 0}
    assert count_violations(negenv.negotiate(agent, "boulware", **options), scenario) > 0
    assert (
        count_violations(negenv.negotiate(agent, "boulware", monotonic_offers=True, **options), scenario) == 0
    )


@pytest.mark.parametrize("protocol", ["burst", "agenda", "confirm", "ws_agreement"])
def test_other_protocols_reach_individually_rational_agreements(protocol):
    options = {"opponents": "linear", "scenario": "cloud_vm", "protocol": protocol, "rounds": 12}
    env = negenv.BatchedEnv(
        8, compile=False, monotonic_offers=True, discounts=1, private_deadline_chance=0, **options
    )
    env.reset(seed=0)
    agreement_count = 0
    for _ in range(20):
        reservations = np.array([env.get_scenario(index).reservations for index in range(8)]).min(1)
        _, terminated, info = env.step_without_reset(
            np.zeros((8, *env.single_action_space.shape), np.float32)
        )
        agreement_count += int((info["ending"] == 1).sum())
        assert (info["payoffs"].amin(1).numpy() >= reservations - 1e-6)[terminated.numpy()].all()
        env.reset_envs(terminated)
    assert agreement_count >= 8


@pytest.mark.parametrize("protocol", ["two_phase", "dsl"])
def test_protocol_that_reopens_issues_rejects_the_option(protocol):
    with pytest.raises(NegenvError, match=f"monotonic_offers: protocol='{protocol}' reopens issues"):
        negenv.BatchedEnv(1, protocol=protocol, monotonic_offers=True)


def test_pickled_protocol_keeps_the_option():
    protocol = PROTOCOLS["burst"].with_monotonic_offers
    assert pickle.loads(pickle.dumps(protocol)) is protocol
    assert not PROTOCOLS["burst"].has_monotonic_offers
