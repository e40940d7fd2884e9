"""`make_agent` on SB3 models: the agent must make the moves that the model makes through its own wrappers."""

import cloudpickle
import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.logger import configure
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

import negenv
from tests.support import ENV_ID

sb3_contrib = pytest.importorskip("sb3_contrib")

EPISODE = {
    "scenario": "price_only",
    "role": 0,
    "rounds": 10,
    "private_deadline_chance": 0,
    "vary_opponents": False,
}


class SineExtractor(BaseFeaturesExtractor):
    def __init__(self, observation_space):
        super().__init__(observation_space, int(np.prod(observation_space.shape)))

    def forward(self, observations):
        return (3 * observations.flatten(1)).sin()


class LoggingWrapper(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward - 1, *rest


class NegatingWrapper(gymnasium.Wrapper):
    def step(self, action):
        observation, *rest = super().step(action)
        return -observation, *rest


def make_batched(options, **interface):
    return negenv.make_sb3_env(1, **options, **interface)


def make_wrapped(options, wrap, **interface):
    return DummyVecEnv([lambda: wrap(gymnasium.make(ENV_ID, **options, **interface))])


def stack_and_rescale(env):
    env = wrappers.TransformObservation(LoggingWrapper(env), np.square, env.observation_space)
    return wrappers.RescaleAction(wrappers.FrameStackObservation(env, 3), np.float32(-3), np.float32(1.5))


CASES = {
    "normalized frame stack": lambda options: PPO(
        "MlpPolicy", VecNormalize(VecFrameStack(make_batched(options), 3), clip_obs=2)
    ),
    "stacked dict": lambda options: PPO(
        "MultiInputPolicy", VecFrameStack(make_batched(options, observation=["default", "history"]), 2)
    ),
    "extractor": lambda options: SAC(
        "MlpPolicy",
        make_batched(options, observation="history"),
        buffer_size=1,
        policy_kwargs={"features_extractor_class": SineExtractor},
    ),
    "gymnasium wrappers": lambda options: PPO("MlpPolicy", make_wrapped(options, stack_and_rescale)),
    "two LSTM layers": lambda options: sb3_contrib.RecurrentPPO(
        "MlpLstmPolicy", make_batched(options), policy_kwargs={"n_lstm_layers": 2, "lstm_hidden_size": 8}
    ),
    "masks": lambda options: sb3_contrib.MaskablePPO("MlpPolicy", make_batched(options, action="tactic")),
}


def build_model(case, seat):
    options = EPISODE | {"seat": seat, "opponents": "boulware", "offers_in_info": True}
    torch.manual_seed(1)
    model = CASES[case](options)
    actor = getattr(model.policy, "action_net", None) or model.policy.actor.mu
    with (
        torch.no_grad()
    ):  # So that the offers depend visibly on the observations, and do not end the episode.
        if case == "masks":
            actor.weight.normal_(std=0.5)
            actor.bias[:] = torch.tensor([-99.0, -99, -99, 0, 0, -99, -99])
        else:
            actor.weight.normal_(std=0.7 / actor.in_features**0.5)
            actor.bias[:] = torch.tensor([-0.3, -2, -3, 0])
    if normalizer := model.get_vec_normalize_env():
        normalizer.obs_rms.update(
            np.random.default_rng(0).normal(0.2, 0.5, (9, *normalizer.observation_space.shape))
        )
        normalizer.training = False
    return model


@pytest.mark.parametrize("seat", ["first", "second"])
@pytest.mark.parametrize("case", CASES)
def test_agent_makes_the_models_own_moves(case, seat):
    model = build_model(case, seat)
    env = model.get_env()
    observations, state, dones, expected = env.reset(), None, np.ones(1, dtype=bool), []
    while not expected or not dones[0]:
        masks = {"action_masks": env.action_masks()} if case == "masks" else {}
        actions, state = model.predict(observations, state, dones, deterministic=True, **masks)
        observations, _, dones, (info,) = env.step(actions)
        expected += [] if dones[0] else [info["offer"]["Price"]]
    assert len(set(expected)) >= 3

    transcript = negenv.negotiate(negenv.make_agent(model), "boulware", seat=seat, **EPISODE)
    prices = [entry.offer["Price"] for entry in transcript.offers if entry.side == 0]
    assert prices[: len(expected)] == pytest.approx(expected, rel=1e-5)
    assert transcript.payoffs == pytest.approx(info["payoffs"], abs=1e-5)


def test_recurrent_agent_is_independent_of_the_batch_and_of_earlier_episodes():
    agent = negenv.make_agent(build_model("two LSTM layers", "first"))
    options = {"rounds": (3, 12), "opponents": ["linear", "conceder"], "yardsticks": False}
    large, small = (negenv.evaluate(agent, 130, batch_size=size, **options) for size in (512, 64))
    np.testing.assert_allclose(
        large.scores["RecurrentPPO"].utility, small.scores["RecurrentPPO"].utility, atol=1e-4
    )
    env = negenv.BatchedEnv(1, opponents=agent, seat="second", **EPISODE)
    env.reset(seed=0)
    steps = [env.step(torch.zeros(1, 4)) for _ in range(20)]
    first_payoff, second_payoff, *_ = (reward.item() for _, reward, terminated, _ in steps if terminated)
    assert first_payoff == second_payoff


def test_loaded_model_takes_its_interface_from_options():
    model = DQN("MlpPolicy", negenv.make_sb3_env(1, action="tactic", observation="history"), buffer_size=1)
    model.save("model")
    expected = negenv.negotiate(negenv.make_agent(model), "linear").moves
    assert (
        negenv.negotiate(negenv.make_agent(DQN.load("model"), observation="history"), "linear").moves
        == expected
    )
    with pytest.raises(
        negenv.NegenvError,
        match=r"the model's observations are Box.*\(8, 13\).* but the environment's are Box.*\(36,\)",
    ):
        negenv.make_agent(DQN.load("model"))


def test_loaded_model_without_its_statistics_is_refused():
    env = VecNormalize(negenv.make_sb3_env(2, opponents="linear"))
    PPO("MlpPolicy", env, n_steps=2, batch_size=4, n_epochs=1).learn(4).save("model")
    with pytest.raises(negenv.NegenvError, match="trained with VecNormalize"):
        negenv.make_agent(PPO.load("model"))
    assert negenv.make_agent(PPO.load("model"), env).provenance.was_trained_against(
        negenv.load_agent("linear")
    )


def test_wrapper_that_cannot_be_reproduced_is_refused():
    with pytest.raises(negenv.NegenvError, match="the wrapper NegatingWrapper changes the observations"):
        negenv.make_agent(PPO("MlpPolicy", make_wrapped({}, NegatingWrapper)))


def test_agent_can_be_sent_to_a_worker_process():
    model = build_model("normalized frame stack", "first")
    model.set_logger(configure("log", ["csv"]))
    agent = negenv.make_agent(model)
    copied_agent = cloudpickle.loads(cloudpickle.dumps(agent))
    assert (
        negenv.negotiate(copied_agent, "linear", **EPISODE).moves
        == negenv.negotiate(agent, "linear", **EPISODE).moves
    )
    assert model.get_env() is not None
