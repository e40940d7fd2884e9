"""Training and scoring in a market."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from stable_baselines3 import PPO
from typer.testing import CliRunner

import negenv
from negenv import NegenvError
from negenv.cli import app
from negenv.evaluation.market.evaluator import MarketEvaluator
from negenv.evaluation.suites import Suite
from negenv.learning.algorithms.ppo import TensorPPO
from negenv.learning.config import load_config
from negenv.market.one_to_many.market import OneToManyMarket
from tests.learning.runs import read_evaluation_steps, read_last_weights, read_scalars
from tests.market.one_to_many.support import SMALL_OPTIONS, create_config

TASK = {"scenario": "price_only", "variants": 3, "rounds": 3, "opponents": "conceder"}
OVERRIDES = [
    *(f"env.{key}={value}" for key, value in TASK.items()),
    *("steps=128", "num_envs=16", "ppo.n_steps=4", "compile=false"),
    *("evaluation.every=64", "evaluation.episodes=8", "evaluation.baselines=[tuned]"),
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return negenv.train("one_to_many", tmp_path_factory.mktemp("runs") / "run", OVERRIDES, progress=False)


def test_run_logs_its_metrics_and_saves_a_policy_that_acts_as_the_checkpoint(run):
    assert read_evaluation_steps(run) == [0, 64, 128]
    for tag in ("utility/all", "offers/all", "eval/provider_utility", "eval_baseline/tuned"):
        assert read_scalars(run, tag)[-1][1] > 0
    assert json.loads((run / "last/policy.json").read_text())["market"] == {
        "name": "one_to_many",
        "threads": 3,
    }
    policy, model = negenv.load_agent(run / "last"), PPO.load(max((run / "checkpoints").glob("*.zip")))
    observations = torch.rand(5, policy.codec.feature_count)
    expected, _ = model.predict(observations.numpy(), deterministic=True)
    torch.testing.assert_close(policy.predict(observations), torch.from_numpy(expected))


def test_resumed_run_equals_an_uninterrupted_one(run):
    copy = shutil.copytree(run, "run")
    max((run / "checkpoints").glob("*.zip")).relative_to(run.parent).unlink()
    shutil.rmtree("run/last")
    negenv.train("one_to_many", copy, OVERRIDES, resume=True, progress=False)
    assert read_last_weights(copy) == read_last_weights(run)
    with pytest.raises(NegenvError, match=r"other settings for env\.providers"):
        negenv.train("one_to_many", copy, [*OVERRIDES, "env.providers=2"], resume=True)


def test_evaluate_adds_the_markets_baselines_and_takes_any_number_of_providers(run):
    arguments = ["--episodes", "12", "--set", "providers=5", "--json", "a.json", "--csv", "a.csv"]
    result = CliRunner().invoke(
        app, ["evaluate", str(run), "--suite", str(run), *arguments, "--report", "a.html"]
    )
    assert result.exit_code == 0, result.output
    results = json.loads(Path("a.json").read_text())
    assert [row["agent"] for row in results["overall"]] == [
        str(run),
        "random",
        "stonewall",
        "boulware",
        "tuned",
    ]
    assert results["settings"]["resolved_suite"]["env"]["providers"] == 5
    assert all(row["difference_ci"] for row in results["headline"])
    assert "offers" in result.output
    assert "Payoff matrix" not in Path("a.html").read_text()


def test_tuned_is_the_suites_own_and_results_do_not_depend_on_the_batch_size():
    own_tuned = Suite.load("one_to_many").tuned
    options = {"suite": "one_to_many", "episodes": 20, **SMALL_OPTIONS, "rounds": 4}
    results = negenv.evaluate({"tuned": "tuned", "bilateral": "tuned"}, **options)
    assert results.episodes[:20] == negenv.evaluate({"tuned": own_tuned}, batch_size=12, **options).episodes
    assert results.lead("tuned", over="bilateral")[0] != 0


def test_policy_in_the_wrong_environment_is_rejected(run):
    with pytest.raises(NegenvError, match=r"trained in the market 'one_to_many'.*--suite one_to_many"):
        negenv.evaluate(run, scenario="price_only")
    with pytest.raises(NegenvError, match="cannot play a bilateral negotiation"):
        negenv.BatchedEnv(scenario="price_only", opponents=str(run))
    with pytest.raises(NegenvError, match=r"other actions .*\['switch'\]"):
        negenv.evaluate(run, suite=run, mode="sequential")
    with pytest.raises(NegenvError, match="trained with action='concession'"):
        negenv.evaluate(run, suite=run, action="tactic")
    with pytest.raises(NegenvError, match="cannot act in 'provider'"):
        MarketEvaluator(SimpleNamespace(market="provider"), 1, ()).run_episodes(negenv.load_agent(run))
    with pytest.raises(NegenvError, match="trained in bilateral negotiations, but `env` selects the market"):
        load_config("one_to_many", ["init_from=generalist"])
    with pytest.raises(NegenvError, match="only `evaluate` scores"):
        negenv.tournament(["linear", "boulware"], suite="one_to_many")


def test_own_sb3_model_is_saved_with_its_number_of_threads():
    env = negenv.make_market_sb3_env("one_to_many", 2, **SMALL_OPTIONS, action="tactic")
    negenv.save_policy(PPO("MlpPolicy", env, n_steps=32), "policy")
    policy = negenv.load_agent("policy")
    assert MarketEvaluator(create_config(rounds=2), 4, ()).run_episodes(policy).utility.shape == (1, 4)
    with pytest.raises(NegenvError, match="acts in 3 threads, but these options open 2"):
        MarketEvaluator(create_config(providers=2), 4, ()).run_episodes(policy)


def test_ppo_bootstraps_from_the_last_observation_of_a_truncated_episode(monkeypatch):
    monkeypatch.setattr(OneToManyMarket, "ends_by_truncation", True)
    env = negenv.make_market_sb3_env("one_to_many", 8, **SMALL_OPTIONS | {"rounds": 2})
    model = TensorPPO("MlpPolicy", env, n_steps=2, batch_size=16, gamma=0.5, learning_rate=0, seed=0)
    steps = []
    env.step_callbacks.append(lambda done, info: steps.append((done, info)))
    model.learn(16)
    assert steps[-1][0].any()
    for rewards, (done, info) in zip(model._collector.rewards, steps, strict=True):
        values = model.policy.predict_values(info["terminal_observation"])[:, 0].detach()
        torch.testing.assert_close(rewards, (info["utility"] + 0.5 * values) * done)


@pytest.mark.parametrize(
    ("config", "override", "message"),
    [
        ("one_to_many", "self_play.share=0.5", "self_play: this applies to bilateral negotiations"),
        ("one_to_many", "env.providers=0", r"env\.providers: should be greater"),
        ("one_to_many", "env.market=shop", "unknown market 'shop'"),
        ("one_to_many", "algorithm=sac", "per_thread needs algorithm=ppo"),
        ("quickstart", "network.kind=per_thread", r"env\.market is unset"),
    ],
)
def test_impossible_config_names_its_cause(config, override, message):
    with pytest.raises(NegenvError, match=message):
        load_config(config, [override])
