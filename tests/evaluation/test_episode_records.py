"""`Results.episodes`, and sweeps as agents."""

import json
from pathlib import Path

import pandas
import pytest

import negenv
from negenv.agents.policy_files import save_policy
from negenv.agents.sweep_runs import UnfinishedRunsWarning
from tests.support import make_random_policy


@pytest.mark.parametrize("function", [negenv.evaluate, negenv.tournament])
def test_records_add_up_to_the_tables_and_each_agreement_has_its_utility(function):
    scenarios = {name: negenv.load_scenario(name) for name in ("cloud_vm", "timeslot")}
    options = {"opponents": ["hardliner", "conceder"]} if function is negenv.evaluate else {}
    results = function(
        ["linear", "boulware", "hardliner"],
        16,
        scenario=list(scenarios.values()),
        discounts=1,
        rounds=8,
        **options,
    )
    frame = pandas.DataFrame(results.episodes)
    assert len(frame) == 3 * 2 * 16
    means = frame.groupby(["agent", "opponent"])[["utility", "deal_rate", "last_round_deals"]].mean()
    for row in results.by_opponent:
        assert means.loc[row["agent"], row["opponent"]].utility == pytest.approx(row["utility"])
    for row in results.by("seat"):
        selected = frame[(frame.agent == row["agent"]) & (frame.seat == row["seat"])]
        assert selected.utility.mean() == pytest.approx(row["utility"])
    assert {"deal", "timeout"} <= set(frame.ending)
    for record in results.episodes:
        assert (record["agreement"] is not None) == (record["ending"] == "deal") == record["deal_rate"]
        if record["agreement"]:
            scenario = scenarios[record["scenario"]]
            expected = scenario.utilities(record["agreement"])[scenario.roles.index(record["role"])]
            assert record["utility"] == pytest.approx(expected, abs=1e-5)
    assert json.loads(json.dumps(results.episodes, allow_nan=False)) == results.episodes


def test_intermediaries_have_records():
    results = negenv.evaluate_intermediaries(forms=["buy_first"], episodes=4, opponents="linear", rounds=4)
    profits = pandas.DataFrame(results.episodes).groupby(["form", "agent"]).profit.mean()
    for row in results.overall:
        assert profits[row["form"], row["agent"]] == pytest.approx(row["profit"])


def write_sweep(step_counts):
    for seed, steps in step_counts.items():
        run = Path(f"sweep/seed-{seed}")
        save_policy(make_random_policy(), run / "best")
        (run / "run.json").write_text(json.dumps({"steps": steps}))
        (run / "config.yaml").write_text("steps: 100")
    Path("sweep/sweep.json").write_text("{}")


def test_sweep_stands_for_its_finished_runs():
    write_sweep({10: 100, 2: 128, 3: 50})
    with pytest.warns(UnfinishedRunsWarning, match="seed-3"):
        results = negenv.evaluate("sweep", 2, yardsticks=False, opponents="linear", rounds=2)
    assert list(results.scores) == ["sweep/seed-2", "sweep/seed-10"]
    with pytest.warns(UnfinishedRunsWarning):
        assert negenv.tournament(["sweep", "linear"], 4, rounds=2).opponents == (
            "sweep/seed-2",
            "sweep/seed-10",
            "linear",
        )
    with pytest.raises(negenv.NegenvError, match="this is a sweep, and one agent is expected"):
        negenv.load_agent("sweep")


def test_sweep_without_a_finished_run_is_rejected():
    write_sweep({0: 50})
    with pytest.raises(negenv.NegenvError, match="no run of this sweep has finished"):
        negenv.evaluate("sweep")
