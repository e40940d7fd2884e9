"""The eager executor, which also defines the interface of the compiled one."""

from collections.abc import Callable
from typing import Any

import torch

from negenv.compiler.allocator import raise_mmap_threshold
from negenv.kernel.pytree import tree_map

Call = tuple[Callable[..., Any], *tuple[Any, ...]]
"""`(function, *arguments)`, where `function(state, *arguments)` returns `(next_state, result)`."""


class CompilationError(RuntimeError):
    """A function could not be traced or compiled. The executor's state is unchanged."""


class EagerExecutor[State]:
    """Holds a state and applies transition functions to it. States and results are pytrees of tensors."""

    def __init__(self) -> None:
        self._state: State | None = None

    @property
    def state(self) -> State | None:
        """The current state, or None before the first `load`. The next call may overwrite its tensors."""
        return self._state

    def load(self, state: State) -> None:
        """Replace the current state. The first call in a process also runs `raise_mmap_threshold`."""
        raise_mmap_threshold()
        self._state = state

    def run[Result](self, function: Callable[..., tuple[State, Result]], *arguments: Any) -> Result:
        """Apply `function(state, *arguments)`, keep the next state, and return a copy of the result."""
        return self.run_sequence((function, *arguments))[0]

    def run_sequence(self, *calls: Call, copy: bool = True) -> list[Any]:
        """Apply `calls` in order, and return the result of each.

        Without `copy`, the results are read-only, and the next call may overwrite them.
        """
        results = []
        for function, *arguments in calls:
            with torch.inference_mode():  # About 10% faster than `no_grad`.
                self._state, result = function(self._state, *arguments)
            # Autograd rejects inference tensors, but accepts their clones.
            results.append(tree_map(torch.clone, result) if copy or len(calls) > 1 else result)
        return results
