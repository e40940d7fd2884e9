import shutil
from pathlib import Path

import pytest

from negenv.learning.validation import BilateralValidator
from tests.learning.projects import create_project, train_project
from tests.learning.runs import train_tiny_run


def skip_transcripts(monkeypatch):
    monkeypatch.setattr(BilateralValidator, "record_transcripts", lambda *args: [])


@pytest.fixture(autouse=True)
def _without_transcripts(monkeypatch):
    """Plotting them would take most of the time of a tiny run. `tiny_run` has them."""
    skip_transcripts(monkeypatch)


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A PPO run against the default pool, evaluated at steps 0, 1024 and 2048. Tests must not change it."""
    return train_tiny_run(tmp_path_factory.mktemp("runs") / "tiny")


@pytest.fixture(scope="session")
def original_project(tmp_path_factory):
    """A project whose `run` has checkpoints at steps 16, 32 and 48. Its first location no longer exists."""
    directory = tmp_path_factory.mktemp("original") / "project"
    create_project(directory)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(directory)
        skip_transcripts(monkeypatch)
        train_project(resume=False)
    return directory.rename(directory.with_name("renamed"))


@pytest.fixture
def moved_project(original_project):
    """Copy the trained project into the working directory."""
    shutil.copytree(original_project, Path.cwd(), dirs_exist_ok=True)
