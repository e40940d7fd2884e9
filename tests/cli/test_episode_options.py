"""`--rounds`, `--equal-weights` and `--episodes-csv`."""

import json
from pathlib import Path

import pandas
import pytest

from negenv import NegenvError
from negenv.cli.options import parse_rounds


@pytest.mark.parametrize("text", ["3..7", "3-7", "3–7", " 3 .. 7 ", "3:7", "[3, 7]"])
def test_range_of_rounds_is_parsed(text):
    assert parse_rounds(text) == (3, 7)


@pytest.mark.parametrize("text", ["1,000", "3.5", "3..", "many", ""])
def test_ambiguous_rounds_are_rejected(text):
    with pytest.raises(NegenvError, match=r"--rounds: expected a whole number, or a range such as 10\.\.40"):
        parse_rounds(text)


def test_episodes_csv_has_each_episode_and_keeps_names_as_text(run_cli):
    scenario = "issues: {'=x': {values: [é, b]}}\nparties:\n"
    scenario += "  '=one': {preferences: {'=x': {weight: 1, table: {é: 1, b: 0}}}}\n"
    scenario += "  two: {preferences: {'=x': {weight: 1, table: {é: 0, b: 1}}}}\n"
    Path("mine.yaml").write_text(scenario, "utf-8")
    Path("set.yaml").write_text("scenarios: [{path: mine.yaml, weight: 1000}, dsl]")
    command = (
        "evaluate hardliner --opponent hardliner --opponent stonewall --scenario set.yaml --split all "
        "--equal-weights --rounds 3..7 --episodes 100 --json out.json --episodes-csv out.csv"
    )
    for _ in range(2):  # The second run replaces its earlier outputs.
        assert run_cli(command).status == 0
    frame = pandas.read_csv("out.csv")
    assert frame.utility.mean() == pytest.approx(
        json.loads(Path("out.json").read_text())["overall"][0]["utility"]
    )
    assert frame.scenario.value_counts().min() > 60
    frame = frame[frame.scenario == "mine"]
    assert set(frame.rounds) == {2, 3, 4, 5, 6, 7}  # A private deadline may be earlier.
    assert set(frame.role) == {"'=one", "two"}
    assert {json.loads(cell)["=x"] for cell in frame.agreement.dropna()} == {"é", "b"}
