"""Compiles a job with Inductor."""

import copyreg
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

import torch

from negenv.compiler.inductor.job import Job
from negenv.compiler.inductor.lowering import build_optimized_module

CompiledCode = Callable[..., object]

_COMMON_OPTIONS: dict[str, object] = {
    "assert_indirect_indexing": False,  # The kernel's indices are in range by construction.
    "size_asserts": False,
    "pattern_matcher": False,  # Its patterns are neural network layers.
}


@contextmanager
def _pickle_memory_formats_canonically() -> Iterator[None]:
    """Make Inductor's cache keys, which hash pickled tensor metadata, equal in all processes.

    By default, the pickle of a `torch.memory_format` names the first loaded module that has imported torch.
    """
    dispatch_table: dict[type, Any] = copyreg.dispatch_table
    dispatch_table[torch.memory_format] = lambda memory_format: (resolve_name, (str(memory_format),))
    try:
        yield
    finally:
        del dispatch_table[torch.memory_format]


@_pickle_memory_formats_canonically()
@torch.no_grad()  # The gradient mode is part of Inductor's cache key.
def compile_job(job: Job, options: Mapping[str, object]) -> CompiledCode:
    """Return Inductor's wrapper function, for tensors with the layouts of the job's example inputs."""
    return torch._inductor.standalone_compile(
        build_optimized_module(job),
        [*job.example_inputs],
        dynamic_shapes="from_example_inputs",
        options={"config_patches": {**_COMMON_OPTIONS, **options}},
    )
