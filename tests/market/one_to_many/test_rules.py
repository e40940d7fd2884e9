"""Seeded properties of `OneToMany`, and its errors."""

import numpy as np
import pytest
import torch

import negenv
from negenv import NegenvError
from negenv.evaluation.market.evaluator import MarketEvaluator
from negenv.evaluation.statistics import compute_difference_interval
from negenv.kernel.pytree import tree_index, tree_leaves, tree_map, tree_map_batched, tree_where
from negenv.kernel.state import AGENT, OPPONENT
from negenv.market.one_to_many import rules
from negenv.strategies.batching.pool import NegotiatorPool
from tests.market.one_to_many.support import create_config, create_env, sample_actions
from tests.support import record_calls


@pytest.mark.parametrize(
    "options",
    [{"allocation": "best"}, {"allocation": "first", "protocol": "burst"}, {"mode": "sequential"}],
    ids=str,
)
def test_a_service_has_at_most_one_agreement_and_then_no_open_thread(options):
    env, rng = create_env(64, providers=4, services=3, seat="random", **options), np.random.default_rng(0)
    layout, deal_count = env.market.layout, 0
    env.reset(seed=0)
    for _ in range(7):
        reward, done, info = env.step_without_reset(sample_actions(env, rng))
        threads = env.episode.threads
        agreement_counts = layout.count_by_service(rules.has_agreement(threads))[:, 0]
        open_counts = layout.count_by_service(threads.is_running)[:, 0]
        assert agreement_counts.max() <= 1
        assert not open_counts[(agreement_counts > 0) | done].any()
        assert torch.equal(info["deal_rate"] > 0, agreement_counts.amin(0) == 1)
        assert not reward[~done].any()
        deal_count += info["deal_rate"].sum()
        env.reset_envs(done)
    assert deal_count > 10


def test_no_party_observes_a_competitors_thread(monkeypatch):
    """Other episodes replace a part of the state. What the remaining parties see must not change."""
    env, rng = create_env(32, rounds=8, opponents=["hardliner", "stonewall"]), np.random.default_rng(0)
    actions = torch.tensor([-0.5, -1, -1, 1]).repeat(32, 3)
    episodes = []
    for seed in rng.integers(1000, size=2).tolist():
        env.reset(seed=seed)
        env.step_without_reset(actions)
        episodes.append(tree_map(torch.clone, env.episode))
    episode, other_episode = episodes
    assert episode.threads.is_running.all()
    memory = env._state.memory

    # The consumer sees offers, and none of the providers' private values.
    provider, other_provider = (episode.threads.parties[OPPONENT] for episode in episodes)
    replaced_provider = other_provider._replace(offers=provider.offers)
    threads = episode.threads._replace(parties=(episode.threads.parties[AGENT], replaced_provider))
    observation = env.market.observe(memory, episode)
    assert torch.equal(env.market.observe(memory, episode._replace(threads=threads)), observation)

    # The first provider's view is the same, whatever is in the other threads.
    calls = record_calls(monkeypatch, NegotiatorPool, "act")
    monkeypatch.setattr(
        rules, "apply_outside_options", lambda view, _: view
    )  # They change the consumer's offer.
    is_first_thread = torch.arange(96) < 32
    for state in (episode, tree_where(is_first_thread, episode, other_episode)):
        assert env.market.step(memory, state, actions).episode.threads.is_running.all()
    views = [view for _, _, view in calls]
    assert not torch.equal(views[0].received.latest[:, 32:], views[1].received.latest[:, 32:])
    first_views = (tree_leaves(tree_index(view, slice(32))) for view in views)
    assert all(torch.equal(*pair) for pair in zip(*first_views, strict=True))


def test_providers_differ_and_share_one_consumer_and_the_live_count():
    env = create_env(64, providers=4, private_deadline_chance=0.5)
    env.reset(seed=0)
    for _ in range(2):
        env.step_without_reset(sample_actions(env, np.random.default_rng(0)))
    threads = tree_map_batched(lambda tensor: tensor.unflatten(-1, (4, 64)), env.episode.threads)
    consumer, provider = threads.parties
    for tensor in (consumer.deadline, consumer.preferences.utility_loss, threads.clock.max_rounds):
        assert (tensor == tensor[..., :1, :]).all()
    for tensor in (provider.deadline, provider.preferences.reservation, provider.key[0]):
        assert (tensor != tensor[0]).any(0).float().mean() > 0.5
    open_counts = threads.is_running.sum(0).clamp(min=1).float()
    assert len(open_counts.unique()) > 2
    assert (provider.preferences.market.competitors == open_counts).all()
    assert (consumer.preferences.market.counterparts == open_counts).all()


def test_more_providers_raise_the_payoff():
    agent = negenv.load_agent("boulware")
    one, two, six = (
        MarketEvaluator(create_config(providers=count), 200, ("test",)).run_episodes(agent).utility
        for count in (1, 2, 6)
    )
    for more, fewer in ((two, one), (six, two)):
        low, _ = compute_difference_interval(more, fewer, np.arange(200))
        assert low > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"providers": 9}, "providers: should be less than or equal to 8, not 9"),
        ({"services": 0}, "services: should be greater than or equal to 1"),
        ({"mode": "sequental"}, "mode: .*Did you mean 'sequential'"),
        ({"provider": 2}, "Did you mean 'providers'"),
        ({"mode": "sequential", "allocation": "first"}, "allocation: .*one open thread"),
        ({"protocol": "agenda"}, "protocol: 'agenda' binds the parties"),
        ({"protocol": "two_phase"}, "protocol: 'two_phase' binds the parties"),
        ({"opponents": "negmas:negmas.sao.BoulwareTBNegotiator"}, "decides in Python"),
        ({"rounds": 5, "deadlines": 6}, "deadlines: 6 is later"),
    ],
)
def test_impossible_setting_names_its_cause(options, message):
    with pytest.raises(NegenvError, match=message):
        create_env(1, **options)
