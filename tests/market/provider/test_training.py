"""The shipped config and suite, with a trace as an input of the run."""

from pathlib import Path

import pytest
from rich.console import Console
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import negenv
from negenv import NegenvError

SHORT_EPISODES = {"horizon": 1, "steps_per_hour": 3, "variants": 4, "opponents": "linear"}
SHORT_RUN = [
    *(f"env.{key}={value}" for key, value in SHORT_EPISODES.items()),
    *(
        "steps=32",
        "num_envs=8",
        "ppo.n_steps=4",
        "ppo.batch_size=32",
        "evaluation.episodes=4",
        "compile=false",
    ),
]


def test_tables_fit_a_long_agent_name_in_80_columns():
    name = "runs/provider-with-daily-cycle"
    results = negenv.evaluate({name: "linear"}, 2, suite="provider", arrival_rate=1, **SHORT_EPISODES)
    console = Console(width=80, record=True)
    console.print(results)
    text = console.export_text()
    assert text.count(name) == text.count("agent ") == 3
    assert "reputation" in text


def test_run_logs_and_is_scored_by_profit_and_cannot_resume_with_a_changed_trace():
    Path("demand.csv").write_text("Aufträge\n1\n2\n", "cp1252")
    overrides = [*SHORT_RUN, "env.trace=demand.csv", "env.trace_encoding=cp1252"]
    negenv.train("provider", "run", overrides)
    (log_path,) = Path("run").rglob("events.out.tfevents.*")
    tags = EventAccumulator(str(log_path)).Reload().Tags()["scalars"]
    assert {"eval/utility", "eval/utilisation", "eval_baseline/tuned"} <= set(tags)

    results = negenv.evaluate(
        ["run", "tuned"], 8, suite="provider", yardsticks=False, arrival_rate=1, **SHORT_EPISODES
    )
    for row in results.overall:
        assert row["utility"] == pytest.approx(row["revenue"] - row["cost"] - row["credits"], abs=1e-5)
        assert row["revenue"] > 0

    Path("demand.csv").write_text("arrivals\n2\n2\n")
    with pytest.raises(NegenvError, match=r"the trace .*demand\.csv"):
        negenv.train("provider", "run", overrides, resume=True)
