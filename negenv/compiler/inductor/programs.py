"""Programs (compiled traces that write to their inputs) and their distribution over threads."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np
from torch import Tensor

from negenv.compiler.executor import CompilationError
from negenv.compiler.inductor.build import Build
from negenv.compiler.inductor.cpu.openmp import KernelCall, ParallelSchedule, get_thread_count
from negenv.compiler.inductor.cuda import graphs
from negenv.compiler.inductor.job import Job
from negenv.compiler.inductor.loading import CallBinder, load_eager_graph, load_program
from negenv.compiler.inductor.tracing import Trace


class Program:
    """A trace and the tensors on which it runs.

    Args:
        trace: The computation.
        work_items: Lists of tensors, all with the same shapes: the trace's inputs, then any further buffers.
        destinations: For each output of the trace, the index within a work item of the tensor that gets it.
        cache_group: See `Build`.
    """

    def __init__(
        self,
        trace: Trace,
        work_items: Sequence[Sequence[Tensor]],
        destinations: Sequence[int],
        cache_group: str,
    ) -> None:
        constants = list(trace.constants.values())
        self.work_items = [[*constants, *tensors] for tensors in work_items]
        example_inputs = [tensor.clone() for tensor in self.work_items[0]]
        self._job = Job(trace, example_inputs, [len(constants) + index for index in destinations])
        self.build = Build(self._job, cache_group)
        self._has_fallback = graphs.supports_graphs(example_inputs[0].device)

    def poll(self) -> bool:
        """Return whether the program can run now. Raise `CompilationError` if it never can."""
        try:
            return self.build.poll()
        except CompilationError:
            if not self._has_fallback:
                raise
            return True

    def bind_calls(self, item_index: int, thread_index: int) -> list[KernelCall]:
        """Wait for the build, and return the calls with which a thread runs the program on a work item."""
        return self._binder(self.work_items[item_index], thread_index)

    @cached_property
    def _binder(self) -> CallBinder:
        try:
            self.build.wait()
            return load_program(self._job, self.build.entry)
        except Exception as error:  # Inductor and Triton raise unrelated types.
            if not self._has_fallback:
                raise
            return load_eager_graph(self._job, error)


def build_schedule(*programs: Program) -> ParallelSchedule:
    """Partition the work items among threads. For cache locality, all `programs` run on an item in turn."""
    for program in programs:
        program.build.start()
    item_count = len(programs[0].work_items)
    thread_count = min(item_count, get_thread_count())
    calls_by_thread: list[list[KernelCall]] = [[] for _ in range(thread_count)]
    for thread_index, item_indices in enumerate(np.array_split(range(item_count), thread_count)):
        for item_index, program in product(item_indices, programs):
            calls_by_thread[thread_index].extend(program.bind_calls(item_index, thread_index))
    return ParallelSchedule(calls_by_thread)
