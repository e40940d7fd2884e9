"""The built-in policies outperform the baselines on validation episodes."""

import pytest

import negenv
from negenv.utils import resources


@pytest.mark.parametrize("name", ["generalist", "competitor", "cloud"])
def test_policy_is_under_one_megabyte_and_has_its_training_config(name):
    assert sum(path.stat().st_size for path in resources.list_files("policy")[name].parent.iterdir()) < 1e6
    assert negenv.load_agent(name).provenance.name in resources.list_files("config")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("generalist", {"episodes": 200}),
        ("competitor", {"episodes": 200, "opponents": "wide"}),
        ("cloud", {"episodes": 200, "rounds": (10, 30), "suite": "cloud"}),
    ],
)
def test_policy_outperforms_tuned(name, options):
    results = negenv.evaluate([name, "tuned"], yardsticks=False, split="validation", **options)
    _, (lower_bound, _) = results.lead(name, over="tuned")
    assert lower_bound > 0


@pytest.mark.parametrize("rounds", [3, 1000])
def test_generalist_outperforms_boulware_at_extreme_deadlines(rounds):
    options = {"opponents": ["boulware", "tit_for_tat"], "rounds": rounds, "split": "validation"}
    results = negenv.evaluate(["generalist", "boulware"], 128, yardsticks=False, **options)
    _, (lower_bound, _) = results.lead("generalist", over="boulware")
    assert lower_bound > 0
