"""Loads a compiled program from its cache entry, on either kind of device."""

from collections.abc import Callable, Sequence
from pathlib import Path

from torch import Tensor

from negenv.compiler.inductor import cache
from negenv.compiler.inductor.cpu.openmp import KernelCall
from negenv.compiler.inductor.cpu.replay import RecordedProgram
from negenv.compiler.inductor.cuda.graphs import capture_cuda_graph
from negenv.compiler.inductor.job import Job
from negenv.compiler.settings import warn_uncompiled

CallBinder = Callable[[Sequence[Tensor], int], list[KernelCall]]
"""Takes a program's inputs and a thread index. Returns the calls that run the program on those tensors."""


def load_program(job: Job, entry: Path) -> CallBinder:
    """Load the code of `job` from `entry`."""
    if job.example_inputs[0].is_cpu:
        return RecordedProgram(entry).bind_calls
    cache.import_dynamo()
    from negenv.compiler.inductor.cuda.loading import load_code  # takes seconds to import

    code = load_code(job, entry)
    return lambda inputs, thread_index: [capture_cuda_graph(code, inputs)]


def load_eager_graph(job: Job, error: Exception) -> CallBinder:
    """Warn of `error`, and run the eager operators of `job` as a CUDA graph, which saves their launches."""
    first_line = str(error).strip().partition("\n")[0]
    warn_uncompiled(f"compilation failed with {first_line}. A CUDA graph replays the eager operators")
    cache.import_dynamo()
    from negenv.compiler.inductor.lowering import build_eager_module  # takes seconds to import

    module = build_eager_module(job)
    module(*map(Tensor.clone, job.example_inputs))  # Libraries cannot initialize during a capture.
    return lambda inputs, thread_index: [capture_cuda_graph(module, inputs)]
