"""What strategies and learners claim, and what the claims change."""

import pytest
import torch

import negenv
from negenv.kernel.arguments import ArgumentType
from negenv.kernel.state import AGENT, OPPONENT
from negenv.spaces.actions.arguments import decode_argument, encode_argument
from negenv.strategies.strategy import compose_strategy
from tests.support import make_discrete_scenario, make_negotiation_state, make_zero_sum_scenario

SCENARIO = make_discrete_scenario([[0, 0.2], [0, 0.5], [0, 0.3]], [[0.6, 0], [0.1, 0], [0.3, 0]])


def list_arguments(agent, opponent="hardliner", scenario=SCENARIO, protocol="argumentation", rounds=6):
    options = {"scenario": scenario, "protocol": protocol, "rounds": rounds, "role": 0, "seat": "first"}
    return [
        move.argument for move in negenv.negotiate(agent, opponent, **options).moves if move.side == AGENT
    ]


def test_priorities_are_named_in_descending_order_of_weight_unless_they_are_decoys():
    first, second, third = (issue.name for issue in SCENARIO.issues)
    strategy = compose_strategy("polynomial", arguments=["priority"])
    expected = [f"{second} matters most to me", f"{third} matters next most to me", ""]
    assert list_arguments(strategy)[:3] == expected
    assert list_arguments(strategy.with_parameters({"decoy": (1, 1)}))[0] == f"{first} matters most to me"


def test_critique_names_the_issue_with_the_greatest_shortfall():
    strategy = compose_strategy("constant", arguments=["critique"]).with_parameters({"level": (1, 1)})
    assert list_arguments(strategy)[:2] == ["", f"Move {SCENARIO.issues[1].name} my way"]


@pytest.mark.parametrize(("agent", "first_round"), [("honest", 11), ("bluffer", 7)])
def test_outside_option_is_claimed_from_the_claimed_reservation_value_on(agent, first_round):
    # The bluffer claims 0.84. The target is 1 − 0.9t³, which is 0.888 in round 6 and 0.806 in round 7.
    arguments = list_arguments(agent, scenario=make_zero_sum_scenario(reservations=(0.1, 0.99)), rounds=11)
    assert arguments.index("I can get this elsewhere") + 1 == first_round


def test_pre_negotiation_sends_arguments_and_no_offers():
    options = {"scenario": SCENARIO, "protocol": "pre_negotiation", "rounds": 4, "role": 0, "seat": "first"}
    transcript = negenv.negotiate("honest", "honest", **options)
    assert str(transcript).splitlines()[1] == f'  1  A  opens  "{SCENARIO.issues[1].name} matters most to me"'
    assert transcript.offers[0] == transcript.moves[2]
    assert transcript.moves[2].round == 1


def test_learner_sends_and_observes_arguments():
    options = {"scenario": SCENARIO, "role": 0, "seat": "first", "rounds": 9, "vary_opponents": False}
    env = negenv.BatchedEnv(1, protocol="argumentation", opponents="honest", **options)
    env.reset(seed=0)
    observation, *_ = env.step(torch.tensor([[-1, -1, -1, 1, -0.25, 1.0]]))  # a false priority
    assert env.episode.state.get_view(OPPONENT).received_arguments.priority_ranks[:, 0].tolist() == [1, 0, 0]
    features = dict(zip(env.observation_names, ((observation[0] + 1) / 2).tolist(), strict=True))
    expected = {"has_priority": 1, "has_critique": 0, "named_issue_weight": 0.2, "named_fraction": 1 / 3}
    assert {name: features[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_encoded_argument_decodes_to_itself():
    preferences = make_negotiation_state(num_envs=200).parties[AGENT].preferences
    entries = torch.rand(2, 200, generator=torch.Generator().manual_seed(0)) * 2 - 1
    argument = decode_argument(preferences, *entries)
    assert set(argument.argument_type.tolist()) == set(ArgumentType)
    assert (argument.issue_index < preferences.has_issue.sum(0)).all()
    torch.testing.assert_close(
        decode_argument(preferences, *encode_argument(preferences, argument)), argument
    )


@pytest.mark.parametrize(("opponent", "has_gain"), [("honest", True), ("sceptic", False)])
def test_bluffing_pays_only_against_a_credulous_party(opponent, has_gain):
    options = {"opponents": opponent, "protocol": "argumentation", "rounds": (6, 12), "split": "validation"}
    _, (lower_bound, _) = negenv.evaluate(["bluffer", "honest"], 256, **options).lead(
        "bluffer", over="honest"
    )
    assert (lower_bound > 0) == has_gain
