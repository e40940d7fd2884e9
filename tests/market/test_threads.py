"""Live values reach the strategies that read them, and change utilities as the scenario format does."""

import pytest
import torch

from negenv.agents.loading import load_agent
from negenv.kernel.payoffs import compute_payoff, get_reservation
from negenv.kernel.requirements import Requirement
from negenv.kernel.state import AGENT, OPPONENT
from negenv.kernel.step import get_agreement
from negenv.market import threads
from negenv.scenarios.sources.loading import load_scenario
from negenv.simulation.loop import EpisodeRunner
from negenv.strategies.batching.pool import NegotiatorPool, PoolEntry
from tests.support import make_negotiation_state

SCENARIO = """
issues:
  Price: {range: [0, 1]}
  vCPUs: {values: [2, 4, 8]}
  RAM: {range: [8, 32], step: 8}
parties:
  provider:
    reservation: 0.3
    preferences:
      Price: {weight: 0.5, best: 1, worst: 0}
      vCPUs: {weight: 0.3, best: 2, worst: 8 CPU_UTILISATION}
      RAM: {weight: 0.2, best: 8, worst: 32 RAM_UTILISATION}
  consumer:
    reservation: 0.5
    REPUTATION
    preferences:
      Price: {weight: 0.4, best: 0, worst: 1}
      vCPUs: {weight: 0.3, best: 8, worst: 2}
      RAM: {weight: 0.3, best: 32, worst: 8}
"""
RESOURCE_ISSUES = 1, 2
OFFERS = torch.tensor([[0.2, 0.9], [2, 0], [1, 3]])
IDLE_AND_BUSY = torch.tensor([[0.0, 0.9], [0.0, 0.9]])


@pytest.fixture
def make_state(tmp_path):
    """Return a function that starts two threads. Its arguments are the scenario's static values."""

    def make(cpu_utilisation="", ram_utilisation="", reputation=""):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.yaml"
        text = SCENARIO.replace("CPU_UTILISATION", cpu_utilisation).replace(
            "RAM_UTILISATION", ram_utilisation
        )
        path.write_text(text.replace("REPUTATION", reputation))
        scenario = load_scenario(path)
        return make_negotiation_state(scenario, 2, Requirement.PRICE, rounds=8)

    return make


def run_threads(state, provider, consumer="linear"):
    pools = tuple(NegotiatorPool([PoolEntry(name, load_agent(name))], 2) for name in (provider, consumer))
    return EpisodeRunner(state, pools).run_episodes()


def compute_utilities(state, party):
    preferences = state.parties[party].preferences
    return preferences.denormalize_utility(preferences.compute_utility(OFFERS))


def test_resource_aware_demands_more_at_higher_utilisation(make_state):
    state = threads.with_utilisation(make_state(), AGENT, IDLE_AND_BUSY, RESOURCE_ISSUES)
    assert state.parties[AGENT].preferences.price_info.utilisation[:, 1].tolist() == pytest.approx(
        [-1, 0.9, 0.9]
    )
    idle_payoff, busy_payoff = compute_payoff(run_threads(state, "resource_aware"), AGENT)
    assert busy_payoff > idle_payoff + 0.05


def test_market_driven_demands_more_with_more_counterparts_and_fewer_competitors(make_state):
    state = threads.with_party_counts(make_state(), AGENT, torch.tensor([8.0, 2]), torch.tensor([1.0, 8]))
    weak_target, strong_target = (
        run_threads(state, "market_driven", "hardliner").parties[AGENT].target_utility
    )
    assert strong_target > weak_target + 0.05


def test_workload_weights_equal_those_of_a_scenario_file(make_state):
    utilisation = torch.tensor([[0.9, 0.9], [0.1, 0.1]])
    live = threads.with_workload_weights(make_state(), AGENT, utilisation, RESOURCE_ISSUES)
    static = make_state(", utilisation: 0.9", ", utilisation: 0.1")
    torch.testing.assert_close(compute_utilities(live, AGENT), compute_utilities(static, AGENT))
    live_agreement, static_agreement = (
        get_agreement(run_threads(state, "workload_adaptive")) for state in (live, static)
    )
    torch.testing.assert_close(live_agreement, static_agreement)
    assert load_agent("workload_adaptive").uses_workload_weights
    assert not load_agent("aspiration").uses_workload_weights


def test_reputation_equals_that_of_a_scenario_file(make_state):
    live = threads.with_reputation(make_state(), OPPONENT, torch.full((2,), 0.5), torch.tensor([0.2]))
    static = make_state(reputation="reputation: {opinion: 0.5, weight: 0.2}")
    torch.testing.assert_close(compute_utilities(live, OPPONENT), compute_utilities(static, OPPONENT))
    torch.testing.assert_close(get_reservation(live, OPPONENT), get_reservation(static, OPPONENT))


def test_consumer_concedes_more_to_a_provider_with_a_higher_reputation(make_state):
    state = threads.with_reputation(make_state(), OPPONENT, torch.tensor([0.2, 1]), torch.tensor([0.2]))
    low_payoff, high_payoff = compute_payoff(run_threads(state, "boulware", "reputation"), AGENT)
    assert high_payoff > low_payoff + 0.02
