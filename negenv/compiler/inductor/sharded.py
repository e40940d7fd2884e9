"""Data parallelism: one compiled function, applied to each shard of its input."""

from collections.abc import Callable, Sequence
from functools import cached_property

from torch import Tensor

from negenv.compiler.inductor import tracing
from negenv.compiler.inductor.cpu.openmp import ParallelSchedule
from negenv.compiler.inductor.programs import Program, build_schedule


class ShardedFunction:
    """Computes `function(shard, *shared_inputs)` for each shard, in parallel on a CPU.

    The tensors are bound by address: write to them in place to change the input of the next call. Their
    initial values are used to verify the compiled code, so they should be typical.

    Args:
        function: A pure function that returns one tensor.
        shards: [shard_count, ...].
        shared_inputs: The remaining arguments, which are the same for all shards.
    """

    def __init__(
        self, function: Callable[..., Tensor], shards: Tensor, shared_inputs: Sequence[Tensor]
    ) -> None:
        example_inputs = [shards[0], *shared_inputs]
        trace, (example_result,) = tracing.trace(lambda *inputs: [function(*inputs)], example_inputs)
        self._results = example_result.new_zeros(len(shards), *example_result.shape)
        work_items = [
            [shard, *shared_inputs, result] for shard, result in zip(shards, self._results, strict=True)
        ]
        self._program = Program(trace, work_items, [len(example_inputs)], cache_group="sharded")
        self._program.build.start()

    def __call__(self) -> Tensor:
        """Return the results [shard_count, ...]. The next call overwrites them."""
        self._schedule.run()
        return self._results

    @cached_property
    def _schedule(self) -> ParallelSchedule:
        return build_schedule(self._program)
