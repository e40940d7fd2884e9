"""Finds a job's code in the cache, or has a worker process compile it."""

import os
import signal
import subprocess
import sys
import weakref
from contextlib import suppress
from functools import cache as memoize
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import torch

from negenv.compiler.executor import CompilationError
from negenv.compiler.inductor import cache
from negenv.compiler.inductor.job import Job, dump_with_operators


def has_entries(group: str) -> bool:
    """Return whether a build in `group` has ever started. This is far cheaper than tracing a function."""
    return os.path.isdir(cache.get_root() / _compute_platform_key() / group)  # noqa: PTH112  # never raises


class Build:
    """The compilation of `job`. Deleting the last reference stops its worker.

    Args:
        job: The program.
        group: The name of the cache directory that holds its entry.
    """

    def __init__(self, job: Job, group: str) -> None:
        self._job = job
        self.entry = cache.locate_entry(
            Path(_compute_platform_key(), group, cache.compute_key(job.describe()))
        )
        self._is_complete = cache.is_complete(self.entry)
        self._worker: subprocess.Popen[bytes] | None = None
        self._worker_log: IO[bytes]

    def start(self) -> None:
        """Start a worker, unless the code is cached or one has started. Raise `OSError` if that fails."""
        if self._is_complete or self._worker is not None:
            return
        self._worker_log = TemporaryFile()  # noqa: SIM115  # `_stop_worker` closes it.
        with TemporaryFile() as job_file:
            dump_with_operators(self._job, job_file)
            job_file.seek(0)
            self._worker = subprocess.Popen(
                [sys.executable, "-P", "-m", "negenv.compiler.inductor.worker", self.entry],
                stdin=job_file,
                stdout=subprocess.DEVNULL,
                stderr=self._worker_log,
                env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # so that its C++ compiler can be stopped with it
            )
        weakref.finalize(self, _stop_worker, self._worker, self._worker_log, os.getpid())

    def poll(self) -> bool:
        """Return whether the code is in `entry`. Raise `CompilationError` if the worker has failed."""
        if not self._is_complete and self._worker is not None and self._worker.poll() is not None:
            self._is_complete = cache.is_complete(self.entry)
            if not self._is_complete:
                raise CompilationError(self._describe_failure(self._worker.returncode))
        return self._is_complete

    def wait(self) -> None:
        """Return when the code is in `entry`. Raise `CompilationError` if the worker fails."""
        self.start()
        if self._worker is not None:
            self._worker.wait()
        self.poll()

    def _describe_failure(self, exit_status: int) -> str:
        if exit_status < 0:
            return f"signal {-exit_status} in the worker process"
        self._worker_log.seek(0)
        return self._worker_log.read().decode(errors="replace").strip().rpartition("\n")[2]


def _stop_worker(worker: subprocess.Popen[bytes], log: IO[bytes], parent_id: int) -> None:
    log.close()
    if os.getpid() == parent_id and worker.poll() is None:  # A forked process does not own the worker.
        with suppress(ProcessLookupError):
            os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()


@memoize
def _compute_platform_key() -> str:
    """Identify all that affects compiled code besides the job. A cluster's nodes may share one cache."""
    features = sorted(name for name, value in torch.cpu.get_capabilities().items() if value is True)
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    versions = torch.__version__, sys.version_info[:2]
    return cache.compute_key(torch.backends.cpu.get_cpu_capability(), features, versions, sources)
