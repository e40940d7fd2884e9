import csv
import io
import json
import sys
from pathlib import Path

import pytest
import torch

from negenv.strategies.parts import CONCESSION_FUNCTIONS
from tests.support import PUBLIC_SCENARIOS, REFERENCE_STRATEGIES, needs_public_scenarios

TINY_RUN_ARGUMENTS = (
    "--set steps=8 --set num_envs=4 --set ppo.n_steps=2 --set compile=false --set env.rounds=3 "
    "--set evaluation.episodes=2 --set evaluation.baselines=[] --set env.opponents=linear"
)
PNG_SIGNATURE = b"\x89PNG"


def read_json(path):
    return json.loads(Path(path).read_text())


def test_results_print_on_an_ascii_terminal(run_cli, monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal)
        assert run_cli("evaluate linear --opponent linear --episodes 4 --rounds 2").status == 0
    assert b"?" in terminal.buffer.getvalue().partition(b"Overall")[2]  # the dash of the interval


def test_list_prints_strategies_scenarios_configs_and_suites(run_cli):
    status, stdout, _ = run_cli("list")
    assert status == 0
    assert {*REFERENCE_STRATEGIES, "cloud_vm", "quickstart", "outside"} <= set(stdout.split())


def test_trained_run_can_be_evaluated(run_cli):
    status, stdout, stderr = run_cli(f"train quickstart --out run {TINY_RUN_ARGUMENTS}")
    assert status == 0
    assert "step 8 of 8" in stderr
    assert "tensorboard --logdir run" in stdout

    stdout = run_cli(
        "evaluate ./run/ linear --opponent boulware --opponent run --episodes 6 --rounds 5 --no-yardsticks "
        "--json results.json"
    ).stdout
    results = read_json("results.json")
    assert [(row["agent"], row["episodes"]) for row in results["overall"]] == [("./run/", 12), ("linear", 12)]
    assert [row["opponent"] for row in results["by_opponent"]] == ["boulware", "run"] * 2
    for row in (*results["overall"], *results["by_opponent"]):
        assert row["utility_ci"][0] <= row["utility"] <= row["utility_ci"][1]
        assert f"{row['utility']:.3f}" in stdout
        assert f"{row['deal_rate']:.0%}" in stdout


@needs_public_scenarios
def test_policy_reaches_agreements_on_a_competition_domain(run_cli):
    Path("domain").symlink_to(PUBLIC_SCENARIOS / "geniusweb/anl2023_domain00")
    command = (
        "evaluate generalist --scenario domain --episodes 10 --rounds 10 --no-yardsticks --json results.json"
    )
    assert run_cli(command).status == 0
    assert read_json("results.json")["overall"][0]["deal_rate"] > 0.5


def test_tournament_outputs_agree_with_each_other(run_cli):
    Path("firm.yaml").write_text("schedule: constant\nparameters: {level: 0.7}")
    outputs = "--json results.json --csv results.csv --report results.html"
    status, stdout, _ = run_cli(f"tournament linear firm.yaml conceder --episodes 40 --rounds 5 {outputs}")
    assert status == 0
    results = read_json("results.json")
    csv_rows = list(csv.DictReader(Path("results.csv").read_text("utf-8-sig").splitlines()))
    page = Path("results.html").read_text("utf-8")
    assert [row["agent"] for row in csv_rows] == results["ranking"]
    expected_utilities = sorted((row["utility"] for row in results["overall"]), reverse=True)
    assert [float(row["utility"]) for row in csv_rows] == expected_utilities
    for row in csv_rows:
        for opponent, payoff in results["matrix"][row["agent"]].items():
            assert float(row[f"against {opponent}"]) == payoff
            assert f"{payoff:.2f}" in stdout
            assert f">{payoff:.2f}" in page


@pytest.mark.parametrize("command", ["evaluate linear --opponent linear", "tournament linear boulware"])
def test_shared_options_reach_the_evaluation(run_cli, command):
    flags = "--suite short --scenario dsl --variants 2 --split validation --split-seed 3 --protocol confirm"
    assert run_cli(f"{command} {flags} --rounds 2 --episodes 4 --seed 5 --json results.json").status == 0
    settings = read_json("results.json")["settings"]
    assert (settings["suite"], settings["episodes"], settings["seed"]) == ("short", 4, 5)
    settings["options"].pop("opponents", None)
    assert settings["options"] == {
        "scenario": "dsl",
        "variants": 2,
        "split": "validation",
        "split_seed": 3,
        "protocol": "confirm",
        "rounds": 2,
    }


def test_rich_markup_in_a_name_is_printed_literally(run_cli):
    Path("[bold]x.yaml").write_text("schedule: constant")
    assert "[bold]x.yaml" in run_cli("evaluate [bold]x.yaml --opponent linear --episodes 2 --rounds 2").stdout


def test_plugin_registers_a_component(run_cli, request):
    request.addfinalizer(lambda: CONCESSION_FUNCTIONS.pop("half"))
    component = "@schedule()\ndef half(turn): return 0.5 + 0 * turn.time"
    Path("plugin.py").write_text(f"from negenv.strategies.parts import schedule\n{component}")
    Path("half.yaml").write_text("schedule: half")
    command = "evaluate half.yaml --opponent half.yaml --episodes 2 --rounds 2"
    assert run_cli(command).status == 2
    assert run_cli(f"{command} --plugin plugin.py").status == 0
    assert (
        run_cli(
            f"train quickstart {TINY_RUN_ARGUMENTS} --set env.opponents=half.yaml --plugin plugin.py"
        ).status
        == 0
    )


def test_scenario_prints_plots_and_exports(run_cli):
    status, stdout, _ = run_cli("scenario dsl --plot space.png --export copy.yaml")
    assert status == 0
    for word in ("modem", "approximate", "Nash", "Kalai", "welfare", "Zone", "Conflict"):
        assert word in stdout
    assert Path("space.png").read_bytes().startswith(PNG_SIGNATURE)

    Path("markup.yaml").write_text(Path("copy.yaml").read_text().replace("consumer", "'[/b]$^$'"))
    status, stdout, _ = run_cli("scenario markup.yaml --plot markup.svg")
    assert status == 0
    assert "[/b]$^$" in stdout
    assert run_cli("scenario .").stdout.count("provider") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train quickstrat", "Did you mean 'quickstart'?"),
        ("train custom.yml", "custom.yml: no such file or directory. Did you mean 'custom.yaml'?"),
        ("train custom.yaml", "custom.yaml: ppo: unknown key 'lerning_rate'. Did you mean 'learning_rate'?"),
        ("train quickstart --set env.opponents=[flipflop]", "Did you mean 'flip_flop'?"),
        ("train quickstart --set evaluation.baselines=[stonewal]", "Did you mean 'stonewall'?"),
        ("train quickstart --set ppo.gamma=2", "ppo.gamma: should be less than or equal to 1"),
        ("train quickstart --set steps", "expected KEY=VALUE"),
        ("train quickstart --set env.split=test", "held out for evaluation"),
        ("train quickstart --out custom.yaml", "custom.yaml: "),
        pytest.param(
            "train quickstart --set device=cuda",
            "Use 'cpu'",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
        ("scenario cloud_slaa", "Did you mean 'cloud_sla'?"),
        ("scenario dsl --plot space.pgn", "Did you mean '.png'?"),
        ("scenario dsl --export custom.yaml", "exists already"),
        ("evaluate bulware", "Did you mean 'boulware'?"),
        ("evaluate runs/nothing", "no such file"),
        ("evaluate linear --suite clod", "Did you mean 'cloud'?"),
        ("evaluate linear --suite custom.yaml", "custom.yaml: unknown key 'ppo'"),
        ("evaluate linear --json x --report x", "a file of their own"),
        ("tournament linear", "at least two agents"),
        ("tournament linear linear", "listed twice"),
        ("evaluate linear --suite cloud --episodes 2", "needs at least 4"),
        ("tournament linear reputation", "reputation: it needs one issue with 'price'"),
        ("train quickstart --set algorithm=dqn", "For dqn, set env.action to tactic"),
        ("train quickstart --set env.opponents=negmas:a.B", "env: negmas:a.B: No module named 'a'"),
        ("evaluate .", "holds no policy"),
        ("evaluate linear --episodes 0", "episodes should be a whole number"),
        ("evaluate linear --json nowhere/out.json", "no such file"),
    ],
)
def test_invalid_input_exits_with_one_error_line_and_writes_nothing(run_cli, arguments, message):
    Path("custom.yaml").write_text("ppo:\n  lerning_rate: 3e-4\n")
    status, stdout, stderr = run_cli(arguments)
    assert (status, stdout, stderr.count("\n")) == (2, "", 1)
    assert message in stderr
    assert [path.name for path in Path().iterdir()] == ["custom.yaml"]


def test_advise_prints_and_writes_the_advice(run_cli):
    Path("history.csv").write_text("party;Price;Extra\nprovider;90;none\n")
    command = "advise linear --scenario dsl --role consumer --history history.csv"
    status, stdout, _ = run_cli(f"{command} --json advice.json")
    assert status == 0
    assert "Counter:" in stdout
    assert read_json("advice.json")["offer"] == {"Price": 25, "Extra": "modem"}
    assert run_cli(f"{command} --json history.csv").status == 2


def test_play_prints_and_plots_a_negotiation(run_cli):
    status, stdout, _ = run_cli("play linear conceder --protocol confirm --rounds 8 --plot offers.png")
    assert status == 0
    assert "confirms" in stdout
    assert Path("offers.png").read_bytes().startswith(PNG_SIGNATURE)


def test_interactive_play_rejects_invalid_answers_and_hides_the_opponents_preferences(run_cli, monkeypatch):
    answers = "accept", "offer", "99", "none", "cheap", "40,5", "MODEM", *["o", "", ""] * 3, "a"
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(answers) + "\n"))
    status, stdout, _ = run_cli("play me dsl_provider --scenario dsl --rounds 20")
    assert status == 0
    dialogue, transcript = stdout.split("dsl: consumer (you)")
    for message in ("You may now: offer, withdraw", "below your limit", "'cheap' is not a number"):
        assert message in dialogue
    assert "provider" not in dialogue
    assert transcript.count("offers Price 40.5 USD/month, Extra modem") == 4
    assert "consumer accepts" in transcript


def test_intermediaries_scores_every_form(run_cli):
    flags = "--episodes 4 --variants 2 --rounds 3 --opponent linear --json results.json"
    status, stdout, _ = run_cli(f"intermediaries tuned {flags}")
    assert status == 0
    assert "time_dependent" in stdout
    forms = [row["form"] for row in read_json("results.json")["overall"]]
    assert forms == ["neutral"] * 3 + ["buy_first"] * 4 + ["sell_first"] * 4


def test_directory_with_a_shipped_name_is_rejected_as_ambiguous(run_cli):
    assert "negenv evaluate ./cloud" in run_cli(f"train quickstart --out cloud {TINY_RUN_ARGUMENTS}").stdout
    Path("dsl").mkdir()
    Path("dsl/profileA.json").touch()
    for command in ("evaluate cloud", "play linear cloud", "evaluate linear --scenario dsl", "scenario dsl"):
        status, _, stderr = run_cli(command)
        assert status == 2
        assert "Write ./" in stderr
    assert run_cli("play ./cloud linear --scenario price_only --rounds 3").status == 0
