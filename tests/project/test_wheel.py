"""The built wheel."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.project.programs import run_python
from tests.support import REPOSITORY_ROOT

CLI_WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["joblib", "negmas", "optuna", "pettingzoo", "sb3_contrib"]))
import negenv.cli
assert "site" in negenv.cli.__file__.split("/")
for command in sys.argv[1:]:
    sys.argv = ["negenv", *command.split()]
    try:
        negenv.cli.main()
    except SystemExit as error:
        print("exit code", error.code, flush=True)
"""
SMALL_RUN_OVERRIDES = [
    "steps=1",
    "num_envs=8",
    "compile=false",
    "env.rounds=4",
    "ppo.n_steps=4",
    "evaluation.episodes=2",
]


def run_installed_cli(*commands):
    """Return the (output, exit code) of each command. They share a process, which imports torch once."""
    output = run_python("-c", CLI_WITHOUT_EXTRAS, *commands, python_path=Path("site").resolve())
    return [(text, int(code)) for text, code in re.findall(r"(.*?)exit code (\d+)\n", output, re.DOTALL)]


def test_wheel_holds_one_typed_package_that_works_without_extras():
    build_command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()]
    subprocess.run(build_command, cwd=REPOSITORY_ROOT, check=True)
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        wheel.extractall("site")
    assert {path.name.partition("-")[0] for path in Path("site").iterdir()} == {"negenv"}
    assert Path("site/negenv/py.typed").exists()
    assert all(
        Path("site", path.relative_to(REPOSITORY_ROOT)).exists()
        for path in REPOSITORY_ROOT.glob("negenv/**/*.py")
    )

    outputs, exit_codes = zip(
        *run_installed_cli(
            "train quickstart " + " ".join(f"--set={override}" for override in SMALL_RUN_OVERRIDES),
            "evaluate generalist --episodes=4 --rounds=3",
            "sweep quickstart --search ppo.n_epochs=1..3",
        ),
        strict=True,
    )
    train_output, evaluate_output, sweep_output = outputs
    assert exit_codes == (0, 0, 2)
    assert "negenv evaluate" in train_output
    assert "tuned" in evaluate_output
    assert "pip install '.[optuna]'" in sweep_output
