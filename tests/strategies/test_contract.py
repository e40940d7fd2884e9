"""What every shipped strategy and registered component must satisfy. New ones are found automatically."""

import numpy as np
import pytest
import torch

import negenv
from negenv import NegenvError
from negenv.kernel import random
from negenv.kernel.requirements import Requirement
from negenv.strategies.batching import strategy_batch
from negenv.strategies.constraints import clip_target
from negenv.strategies.parts import (
    ACCEPTANCE_STRATEGIES,
    BID_SELECTORS,
    CONCESSION_FUNCTIONS,
    OPPONENT_MODELS,
)
from negenv.strategies.strategy import compose_strategy
from negenv.utils import resources
from tests.payoffs import assert_payoffs_match_scenario
from tests.scenarios.samples import SAMPLE_FILES_DIRECTORY
from tests.strategies.helpers import with_constant_parameters
from tests.support import iterate_steps, needs_compiler, sample_actions


def compose_with_model(model):
    """Return a strategy with a component that reads `model`."""
    for name, component in (CONCESSION_FUNCTIONS | BID_SELECTORS).items():
        if component.default_model and component.default_model.family == model.family:
            names = (name,) if name in CONCESSION_FUNCTIONS else ("polynomial", name)
            return compose_strategy(*names, models=[model.name])
    raise AssertionError(f"no component reads the model {model.name}")


SHIPPED_STRATEGIES = {name: negenv.load_agent(name, varied=True) for name in resources.list_files("strategy")}
ALL_STRATEGIES = {
    **SHIPPED_STRATEGIES,
    **{
        f"schedule {name}": compose_strategy(name, table=[0.0] * component.table_size)
        for name, component in CONCESSION_FUNCTIONS.items()
    },
    **{f"generator {name}": compose_strategy("random", name) for name in BID_SELECTORS},
    **{f"rule {name}": compose_strategy("polynomial", rule=name) for name in ACCEPTANCE_STRATEGIES},
    **{f"model {name}": compose_with_model(model) for name, model in OPPONENT_MODELS.items()},
    "echo": with_constant_parameters(compose_strategy("polynomial", rule="three_threshold"), advisory=1),
}
ALL_PREFERENCE_MODELS_SCENARIO = SAMPLE_FILES_DIRECTORY / "every_model.yaml"
UNSUPPORTED_REQUIREMENTS = {
    "cloud_vm": Requirement.NONE,
    "dsl": Requirement.NONE,
    ALL_PREFERENCE_MODELS_SCENARIO: Requirement.LINEAR_PRICE,
    "random": Requirement.PRICE | Requirement.LINEAR_PRICE,
}
ROUNDING_OFFSETS = -2e-6, -5e-7, -2e-7, 2e-7, 5e-7, 2e-6


def make_opponents(scenario, strategies=ALL_STRATEGIES):
    """Return the pool of all `strategies` that can run on `scenario`."""
    return [
        {"name": name, "agent": strategy}
        for name, strategy in strategies.items()
        if not strategy.requirements & UNSUPPORTED_REQUIREMENTS[scenario]
    ]


def collect_observations(env, step_count, action_offset=0.0):
    """Return [steps, B, features] under seeded random actions."""
    rng = np.random.default_rng(0)
    env.reset(seed=0)
    actions = [sample_actions(env, rng) + action_offset for _ in range(step_count)]
    return torch.stack([env.step(action)[0].cpu().clone() for action in actions])


def get_opponent_names(env, mask):
    return set(np.array(env.get_current_opponents())[mask.numpy()].tolist())


@pytest.mark.parametrize(
    "scenario", UNSUPPORTED_REQUIREMENTS, ids=["cloud_vm", "dsl", "every_model", "random"]
)
def test_offers_are_valid_and_meet_the_reservation_value(scenario):
    opponents = make_opponents(scenario)
    episode_count = 40 * len(opponents)
    assert assert_payoffs_match_scenario(scenario, episode_count, opponents=opponents, reservations=(0, 0.45))


@pytest.mark.parametrize("scenario", ["cloud_vm", "random"])
def test_environment_depends_only_on_its_own_key_and_actions(scenario):
    opponents = make_opponents(scenario)
    num_envs = 16 * len(opponents)
    env_indices = torch.arange(num_envs)
    is_shared = env_indices % 2 == 0
    rollouts = []
    for seed in (1, 2):
        env = negenv.BatchedEnv(
            num_envs, compile=False, scenario=scenario, opponents=opponents, rounds=(3, 9)
        )
        keys = torch.where(is_shared, random.make_keys(env_indices, 0), random.make_keys(env_indices, seed))
        env.set_rng_keys(keys)
        env.reset()
        shared_rng = np.random.default_rng(0)
        own_rng = np.random.default_rng(seed)
        actions = [
            np.where(is_shared[:, None], sample_actions(env, shared_rng), sample_actions(env, own_rng))
            for _ in range(12)
        ]
        rollouts.append(torch.stack([env.step(action)[0] for action in actions]))

    # Not bitwise: the environments that reset together form a batch, whose size can affect rounding.
    differs = ~torch.isclose(*rollouts, atol=1e-5).all(2).all(0)
    assert get_opponent_names(env, is_shared) == {opponent["name"] for opponent in opponents}
    assert get_opponent_names(env, differs & is_shared) == set()
    assert differs[~is_shared].all()


@pytest.fixture(scope="module")
def pooled_rollout():
    env = negenv.BatchedEnv(
        272, compile=False, scenario="cloud_vm", opponents=list(SHIPPED_STRATEGIES), rounds=(3, 9)
    )
    observations = collect_observations(env, 10)
    return np.array(env.get_current_opponents()), observations


@pytest.mark.parametrize("name", SHIPPED_STRATEGIES)
def test_strategy_acts_in_a_pool_as_it_does_alone(name, pooled_rollout):
    opponent_names, pooled_observations = pooled_rollout
    mask = opponent_names == name
    env = negenv.BatchedEnv(len(mask), compile=False, scenario="cloud_vm", opponents=name, rounds=(3, 9))
    assert mask.any()
    assert torch.allclose(collect_observations(env, 10)[:, mask], pooled_observations[:, mask], atol=1e-4)


def test_no_strategy_synchronizes_with_its_device():
    env = negenv.BatchedEnv(4, "meta", scenario="cloud_vm", opponents=make_opponents("cloud_vm"))
    env.reset(seed=0)
    assert env.step(torch.zeros(4, 4, device="meta"))[0].is_meta


def find_differing_envs(first, second):
    return ~torch.isclose(first, second, atol=1e-3).all(2).all(0)


def find_ill_conditioned_envs(env, observations, monkeypatch):
    """Return [B] where eager `observations` change if actions and targets change by a rounding error."""
    is_ill_conditioned = torch.zeros(env.num_envs, dtype=torch.bool)
    for offset in ROUNDING_OFFSETS:

        def clip_offset_target(view, target, offset=offset):
            return clip_target(view, target + offset)

        monkeypatch.setattr(strategy_batch, "clip_target", clip_offset_target)
        perturbed = collect_observations(env, len(observations), action_offset=offset)
        is_ill_conditioned |= find_differing_envs(observations, perturbed)
    return is_ill_conditioned


@needs_compiler
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("scenario", ["cloud_vm", "random"])
@pytest.mark.slow
def test_compiled_strategies_match_eager_ones(scenario, device, monkeypatch):
    """Compiled code rounds differently, so an environment may differ only if rounding is shown to matter."""
    options = {
        "scenario": scenario,
        "opponents": make_opponents(scenario, SHIPPED_STRATEGIES),
        "rounds": (3, 15),
    }
    eager_env = negenv.BatchedEnv(4096, compile=False, **options)
    compiled_env = negenv.BatchedEnv(4096, device, compile=True, **options)
    expected = collect_observations(eager_env, 15)
    differs = find_differing_envs(collect_observations(compiled_env, 15), expected)
    assert compiled_env.compiled
    is_ill_conditioned = find_ill_conditioned_envs(eager_env, expected, monkeypatch)
    assert get_opponent_names(eager_env, differs & ~is_ill_conditioned) == set()
    # Ill-conditioning must not excuse a systematic difference.
    opponent_names = np.array(eager_env.get_current_opponents())
    for name in set(opponent_names):
        assert differs.numpy()[opponent_names == name].mean() <= 0.05, name


@pytest.mark.parametrize(
    "name",
    [name for name, strategy in SHIPPED_STRATEGIES.items() if Requirement.PRICE in strategy.requirements],
)
def test_missing_price_issue_is_reported(name):
    message = f"{name}.*one issue with 'price' in its name"
    with pytest.raises(NegenvError, match=message):
        negenv.BatchedEnv(opponents=name)
    with pytest.raises(NegenvError, match=message):
        negenv.evaluate(name)


def test_nonlinear_price_is_reported():
    with pytest.raises(NegenvError, match=r"dsl_provider.*a price range that both parties score"):
        negenv.evaluate("dsl_provider", scenario="cloud_sla")


def test_only_informed_components_receive_opponent_info(monkeypatch):
    received_info = []

    def record_opponent_info(turn, level):
        received_info.append(turn.view.opponent_info)
        return level

    monkeypatch.setitem(vars(CONCESSION_FUNCTIONS["constant"]), "function", record_opponent_info)
    env = negenv.BatchedEnv(16, compile=False, opponents=["hardliner", "utility_gap"])
    next(iterate_steps(env, 1))
    assert set(env.get_current_opponents()) == {"hardliner", "utility_gap"}
    assert set(received_info) == {None}
    informed_names = [name for name, strategy in SHIPPED_STRATEGIES.items() if strategy.is_informed]
    assert informed_names == ["rubinstein", "utility_gap"]
