"""Compiles functions of a policy's weights, to run on shards of a batch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from negenv.compiler.inductor import sharded
from negenv.compiler.settings import warn_uncompiled
from negenv.errors import summarize_error

_MAX_NARROW_LAYER_WIDTH = 8
_MIN_SHARD_SIZE = 256
_CACHED_SHARD_SIZE = 1024
"""The activations of this many samples fit in one core's cache."""


class CompiledPolicyFunction:
    """Computes `function(weights, shard, *shared_inputs)` for each shard of `batch`.

    The tensors and the policy's parameters are bound by address. Their initial values are used to verify the
    compiled code, so they should be varied.

    Args:
        name: Identifies the function in the warning that a failed compilation emits.
        function: Returns one tensor. It must reach `policy` through `call_with_weights`.
        policy: Supplies `weights`, in the order of its parameters.
        batch: Is split along axis 0.
        shared_inputs: The remaining arguments.
    """

    def __init__(
        self,
        name: str,
        function: Callable[..., Tensor],
        policy: nn.Module,
        batch: Tensor,
        shared_inputs: Sequence[Tensor] = (),
    ) -> None:
        self._name = name
        weights = [parameter.data for parameter in policy.parameters()]

        def call_flattened(shard: Tensor, *tensors: Tensor) -> Tensor:
            with _CpuLinearMode() if shard.is_cpu else nullcontext():
                return function(tensors[: len(weights)], shard, *tensors[len(weights) :])

        shards = batch.unflatten(0, (1 if batch.is_cuda else _count_shards(len(batch)), -1))
        self._compute_shards: Callable[[], Tensor] | None = None
        with self._fall_back_on_error():
            self._compute_shards = sharded.ShardedFunction(call_flattened, shards, [*weights, *shared_inputs])

    def __call__(self) -> Tensor | None:
        """Return the results [shard_count, ...], or None if the compilation has failed."""
        if self._compute_shards is not None:
            with self._fall_back_on_error():  # The first call waits for the compiler.
                return self._compute_shards()
        return None

    @contextmanager
    def _fall_back_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Tracing, Inductor and the C++ compiler raise unrelated types.
            self._compute_shards = None
            warn_uncompiled(f"compiling {self._name} failed with {summarize_error(error)}")


def call_with_weights(
    policy: nn.Module, weights: Sequence[Tensor], function: Callable[..., Any], *arguments: Any
) -> Any:
    """Return `function(*arguments)`, while `weights` replace the parameters of `policy`."""
    module = _FunctionModule(policy, function)
    names = [name for name, _ in module.named_parameters()]
    return torch.func.functional_call(module, dict(zip(names, weights, strict=True)), arguments)


class _FunctionModule(nn.Module):
    def __init__(self, policy: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.policy = policy
        self.forward = function


class _CpuLinearMode(TorchFunctionMode):
    """Adds each layer's bias separately, so that Inductor fuses it with the activation."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not nn.functional.linear or len(args) != 3 or args[0].dim() != 2 or args[2] is None:
            return func(*args, **kwargs or {})
        inputs, weight, bias = args
        if len(weight) <= _MAX_NARROW_LAYER_WIDTH:
            return (weight @ inputs.T).T + bias  # BLAS vectorizes along the result's rows.
        return inputs @ weight.T + bias


def _count_shards(batch_size: int) -> int:
    """Return the largest divisor of `batch_size` that the threads or the cache need."""
    count_for_threads = min(torch.get_num_threads(), batch_size // _MIN_SHARD_SIZE)
    max_count = max(count_for_threads, batch_size // _CACHED_SHARD_SIZE, 1)
    return max(count for count in range(1, max_count + 1) if batch_size % count == 0)
