import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from negenv import evaluate, evaluate_intermediaries
from negenv.cli.hints import format_command
from negenv.strategies.parts import CONCESSION_FUNCTIONS

TINY_CONFIG = """
steps: 8
num_envs: 4
compile: false
ppo: {n_steps: 2}
evaluation: {episodes: 2, baselines: []}
"""
PLUGIN_SOURCE = """
from negenv.strategies.parts import schedule

@schedule()
def hint_test_half(turn):
    return 0.5 + 0 * turn.time
"""


def run_printed_command(run_cli, stdout, *extra_arguments):
    (line,) = (line for line in stdout.splitlines() if "Score" in line)
    _, *arguments = shlex.split(line.partition(":")[2])
    status, _, stderr = run_cli([*arguments, "--episodes=4", "--json=results.json", *extra_arguments])
    assert status == 0, stderr
    return json.loads(Path("results.json").read_text())


def test_printed_command_scores_the_trained_task(run_cli, request):
    request.addfinalizer(lambda: CONCESSION_FUNCTIONS.pop("hint_test_half", None))
    task = {
        "scenario": ["price_only", "dsl"],
        "variants": 4,
        "opponents": ["half.yaml", {"agent": "linear", "parameters": {"exponent": 3}}],
        "protocol": "confirm",
        "rounds": [3, 5],
        "role": "provider",
        "reservations": [0.1, 0.2],
        "breakdown": 0.1,
        "reward": "social",
        "action": "tactic",
    }
    Path("config.yaml").write_text(f"{TINY_CONFIG}env: {json.dumps(task)}")
    Path("my plugin.py").write_text(PLUGIN_SOURCE)
    Path("half.yaml").write_text("schedule: hint_test_half")
    # `short` is also the name of a shipped suite.
    _, stdout, _ = run_cli("train config.yaml --out short --plugin 'my plugin.py'")
    CONCESSION_FUNCTIONS.pop("hint_test_half")
    results = run_printed_command(run_cli, stdout, "--no-yardsticks")
    assert results["overall"] == evaluate("./short", 4, yardsticks=False, **task).overall
    assert results["settings"]["plugins"] == ["my plugin.py"]
    assert "Write ./short" in run_cli("evaluate linear --suite short").stderr


def test_printed_command_scores_the_seeds_of_an_intermediary_sweep(run_cli):
    task = {
        "scenario": "dsl",
        "variants": 3,
        "opponents": "linear",
        "rounds": 3,
        "intermediary": "sell_first",
    }
    Path("config.yaml").write_text(f"{TINY_CONFIG}env: {json.dumps(task)}")
    _, stdout, _ = run_cli("sweep config.yaml --out sweep --seeds 2")
    rows = run_printed_command(run_cli, stdout, "--form=sell_first")["overall"]
    first, second, *_, pooled = rows
    expected = evaluate_intermediaries("sweep/seed-0", "sell_first", episodes=4, **task).overall[0]
    assert first == json.loads(json.dumps(expected))
    assert (pooled["agent"], pooled["episodes"]) == ("config (2 seeds)", 8)
    assert pooled["profit"] == pytest.approx((first["profit"] + second["profit"]) / 2)
    assert "would overwrite" in run_cli("intermediaries sweep/seed-0 --json sweep/sweep.json").stderr


@pytest.mark.skipif(not shutil.which("bash"), reason="there is no bash")
def test_formatted_command_has_no_control_character_and_splits_into_its_words():
    words = ["a b", "it's", "\x1b[2J'\"\\é\x9b", "$HOME"]
    command = format_command(["printf", "%s|", *words])
    assert command.isprintable()
    assert subprocess.check_output(["bash", "-c", command]).decode() == "|".join(words) + "|"
