"""From a WS-Agreement template to a scenario, advice and an exported agreement."""

from io import StringIO
from pathlib import Path
from xml.etree import ElementTree

import pytest

import negenv
from tests.advice.contracts import STORAGE_HISTORY, STORAGE_SCENARIO
from tests.scenarios.formats.ws_templates import TEMPLATE


def test_template_is_imported_and_completed_in_an_interview(run_cli, monkeypatch):
    Path("template.xml").write_text(TEMPLATE, "utf-8")
    assert run_cli("scenario template.xml --export issues.yaml").status == 0
    monkeypatch.setattr("sys.stdin", StringIO("\n" * 5 + "1\nmaybe\n2\n=\n" + "\n" * 3))
    status, stdout, _ = run_cli("elicit issues.yaml --out mine.yaml --comparisons 3 --role buyer")
    assert status == 0
    assert "Type 1, 2 or =." in stdout
    assert Path("mine.yaml").read_text("utf-8").startswith("# The weights reproduce")
    scenario = negenv.load_scenario("mine.yaml")
    assert (scenario.issue_names, scenario.roles) == (["Price", "CPUs", "Region"], ("buyer", "counterpart"))
    assert "exists already" in run_cli("elicit template.xml --out mine.yaml").stderr


@pytest.mark.parametrize(
    "command", ["scenario mine.yaml", "play boulware linear --scenario mine.yaml --rounds 4"]
)
def test_one_party_file_gets_the_prior_as_counterpart(run_cli, command):
    Path("mine.yaml").write_text(STORAGE_SCENARIO, "utf-8")
    status, stdout, _ = run_cli(command)
    assert status == 0
    assert "counterpart" in stdout


def test_advise_writes_a_page_and_an_agreement(run_cli):
    Path("mine.yaml").write_text(STORAGE_SCENARIO, "utf-8")
    Path("offers.csv").write_text(STORAGE_HISTORY.replace("2.40,36", "1.90,24"), "utf-8")
    command = "advise linear --scenario mine.yaml --history offers.csv --rounds 3"
    status, stdout, _ = run_cli(f"{command} --draft Price=1.80 --report a.html --agreement a.xml")
    assert status == 0
    assert "Accept their offer" in stdout
    assert "Your draft" in Path("a.html").read_text("utf-8")
    values = ElementTree.parse("a.xml").iterfind(".//{urn:negenv:terms}Value")
    assert [value.text for value in values] == ["1.9", "24", "99.9", "upfront"]
    assert "expected ISSUE=VALUE" in run_cli(f"{command} --draft 1.80").stderr
    assert "would overwrite" in run_cli(f"{command} --report offers.csv").stderr
