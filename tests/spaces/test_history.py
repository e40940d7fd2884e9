"""The `observation` option: the history of offers, lists of groups, and the features' names."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv

import negenv
import tests.plugins  # noqa: F401
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.spaces.observations.registry import FEATURE_GROUPS
from tests.support import ENV_ID, iterate_steps, make_discrete_scenario, sample_actions

SCENARIO = make_discrete_scenario([[0, 0.2, 0.6], [0, 0.4]], [[0.5, 0.3, 0], [0.5, 0]])


def make_env(**options):
    defaults = {"scenario": SCENARIO, "opponents": "hardliner", "action": "offer", "role": 0, "rounds": 5}
    return gymnasium.make(ENV_ID, private_deadline_chance=0, **defaults | options)


@pytest.mark.parametrize(("seat", "received_times"), [("first", [0, 0.25]), ("second", [0.25, 0.5])])
def test_history_has_the_worked_values(seat, received_times):
    env = make_env(observation="history", history_length=6, seat=seat)
    names = env.unwrapped.observation_names
    assert names == ("mask", "is_own", "time", "utility", "opponent_utility", "issue_0", "issue_1")
    env.reset(seed=0)
    env.step([0, 2, 1])
    history, *_ = env.step([0, 1, 1])
    expected = [
        [0, 0, 0, 0, 0, 0],
        [1, 0, 0, 0, 0, 0] if seat == "second" else [0] * 6,  # the hardliner's opening offer
        [1, 1, 0, 1, 1, 1],
        [1, 0, received_times[0], 0, 0, 0],
        [1, 1, 0.25, 0.6, 0.5, 1],
        [1, 0, received_times[1], 0, 0, 0],
    ]
    np.testing.assert_allclose(
        np.delete(history, names.index("opponent_utility"), axis=1), expected, atol=1e-6
    )
    own_estimate, received_estimate = history[-2:, names.index("opponent_utility")]
    assert 0 < own_estimate < received_estimate == pytest.approx(1)


@pytest.mark.parametrize("length", [1, 2, 5, 30])
def test_history_equals_the_end_of_the_transcript(length):
    env = negenv.make_sb3_env(
        6, observation="history", history_length=length, rounds=(3, 12), render_mode="ansi"
    )
    env.seed(0)
    histories, rng = env.reset(), np.random.default_rng(0)
    for _ in range(20):
        for history, transcript in zip(histories, env._recorder._transcripts.values(), strict=True):
            expected = [(1, entry.side == 0, entry.utilities[0]) for entry in transcript.offers[-length:]]
            expected = [(0, 0, 0)] * (length - len(expected)) + expected
            np.testing.assert_allclose(history[:, [0, 1, 3]], expected, atol=1e-5)
        histories, *_ = env.step(sample_actions(env.batched_env, rng))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_dict_holds_what_each_group_gives_alone(protocol):
    groups = ["history", "pressure", "default", "market"]
    options = {"scenario": "dsl", "protocol": protocol, "opponents": "linear", "rounds": 10}
    env = negenv.BatchedEnv(4, observation=groups, **options)
    steps = list(iterate_steps(env, 5))
    for group in ("history", "default"):
        single_env = negenv.BatchedEnv(4, observation=group, **options)
        for (observation, *_), (expected, *_) in zip(steps, iterate_steps(single_env, 5), strict=True):
            assert torch.equal(observation[group], expected)
    for observation, *_ in steps:
        assert {key: value[0].numpy() for key, value in observation.items()} in env.single_observation_space
    assert {key: len(names) for key, names in env.observation_names.items()} == {
        key: space.shape[-1] for key, space in env.single_observation_space.items()
    }


@pytest.mark.parametrize("observation", ["history", ["default", "history"]])
def test_adapters_agree_with_stock_vector_envs(observation):
    options = {"observation": observation, "rounds": 3, "opponents": "linear", "offers_in_info": True}
    check_env(gymnasium.make(ENV_ID, **options).unwrapped, skip_render_check=True)
    actions = np.zeros((3, 4), np.float32)
    same_step = {"autoreset_mode": "SameStep"}
    vector_env = gymnasium.make_vec(ENV_ID, 3, **options, **same_step)
    stock_env = gymnasium.make_vec(ENV_ID, 3, "sync", vector_kwargs=same_step, **options)
    torch.testing.assert_close(vector_env.reset(seed=0)[0], stock_env.reset(seed=0)[0])
    sb3_envs = negenv.make_sb3_env(3, **options), DummyVecEnv([lambda: gymnasium.make(ENV_ID, **options)] * 3)
    for env in sb3_envs:
        env.seed(0)
        env.reset()
    for _ in range(4):
        (actual, *_, info), (expected, *_, expected_info) = vector_env.step(actions), stock_env.step(actions)
        torch.testing.assert_close(actual, expected)
        assert info["opponent_offer"].tolist() == expected_info["opponent_offer"].tolist()
        for index in np.flatnonzero(info.get("_final_obs", [])):
            torch.testing.assert_close(info["final_obs"][index], expected_info["final_obs"][index])
        (actual, *_, infos), (expected, *_, expected_infos) = (env.step(actions) for env in sb3_envs)
        torch.testing.assert_close(actual, expected)
        torch.testing.assert_close(
            *(
                [info.get("terminal_observation") for info in step_infos]
                for step_infos in (infos, expected_infos)
            )
        )


def test_offer_mode_names_each_value_feature():
    env = make_env(seat="second")
    features = dict(zip(env.unwrapped.observation_names, (env.reset(seed=0)[0] + 1) / 2, strict=True))
    assert features["issue_0/value_1/sqrt_utility_loss"] == pytest.approx(0.4**0.5)
    assert features["issue_1/value_2/is_available"] == 0
    assert features["issue_1/value_0/latest_offer_similarity"] == 1
    assert features["moves_first"] == 0


def test_info_has_the_latest_offers():
    env = make_env(seat="second", offers_in_info=True)
    assert env.reset(seed=0)[1] == {"offer": None, "opponent_offer": {"i0": 0, "i1": 0}}
    assert env.step([0, 1, 1])[4] == {"offer": {"i0": 1, "i1": 1}, "opponent_offer": {"i0": 0, "i1": 0}}
    batch = negenv.BatchedEnv(
        scenario=SCENARIO, opponents="hardliner", action="offer", role=0, offers_in_info=True
    )
    batch.reset(seed=0)
    assert batch.step([[0, 2, 1]])[3]["offer"].tolist() == [[2, 1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observation": "histroy"}, "unknown observation group 'histroy'. Did you mean 'history'"),
        ({"observation": []}, "observation: expected the name"),
        ({"observation": ["history", "history"]}, "listed twice"),
        ({"history_length": 4}, "history_length: it applies to the observation group 'history'"),
        (
            {"observation": "history", "history_length": 10**6},
            "history_length: should be less than or equal to 1024",
        ),
        ({"observation": "history", "observe_market": True}, "List 'market'"),
    ],
)
def test_invalid_observation_option_is_rejected(options, message):
    with pytest.raises(negenv.NegenvError, match=message):
        negenv.BatchedEnv(**options)


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda view: [view.time, view.time], "group 'faulty' should return 1 tensors"),
        (
            lambda view: [view.time[:1]],
            r"feature 'x' of the observation group 'faulty' should be a tensor of shape \(3,\)",
        ),
        (lambda view: [view.time / view.time], "feature 'x' of the observation group 'faulty' is NaN"),
    ],
)
def test_faulty_observation_group_is_named(compute, message):
    @negenv.register_observation(["x"])
    def faulty(view):
        return compute(view)

    try:
        with pytest.raises(negenv.NegenvError, match=message):
            negenv.BatchedEnv(3, observation="faulty").reset(seed=0)
    finally:
        del FEATURE_GROUPS["faulty"], FEATURE_GROUPS.definitions["faulty"]
