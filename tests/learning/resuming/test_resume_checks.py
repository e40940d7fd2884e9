"""What resuming accepts and rejects: output directories, changed inputs and moved projects."""

import runpy
import shutil
from pathlib import Path

import pytest

import negenv
from negenv.learning.config import load_config
from tests.learning.projects import (
    PROJECT_FILES,
    assert_rejected_without_writing,
    create_project,
    replace_text,
    save_constant_policy,
    train_project,
)
from tests.learning.runs import read_files, read_metadata, read_recipe

pytestmark = pytest.mark.usefixtures("moved_project")

PLUGIN_SOURCE = """
from negenv.strategies.parts import schedule

@schedule()
def resume_test_schedule(turn):
    return 1 - 0.5 * turn.time
"""


def sweep_project(*overrides, output_directory="sweep", seeds=1):
    return negenv.sweep(
        "config.yaml", output_directory, ["steps=16", *overrides], seeds=seeds, progress=False
    )


@pytest.mark.parametrize("entry_point", [train_project, sweep_project])
@pytest.mark.parametrize(
    "files",
    [
        {"config.yaml": PROJECT_FILES["config.yaml"]},
        {"config.yaml": PROJECT_FILES["config.yaml"], "run.json": '{"format": 1, "steps": 3}'},
        {"run.json": "[1]", "sweep.json": '{"format": 1}'},
        {"sweep.json": "notes"},
        {".lock": "notes"},
        {".locks/a": "", "notes.txt": ""},
    ],
)
def test_other_non_empty_directory_is_not_written_to(entry_point, files):
    for name, text in files.items():
        Path("other", name).parent.mkdir(parents=True, exist_ok=True)
        Path("other", name).write_text(text)
    assert_rejected_without_writing("not empty", entry_point, output_directory="other")


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        ("data/scenario.yaml", "discount: 0.9", "discount: 0.8", r"scenario \S+scenario.yaml changed"),
        ("data/scenario.yaml", "[0.1, 0.3]", "[0.0, 0.4]", r"scenario \S+scenario.yaml changed"),
        ("pool.yaml", "weight: 2", "weight: 3", r"env.opponents \(including the pool \S+pool.yaml"),
        ("pool.yaml", ", frozen", "", r"env.opponents \(including the pool \S+pool.yaml"),
        ("firm.yaml", "exponent: 3", "exponent: 4", r"opponent \S+firm.yaml changed"),
        ("table.json", "0.5", "0.6", r"opponent \S+tabular.yaml \(table\) changed"),
        ("config.yaml", "n_epochs: 1", "n_epochs: 2", "other settings for ppo.n_epochs"),
    ],
)
def test_changed_input_is_rejected_by_name(path, old, new, message):
    replace_text(path, old, new)
    assert_rejected_without_writing(message, train_project, "steps=64")


def test_changed_opponent_policy_is_rejected():
    save_constant_policy(Path("frozen"), 0.1)
    assert_rejected_without_writing(r"opponent \S+frozen changed", train_project)


def test_changed_set_member_is_rejected_by_name():
    shutil.copy("data/scenario.yaml", "data/second.yaml")
    overrides = "env.scenario=data", "env.opponents=linear", "steps=1"
    train_project(*overrides, output_directory="set_run")
    replace_text("data/second.yaml", "discount: 0.9", "discount: 0.8")
    assert_rejected_without_writing(
        r"\(member second.yaml\)", train_project, *overrides, output_directory="set_run"
    )


def test_changed_plugin_function_is_rejected():
    Path("plugin.py").write_text(PLUGIN_SOURCE)
    Path("custom.yaml").write_text("schedule: resume_test_schedule")
    overrides = "env.opponents=custom.yaml", "steps=1"
    for edit in ("", "  # a comment"):
        replace_text("plugin.py", "turn.time", "turn.time" + edit)
        runpy.run_path(str(Path("plugin.py").resolve()), run_name="plugin")
        train_project(*overrides, output_directory="plugin_run")
    replace_text("plugin.py", "0.5", "0.25")
    runpy.run_path(str(Path("plugin.py").resolve()), run_name="plugin")
    assert_rejected_without_writing("plugin code", train_project, *overrides, output_directory="plugin_run")


def test_comments_and_line_endings_do_not_count_as_changes():
    for name in PROJECT_FILES:
        comment = "# a comment\n" if name.endswith(".yaml") else "\n"
        Path(name).write_text(comment + Path(name).read_text(), newline="\r\n")
    assert read_metadata(train_project("steps=64"))["steps"] == 64


def test_run_config_with_edits_is_applied_and_kept():
    replace_text("run/config.yaml", "steps: 48", "steps: 64  # a little longer")
    edited_text = Path("run/config.yaml").read_text()
    assert read_metadata(train_project(config="run/config.yaml"))["steps"] == 64
    assert Path("run/config.yaml").read_text() == edited_text
    replace_text("run/config.yaml", "seed: 0", "seed: 1")
    assert_rejected_without_writing("other settings for seed", train_project, config="run/config.yaml")


@pytest.mark.parametrize("opponent", ["run", "run/last", "run/best/policy.json"])
def test_input_that_training_would_overwrite_is_rejected(opponent):
    assert_rejected_without_writing("would overwrite its input", train_project, f"env.opponents={opponent}")


def test_recipe_depends_on_file_content_and_not_on_location_or_seed():
    create_project("elsewhere")
    assert load_config("elsewhere/config.yaml", ["seed=1"]).recipe == read_recipe("run")
    replace_text("elsewhere/firm.yaml", "exponent: 3", "exponent: 4")
    assert load_config("elsewhere/config.yaml").recipe != read_recipe("run")


def test_sweep_rejects_changed_inputs_and_continues_after_a_move(monkeypatch):
    create_project("first")
    monkeypatch.chdir("first")
    sweep_project()
    monkeypatch.chdir(Path.cwd().rename(Path.cwd().with_name("second")))
    replace_text("firm.yaml", "exponent: 3", "exponent: 4")
    assert_rejected_without_writing("firm.yaml changed", sweep_project, seeds=2)

    replace_text("firm.yaml", "exponent: 4", "exponent: 3")
    shutil.rmtree("sweep/seed-0/checkpoints")
    finished_run = read_files("sweep/seed-0")
    assert [entry.state for entry in sweep_project(seeds=2)] == ["complete", "complete"]
    assert read_files("sweep/seed-0") == finished_run
    assert read_recipe("sweep/seed-0") == read_recipe("sweep/seed-1")
