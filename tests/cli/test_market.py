import json
from pathlib import Path

import pytest

import negenv
from negenv import NegenvError
from negenv.utils import resources

MARKUP = "<script>[bold]x"
MARKET = f"""
description: "{MARKUP}"
hours: 2
rounds: 2
variants: 4
consumers:
  "{MARKUP}": {{count: 8}}
  firm: {{agent: agent.yaml}}
providers:
  cloud: {{count: 3}}
intermediaries:
  reseller: {{}}
"""


@pytest.fixture
def market_file():
    Path("inputs").mkdir()
    Path("inputs/agent.yaml").write_text(resources.find_file("agent", "hardliner").read_text())
    Path("inputs/market.yaml").write_text(MARKET)
    return "inputs/market.yaml"


def test_command_writes_table_json_and_report(run_cli, market_file):
    options = "--matching stable --matching random --runs 2 --seed 3 --json out.json --report out.html"
    result = run_cli(f"market {market_file} {options}")
    assert result.status == 0
    data = json.loads(Path("out.json").read_text())
    assert [(run["matching"], run["seed"]) for run in data["runs"]] == [
        (method, seed) for method in ("stable", "random") for seed in (3, 4)
    ]
    welfare = [run["metrics"]["welfare"] for run in data["runs"]]
    assert data["overall"]["stable"]["welfare"] == pytest.approx(sum(welfare[:2]) / 2)
    assert data["differences"]["random"]["welfare"] == pytest.approx(
        (sum(welfare[:2]) - sum(welfare[2:])) / 2
    )
    page = Path("out.html").read_text()
    for text in (result.stdout, page):
        assert f"{data['overall']['random']['welfare']:.1f} ± " in text
        assert "consumers.firm bought nothing" in text
    assert MARKUP in result.stdout
    assert "<script" not in page
    assert "data:image/svg+xml" in page
    (repeated,) = negenv.run_market(data["settings"]["config"], "random", seed=4).runs
    assert repeated._asdict() == data["runs"][3]


@pytest.mark.parametrize("output", ["--json inputs/market.yaml", "--report inputs/agent.yaml"])
def test_output_cannot_replace_an_input(run_cli, market_file, output):
    result = run_cli(f"market {market_file} {output}")
    assert result.status == 2
    assert "would overwrite the input" in result.stderr
    assert Path(market_file).read_text() == MARKET


def test_shipped_market_runs_by_name(run_cli):
    overrides = "hours=1", "rounds=2", "variants=8", "providers.seasonal.enters=0"
    result = run_cli(["market", "cloud_market", *(f"--set={override}" for override in overrides)])
    assert result.status == 0
    assert "messages per agreement" in result.stdout


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        (["providers={}"], "providers: the sum of `count` should be from 1 to 10,000, not 0"),
        (["consumers.firm.count=1e9"], "consumers: the sum of `count` should be from 1 to 200,000"),
        (["intermediaries.reseller.lots=1e6"], "`count` × `lots` should be from 0 to 10,000"),
        (["hours=1e6"], "hours: should be less than or equal to 8784"),
        (
            ["consumers.firm.count=1e5", "providers.cloud.count=500", "matching.method=all_pairs"],
            "exceed the limit of 10,000,000 pairs",
        ),
        (["consumers.firm.enters=2"], "consumers.firm.enters: hour 2 is after the last hour, 1"),
        (["providers.cloud={enters: 1, leaves: 1}"], "providers.cloud: leaves: hour 1 is not after hour 1"),
        (["providers.cloud.serves.RAM=8", "consumers.firm.requires.RAM=32"], "`serves` overlaps it, on RAM"),
        (["consumers.firm.instances=41"], "consumers.firm.instances: 41 of the smallest instances"),
        (
            ["intermediaries.reseller.term=1"],
            "term: a lot has at most 1, but every consumer needs at least 2",
        ),
        (["providers.other.resources={RAM: {capacity: 8}}"], "other.resources: expected vCPUs, RAM"),
        (["consumers.firm.requires.Ram=8"], "firm.requires: unknown issue 'Ram'. Did you mean 'RAM'"),
        (["consumers.firm.agent=lineer"], "consumers.firm.agent: unknown agent 'lineer'"),
        (["consumers.firm.agent=negmas:this.Class"], "a NegMAS negotiator cannot trade in a market"),
        (["credit=5"], "credit: 5 would have no effect"),
        (["matching.method=stabel"], "Did you mean 'stable'"),
        (["consumers.firm.arrival_rate=2"], "arrival_rate: set `count`"),
        (["consumers.firm.trace=absent.csv"], "absent.csv"),
        (["scenario=random"], "random scenarios lack"),
        (["hours"], "expected KEY=VALUE, such as hours=48"),
    ],
)
def test_impossible_setting_names_the_cause(market_file, overrides, expected_message):
    with pytest.raises(NegenvError) as error:
        negenv.run_market(market_file, overrides=overrides)
    assert expected_message in str(error.value)
