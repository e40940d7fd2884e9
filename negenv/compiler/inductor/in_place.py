"""Compiled functions that own no state, so that several of them can update the same tensors."""

import threading
from collections.abc import Callable
from functools import cached_property

from torch import Tensor

from negenv.compiler.inductor import tracing
from negenv.compiler.inductor.build import Build
from negenv.compiler.inductor.cpu.openmp import KernelCall
from negenv.compiler.inductor.job import Job
from negenv.compiler.inductor.loading import CallBinder, load_program
from negenv.kernel.pytree import tree_leaves, tree_unflatten


class InPlaceFunction[Tree]:
    """Overwrites a pytree with `function(tree)`, which has the same structure, shapes and dtypes.

    Args:
        function: A pure function. The constructor traces it.
        example: Contiguous CPU tensors with typical values, on which the compiled code is verified.
        cache_group: See `Build`.

    Attributes:
        build: The compilation, which the constructor does not start.
        changed_indices: The indices of the leaves that `function` changes.
    """

    def __init__(self, function: Callable[[Tree], Tree], example: Tree, cache_group: str) -> None:
        self.changed_indices: list[int] = []

        def call_flattened(*inputs: Tensor) -> list[Tensor]:
            outputs = tree_leaves(function(tree_unflatten(example, inputs)))
            self.changed_indices += [index for index, leaf in enumerate(outputs) if leaf is not inputs[index]]
            return [outputs[index] for index in self.changed_indices]

        leaves = tree_leaves(example)
        trace, _ = tracing.trace(call_flattened, leaves)
        self._constants = list(trace.constants.values())
        example_inputs = [tensor.clone() for tensor in (*self._constants, *leaves)]
        destinations = [len(self._constants) + index for index in self.changed_indices]
        self._job = Job(trace, example_inputs, destinations)
        self.build = Build(self._job, cache_group)

    def bind_calls(self, tree: Tree) -> list[KernelCall]:
        """Wait for the build, and return the calls that update `tree`, whose tensors are like the example's.

        Calls that were bound on the same thread share temporary buffers, and must not run concurrently.
        """
        return self._binder([*self._constants, *tree_leaves(tree)], threading.get_ident())

    @cached_property
    def _binder(self) -> CallBinder:
        self.build.wait()
        return load_program(self._job, self.build.entry)
