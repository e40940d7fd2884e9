"""Compares newly compiled code with eager code, so that a compiler bug cannot change a result."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from negenv.compiler.executor import CompilationError

_CALL_COUNT = 16
_RELATIVE_TOLERANCE = 1e-3
_CPU_ABSOLUTE_TOLERANCE = 1e-4
_GPU_ABSOLUTE_TOLERANCE = 1e-3
"""A GPU sums in another order, which a second difference over rounds amplifies up to 10,000 times."""
# Rounding can break a tie differently, which changes all outputs of that environment. It is rare, but in a
# small batch one environment is a large fraction, so one call may exceed the limit.
_MAX_MISMATCH_FRACTION = 0.01
_MAX_MISMATCHED_CALLS = 1


@torch.no_grad()
def verify_program(
    eager_program: Callable[..., object], run_compiled: Callable[[], object], buffers: Sequence[Tensor]
) -> None:
    """Iterate a program from the values in `buffers`, and start each compiled call from the eager values.

    Args:
        eager_program: Takes tensors like `buffers`, and writes its outputs to them.
        run_compiled: Runs the compiled program on `buffers`.
        buffers: The example inputs, which are overwritten.

    Raises:
        CompilationError: If the outputs differ by more than rounding explains.
    """
    expected_buffers = [buffer.clone() for buffer in buffers]
    mismatch_fractions = []
    for _ in range(_CALL_COUNT):
        for buffer, expected in zip(buffers, expected_buffers, strict=True):
            buffer.copy_(expected)
        run_compiled()
        eager_program(*expected_buffers)
        mismatch_fractions.append(max(map(_compute_mismatch_fraction, buffers, expected_buffers)))
    mismatched_call_count = sum(fraction > _MAX_MISMATCH_FRACTION for fraction in mismatch_fractions)
    if mismatched_call_count > _MAX_MISMATCHED_CALLS:
        raise CompilationError(
            f"compiled and eager results differ in {mismatched_call_count} of {_CALL_COUNT} calls, "
            f"in up to {max(mismatch_fractions):.0%} of a tensor's values"
        )


def _compute_mismatch_fraction(actual: Tensor, expected: Tensor) -> float:
    if actual.is_floating_point():
        absolute_tolerance = _CPU_ABSOLUTE_TOLERANCE if actual.is_cpu else _GPU_ABSOLUTE_TOLERANCE
        is_equal = torch.isclose(actual, expected, _RELATIVE_TOLERANCE, absolute_tolerance, equal_nan=True)
    else:
        is_equal = actual == expected
    return int((~is_equal).sum()) / max(actual.numel(), 1)
