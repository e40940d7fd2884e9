"""When the adaptive executor compiles and switches, and how it handles a failed or faulty compiler."""

import gc
import shutil
import sys
from pathlib import Path

import pytest
import torch

from negenv.compiler import adaptive
from negenv.compiler.adaptive import AdaptiveExecutor
from negenv.compiler.inductor import build
from negenv.compiler.settings import UncompiledWarning
from tests.support import needs_compiler, wait_until

REAL_EXECUTABLE = sys.executable

pytestmark = [needs_compiler, pytest.mark.usefixtures("auto_compilation")]


def increment(state):
    return (state[0] + 1,), state[0].clone()


def create_counter(choice, **options):
    executor = AdaptiveExecutor(choice, torch.device("cpu"), **options)
    executor.load((torch.zeros(16),))
    return executor


def write_script(name, source):
    path = Path(name).absolute()
    path.write_text(f"#!/bin/sh\n{source}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture(autouse=True)
def _use_empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def workers(monkeypatch):
    """The worker processes that start. They never finish."""
    processes = []
    popen = build.subprocess.Popen

    def start_process(*arguments, **options):
        process = popen(*arguments, **options)
        if "process_group" in options:
            processes.append(process)
        return process

    monkeypatch.setattr(sys, "executable", write_script("python", "sleep 600"))
    monkeypatch.setattr(build.subprocess, "Popen", start_process)
    return processes


@pytest.mark.parametrize(("is_large", "expected_counts"), [(False, [0, 0, 1, 1]), (True, [1, 1, 1, 1])])
def test_auto_starts_one_worker_when_it_is_due_and_continues_eagerly(
    is_large, expected_counts, workers, monkeypatch
):
    monkeypatch.setattr(adaptive, "DEFAULT_EAGER_CALL_COUNT", 3)
    executor = create_counter("auto", is_large=is_large)
    for call_index, expected_count in enumerate(expected_counts):
        assert executor.run(increment)[0] == call_index
        assert len(workers) == expected_count
    assert not executor.is_compiled


def test_deleting_an_executor_stops_its_worker(workers):
    executor = create_counter("auto", is_large=True)
    executor.run(increment)
    assert workers[0].poll() is None
    del executor
    gc.collect()
    assert workers[0].poll() is not None


def test_auto_switches_when_the_code_is_ready_and_later_loads_it_at_once(workers, monkeypatch):
    def negate(state):
        return (-state[0],), None

    with monkeypatch.context() as context:
        context.setattr(sys, "executable", REAL_EXECUTABLE)
        executor = create_counter("auto", is_large=True)
        counts = []
        wait_until(lambda: counts.append(int(executor.run(increment)[0])) or executor.is_compiled)
    counts.append(int(executor.run(increment)[0]))
    assert counts == list(range(len(counts)))

    second_executor = create_counter("auto")
    assert second_executor.run(increment)[0] == 0
    assert second_executor.is_compiled

    # A function without code makes all calls eager again, instead of waiting.
    second_executor.run(negate)
    assert not second_executor.is_compiled
    assert second_executor.run(increment)[0] == -1


@pytest.mark.parametrize("choice", ["auto", True])
@pytest.mark.parametrize(
    ("script", "expected_cause"),
    [("echo OSError: disk full >&2; exit 1", "OSError: disk full"), ("kill -SEGV $$", "signal 11")],
)
def test_failed_worker_gives_one_warning_and_eager_results(choice, script, expected_cause, monkeypatch):
    monkeypatch.setattr(sys, "executable", write_script("python", script))
    executor = create_counter(choice, is_large=True)
    counts = []
    with pytest.warns(UncompiledWarning, match=expected_cause) as warnings:
        wait_until(lambda: counts.append(int(executor.run(increment)[0])) or len(warnings) > 0)
    counts.append(int(executor.run(increment)[0]))
    assert counts == list(range(len(counts)))
    assert not executor.is_compiled


def test_miscompiled_code_is_neither_run_nor_cached(monkeypatch):
    faulty_compiler = f"""
    for argument; do case $argument in *.cpp) sed -i 's/tmp0 + /tmp0 - /' "$argument";; esac; done
    exec {shutil.which("g++")} "$@"
    """
    monkeypatch.setenv("CXX", write_script("g++", faulty_compiler))
    executor = create_counter(True)
    with pytest.warns(UncompiledWarning, match="compiled and eager results differ"):
        executor.run(increment)
    assert executor.run(increment).tolist() == [1] * 16
    assert not list(Path("cache").rglob("manifest.json"))
