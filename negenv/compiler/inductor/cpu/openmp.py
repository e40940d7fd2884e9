"""Runs Python callables on torch's OpenMP thread pool.

After a large torch operation, the OpenMP threads busy-wait for milliseconds. Separate Python threads would
compete with them, and lose half of the CPU time.
"""

import ctypes
import threading
from collections.abc import Callable, Sequence

import torch

KernelCall = Callable[[], object]

_WorkerCallback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_OPENMP = ctypes.CDLL(torch._C.__file__)
_OPENMP_HOLDING_GIL = ctypes.PyDLL(torch._C.__file__)
_THREAD_LOCAL = threading.local()


def get_thread_count() -> int:
    """Return how many threads a schedule can use: 1 if torch's OpenMP runtime lacks the GNU interface."""
    return torch.get_num_threads() if hasattr(_OPENMP, "GOMP_parallel_start") else 1


class ParallelSchedule:
    """One sequence of calls for each thread. The calls must release the GIL to run in parallel.

    Sequence i always runs on OpenMP thread i, whose CPU cache holds its data. Sequences without a thread
    run last, on the calling thread.
    """

    def __init__(self, calls_by_thread: Sequence[Sequence[KernelCall]]) -> None:
        self._calls_by_thread = calls_by_thread
        self._worker_callback = _WorkerCallback(self._run_worker)
        self._pending_calls: dict[int, Sequence[KernelCall]] = {}
        self._worker_errors: list[BaseException] = []

    def run(self) -> None:
        """Run each call once. An exception on any thread is raised after all threads have stopped."""
        self._pending_calls = dict(enumerate(self._calls_by_thread))
        self._worker_errors = []
        if len(self._calls_by_thread) > 1:
            self._run_parallel_region()
        if self._worker_errors:
            raise self._worker_errors[0]
        for calls in self._pending_calls.values():
            for call in calls:
                call()

    def _run_parallel_region(self) -> None:
        """Run thread 0's calls outside the callback, where ctypes would discard a KeyboardInterrupt."""
        outer_level = _OPENMP_HOLDING_GIL.omp_get_level()
        try:
            # With another thread count than torch's, OpenMP would destroy and create threads at each region.
            _OPENMP.GOMP_parallel_start(self._worker_callback, None, torch.get_num_threads())
            for call in self._pending_calls.pop(0):
                call()
            _OPENMP.GOMP_parallel_end()
        except BaseException:
            # A signal can interrupt a foreign call before it starts, since audit hooks are Python code.
            if _OPENMP_HOLDING_GIL.omp_get_level() > outer_level:
                _OPENMP.GOMP_parallel_end()
            raise

    def _run_worker(self, _: object) -> None:
        try:
            if not hasattr(_THREAD_LOCAL, "gil_state"):
                # Keeps the Python thread state alive. Recreating it at each callback takes 10% of a step.
                _THREAD_LOCAL.gil_state = ctypes.pythonapi.PyGILState_Ensure()
            for call in self._pending_calls.pop(_OPENMP_HOLDING_GIL.omp_get_thread_num(), ()):
                call()
        except BaseException as error:  # An exception cannot propagate through C frames.
            self._worker_errors.append(error)
