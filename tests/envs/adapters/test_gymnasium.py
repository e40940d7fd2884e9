import json
import pickle
import warnings
from contextlib import nullcontext
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers

import negenv
from negenv import NegenvError
from negenv.compiler import adaptive
from negenv.compiler.inductor import build
from negenv.scenarios.issues import DiscreteIssue
from tests.envs.adapters.torch_settings import TORCH_SETTINGS
from tests.support import ACTION_MODES, ENV_ID, make_discrete_scenario, needs_compiler

CONCEDE_LINEARLY = np.float32([0, 0, -1, 1])
ACCEPT, WITHDRAW = 0, 1  # in the tactic mode
ACCEPTABLE_OPENING = {
    "action": "tactic",
    "opponents": "hardliner",
    "seat": "second",
    "reservations": 0,
    "compile": False,
}


def run_episode(env, seed=None):
    steps = [env.reset(seed=seed)]
    while len(steps) == 1 or not steps[-1][2]:
        steps.append(env.step(CONCEDE_LINEARLY))
    return steps


@pytest.mark.parametrize("scenario", ["random", "cloud_vm"])
@pytest.mark.parametrize("action", ACTION_MODES)
def test_check_env(action, scenario):
    with warnings.catch_warnings(action="error"):
        check_env(gymnasium.make(ENV_ID, action=action, scenario=scenario).unwrapped)


def test_action_spaces():
    spaces = [gymnasium.make(ENV_ID, action=action).action_space for action in ACTION_MODES]
    assert [type(space).__name__ for space in spaces] == ["Box", "Discrete", "MultiDiscrete"]
    assert gymnasium.make(ENV_ID, action="offer", scenario="cloud_vm").action_space.shape == (6,)


def test_deadline_terminates_and_returns_builtin_types():
    env = gymnasium.make(ENV_ID, opponents="hardliner", rounds=3, reservations=0.9, discounts=1, seat="first")
    _, reward, terminated, truncated, info = run_episode(env, seed=0)[-1]
    assert (type(reward), terminated, truncated) == (float, True, False)
    assert (info["ending"], info["agreement"], info["payoffs"]) == (
        "timeout",
        None,
        pytest.approx((0.9, 0.9)),
    )
    assert json.loads(json.dumps(info))["opponent"] == "hardliner"
    assert env.spec.max_episode_steps is None
    assert "torch" not in env.metadata
    with pytest.raises(NegenvError, match="reset"):
        env.step(CONCEDE_LINEARLY)


def test_agreement_and_rendering_use_decoded_issue_values():
    env = gymnasium.make(
        ENV_ID, scenario="cloud_vm", opponents="linear", role=0, discounts=1, render_mode="ansi"
    )
    info = run_episode(env, seed=0)[-1][4]
    assert negenv.load_scenario("cloud_vm").utilities(info["agreement"]) == pytest.approx(
        info["payoffs"], abs=1e-6
    )
    heading, *offers, ending = env.render().splitlines()
    assert "consumer (agent) and provider (linear)" in heading
    assert f"USD/month, vCPUs {info['agreement']['vCPUs']}, RAM {info['agreement']['RAM']} GB" in offers[-1]
    assert ending.startswith("Deal: ")
    assert f"consumer {info['payoffs'][0]:.3f}" in ending


def test_each_step_returns_new_arrays_and_infos():
    steps = run_episode(gymnasium.make(ENV_ID, opponents="hardliner", rounds=6), seed=0)
    assert len({step[0].tobytes() for step in steps}) == len({id(step[-1]) for step in steps}) == len(steps)


def test_rng_key_derives_from_np_random():
    first, second = gymnasium.make(ENV_ID).unwrapped, gymnasium.make(ENV_ID).unwrapped
    second.np_random = np.random.default_rng(5)
    assert np.array_equal(first.reset(seed=5)[0], second.reset()[0])
    assert np.array_equal(first.reset()[0], second.reset()[0])


@needs_compiler
@pytest.mark.slow
@pytest.mark.usefixtures("auto_compilation")
def test_switching_to_compiled_code_mid_episode_preserves_observations(monkeypatch):
    run_episode(gymnasium.make(ENV_ID, opponents="boulware", compile=True), 0)  # Fills the cache.
    monkeypatch.setattr(build, "has_entries", lambda group: False)
    monkeypatch.setattr(adaptive, "DEFAULT_EAGER_CALL_COUNT", 3)
    auto, eager = (gymnasium.make(ENV_ID, opponents="boulware", compile=choice) for choice in ("auto", False))
    for seed in (0, None, None):
        for outputs, expected_outputs in zip(run_episode(auto, seed), run_episode(eager, seed), strict=True):
            assert np.allclose(outputs[0], expected_outputs[0], atol=1e-5)
    assert auto.unwrapped.batched_env.compiled


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("action", ["concession", "tactic"])
def test_native_vector_env_equals_sync_vector_env(action, mode):
    options = {"action": action, "rounds": (2, 6)}
    native = gymnasium.make_vec(ENV_ID, 4, autoreset_mode=mode, **options)
    reference = gymnasium.make_vec(ENV_ID, 4, "sync", {"autoreset_mode": mode}, **options)
    assert np.allclose(native.reset(seed=7)[0], reference.reset(seed=7)[0], atol=1e-6)
    reference.action_space.seed(0)
    for _ in range(20):
        actions = reference.action_space.sample()
        *outputs, info = native.step(actions)
        *expected_outputs, expected_info = reference.step(actions)
        assert all(
            np.allclose(actual, expected, atol=1e-6) and actual.dtype == expected.dtype
            for actual, expected in zip(outputs, expected_outputs, strict=True)
        )
        assert info.keys() == expected_info.keys()
        info = info.get("final_info", info)
        expected_info = expected_info.get("final_info", expected_info)
        for key in expected_info.keys() & {"ending", "_ending", "opponent", "rounds", "_agreement"}:
            assert info[key].tolist() == expected_info[key].tolist()


def test_native_vector_env_supports_gymnasium_wrappers():
    env = gymnasium.make_vec(ENV_ID, 8, rounds=3)
    assert type(env).__name__ == "NegotiationVectorEnv"
    assert env.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    env = wrappers.DictInfoToList(wrappers.RecordEpisodeStatistics(wrappers.NormalizeObservation(env)))
    env.reset(seed=0)
    terminal_infos = [
        info for _ in range(4) for info in env.step(np.tile(CONCEDE_LINEARLY, (8, 1)))[4] if info
    ]
    assert len(terminal_infos) >= 8
    assert all(info["episode"]["r"] == pytest.approx(info["payoffs"][0]) for info in terminal_infos)


def test_rgb_frames_change_with_offers_and_tile_in_sb3():
    options = {"scenario": "dsl", "render_mode": "rgb_array"}
    env, sb3_env = gymnasium.make(ENV_ID, **options), negenv.make_sb3_env(2, **options)
    env.reset(seed=0)
    before = env.render()
    env.step([0, 0, 0, 1])
    assert (before.dtype, before.shape) == (np.uint8, (544, 520, 3))
    assert (env.render() != before).any()
    sb3_env.reset()
    assert sb3_env.render().shape == (2 * 544, 520, 3)


def make_mixed_type_scenario():
    """The hardliner opens with 2 as party A, and with 2.5 as party B."""
    scenario = make_discrete_scenario([[1, 0.5], [0, 0.1]], [[0.5, 1], [0, 0.1]])
    return replace(scenario, issues=(DiscreteIssue("size", (2, 2.5)), DiscreteIssue("tier", ("low", "high"))))


def test_terminal_info_passes_through_json_pickle_and_numpy_to_torch():
    env = gymnasium.make(ENV_ID, scenario=make_mixed_type_scenario(), role=0, **ACCEPTABLE_OPENING)
    env.reset(seed=0)
    info = env.step(ACCEPT)[4]
    assert json.loads(json.dumps(info))["agreement"] == {"size": 2.5, "tier": "high"}
    assert pickle.loads(pickle.dumps(info)) == info

    env = gymnasium.wrappers.NumpyToTorch(gymnasium.wrappers.RecordEpisodeStatistics(env))
    for action, ending, agreement in [(ACCEPT, "deal", info["agreement"]), (WITHDRAW, "withdrawal", None)]:
        env.reset(seed=0)
        converted = env.step(torch.tensor(action))[4]
        assert (converted["ending"], converted["opponent"]) == (ending, "hardliner")
        assert converted["agreement"] == agreement
        assert torch.is_tensor(converted["rounds"])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "make_vector_env",
    [
        gymnasium.vector.SyncVectorEnv,
        lambda factories: gymnasium.vector.AsyncVectorEnv(factories, context="fork"),
    ],
    ids=["sync", "async"],
)
def test_gymnasium_vector_envs_batch_agreements_with_none(make_vector_env):
    options = {"scenario": make_mixed_type_scenario(), **ACCEPTABLE_OPENING}
    factories = [lambda role=role: gymnasium.make(ENV_ID, role=role, **options) for role in (0, 1, 0)]
    env = wrappers.DictInfoToList(make_vector_env(factories))
    env.reset(seed=0)
    infos = env.step(np.array([WITHDRAW, ACCEPT, ACCEPT]))[4]
    env.close()
    expected = [None, {"size": 2, "tier": "high"}, {"size": 2.5, "tier": "high"}]
    assert [info["agreement"] for info in infos] == expected


def test_vector_infos_pass_through_numpy_to_torch_and_pickle():
    env = gymnasium.make_vec(ENV_ID, 2, scenario=make_mixed_type_scenario(), role=0, **ACCEPTABLE_OPENING)
    env = wrappers.NumpyToTorch(env)
    env.reset(seed=0)
    info = pickle.loads(pickle.dumps(env.step(torch.tensor([ACCEPT, WITHDRAW]))[4]))
    assert info["ending"].tolist() == ["deal", "withdrawal"]
    assert info["agreement"].tolist() == [{"size": 2.5, "tier": "high"}, None]
    assert torch.is_tensor(info["payoffs"])


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_partial_seeds_and_reset_masks_match_sync_vector_env(mode):
    options = {"action": "tactic", "opponents": ["random", "boulware"], "rounds": (3, 50), "compile": False}
    native = gymnasium.make_vec(ENV_ID, 3, autoreset_mode=mode, **options)
    reference = gymnasium.make_vec(ENV_ID, 3, "sync", {"autoreset_mode": mode}, **options)
    # Environment 0 terminates at each step, and environment 2 is in the middle of an episode.
    actions = np.array([WITHDRAW, 4, 4])
    for seed, mask in [(0, None), ([5, None, None], None), (None, [1, 1, 0]), (9, [1, 1, 0]), (None, None)]:
        results = []
        for env in (native, reference):
            reset_options = {} if mask is None else {"reset_mask": np.array(mask, dtype=bool)}
            results.append([env.reset(seed=seed, options=reset_options)[0], *env.step(actions)[:3]])
        for actual, expected in zip(*results, strict=True):
            assert np.allclose(actual, expected, atol=1e-6)


def test_stepping_a_terminated_env_without_autoreset_raises():
    env = gymnasium.make_vec(ENV_ID, 2, autoreset_mode="Disabled", **ACCEPTABLE_OPENING)
    env.reset(seed=0)
    env.step([2, WITHDRAW])
    with pytest.raises(NegenvError, match="environment 1 has terminated"):
        env.step([2, 2])


@pytest.mark.parametrize(
    ("num_envs", "arguments", "message"),
    [
        (None, {"options": {"clock": "negmas"}}, "unsupported reset option 'clock'"),
        (None, {"options": {"reset_mask": np.ones(1, dtype=bool)}}, "unsupported reset option 'reset_mask'"),
        (None, {"options": "rounds"}, "should be a dict or None"),
        (None, {"seed": 1.5}, "seed should be"),
        (2, {"options": {"clock": "negmas"}}, "takes only .* 'reset_mask'"),
        (2, {"options": {"reset_mask": np.array([0, 1])}}, "array of 2 booleans"),
        (2, {"options": {"reset_mask": np.ones(3, dtype=bool)}}, "array of 2 booleans"),
        (2, {"options": {"reset_mask": np.array([True, False])}}, "first reset"),
        (2, {"seed": [1]}, "one seed or 2"),
        (2, {"seed": True}, "seed should be"),
    ],
)
def test_invalid_reset_arguments_raise(num_envs, arguments, message):
    options = {"scenario": "price_only", "opponents": "linear"}
    env = gymnasium.make_vec(ENV_ID, num_envs, **options) if num_envs else gymnasium.make(ENV_ID, **options)
    with pytest.raises(NegenvError, match=message):
        env.reset(**arguments)


@pytest.mark.parametrize("use_setting", TORCH_SETTINGS)
def test_adapters_are_independent_of_torch_settings(use_setting):
    def collect_results(context):
        options = {"scenario": "dsl", "render_mode": "ansi", **ACCEPTABLE_OPENING}
        with context():
            env, vector_env = gymnasium.make(ENV_ID, **options), gymnasium.make_vec(ENV_ID, 2, **options)
            sb3_env = negenv.make_sb3_env(2, **options)
            sb3_env.seed(0)
            results = [env.reset(seed=0), vector_env.reset(seed=0), sb3_env.reset()]
        for step_context in (nullcontext, context):
            with step_context():
                results += (
                    env.reset(),
                    env.step(WITHDRAW),
                    env.render(),
                    sb3_env.step(np.array([WITHDRAW, 4])),
                )
                results.append(vector_env.reset(seed=1, options={"reset_mask": np.array([True, False])}))
                results.append(vector_env.step([WITHDRAW, 4]))
        with np.printoptions(floatmode="unique"):
            return repr(results)

    assert collect_results(use_setting) == collect_results(nullcontext)
