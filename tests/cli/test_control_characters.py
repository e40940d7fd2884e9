import io
import json
import shutil
import sys
from pathlib import Path

import pytest

from negenv.api import make_env

# An escape sequence, a bell, a C1 control, a right-to-left override, and Rich's markup and emoji codes.
CONTROL_CHARACTERS = "\x1b[2J\x07\x9b\u202e[/b]:smile:"
ESCAPED_CHARACTERS = r"\x1b[2J\x07\x9b\u202e[/b]:smile:"
AGENT_FILE = "firm" + CONTROL_CHARACTERS.replace("/", "") + ".yaml"


@pytest.fixture(autouse=True)
def files_with_control_characters(monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    issue, low, high = (name + CONTROL_CHARACTERS for name in ("issue", "low", "high"))
    scenario = {
        "name": "scenario" + CONTROL_CHARACTERS,
        "description": "description" + CONTROL_CHARACTERS,
        "issues": {issue: {"values": [low, high]}},
        "parties": {
            "buyer" + CONTROL_CHARACTERS: {"preferences": {issue: {"weight": 1, "table": {low: 1, high: 0}}}},
            "seller" + CONTROL_CHARACTERS: {
                "preferences": {issue: {"weight": 1, "table": {low: 0, high: 1}}}
            },
        },
    }
    Path("set").mkdir()
    for path in ("deal.yaml", "set/a.yaml", f"set/{AGENT_FILE}"):
        Path(path).write_text(json.dumps(scenario))
    Path(AGENT_FILE).write_text("schedule: constant")
    Path("suite.yaml").write_text("episodes: 4\nenv: {scenario: deal.yaml}\nparts: [{role: 0}, {role: 1}]")


def assert_is_escaped(text):
    assert text.replace("\n", "").isprintable()
    assert ESCAPED_CHARACTERS in text or ESCAPED_CHARACTERS.replace("/", "") in text


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize(
    ("command", "expected_status"),
    [
        ("scenario deal.yaml --plot AGENT.png", 0),
        ("scenario set", 0),
        ("evaluate AGENT linear --suite suite.yaml --opponent AGENT --opponent linear --rounds 2", 0),
        ("tournament AGENT linear --scenario deal.yaml --episodes 4 --rounds 2", 0),
        ("intermediaries AGENT --form buy_first --opponent linear --variants 1 --episodes 2 --rounds 2", 0),
        ("play AGENT conceder --scenario deal.yaml --rounds 3 --plot AGENT.png", 0),
        ("play me hardliner --scenario deal.yaml --rounds 2", 0),
        ("evaluate linear --scenario deal.yaml --role nobody", 2),
        ("evaluate linear --scenario missing/AGENT --json AGENT/results.json", 2),
        ("evaluate AGENT --json AGENT", 2),
        ("scenario AGENT", 2),
    ],
)
def test_names_are_printed_as_text(run_cli, monkeypatch, command, expected_status):
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n" * 10))
    status, stdout, stderr = run_cli([word.replace("AGENT", AGENT_FILE) for word in command.split()])
    assert status == expected_status, stderr
    assert_is_escaped(stdout + stderr)


@pytest.mark.parametrize(
    "command",
    [
        "scenario FILE --split-seed 1",
        "scenario DIRECTORY --plot space.png",
        "evaluate linear --scenario FILE --json FILE",
        "evaluate linear --json FILE --csv FILE",
        "sweep quickstart --search FILE=1 --search FILE=2",
    ],
)
def test_newline_in_a_name_does_not_split_an_error_message(run_cli, command):
    paths = {"FILE": "two\nlines.yaml", "DIRECTORY": "two\nlines"}
    shutil.copy("deal.yaml", paths["FILE"])
    shutil.copytree("set", paths["DIRECTORY"])
    words = command.split()
    for placeholder, path in paths.items():
        words = [word.replace(placeholder, path) for word in words]
    status, _, stderr = run_cli(words)
    assert status == 2
    assert stderr.count("\n") == 1
    assert r"two\nlines" in stderr


def test_ansi_rendering_escapes_names():
    env = make_env(scenario="deal.yaml", opponents=AGENT_FILE, render_mode="ansi", compile=False)
    env.reset(seed=0)
    env.step([0, 0, 0, 0])
    assert_is_escaped(env.render())
