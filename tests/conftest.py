import gc
import os

import pytest
import torch
from hypothesis import settings

from negenv.compiler.adaptive import AdaptiveExecutor
from negenv.evaluation.compiled.runner import PairingRunner
from negenv.simulation.sessions.programs import SharedProgram
from tests.simulation.interpreted import InterpretedPrograms

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")

if "PYTEST_XDIST_WORKER" in os.environ:
    # Workers that each spin several threads starve one another.
    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"


# Under compile="auto", rounding would depend on the cache's contents, and compilers would run in the
# background. A test that needs that behaviour takes the fixture `auto_compilation`.
_SHOULD_TRACE = {cls: cls._should_trace for cls in (AdaptiveExecutor, PairingRunner, SharedProgram)}
for cls in _SHOULD_TRACE:
    cls._should_trace = lambda *_: False


@pytest.fixture
def auto_compilation(monkeypatch):
    for cls, method in _SHOULD_TRACE.items():
        monkeypatch.setattr(cls, "_should_trace", method)


def pytest_collection_modifyitems(items):
    """Run the notebooks first, since they take longest and would otherwise delay the last worker."""
    items.sort(key=lambda item: "notebook" not in item.name)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk all that torch and the rest have imported


def pytest_sessionfinish():
    gc.unfreeze()  # or Triton's bindings report leaks at exit


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("there is no GPU")


@pytest.fixture(autouse=True)
def _use_empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def interpreted_programs(monkeypatch, tmp_path):
    return InterpretedPrograms(monkeypatch, tmp_path / "cache")
