import shutil
import tarfile
from functools import cache
from pathlib import Path

import pytest

PROJECT_ARCHIVE = Path(__file__).parent / "format_1" / "project.tar.xz"


@cache
def extract_project(base_directory):
    directory = base_directory / "stored_project"
    with tarfile.open(PROJECT_ARCHIVE) as archive:
        archive.extractall(directory, filter="data")
    return directory


@pytest.fixture
def stored_project(tmp_path, tmp_path_factory):
    """Copy the project that commit 2191056 stored into the working directory."""
    shutil.copytree(extract_project(tmp_path_factory.getbasetemp()), tmp_path, dirs_exist_ok=True)
