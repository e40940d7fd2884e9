"""`TwoPartyBatchedEnv`."""

import pytest
import torch

import negenv
from negenv.agents.networks import MlpActor
from negenv.agents.policy import Policy
from tests.support import make_discrete_scenario


def test_worked_negotiation():
    scenario = make_discrete_scenario([[0, 0.6, 1]], [[1, 0.3, 0]], reservations=(0.1, 0.2))
    env = negenv.TwoPartyBatchedEnv(2, scenario=scenario, action="offer", rounds=3, private_deadline_chance=0)
    env.reset(seed=0, options={"seat": ["first", "second"]})
    assert env.current_role.tolist() == [0, 1]
    assert not env.action_masks()[:, 1].any()
    _, rewards, terminated, _ = env.step([[0, 1], [0, 2]])  # The second offer is below its reservation value.
    assert (env.current_role.tolist(), rewards.any(), terminated.any()) == ([1, 0], False, False)
    _, rewards, terminated, info = env.step([[1, 0], [2, 0]])
    torch.testing.assert_close(rewards, torch.tensor([[0.6, 0.3], [0.1, 0.2]]))
    assert terminated.all()
    assert torch.equal(info["payoffs"], rewards)
    assert info["corrections"].tolist() == [[0, 0], [0, 1]]
    assert info["moves_first"].tolist() == [[True, False], [False, True]]


def make_history_policy():
    codec = negenv.BatchedEnv(observation=["default", "history"]).codec
    weight = 0.1 * torch.randn(4, codec.feature_count, generator=torch.Generator().manual_seed(0))
    return Policy(codec, MlpActor({"0.weight": weight, "0.bias": torch.tensor([-0.2, 0, -1, 0.5])}))


@pytest.mark.parametrize("protocol", ["alternating", "burst"])
@pytest.mark.parametrize("is_hosted", [False, True])
def test_two_policies_get_what_they_get_in_a_one_party_env(protocol, is_hosted):
    """An opponent's history is never reset with the episode, so this also checks that it clears itself."""
    policy = make_history_policy()
    policies = negenv.load_agent("generalist"), policy.to_model_agent() if is_hosted else policy
    options = {"rounds": (3, 9), "protocol": protocol}
    one_party_env = negenv.BatchedEnv(24, opponents=policies[1], role=0, **options)
    two_party_env = negenv.TwoPartyBatchedEnv(24, observation=["default", "history"], **options)

    def collect_payoffs(env, select_actions, step_count):
        payoffs = [[] for _ in range(env.num_envs)]
        observation = env.reset(seed=0)
        for _ in range(step_count):
            observation, _, terminated, info = env.step(select_actions(observation))
            for index in terminated.nonzero()[:, 0]:
                payoffs[index].append(info["payoffs"][index])
        return torch.stack([torch.stack(episodes[:2]) for episodes in payoffs])

    def act_by_role(observation):
        first, second = policies[0].predict(observation["default"]), policies[1].predict(observation)
        return torch.where(two_party_env.current_role[:, None] == 0, first, second)

    expected = collect_payoffs(one_party_env, policies[0].predict, 18)
    torch.testing.assert_close(collect_payoffs(two_party_env, act_by_role, 36), expected)


def test_observations_have_the_declared_structure():
    env = negenv.TwoPartyBatchedEnv(3, observation=["default", "history"], protocol="confirm")
    env.reset(seed=0)
    observation, _, _, info = env.step(torch.zeros(3, 5))
    for groups in (observation, info["terminal_observation"]):
        assert {key: value[0].numpy() for key, value in groups.items()} in env.single_observation_space


def test_options_about_opponents_are_rejected():
    with pytest.raises(negenv.NegenvError, match="opponents: this does not apply"):
        negenv.TwoPartyBatchedEnv(opponents="linear")
    with pytest.raises(negenv.NegenvError, match="unsupported reset option 'opponent'"):
        negenv.TwoPartyBatchedEnv().reset(options={"opponent": 0})
