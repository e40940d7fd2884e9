"""Runs the GPU's generated kernels on a CPU, in Triton's interpreter, and counts their memory traffic.

This checks the graph passes and the generated arithmetic, but not Triton's compiler, CUDA graphs or speed.
Importing the module patches Triton, Inductor and negenv for the rest of the process, and must precede any
other import of Triton.
"""

# mypy: ignore-errors

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

os.environ |= {"TRITON_INTERPRET": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}

import numpy as np
import torch.utils._triton
import triton.language as tl
from torch._inductor import ir, scheduler
from torch._inductor.codegen.triton import TritonScheduling
from torch._inductor.runtime import triton_helpers
from triton.runtime.interpreter import GridExecutor, InterpreterBuilder, TensorHandle

from negenv.compiler.inductor import lowering
from negenv.compiler.inductor.build import Build
from negenv.compiler.inductor.cache import redirect_inductor_cache
from negenv.compiler.inductor.cuda import loading, options, passes
from negenv.compiler.inductor.programs import Program

_CPU_BACKEND_OPTIONS = {"cpu_backend": "triton", "triton.autotune_at_compile_time": False}
_MIN_BLOCK_SIZE = 256  # The interpreter's time is proportional to the number of blocks.
_SAME_NAME_FUNCTIONS = "exp exp2 log log2 log1p floor ceil sqrt signbit trunc fmod isnan isinf tanh nextafter"
_LIBDEVICE_FUNCTIONS = {name: getattr(np, name) for name in _SAME_NAME_FUNCTIONS.split()} | {
    "pow": np.power,
    "nearbyint": np.rint,
    "rsqrt": lambda values: 1 / np.sqrt(values),
}
_REDUCTIONS = {"max2": np.max, "min2": np.min, "prod": np.prod}

launch_bytes: list[int] = []
"""For each kernel launch, the distinct bytes that it read plus the distinct bytes that it wrote."""

_accessed_addresses: dict[tuple[str, int], list[np.ndarray]] = {}
_cache_directory = TemporaryDirectory()


def _call_numpy(numpy_function: Callable[..., Any], *arguments: Any) -> tl.tensor:
    """The interpreter lacks libdevice, and runs a custom reduction one element at a time."""
    tensors = [argument for argument in arguments if isinstance(argument, tl.tensor)]
    template = max(tensors, key=lambda tensor: tensor.handle.data.size)
    data = numpy_function(
        *(value.handle.data if isinstance(value, tl.tensor) else value for value in arguments)
    )
    dtype = tl.int1 if data.dtype == bool else template.handle.dtype
    if data.dtype != bool:
        data = data.astype(template.handle.data.dtype)
    result_type = tl.block_type(dtype, list(data.shape)) if template.type.is_block() else dtype
    return tl.tensor(TensorHandle(data, dtype), result_type)


def _record_accesses(method_name: str, mask_position: int) -> None:
    method = getattr(InterpreterBuilder, method_name)

    def access(builder: Any, pointers: Any, *arguments: Any, **keywords: Any) -> Any:
        item_size = max(pointers.get_element_ty().primitive_bitwidth // 8, 1)
        addresses = pointers.data[arguments[mask_position].data.astype(bool)]
        _accessed_addresses.setdefault((method_name, item_size), []).append(addresses)
        return method(builder, pointers, *arguments, **keywords)

    setattr(InterpreterBuilder, method_name, access)


def _launch_kernel(*arguments: Any, _launch: Any = GridExecutor.__call__, **keywords: Any) -> None:
    _accessed_addresses.clear()
    with np.errstate(all="ignore"):  # Masked lanes hold arbitrary values.
        _launch(*arguments, **keywords)
    launch_bytes.append(
        sum(size * len(np.unique(np.concatenate(each))) for (_, size), each in _accessed_addresses.items())
    )


@cache
def _compile_program(program: Program) -> Callable[..., object]:
    with redirect_inductor_cache(Path(_cache_directory.name)):
        return loading.compile_for_gpu(program._job, _CPU_BACKEND_OPTIONS)


def _patch_triton() -> None:
    for name, numpy_function in _LIBDEVICE_FUNCTIONS.items():
        setattr(triton_helpers.libdevice, name, partial(_call_numpy, numpy_function))
    for name, numpy_function in _REDUCTIONS.items():
        setattr(triton_helpers, name, partial(_call_numpy, numpy_function))
    _record_accesses("create_masked_load", mask_position=0)
    _record_accesses("create_masked_store", mask_position=1)
    GridExecutor.__call__ = _launch_kernel


def _patch_inductor() -> None:
    """Select the GPU's heuristics for CPU tensors."""
    torch.utils._triton.triton_hash_with_backend = lambda: "interpreter"
    ir.is_gpu = scheduler.is_gpu = lambda device: True
    ir.is_cpu = lambda device: False
    scheduler.Scheduler.create_backend = lambda self, device: TritonScheduling(self)


def _patch_negenv() -> None:
    """Compile with the GPU's passes and options, in this process."""
    lowering.materialize_reused_values = passes.optimize_for_gpu
    options._MIN_BLOCK_SIZE = options._MAX_BLOCK_SIZE = _MIN_BLOCK_SIZE
    Build.start = lambda self: None
    Program.bind_calls = lambda self, index, _: [partial(_compile_program(self), *self.work_items[index])]


_patch_triton()
_patch_inductor()
_patch_negenv()
