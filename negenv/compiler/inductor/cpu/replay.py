"""Replays the recorded calls of a compiled program, without Inductor's wrapper and its allocations."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._ops import OpOverload

from negenv.compiler.inductor.cpu.openmp import KernelCall
from negenv.compiler.inductor.job import load_with_operators
from negenv.compiler.inductor.tracing import map_operands

LIBRARY_FILENAME = "kernels.so"
RECORDING_FILENAME = "calls.pickle"


@dataclass(frozen=True)
class BufferView:
    """A tensor within a buffer. The buffers are the program's inputs, followed by its temporary ones."""

    buffer_index: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    byte_offset: int


class RecordedCall(NamedTuple):
    """One call, with a `BufferView` in place of each tensor."""

    function: str | OpOverload  # the name of a kernel in the library, or an operator such as a matrix product
    arguments: Sequence[Any]
    keywords: dict[str, Any]
    results: Sequence[BufferView] = ()  # of an operator that allocates them


class Recording(NamedTuple):
    calls: list[RecordedCall]
    temporary_byte_counts: list[int]


class RecordedProgram:
    """The kernels and the recording in the cache entry `entry`."""

    def __init__(self, entry: Path) -> None:
        self._library = ctypes.CDLL(entry / LIBRARY_FILENAME)
        with (entry / RECORDING_FILENAME).open("rb") as file:
            self._recording: Recording = load_with_operators(file)
        self._temporaries_by_thread: dict[int, list[Tensor]] = {}

    def bind_calls(self, inputs: Sequence[Tensor], thread_index: int) -> list[KernelCall]:
        """Return the recorded calls, bound to `inputs`."""
        if thread_index not in self._temporaries_by_thread:
            self._temporaries_by_thread[thread_index] = [
                torch.zeros(size, dtype=torch.uint8) for size in self._recording.temporary_byte_counts
            ]
        buffers = [*inputs, *self._temporaries_by_thread[thread_index]]
        return [self._bind_call(call, buffers) for call in self._recording.calls]

    def _bind_call(self, call: RecordedCall, buffers: Sequence[Tensor]) -> KernelCall:
        if isinstance(call.function, str):
            # A kernel takes one array, since ctypes would convert hundreds of arguments at each call.
            addresses = [buffers[view.buffer_index].data_ptr() + view.byte_offset for view in call.arguments]
            pointers: Any = (ctypes.c_void_p * len(addresses))(*addresses)
            pointers.buffers = buffers  # Keeps the memory alive.
            return partial(self._library[call.function], pointers)
        operands = call.arguments, call.keywords, call.results
        arguments, keywords, results = map_operands(BufferView, partial(_create_tensor, buffers), operands)
        operator_call = partial(call.function, *arguments, **keywords)
        return partial(_call_into, results, operator_call) if results else operator_call


def _create_tensor(buffers: Sequence[Tensor], view: BufferView) -> Tensor:
    buffer = buffers[view.buffer_index]
    byte_offset = buffer.storage_offset() * buffer.itemsize + view.byte_offset
    tensor = torch.empty(0, dtype=view.dtype)
    return tensor.set_(buffer.untyped_storage(), byte_offset // tensor.itemsize, view.shape, view.stride)


def _call_into(outputs: Sequence[Tensor], call: Callable[[], Any]) -> None:
    """Copy the results of `call` into `outputs`, where later kernels read them."""
    results = call()
    for output, result in zip(outputs, [results] if isinstance(results, Tensor) else results, strict=True):
        output.copy_(result)
