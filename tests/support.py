"""Small scenarios, scripted negotiations and actions that several tests share."""

import time
from pathlib import Path

import numpy as np
import pytest
import torch

from negenv.agents.networks import MlpActor
from negenv.agents.policy import Policy
from negenv.compiler.settings import can_compile
from negenv.config.env import EnvConfig
from negenv.kernel import random
from negenv.kernel.actions import Action, ActionType
from negenv.kernel.requirements import Requirement
from negenv.kernel.step import apply_action
from negenv.scenarios.issues import DiscreteIssue, RangeIssue
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.value_functions import LookupTable, PiecewiseFunction
from negenv.simulation.sampler import EpisodeSampler
from negenv.spaces.actions.target import ConcessionCodec
from negenv.strategies.batching.pool import NegotiatorPool, PoolEntry
from negenv.strategies.strategy import compose_strategy

REPOSITORY_ROOT = Path(__file__).parents[1]
PUBLIC_SCENARIOS = REPOSITORY_ROOT.parent / "shared" / "scenarios"
ENV_ID = "negenv/Negotiation-v0"
ACTION_MODES = ["concession", "tactic", "offer"]
DEFAULT_POOL = [opponent.agent for opponent in EnvConfig().opponents]
REFERENCE_STRATEGIES = [
    *("boulware", "linear", "conceder", "hardliner", "tit_for_tat", "flip_flop", "behavioral_learning"),
    *("random", "stonewall"),
]

needs_compiler = pytest.mark.skipif(not can_compile("cpu"), reason="there is no C++ compiler")
needs_public_scenarios = pytest.mark.skipif(not PUBLIC_SCENARIOS.is_dir(), reason="no public scenarios here")


def make_zero_sum_scenario(step_count=None, reservations=(0, 0), discounts=(1, 1)):
    """Return a scenario with one issue, the first party's share. Without `step_count` it is continuous."""
    max_value = step_count or 1
    issue = RangeIssue("share", 0, max_value, 1 if step_count else None)
    first = Profile("first", (PiecewiseFunction((0, max_value), (0, 1)),), reservations[0], discounts[0])
    second = Profile("second", (PiecewiseFunction((0, max_value), (1, 0)),), reservations[1], discounts[1])
    return Scenario("pie", (issue,), (first, second))


def make_discrete_scenario(first_scores, second_scores, reservations=(0, 0)):
    """Return a scenario with listed values. Each party has one list of scores for each issue."""
    issues = tuple(
        DiscreteIssue(f"i{index}", tuple(range(len(scores)))) for index, scores in enumerate(first_scores)
    )
    profiles = [
        Profile(name, tuple(LookupTable(tuple(scores)) for scores in tables), reservation)
        for name, tables, reservation in zip("AB", (first_scores, second_scores), reservations, strict=True)
    ]
    return Scenario("tables", issues, tuple(profiles))


def make_negotiation_state(scenario="random", num_envs=1, requirements=Requirement.NONE, **options):
    """Return initial states. By default, party 0 has the first role and moves first."""
    options = {"role": 0, "seat": "first", "private_deadline_chance": 0, "rounds": 20, **options}
    config = EnvConfig.parse({"scenario": scenario, "opponents": "linear", **options}).resolve()
    sampler = EpisodeSampler.from_source(config.scenarios, config.episode, torch.device("cpu"), requirements)
    env_indices = torch.arange(num_envs)
    return sampler.sample(random.make_keys(env_indices, "test"), env_indices.float()).state


def apply_actions(state, *actions):
    """Each action is an action type's name, the level to offer, or a list with a level for each issue."""
    for action in actions:
        action_type, levels = ActionType.OFFER, action
        if isinstance(action, str):
            action_type, levels = ActionType.NAMES.index(action), 0
        party_index = int(state.current_party[0])
        party = state.parties[party_index]
        offer = torch.tensor(levels, dtype=torch.float32).view(-1, 1).expand_as(party.offers.latest)
        utility = party.preferences.compute_utility(offer)
        state = apply_action(
            state, party_index, Action(torch.full_like(utility, action_type), offer, utility)
        )
    return state


def sample_actions(env, rng):
    """Return random actions for a `BatchedEnv`. They rarely accept or withdraw, so that episodes are long."""
    space, num_envs = env.single_action_space, env.num_envs
    if env.codec.name == "tactic":
        return rng.choice(7, num_envs, p=[0.06, 0.02, 0.4, 0.2, 0.2, 0.1, 0.02])
    if env.codec.nvec:
        actions = rng.integers(space.nvec, size=(num_envs, len(space.nvec)))
        actions[:, 0] = rng.choice(3, num_envs, p=[0.92, 0.06, 0.02])
        return actions
    actions = rng.uniform(-1, 1, (num_envs, *space.shape)).astype(np.float32)
    if env.codec.name == "concession":
        actions[:, :4] = actions[:, :4] * np.float32([0.6, 1, 0.6, 1]) - np.float32([0.4, 0, 0.2, 0])
        return actions
    actions[:, 0] *= 0.55
    return actions


def get_selected_offer(generator, state, target_utility, **parameters):
    """Return party 0's offer from the bid selector `generator`, at a constant target utility."""
    ranges = {name: (value, value) for name, value in {"level": target_utility, **parameters}.items()}
    strategy = compose_strategy("constant", generator, "last_turn").with_parameters(ranges)
    pool = NegotiatorPool([PoolEntry("agent", strategy)], len(state.env_index))
    view = state.get_view(0)
    memory = pool.init_memory(view)
    if not view.received.offer_count.any():
        return pool.make_opening_offer(memory, view).offer
    _, action = pool.act(memory, view)
    return action.offer


def wait_until(condition, timeout_seconds=600):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"the condition was still false after {timeout_seconds} s"
        time.sleep(0.1)


def iterate_steps(env, step_count, seed=0):
    """Reset a `BatchedEnv`, and yield the result of each step under `sample_actions`."""
    rng = np.random.default_rng(seed)
    env.reset(seed=seed)
    for _ in range(step_count):
        yield env.step(sample_actions(env, rng))


def record_calls(monkeypatch, owner, function_name):
    """Return a list that receives the positional arguments of each call. The function still runs."""
    calls = []
    function = getattr(owner, function_name)

    def record_call(*args, **kwargs):
        calls.append(args)
        return function(*args, **kwargs)

    monkeypatch.setattr(owner, function_name, record_call)
    return calls


def make_random_policy():
    """Return an untrained policy whose action depends on every observation feature."""
    codec, generator = ConcessionCodec(), torch.Generator().manual_seed(0)
    shapes = {"0.weight": (16, codec.feature_count), "0.bias": (16,), "1.weight": (4, 16), "1.bias": (4,)}
    weights = {name: 0.15 * torch.randn(shape, generator=generator) for name, shape in shapes.items()}
    return Policy(codec, MlpActor(weights | {"1.bias": torch.tensor([-0.2, 0, -0.5, 0.5])}))
