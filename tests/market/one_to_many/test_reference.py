"""`OneToMany` against the bilateral game, and against the scalar reference."""

from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch

import negenv
from negenv.kernel import random
from negenv.kernel.actions import ActionType
from negenv.kernel.pytree import tree_leaves
from negenv.kernel.state import AGENT, OPPONENT
from negenv.market.batched import MarketBatchedEnv
from negenv.market.one_to_many import market as market_module
from negenv.simulation.loop import EpisodeRunner, take_turn
from negenv.simulation.sampler import EpisodeSampler
from negenv.strategies.batching.pool import NegotiatorPool, PoolEntry
from tests import support
from tests.market.one_to_many.support import SMALL_OPTIONS, create_config, sample_actions
from tests.reference.checker import create_negotiation
from tests.reference.negotiation import ScalarAction
from tests.reference.one_to_many import OneToManyReference, Thread

CPU = torch.device("cpu")


def assert_equal_states(actual, expected):
    leaves = (tree_leaves(state._replace(env_index=None)) for state in (actual, expected))
    for actual_tensor, expected_tensor in zip(*leaves, strict=True):
        assert torch.equal(actual_tensor, expected_tensor)


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("concurrent", {"scenario": "cloud_vm", "variants": 4, "opponents": "default", "breakdown": 0.05}),
        ("sequential", {"scenario": "random", "values": 3, "action": "tactic"}),
        ("concurrent", {"protocol": "confirm"}),
    ],
)
def test_one_provider_equals_the_bilateral_game(mode, options):
    options = SMALL_OPTIONS | {"role": "random", "seat": "random"} | options
    bilateral = negenv.BatchedEnv(64, compile=False, **options)
    market = negenv.MarketBatchedEnv("one_to_many", 64, compile=False, providers=1, mode=mode, **options)
    assert market.single_action_space == bilateral.single_action_space
    bilateral.reset(seed=3)
    market.reset(seed=3)
    rng, episode_count = np.random.default_rng(0), 0
    for _ in range(7):
        actions = support.sample_actions(bilateral, rng)
        expected_observation, expected_reward, expected_done, _ = bilateral.step(actions)
        observation, reward, done, _ = market.step(actions)
        assert_equal_states(market.episode.threads, bilateral.episode.state)
        assert torch.equal(observation[:, : bilateral.codec.feature_count], expected_observation)
        assert torch.equal(reward, expected_reward)
        assert torch.equal(done, expected_done)
        episode_count += done.sum()
    assert episode_count > 64


def test_heuristic_consumer_with_one_provider_equals_the_bilateral_game():
    config, agent = create_config(providers=1, seat="random"), negenv.load_agent("tuned")
    env = MarketBatchedEnv.from_market(config.create_market(CPU, agent), 64, CPU, compile=False)
    keys = random.make_keys(torch.arange(64), "test")
    env.set_rng_keys(keys)
    env.reset()
    sampler = EpisodeSampler.from_source(env.scenarios, config, CPU)
    pools = [NegotiatorPool(entries, 64) for entries in ([PoolEntry("agent", agent)], env.opponent_entries)]
    initial_state = sampler.sample(random.fold_in(keys, 0), torch.arange(64.0)).state
    for expected in EpisodeRunner(initial_state, pools).iterate_rounds():
        assert_equal_states(env.episode.threads, expected)
        env.step_without_reset(torch.zeros(64, 4))


def read_action(turn, num_envs, env_index, thread_index):
    index = thread_index * num_envs + env_index
    action_type = ActionType.NAMES[int(turn.action.action_type[index])]
    if action_type != "offer":
        return ScalarAction(action_type)
    return ScalarAction(
        "offer", turn.action.offer[:, index].tolist(), turn.action.target_utility[index].item()
    )


def create_thread(env, state, index, provider_index, first_round):
    """The profiles are found by their reservation values, so each must be one of a scenario's."""
    scenarios = SMALL_OPTIONS["scenario"]
    profiles = [
        next(
            scenario.profiles[role]
            for scenario in scenarios
            if abs(scenario.profiles[role].reservation - reservation) < 1e-5
        )
        for role, party in enumerate(state.parties)
        for reservation in [
            party.preferences.denormalize_utility(party.preferences.reservation)[index].item()
        ]
    ]
    pool = env.market.provider_pool
    member = pool.get_member_indices(env._state.memory.providers, state.get_view(OPPONENT))[index]
    negotiation = create_negotiation(state, index, scenarios[0].issues, profiles, first_round)
    return Thread(negotiation, provider_index, pool.names[member])


@pytest.mark.parametrize(
    ("consumer_strategy", "options"),
    [
        (None, {"providers": 6, "seat": "random", "breakdown": 0.05}),
        (None, {"providers": 3, "services": 2, "allocation": "first"}),
        (None, {"providers": 3, "services": 2, "mode": "sequential", "seat": "random"}),
        ("boulware", {"providers": 8, "opponents": ["conceder", "linear"], "seat": "random"}),
        ("linear", {"providers": 3, "mode": "sequential", "seat": "random", "breakdown": 0.3}),
    ],
)
def test_market_matches_the_reference(consumer_strategy, options, monkeypatch):
    turns = []

    def record_turn(negotiator, memory, state, party, **keywords):
        turns.append((party, take_turn(negotiator, memory, state, party, **keywords)))
        return turns[-1][1]

    monkeypatch.setattr(market_module, "take_turn", record_turn)
    config = create_config(private_deadline_chance=0.5, **options)
    agent = consumer_strategy and negenv.load_agent(consumer_strategy, varied=True)
    num_envs, rng = 32, np.random.default_rng(0)
    env = MarketBatchedEnv.from_market(config.create_market(CPU, agent), num_envs, CPU, compile=False)
    env.reset(seed=1)
    thread_indices = range(env.codec.thread_count)
    opening_turns = turns[-2:] if agent else turns[-1:]

    references = {index: OneToManyReference(config, consumer_strategy) for index in range(num_envs)}
    for index, reference in references.items():
        for thread_index in thread_indices:
            provider_index = thread_index % config.threads_per_service
            thread = create_thread(
                env, env.episode.threads, thread_index * num_envs + index, provider_index, 0
            )
            reference.add_thread(thread_index, thread)
        for party, turn in opening_turns:
            reference.check_turn(
                party, partial(read_action, turn, num_envs, index), thread_indices=thread_indices
            )

    counts = Counter()
    while references:
        turns.clear()
        actions = sample_actions(env, rng)
        reward, done, info = env.step_without_reset(actions)
        assert [party for party, _ in turns[:2]] == [AGENT, OPPONENT]
        for index, reference in list(references.items()):
            learner_actions = actions[index].view(len(thread_indices), -1).tolist()
            for party, turn in turns[:2]:
                reference.check_turn(party, partial(read_action, turn, num_envs, index), learner_actions)
            switches = {
                slot: closed_thread
                for slot, closed_thread in enumerate(reference.threads)
                if reference.has_successor(closed_thread)
            }
            for thread_index, closed_thread in switches.items():
                arguments = (
                    thread_index * num_envs + index,
                    closed_thread.provider_index + 1,
                    closed_thread.negotiation.round + 1,
                )
                reference.add_thread(thread_index, create_thread(env, turns[2][1].state, *arguments))
            for party, turn in turns[2:]:
                reference.check_turn(
                    party, partial(read_action, turn, num_envs, index), thread_indices=switches
                )

            expected = reference.compute_metrics()
            assert done[index] == (expected is not None)
            assert reward[index] == pytest.approx(expected["utility"] if expected else 0, abs=2e-6)
            counts["switches"] += len(switches)
            if expected:
                for key, value in expected.items():
                    assert info[key][index].tolist() == pytest.approx(value, abs=2e-6), key
                counts["deals"] += expected["deal_rate"]
                counts["contested"] += references.pop(index).simultaneous_agreement_count
    assert counts["deals"] > 3
    assert counts["switches" if config.mode == "sequential" else "contested"] > 3
