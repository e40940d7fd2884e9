"""Invariants of seeded episodes under random actions, and the live values that strategies read."""

from typing import NamedTuple

import numpy as np
import pytest
import torch

from negenv import NegenvError
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.kernel.pytree import tree_map
from negenv.kernel.state import AGENT, OPPONENT
from negenv.market.provider.state import ProviderEpisode
from tests.market.provider.support import EPISODE_LENGTH, create_env, sample_actions

NUM_ENVS = 128
CAPACITY = torch.tensor([[20.0], [96]])


class Rollout(NamedTuple):
    """One episode of each environment. The first axis is the step, and `episodes` include the initial one."""

    env: object
    episodes: ProviderEpisode
    rewards: torch.Tensor
    observations: torch.Tensor
    final_info: dict


@pytest.fixture(scope="module")
def rollout():
    env, rng = create_env(NUM_ENVS, opponents="consumers", seat="random"), np.random.default_rng(0)
    observations, rewards = [env.reset(seed=0)], []
    episodes = [tree_map(torch.clone, env.episode)]
    for _ in range(EPISODE_LENGTH):
        reward, _, info = env.step_without_reset(sample_actions(NUM_ENVS, rng))
        rewards.append(reward)
        observations.append(info["terminal_observation"])
        episodes.append(tree_map(torch.clone, env.episode))
    stacked_episodes = tree_map(lambda *tensors: torch.stack(tensors), *episodes)
    return Rollout(env, stacked_episodes, torch.stack(rewards), torch.stack(observations), info)


def test_reserved_capacity_reaches_but_never_exceeds_the_overbooking_limit(rollout):
    assert (rollout.episodes.data_centre.ledger.reserved / CAPACITY).max() == 1.5
    assert rollout.final_info["refusals"].sum() > 0


def test_capacity_is_released_exactly_at_the_end_of_its_term(rollout):
    episodes = rollout.episodes
    reserved = episodes.data_centre.ledger.reserved
    # The term of a contract that is signed in the last step of an hour may end in that same step.
    is_signed = episodes.totals.contracts.diff(dim=0) > 0
    end_hours = (episodes.hour + episodes.thread.term)[:-1] * is_signed
    last_end_hour = end_hours.cummax(0).values
    hours_left = (last_end_hour - episodes.hour[1:]).clamp(min=0)
    assert torch.equal((reserved[1:, :, 0] > 0).sum(1).float(), hours_left)
    assert set(hours_left.unique().tolist()) == {0, 1, 2, 3}


def test_money_balances(rollout):
    info = rollout.final_info
    torch.testing.assert_close(rollout.rewards.sum(0), info["utility"], atol=1e-4, rtol=0)
    torch.testing.assert_close(info["revenue"], info["utility"] + info["cost"] + info["credits"])
    assert (info["credits"] <= info["revenue"]).all()
    assert torch.equal(info["credits"] > 0, info["violations"] > 0)


def test_observations_are_in_bounds_and_show_no_thread_while_there_is_no_consumer(rollout):
    observations, names = rollout.observations, rollout.env.observation_names
    assert observations.abs().max() <= 1
    is_idle = ~rollout.episodes.thread.state.is_running
    assert torch.equal(observations[..., names.index("has_consumer")] < 0, is_idle)
    assert is_idle.any()
    assert not observations[is_idle][:, : names.index("has_consumer")].any()


def test_observation_does_not_depend_on_private_values_or_future_arrivals(rollout):
    market, memory = rollout.env.market, rollout.env._state.memory
    episode = tree_map(lambda tensor: tensor[EPISODE_LENGTH // 2], rollout.episodes)
    state = episode.thread.state
    provider, consumer = state.parties
    other_consumer = tree_map(lambda tensor: tensor.roll(1, -1), consumer)._replace(offers=consumer.offers)
    other_thread = episode.thread._replace(
        state=state._replace(parties=(provider, other_consumer), key=state.key + 1),
        scenario_index=episode.thread.scenario_index + 1,
    )
    other_episode = episode._replace(key=episode.key + 1, thread=other_thread)
    assert torch.equal(market.observe(memory, episode), market.observe(memory, other_episode))
    assert not torch.equal(*(market.observe_privileged(memory, value) for value in (episode, other_episode)))


def test_threads_hold_the_live_utilisation_and_counts(rollout):
    episodes = rollout.episodes
    provider, consumer = (episodes.thread.state.parties[party].preferences for party in (AGENT, OPPONENT))
    data_centre = episodes.data_centre
    forecast = (data_centre.ledger.reserved[:, 0] / CAPACITY + data_centre.trend).clamp(min=0)
    torch.testing.assert_close(provider.price_info.utilisation[:, 1:3], forecast)
    torch.testing.assert_close(provider.market.utilisation, forecast.amax(1))
    assert torch.equal(provider.market.counterparts, episodes.waiting + 1)
    assert torch.equal(consumer.market.competitors, episodes.waiting + 1)
    assert episodes.waiting.unique().tolist() == [0, 1]


@pytest.mark.parametrize(("agent", "expected"), [("workload_adaptive", True), ("aspiration", False)])
def test_only_a_strategy_that_asks_for_workload_weights_gets_them(agent, expected):
    env = create_env(16, agent=agent)
    env.reset(seed=0)
    idle_weights = env.episode.thread.state.parties[AGENT].preferences.weights.clone()
    for _ in range(4):
        env.step(torch.zeros(16, 4))
    weights = env.episode.thread.state.parties[AGENT].preferences.weights
    assert bool((weights[1] > idle_weights[1] + 0.01).any()) == expected


@pytest.mark.parametrize("protocol", sorted(set(PROTOCOLS) - {"alternating"}))
def test_contracts_are_signed_under_every_protocol(protocol):
    env = create_env(8, protocol=protocol, rounds=8, opponents="conceder", private_deadline_chance=0)
    env.reset(seed=0)
    action = torch.tensor([0.5, 1, -1, 1, 0, 0])[: env.codec.output_count].expand(8, -1)
    for _ in range(10):
        *_, info = env.step(action)
        if info["revenue"].any():
            break
    assert info["revenue"].any()
    assert info["utility"].min() >= -info["credits"].max() - 1e-4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arrival_rate": 4}, "peaks at 7.2 consumers an hour.*steps_per_hour=5"),
        ({"instances": (16, 20)}, "resources.vCPUs: no agreement can fit.*smallest request is 32"),
        ({"overbooking_limit": 0.9}, "overbooking_limit: should be greater than or equal to 1"),
        ({"resources": {"vCPUs": {"capacity": 0}}}, "resources.vCPUs.capacity: should be greater than"),
        ({"resources": {}}, "resources: .*at least 1"),
        ({"term": (0, 3)}, "term.0: should be greater than or equal to 1"),
        ({"role": "random"}, "role: name the scenario's party that owns the data centre"),
        ({"role": "consumer"}, "role: consumer prefers a low price"),
        ({"trace": "demand.csv", "daily_amplitude": 0.5}, "daily_amplitude: .*`trace` replaces"),
        ({"trace": "demand.csv"}, "trace: demand.csv: no such file"),
        ({"trace_column": "jobs"}, "trace_column: .*`trace`, which is not set"),
        ({"trace_encoding": "cp1252"}, "trace_encoding: .*`trace`, which is not set"),
        ({"daily_amplitude": 0, "peak_hour": 9}, "peak_hour: .*daily_amplitude=0"),
        ({"credit": 50}, "credit: 50 would have no effect.*the issue 'Credit'"),
        (
            {"agent": "workload_adaptive", "scenario": "cloud_sla", "variants": 0},
            "workload_weights: .*coupled terms",
        ),
    ],
)
def test_impossible_setting_is_rejected_with_its_cause(options, message):
    with pytest.raises(NegenvError, match=message):
        create_env(1, **options)
