"""Loads a job's Triton kernels. Unlike a CPU's, they need Inductor's runtime in the calling process."""

from pathlib import Path

import torch
from torch._inductor.virtualized import V

from negenv.compiler.inductor import cache
from negenv.compiler.inductor.compilation import CompiledCode, compile_job
from negenv.compiler.inductor.cuda.options import GPU_OPTIONS, LaneKernelChoices
from negenv.compiler.inductor.job import Job


def load_code(job: Job, entry: Path) -> CompiledCode:
    """Return the job's wrapper function from Inductor's cache in `entry`. Compile it if it is not there."""
    with cache.redirect_inductor_cache(entry), torch.cuda.device(job.example_inputs[0].device):
        code = compile_for_gpu(job, {})
        # The first call autotunes the kernels. That must be cached, and cannot be part of a CUDA graph.
        code(*map(torch.clone, job.example_inputs))
    return code


def compile_for_gpu(job: Job, extra_options: dict[str, object]) -> CompiledCode:
    """Return the job's wrapper function, without running it."""
    with V.set_choices_handler(LaneKernelChoices()):
        return compile_job(job, GPU_OPTIONS | extra_options)
