"""Environments, evaluation and policies under each protocol."""

from pathlib import Path

import numpy as np
import pytest
import torch

import negenv
from negenv import NegenvError
from negenv.agents.policy import Policy
from negenv.agents.policy_files import save_policy
from negenv.kernel.actions import ActionType
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.kernel.state import AGENT, TerminationReason
from negenv.scenarios.issues import decode_offer
from negenv.utils import resources
from tests.scenarios.samples import SAMPLE_FILES_DIRECTORY
from tests.strategies.helpers import run_negotiation
from tests.support import ACTION_MODES, iterate_steps, make_zero_sum_scenario, needs_compiler

MAX_STEP_COUNT = 40
WITHDRAW_TACTIC, LINEAR_TACTIC = 1, 4
UNSUPPORTED_STRATEGIES = {
    "agenda": {"micro", "resource_aware", "reputation", "dsl_customer", "dsl_provider"},
    "dsl": {"micro"},
    "dsl_removal": {"micro"},
}
every_stateful_protocol = pytest.mark.parametrize(
    "protocol", [name for name in PROTOCOLS if name != "alternating"]
)


def sample_cooperative_actions(env, rng):
    """Return random actions from the whole action space, with few withdrawals."""
    actions = np.array([env.single_action_space.sample() for _ in range(env.num_envs)])
    if env.codec.name == "concession":
        return actions * 0.7
    if env.codec.name == "tactic":
        return np.where(actions == WITHDRAW_TACTIC, LINEAR_TACTIC, actions)
    if env.codec.nvec:
        actions[actions[:, 0] == ActionType.WITHDRAW, 0] = ActionType.OFFER
    else:
        actions[:, 0] *= rng.random(env.num_envs) < 0.3
    return actions


def check_agreements(env):
    """Run one episode in each environment, check the agreements against the scenario, and count them."""
    env.reset(seed=0)
    env.single_action_space.seed(0)
    rng = np.random.default_rng(0)
    for _ in range(MAX_STEP_COUNT):
        _, terminated, info = env.step_without_reset(sample_cooperative_actions(env, rng))
        if terminated.all():
            break
    assert terminated.all()

    agreement_indices = np.flatnonzero(info["ending"] == TerminationReason.AGREEMENT).tolist()
    for index in agreement_indices:
        scenario = env.get_scenario(index)
        role = int(info["role"][index])
        agreement = decode_offer(scenario.issues, info["agreement"][index].tolist())
        utilities = np.array(scenario.utilities(agreement))
        assert (utilities > np.array(scenario.reservations) - 1e-4).all()
        assert info["payoffs"][index].tolist() == pytest.approx(utilities[[role, 1 - role]], abs=1e-4)
    return len(agreement_indices)


@every_stateful_protocol
@pytest.mark.parametrize("action", ACTION_MODES)
@pytest.mark.parametrize("has_range_issues", [False, True])
def test_agreements_meet_reservation_values_and_pay_scenario_utility(protocol, action, has_range_issues):
    scenario_options = {"issues": (1, 3)}
    if has_range_issues:
        scenario_options = {"scenario": "dsl" if protocol.startswith("dsl") else "timeslot", "variants": 5}
    env = negenv.BatchedEnv(
        60,
        compile=False,
        protocol=protocol,
        action=action,
        opponents=["conceder", "random", "burst", "naive_bazaar", "threshold", "generalist"],
        rounds=(8, 9) if protocol == "agenda" else (3, 5),
        discounts=1,
        **scenario_options,
    )
    assert check_agreements(env) > 5


@pytest.mark.parametrize("protocol", ["burst", "two_phase"])
def test_agreements_are_valid_with_interaction_terms(protocol):
    options = {"scenario": "cloud_sla", "opponents": ["burst", "conceder"], "rounds": 5, "discounts": 1}
    assert check_agreements(negenv.BatchedEnv(24, compile=False, protocol=protocol, **options)) > 5


@every_stateful_protocol
def test_every_strategy_reaches_valid_agreements_or_raises_with_the_reason(protocol):
    unsupported_names = UNSUPPORTED_STRATEGIES.get(protocol, set())
    options = {"scenario": "dsl", "protocol": protocol, "rounds": 6, "discounts": 1, "compile": False}
    for name in unsupported_names:
        with pytest.raises(NegenvError, match=f"{name}.* (ranks whole outcomes|sets a price)"):
            negenv.BatchedEnv(opponents=name, **options)
    names = sorted(resources.list_files("strategy").keys() - unsupported_names)
    assert check_agreements(negenv.BatchedEnv(8 * len(names), opponents=names, **options)) > 50


def test_agenda_rejects_interaction_terms():
    with pytest.raises(NegenvError, match="coupled terms"):
        negenv.BatchedEnv(scenario=SAMPLE_FILES_DIRECTORY / "every_model.yaml", protocol="agenda")


def test_negmas_negotiator_is_rejected_under_other_protocols():
    with pytest.raises(NegenvError, match=r"alternating offers.*confirm"):
        negenv.evaluate("boulware", protocol="confirm", opponents="negmas:negmas.sao.BoulwareTBNegotiator")


@every_stateful_protocol
@pytest.mark.parametrize("action", ["tactic", "offer"])
def test_action_counts_as_invalid_exactly_if_it_is_masked(protocol, action):
    num_envs, best_level = 200, 4
    env = negenv.BatchedEnv(
        num_envs,
        compile=False,
        protocol=protocol,
        action=action,
        scenario=make_zero_sum_scenario(best_level),
        reservations=(0, 0.2),
        rounds=6,
        opponents="linear",
    )
    rng = np.random.default_rng(0)
    choice_count = env.codec.nvec[0]
    invalid_counts = torch.zeros(num_envs)
    total_masked_count = 0
    env.reset(seed=0)
    for _ in range(10):
        masks = env.action_masks()
        assert torch.equal(masks[:, :choice_count], env.legal_moves()[:, list(env.codec.action_types)])
        choices = torch.from_numpy(rng.integers(choice_count, size=num_envs))
        is_masked = ~masks[torch.arange(num_envs), choices] & env.episode.state.is_turn_of(AGENT)
        actions = choices
        if action == "offer":
            actions = torch.stack([choices, torch.full_like(choices, best_level)], dim=1)
        _, _, terminated, info = env.step(actions)
        assert torch.equal(info["corrections"], (invalid_counts + is_masked).int())
        invalid_counts = info["corrections"] * ~terminated
        total_masked_count += is_masked.sum()
    assert total_masked_count > 20


@every_stateful_protocol
def test_tournament_ranks_conceder_last(protocol):
    agents = ["generalist", "boulware", "conceder"]
    results = negenv.tournament(agents, 24, protocol=protocol, issues=(1, 4), rounds=(8, 10))
    assert results.ranking[-1]["agent"] == "conceder"


@every_stateful_protocol
def test_step_reads_no_tensor_values_on_the_host(protocol):
    env = negenv.BatchedEnv(4, "meta", protocol=protocol, scenario="dsl", opponents=["burst", "linear"])
    env.reset(seed=0)
    observation, *_ = env.step(torch.zeros(4, env.codec.output_count, device="meta"))
    assert observation.is_meta


def test_confirmation_does_not_change_utilities_between_strategies():
    alternating, confirm = (
        negenv.evaluate("tuned", 60, protocol=name, rounds=(5, 15)).scores["tuned"].utility
        for name in ("alternating", "confirm")
    )
    assert np.allclose(alternating, confirm, atol=1e-6)


def test_saved_policy_keeps_its_extra_action_types_and_runs_under_other_protocols():
    codec = negenv.BatchedEnv(protocol="ws_agreement", observe_market=True).codec
    save_policy(Policy.constant(codec, [0, 0, -1, 1, -1]), Path("always_rejects"))
    transcript = run_negotiation("always_rejects", "hardliner", protocol="dsl", rounds=2)
    assert [move.verb for move in transcript.moves] == ["offers", "rejects"] * 2
    assert len(run_negotiation("always_rejects", "hardliner", rounds=2).offers) == 4


@needs_compiler
@every_stateful_protocol
@pytest.mark.slow
def test_compiled_observations_match_eager(protocol):
    options = {"protocol": protocol, "issues": (1, 3), "rounds": (6, 12), "opponents": "linear"}
    compiled_env = negenv.BatchedEnv(200, compile=True, **options)
    eager_env = negenv.BatchedEnv(200, compile=False, **options)
    steps = zip(iterate_steps(compiled_env, 25), iterate_steps(eager_env, 25), strict=True)
    is_close = [torch.isclose(compiled[0], eager[0], atol=1e-4).all(1) for compiled, eager in steps]
    assert compiled_env.compiled
    # Rounding can change an offer at a tie, and that environment then diverges.
    assert torch.stack(is_close).all(0).float().mean() > 0.97
