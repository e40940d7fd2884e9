"""The compiled executor. Its state is in fixed buffers, which compiled code updates in place."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from torch import Tensor

from negenv.compiler.executor import Call, CompilationError, EagerExecutor
from negenv.compiler.inductor import build, cache, tracing
from negenv.compiler.inductor.buffers import StagingBuffer, create_staging_buffer
from negenv.compiler.inductor.cpu.openmp import ParallelSchedule
from negenv.compiler.inductor.programs import Program, build_schedule
from negenv.compiler.layout import Tiling
from negenv.kernel.pytree import tree_leaves, tree_map_batched, tree_unflatten


class InductorExecutor[State](EagerExecutor[State]):
    """Traces each function at its first call, and waits for its compiled code.

    The shapes, dtypes and non-tensor fields of the state and of a function's arguments must never change.
    A function may write in place only to tensors that it does not read.

    Args:
        tiling: If given, functions run on one tile at a time. The state is then a padded batch, and axis 0
            of arguments and results is the batch without padding.
    """

    def __init__(self, tiling: Tiling | None = None) -> None:
        super().__init__()
        self._tiling = tiling
        self._merged_state: State | None = None
        self._state_buffers: list[_Buffer] = []
        self._traced_functions: dict[Callable[..., Any], _TracedFunction] = {}
        self._schedules: dict[tuple[Callable[..., Any], ...], ParallelSchedule] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Omit the recorded calls, which hold the addresses of this instance's buffers."""
        return vars(self) | {"_traced_functions": {}, "_schedules": {}}

    @property
    def state(self) -> State | None:
        if self._tiling is None:
            return self._state
        if self._merged_state is None:
            self._merged_state = tree_map_batched(self._tiling.merge, self._state)
        return self._merged_state

    def load(self, state: State) -> None:
        """Copy `state` into the buffers, which the first call allocates."""
        leaves = tree_leaves(tree_map_batched(self._tiling.split, state) if self._tiling else state)
        if not self._state_buffers:
            self._state_buffers = [
                _Buffer(leaf.new_empty(leaf.shape), is_tiled=leaf is not unsplit_leaf)
                for leaf, unsplit_leaf in zip(leaves, tree_leaves(state), strict=True)
            ]
        for buffer, leaf in zip(self._state_buffers, leaves, strict=True):
            buffer.tensor.copy_(leaf)
        super().load(tree_unflatten(state, [buffer.tensor for buffer in self._state_buffers]))
        self._merged_state = None

    def may_have_cached_code(self, state: State | None) -> bool:
        """Return False if no code for states like `state` is in the cache. This needs no trace."""
        return build.has_entries(self._compute_cache_group(state))

    def has_traced(self, calls: Sequence[Call]) -> bool:
        return all(call[0] in self._traced_functions for call in calls)

    def trace(self, calls: Sequence[Call]) -> None:
        """Trace the new functions in `calls` on the loaded state. Raise `CompilationError` if that fails."""
        for call in calls:
            if call[0] not in self._traced_functions:
                with _convert_errors():
                    self._traced_functions[call[0]] = _TracedFunction(
                        call,
                        self._state,
                        self._state_buffers,
                        self._tiling,
                        self._compute_cache_group(self.state),
                    )

    def start_builds(self) -> None:
        """Start to compile, in the background, the traced functions that are not in the cache."""
        with _convert_errors():
            for function in self._traced_functions.values():
                function.program.build.start()

    def poll_builds(self) -> bool:
        """Return whether all traced functions are compiled. Raise `CompilationError` if one has failed."""
        is_complete = [function.program.poll() for function in self._traced_functions.values()]
        return all(is_complete)

    def run_sequence(self, *calls: Call, copy: bool = True) -> list[Any]:
        """Apply `calls` in order to each tile, and return the result of each call.

        Each function may occur only once in `calls`, since it has one set of staging buffers.

        Raises:
            CompilationError: If a function cannot be traced or compiled. No call has been applied.
        """
        key = tuple(call[0] for call in calls)
        if key not in self._schedules:
            self.trace(calls)
            with _convert_errors():
                programs = [self._traced_functions[function].program for function in key]
                self._schedules[key] = build_schedule(*programs)
        functions = [self._traced_functions[function] for function in key]
        for function, call in zip(functions, calls, strict=True):
            function.write_arguments(call[1:])
        self._merged_state = None
        self._schedules[key].run()
        if not copy and self._tiling is None:
            return [function.result_view for function in functions]
        return [function.read_result() for function in functions]

    def _compute_cache_group(self, state: State | None) -> str:
        """Identify the state's structure and the tile size, but not the batch size of a tiled state."""
        leaves = tree_leaves(state)
        shapes = [leaf.shape[:-1] if self._tiling else leaf.shape for leaf in leaves]
        return cache.compute_key(shapes, leaves[0].device, self._tiling and self._tiling.tile_size)


@contextmanager
def _convert_errors() -> Iterator[None]:
    try:
        yield
    except CompilationError:
        raise
    except Exception as error:  # Users' functions, torch and the operating system raise unrelated types.
        raise CompilationError(f"{type(error).__name__}: {error}") from error


class _Buffer(NamedTuple):
    tensor: Tensor
    is_tiled: bool  # Whether axis 0 of `tensor` is the tile index.


class _TracedFunction:
    """A function's program, with one work item for each tile, and its staging buffers.

    The program's inputs are the state's leaves, then the arguments, then the buffers for the result.
    """

    def __init__(
        self,
        call: Call,
        state: Any,
        state_buffers: Sequence[_Buffer],
        tiling: Tiling | None,
        cache_group: str,
    ) -> None:
        function, *arguments = call
        self._tiling = tiling
        self._buffers = list(state_buffers)
        self._argument_buffers: list[StagingBuffer] = []
        for argument in arguments:
            shape = (tiling.tile_size, *argument.shape[1:]) if tiling else argument.shape
            self._argument_buffers.append(self._add_staging_buffer(shape, argument))
        self.write_arguments(arguments)
        changed_indices: list[int] = []

        def call_flattened(*inputs: Tensor) -> list[Tensor]:
            """Return the changed leaves of the state, then the leaves of the result."""
            next_state, self._result_template = function(*tree_unflatten((state, *arguments), inputs))
            leaves = tree_leaves(next_state)
            changed_indices.extend(index for index, leaf in enumerate(leaves) if leaf is not inputs[index])
            return [*(leaves[index] for index in changed_indices), *tree_leaves(self._result_template)]

        example_inputs = self._get_tile_inputs(0)
        trace, example_outputs = tracing.trace(call_flattened, example_inputs)
        self._result_buffers = [
            self._add_staging_buffer(result.shape, result)
            for result in example_outputs[len(changed_indices) :]
        ]
        self.result_view = tree_unflatten(
            self._result_template, [buffer.tensor for buffer in self._result_buffers]
        )
        destinations = [*changed_indices, *range(len(example_inputs), len(self._buffers))]
        work_items = [self._get_tile_inputs(index) for index in range(tiling.tile_count if tiling else 1)]
        self.program = Program(trace, work_items, destinations, cache_group)

    def write_arguments(self, arguments: Sequence[Tensor]) -> None:
        for buffer, argument in zip(self._argument_buffers, arguments, strict=True):
            buffer.write(argument)

    def read_result(self) -> Any:
        return tree_unflatten(self._result_template, [buffer.read() for buffer in self._result_buffers])

    def _add_staging_buffer(self, shape: Sequence[int], template: Tensor) -> StagingBuffer:
        staging_buffer = create_staging_buffer(shape, template, self._tiling)
        self._buffers.append(_Buffer(staging_buffer.tensor, is_tiled=self._tiling is not None))
        return staging_buffer

    def _get_tile_inputs(self, tile_index: int) -> list[Tensor]:
        return [tensor[tile_index] if is_tiled else tensor for tensor, is_tiled in self._buffers]
