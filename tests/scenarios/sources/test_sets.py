"""Scenario sets: members, splits and variants."""

import shutil
from pathlib import Path

import pytest

import negenv
from negenv import NegenvError
from negenv.config.env import EnvConfig
from negenv.learning.config import load_config
from tests.payoffs import assert_payoffs_match_scenario
from tests.scenarios.samples import SAMPLE_FILES_DIRECTORY, load_inline_scenario

TINY_RUN_OVERRIDES = [
    "steps=64",
    "num_envs=32",
    "ppo.n_steps=4",
    "compile=false",
    "env.rounds=3",
    "env.opponents=random",
    "evaluation.episodes=2",
]


def list_scenarios(**options):
    source = EnvConfig.parse(options).resolve().scenarios
    return [source[index] for index in range(len(source.tables.score) // 2)]


@pytest.fixture
def set_of_twenty():
    load_inline_scenario("x: {range: [0, 1]}", "x: {weight: 1, best: 1, worst: 0}")
    Path("set").mkdir()
    for index in range(20):
        shutil.copy("scenario.yaml", f"set/{index}.yaml")
    return "set"


def get_member_names(scenario, split, split_seed=0):
    return {member.name for member in list_scenarios(scenario=scenario, split=split, split_seed=split_seed)}


def test_splits_partition_the_set_and_depend_on_seed(set_of_twenty):
    train, validation, test = (
        get_member_names(set_of_twenty, split) for split in ("train", "validation", "test")
    )
    assert (len(train), len(validation), len(test)) == (14, 2, 4)
    assert train | validation | test == get_member_names(set_of_twenty, "all")
    assert get_member_names(set_of_twenty, "test", split_seed=1) != test
    assert negenv.negotiate("linear", "linear", scenario=set_of_twenty, rounds=2).scenario.name in test


def test_split_ignores_path_spelling_and_duplicates(set_of_twenty):
    paths = [f"./{set_of_twenty}/{index}.yaml" for index in (*range(20), 3)]
    Path("listing.yaml").write_text(f"scenarios: {paths}")
    assert get_member_names("listing.yaml", "test") == get_member_names(set_of_twenty, "test")


def test_run_is_evaluated_under_its_own_split_seed(set_of_twenty):
    overrides = [*TINY_RUN_OVERRIDES, f"env.scenario={set_of_twenty}", "env.split_seed=1"]
    run = negenv.train("quickstart", "run", overrides, progress=False)
    # Four samples from any other split would all be in this one with probability 0.2**4.
    transcripts = [
        negenv.negotiate(run, "linear", seed, scenario=set_of_twenty, rounds=2) for seed in range(4)
    ]
    expected_names = get_member_names(set_of_twenty, "test", split_seed=1)
    assert {transcript.scenario.name for transcript in transcripts} <= expected_names
    with pytest.raises(NegenvError, match="trained on"):
        negenv.evaluate(run / "last", scenario=set_of_twenty, split_seed=0)


def test_all_formats_share_one_batch():
    assert_payoffs_match_scenario(SAMPLE_FILES_DIRECTORY, episodes=600, split="all", rounds=(2, 5))
    assert len(list_scenarios(scenario=SAMPLE_FILES_DIRECTORY, split="all")) == 6


@pytest.mark.parametrize(
    ("scenario", "action"),
    [(SAMPLE_FILES_DIRECTORY, "concession"), (SAMPLE_FILES_DIRECTORY, "offer"), ("timeslot", "offer")],
)
def test_policy_is_individually_rational_on_held_out_scenarios(scenario, action):
    overrides = [*TINY_RUN_OVERRIDES, f"env.scenario={scenario}", f"env.action={action}", "env.variants=4"]
    run = negenv.train("quickstart", "run", overrides, progress=False)
    for split in ("test", "all"):
        scores = negenv.evaluate(
            run,
            8,
            yardsticks=False,
            scenario=scenario,
            split=split,
            rounds=3,
            discounts=1,
            opponents="random",
        ).scores
        assert scores[str(run)].gain.min() >= -1e-6


def test_member_with_three_profiles_requires_selection():
    shutil.copytree(SAMPLE_FILES_DIRECTORY, "set")
    shutil.copy("set/genius/landlord.xml", "set/genius/agent.xml")
    with pytest.raises(NegenvError, match=r"1 of the set's 6 members cannot be read:\n  genius: choose two"):
        negenv.BatchedEnv(scenario="set")
    assert len(list_scenarios(scenario="set", split="all", profiles="all")) == 8
    Path("listing.yaml").write_text(
        "scenarios: [dsl, set/negmas, {path: set/genius, profiles: [agent, landlord]}]"
    )
    scenarios = list_scenarios(scenario="listing.yaml", split="all")
    assert [scenario.roles[0] for scenario in scenarios] == ["consumer", "buyer", "agent"]


def test_set_is_rejected_as_single_scenario_and_as_member():
    with pytest.raises(NegenvError, match="a set of 6 scenarios"):
        negenv.load_scenario(SAMPLE_FILES_DIRECTORY)
    Path("loop.yaml").write_text("scenarios: [loop.yaml]")
    with pytest.raises(NegenvError, match="itself a set"):
        negenv.BatchedEnv(scenario="loop.yaml")


def test_train_and_test_variants_are_disjoint():
    options = dict(load_config("quickstart", ["env.scenario=price_only"]).env)
    train, test = (
        {variant.reservations for variant in list_scenarios(**options | {"split": split})}
        for split in ("train", "test")
    )
    assert (len(train), train & test) == (256, set())
    assert list_scenarios(scenario="price_only") == [negenv.load_scenario("price_only")]
