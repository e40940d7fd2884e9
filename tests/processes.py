"""Child processes for tests. They fork from one server, which imports torch and SB3 once."""

import gc
import multiprocessing
import os
import resource
import runpy
import signal
import sys
import time
from itertools import count
from pathlib import Path

import torch

import negenv.cli
from negenv.learning.validation import BilateralValidator

_PRELOADED_MODULES = [__name__, "negenv.learning.training", "negenv.learning.sweeps.search", "torch._dynamo"]
_TIMEOUT_SECONDS = 300
_log_indices = count()


def _run_with_log(log_path, function, *arguments):
    gc.freeze()  # or a collection would copy the server's memory pages
    with log_path.open("w") as log_file:
        os.dup2(log_file.fileno(), sys.stdout.fileno())
        os.dup2(log_file.fileno(), sys.stderr.fileno())
    torch.set_num_threads(1)
    function(*arguments)


def _run_script(path, arguments):
    sys.argv = [str(path), *map(str, arguments)]
    sys.path.insert(0, str(Path(path).resolve().parent))  # as `python` does
    runpy.run_path(str(path), run_name="__main__")


def _run_cli(arguments, environment, max_file_size):
    # A shell's background jobs, and so their children, ignore SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if max_file_size:
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))
    os.environ.update(environment)
    BilateralValidator.record_transcripts = lambda *args: []
    sys.argv = ["negenv", *map(str, arguments)]
    negenv.cli.main()


class ChildProcess:
    """A process that runs `function(*arguments)`, with its output in a log file."""

    def __init__(self, function, *arguments):
        self._log_path = Path(f"process-{next(_log_indices)}.log").resolve()
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_PRELOADED_MODULES)
        self._process = context.Process(
            target=_run_with_log, args=(self._log_path, function, *arguments), daemon=True
        )
        self._process.start()

    def wait_for_file(self, pattern):
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not any(Path().glob(pattern)):
            assert self._process.is_alive(), self._log_path.read_text()
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def wait_for_exit(self):
        """Return the exit code and the output."""
        self._process.join(_TIMEOUT_SECONDS)
        assert self._process.exitcode is not None
        return self._process.exitcode, self._log_path.read_text()

    def stop(self, signal_number=signal.SIGKILL):
        os.kill(self._process.pid, signal_number)
        return self.wait_for_exit()


class CliProcess(ChildProcess):
    """A running `negenv` command."""

    def __init__(self, *arguments, environment=(), max_file_size=None):
        super().__init__(_run_cli, arguments, dict(environment), max_file_size)


def run_script(path, *arguments):
    """Run a Python script, which must succeed, and return its combined stdout and stderr."""
    exit_code, output = ChildProcess(_run_script, path, arguments).wait_for_exit()
    assert exit_code == 0, output
    return output
