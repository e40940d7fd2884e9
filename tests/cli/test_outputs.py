import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from negenv import export_scenario
from negenv.agents.policy_files import save_policy
from negenv.cli.outputs import protect_inputs
from negenv.errors import NegenvError
from negenv.evaluation.evaluator import Evaluator
from negenv.utils import resources
from tests.support import make_discrete_scenario, make_random_policy

SMALL_TASK_FLAGS = "--scenario deal.yaml --opponent linear --episodes 2 --rounds 2 --no-yardsticks"


@pytest.fixture(scope="module")
def project_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("project")
    scenario = make_discrete_scenario([[0, 0.5, 1]], [[1, 0.5, 0]])
    for name in ("deal.yaml", "domain", "set/a.yaml", "set/b.yaml"):
        export_scenario(scenario, directory / name)
    for name in ("run/best", "run/last"):
        save_policy(make_random_policy(), directory / name)
    shutil.copy(directory / "deal.yaml", directory / "deal.svg")
    shutil.copy(resources.list_files("strategy")["q_learning"], directory / "learner.yaml")
    shutil.copy(resources.list_files("strategy")["q_learning"].with_suffix(".json"), directory)
    files = {
        "domain/notes.txt": "Not read, but part of the scenario.",
        "run/run.json": "{}",
        "run/config.yaml": "name: run",
        "listed.yaml": "scenarios: [set/a.yaml, domain]",
        "firm.yaml": "schedule: constant",
        "pool.yaml": "opponents: [firm.yaml]",
        "suite.yaml": "env: {scenario: deal.yaml, opponents: pool.yaml}",
        "plugin.py": "import plugin_import",
        "plugin_import.py": "VALUE = 1",
        "history.csv": "party,i0\nthem,0\n",
    }
    for name, text in files.items():
        (directory / name).write_text(text)
    return directory


@pytest.fixture(autouse=True)
def project(project_template, tmp_path):
    shutil.copytree(project_template, tmp_path, dirs_exist_ok=True)
    Path("symlink.json").symlink_to("deal.yaml")
    Path("hardlink.json").hardlink_to("deal.yaml")
    Path("run_hardlink.json").hardlink_to("run/last/policy.json")


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        f"evaluate linear {SMALL_TASK_FLAGS} --report deal.yaml",
        f"evaluate linear {SMALL_TASK_FLAGS} --json symlink.json",
        f"evaluate linear {SMALL_TASK_FLAGS} --json hardlink.json",
        f"evaluate linear {SMALL_TASK_FLAGS} --csv run/../deal.yaml",
        f"evaluate firm.yaml {SMALL_TASK_FLAGS} --csv firm.yaml",
        f"evaluate learner.yaml {SMALL_TASK_FLAGS} --json q_learning.json",
        f"evaluate run {SMALL_TASK_FLAGS} --json run/best/policy.json",
        f"evaluate run {SMALL_TASK_FLAGS} --json run/best/policy.safetensors",
        f"evaluate run {SMALL_TASK_FLAGS} --json run/run.json",
        f"evaluate run {SMALL_TASK_FLAGS} --json run_hardlink.json",
        f"evaluate run/last {SMALL_TASK_FLAGS} --json run/config.yaml",
        f"evaluate linear {SMALL_TASK_FLAGS} --plugin plugin.py --json plugin.py",
        "evaluate linear --scenario domain --json domain/notes.txt",
        "evaluate linear --scenario set --json set/b.yaml",
        "evaluate linear --scenario listed.yaml --json set/a.yaml",
        "evaluate linear --opponent pool.yaml --json pool.yaml",
        "evaluate linear --suite suite.yaml --json suite.yaml",
        "evaluate linear --suite suite.yaml --json firm.yaml",
        "evaluate linear --suite suite.yaml --json deal.yaml",
        "evaluate linear --suite run --json run/last/policy.json",
        "tournament --scenario deal.yaml --csv deal.yaml",
        "tournament pool.yaml linear --report firm.yaml",
        "intermediaries --opponent firm.yaml --json firm.yaml",
        "advise linear --scenario deal.yaml --role A --history history.csv --json history.csv",
        "advise run --scenario deal.yaml --role A --json run/run.json",
        "play linear linear --scenario deal.svg --plot deal.svg",
        "scenario deal.svg --plot deal.svg",
        "scenario deal.yaml --export symlink.json",
    ],
)
def test_output_that_names_an_input_is_rejected_before_any_episode(run_cli, monkeypatch, command):
    monkeypatch.delattr(Evaluator, "run_episodes")
    files = read_all_files()
    status, stdout, stderr = run_cli(command)
    assert (status, stdout) == (2, "")
    assert "would overwrite" in stderr
    assert read_all_files() == files


def test_shipped_file_is_an_input_of_every_command():
    path = resources.list_files("pool")["unseen"]
    with pytest.raises(NegenvError, match=r"would overwrite|read-only"), protect_inputs({"--json": path}):
        pass


def test_module_that_a_plugin_imports_is_an_input(run_cli, monkeypatch, request):
    monkeypatch.syspath_prepend(Path.cwd())
    request.addfinalizer(lambda: sys.modules.pop("plugin_import"))
    status, _, stderr = run_cli(
        f"evaluate linear {SMALL_TASK_FLAGS} --plugin plugin.py --json plugin_import.py"
    )
    assert (status, "would overwrite" in stderr) == (2, True)
    assert Path("plugin_import.py").read_text() == "VALUE = 1"


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (f"evaluate run {SMALL_TASK_FLAGS} --json", "run/results.json"),
        (f"evaluate run {SMALL_TASK_FLAGS} --csv", "run/results.csv"),
        (f"evaluate run {SMALL_TASK_FLAGS} --report", "run/results.html"),
        (f"evaluate linear {SMALL_TASK_FLAGS} --scenario domain --json", "domain/results.json"),
        (
            "intermediaries run --form buy_first --opponent linear --variants 1 --episodes 2 --rounds 2 "
            "--report",
            "run/intermediaries.html",
        ),
        ("advise run --scenario deal.yaml --role A --json", "run/advice.json"),
    ],
)
def test_earlier_output_in_an_input_directory_is_replaced(run_cli, command, output):
    assert run_cli(f"{command} {output}").status == 0
    os.utime(output, (0, 0))
    assert run_cli(f"{command} {output}").status == 0
    assert Path(output).stat().st_mtime > 0


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf", "jpg"])
def test_earlier_plot_in_an_input_directory_is_replaced(suffix):
    path, contents = Path(f"domain/space.{suffix}"), []
    for width in (1, 2):
        with protect_inputs({"--plot": path}, ["domain"]) as outputs:
            outputs.write_plot(Figure(figsize=(width, 1)))
        contents.append(path.read_bytes())
    assert contents[0] != contents[1]


def test_replaced_output_keeps_its_symlink_and_permissions(run_cli):
    Path("private.json").write_text("stale")
    Path("private.json").chmod(0o600)
    Path("latest.json").symlink_to("private.json")
    assert run_cli(f"evaluate linear {SMALL_TASK_FLAGS} --json latest.json").status == 0
    assert Path("latest.json").is_symlink()
    assert json.loads(Path("private.json").read_text())["ranking"] == ["linear"]
    assert Path("private.json").stat().st_mode & 0o777 == 0o600


def test_failed_write_leaves_the_earlier_output_intact(run_cli, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    Path("results.json").write_text("earlier")
    files = read_all_files()
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    status, _, stderr = run_cli(f"evaluate linear {SMALL_TASK_FLAGS} --json results.json")
    assert (status, stderr) == (2, "Error: results.json: No space left on device\n")
    assert read_all_files() == files


def test_two_outputs_may_not_share_a_path(run_cli):
    status, _, stderr = run_cli("scenario deal.yaml --plot new.png --export ./new.png")
    assert (status, "a file of their own" in stderr) == (2, True)
