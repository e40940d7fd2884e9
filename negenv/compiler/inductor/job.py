"""The description of a program to compile, which the calling process sends to a worker."""

import pickle
from operator import attrgetter
from typing import IO, Any, NamedTuple

import torch
from torch import Tensor
from torch._ops import OpOverload

from negenv.compiler.inductor.tracing import Trace


class Job(NamedTuple):
    """A program that computes `trace`, copies its outputs to its own inputs, and returns nothing.

    Attributes:
        example_inputs: The trace's constants, then its inputs, then any buffers that only receive outputs.
            Their values are used to verify the compiled code.
        destinations: For each output of the trace, an index into `example_inputs`.
    """

    trace: Trace
    example_inputs: list[Tensor]
    destinations: list[int]

    def describe(self) -> str:
        """Return a text that determines the compiled code."""
        layouts = [(tensor.shape, tensor.stride(), tensor.dtype) for tensor in self.example_inputs]
        return repr((self.trace.describe(), layouts, self.example_inputs[0].device, self.destinations))


def dump_with_operators(value: object, file: IO[bytes]) -> None:
    """Pickle `value`, which may hold ATen operators and their arguments."""
    _OperatorPickler(file).dump(value)


def load_with_operators(file: IO[bytes]) -> Any:
    """Invert `dump_with_operators`."""
    return _OperatorUnpickler(file).load()


class _OperatorPickler(pickle.Pickler):
    def persistent_id(self, value: object) -> str | None:
        """Return the path within the `torch` module of a value that pickle cannot find by itself."""
        if isinstance(value, OpOverload):
            return f"ops.{value}"
        if isinstance(value, torch.memory_format):
            return str(value).removeprefix("torch.")
        return None


class _OperatorUnpickler(pickle.Unpickler):
    def persistent_load(self, path: str) -> object:
        return attrgetter(path)(torch)
