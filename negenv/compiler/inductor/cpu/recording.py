"""Compiles a job's kernels into one library, and records the calls that Inductor's wrapper makes.

This is the CPU's equivalent of a CUDA graph. It modifies Inductor, so it must run in a worker process.
"""

import ctypes
import re
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor
from torch._inductor import config
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.codecache import CppCodeCache
from torch._inductor.cpu_vec_isa import VecISA
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from negenv.compiler.inductor import cache
from negenv.compiler.inductor.compilation import compile_job
from negenv.compiler.inductor.cpu.replay import (
    LIBRARY_FILENAME,
    RECORDING_FILENAME,
    BufferView,
    RecordedCall,
    Recording,
)
from negenv.compiler.inductor.job import Job, dump_with_operators
from negenv.compiler.inductor.tracing import map_operands

_OPTIONS = {
    "unroll_reductions_threshold": 1,  # Unrolling doubles the compilation time, with no speed-up.
    "cpp.threads": 1,  # Threads are assigned whole tiles, which avoids a barrier after each loop.
    "compile_threads": 1,
    "fx_graph_cache": False,
}
_MIN_VECTORIZED_SIZE = 512
_FASTER_FUNCTIONS = {
    # One instruction in place of four. A NaN then propagates from the first operand only.
    "at::vec::maximum(": "at::vec::clamp_min(",
    "at::vec::minimum(": "at::vec::clamp_max(",
}


def compile_library(job: Job, entry: Path) -> None:
    """Write the files that `RecordedProgram` reads to the directory `entry`."""
    # Inductor would compile a test program for each vector extension, which takes longer than a small job.
    # Assume the basic ones, which verification then tests, and none of those for low precision.
    config.cpp.vec_isa_ok = _should_vectorize(job)
    VecISA.check_build = lambda self, code: False  # type: ignore[method-assign]

    inputs = [tensor.clone() for tensor in job.example_inputs]
    recorder = _CallRecorder(inputs)
    AsyncCompile.cpp_pybinding = recorder.add_kernel  # type: ignore[method-assign, assignment]
    with TemporaryDirectory(dir=entry) as directory, cache.redirect_inductor_cache(Path(directory)):
        code = compile_job(job, _OPTIONS)
        recorder.library = CppCodeCache.load("\n".join(recorder.kernel_sources))
        shutil.copyfile(recorder.library._name, entry / LIBRARY_FILENAME)
        with torch.no_grad(), recorder:
            code(*inputs)
    with (entry / RECORDING_FILENAME).open("wb") as file:
        dump_with_operators(recorder.get_recording(), file)


def _should_vectorize(job: Job) -> bool:
    """For a single environment, scalar code is as fast and compiles far sooner."""
    return max(job.example_inputs[index].numel() for index in job.destinations) >= _MIN_VECTORIZED_SIZE


class _CallRecorder(TorchDispatchMode):
    """Collects the source of each kernel, and then the wrapper's calls of kernels and operators."""

    library: ctypes.CDLL

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        super().__init__()
        self.kernel_sources: list[str] = []
        self._calls: list[RecordedCall] = []
        self._input_count = len(inputs)
        # In the order of the buffers. Holding a storage keeps its ID from being reused.
        self._storages: list[torch.UntypedStorage] = []
        self._buffer_indices: dict[int, int] = {}
        for tensor in inputs:
            self._get_view(tensor)

    def add_kernel(self, argument_types: Sequence[str], source: str) -> Callable[..., None]:
        """Replace Inductor's compilation of one kernel. Return the function that the wrapper calls."""
        name = f"kernel_{len(self.kernel_sources)}"
        source = re.sub(r"\bkernel\(", f"{name}_body(", source)
        for function, replacement in _FASTER_FUNCTIONS.items():
            source = source.replace(function, replacement)
        arguments = ", ".join(f"({type_})buffers[{index}]" for index, type_ in enumerate(argument_types))
        entry_point = f'extern "C" void {name}(void** buffers) {{ {name}_body({arguments}); }}'
        self.kernel_sources.append(f"{source}\n{entry_point}")
        return partial(self._call_kernel, name)

    def get_recording(self) -> Recording:
        return Recording(self._calls, [storage.nbytes() for storage in self._storages[self._input_count :]])

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        keywords = kwargs or {}
        result = func(*args, **keywords)
        if not func.is_view:
            allocated = [] if func._schema.is_mutable else tree_leaves(result)
            operands = map_operands(Tensor, self._get_view, (args, keywords, allocated))
            self._calls.append(RecordedCall(func, *operands))
        return result

    def _call_kernel(self, name: str, *tensors: Tensor) -> None:
        self._calls.append(RecordedCall(name, [self._get_view(tensor) for tensor in tensors], {}))
        self.library[name]((ctypes.c_void_p * len(tensors))(*(tensor.data_ptr() for tensor in tensors)))

    def _get_view(self, tensor: Tensor) -> BufferView:
        storage = tensor.untyped_storage()
        if storage._cdata not in self._buffer_indices:
            self._buffer_indices[storage._cdata] = len(self._storages)
            self._storages.append(storage)
        byte_offset = int(tensor.storage_offset()) * tensor.itemsize
        buffer_index = self._buffer_indices[storage._cdata]
        return BufferView(buffer_index, tensor.dtype, tuple(tensor.shape), tensor.stride(), byte_offset)
