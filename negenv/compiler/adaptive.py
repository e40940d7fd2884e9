"""An executor that runs eagerly until compiled code is ready, and falls back if compilation fails."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch

from negenv.compiler.executor import Call, CompilationError, EagerExecutor
from negenv.compiler.inductor.executor import InductorExecutor
from negenv.compiler.layout import Tiling
from negenv.compiler.settings import (
    CompileChoice,
    can_compile,
    should_compile,
    validate_compile_choice,
    warn_uncompiled,
)
from negenv.kernel.pytree import clone_batched_tensors

DEFAULT_EAGER_CALL_COUNT = 250
"""The calls before a small job starts a compiler. They take a few seconds, which shorter programs save."""


class StatePadding[State](Protocol):
    """Converts between a state and the padded state that `tiling` describes."""

    @property
    def tiling(self) -> Tiling: ...

    def add_padding(self, state: State) -> State: ...

    def remove_padding(self, state: State) -> State: ...


class TraceGuard(Protocol):
    """Each method returns a reason why a trace would not reproduce eager behaviour, or None."""

    def find_tracing_problem(self) -> str | None:
        """Called once, before the first trace."""

    def find_state_change(self) -> str | None:
        """Called before each later use of the traces."""


class AdaptiveExecutor[State](EagerExecutor[State]):
    """Each switch preserves the state, and each fallback emits an `UncompiledWarning`.

    Args:
        choice: With True, a call waits for its compiled code. With "auto", cached code is loaded at the first
            call, and other code is compiled in the background. Calls are eager while any of it is missing.
        device: The state's device.
        is_large: Whether "auto" starts the compiler at once, or after `DEFAULT_EAGER_CALL_COUNT` calls.
        padding: If given, compiled code runs on tiles.
        guard: Keeps execution eager if compiled code would behave differently.

    Raises:
        NegenvError: If `choice` is invalid.
    """

    def __init__(
        self,
        choice: CompileChoice,
        device: torch.device,
        is_large: bool = False,
        padding: StatePadding[State] | None = None,
        guard: TraceGuard | None = None,
    ) -> None:
        super().__init__()
        self.is_compiled = False
        self._device = device
        self._padding = padding
        self._guard = guard
        self._waits = validate_compile_choice(choice) is True
        self._calls_until_compilation = 0 if is_large else DEFAULT_EAGER_CALL_COUNT
        self._is_tracing = False
        self._has_cached_code: bool | None = None
        self._inductor: InductorExecutor[State] | None = None  # None if execution stays eager
        if choice == "auto" or should_compile(choice, device):
            self._inductor = InductorExecutor(padding.tiling if padding else None)
        if self._waits and self._inductor:
            self.is_compiled = self._start_tracing()

    @property
    def state(self) -> State | None:
        # While `is_compiled`, `_state` caches the state without its padding.
        if self._state is None and self.is_compiled and self._inductor and self._inductor.state is not None:
            state = self._inductor.state
            self._state = self._padding.remove_padding(state) if self._padding else state
        return self._state

    def load(self, state: State) -> None:
        super().load(state)
        if self.is_compiled:
            self._copy_state_to_inductor()
            self._state = None

    def precompile(self, call: Call) -> None:
        """Start to compile `call` in the background, if compilation is due."""
        if self._waits or self._calls_until_compilation <= 0:
            self._select_executor([call])

    def run_sequence(self, *calls: Call, copy: bool = True) -> list[Any]:
        self._calls_until_compilation -= 1
        self._select_executor(calls)
        if self.is_compiled and self._inductor:
            try:
                results = self._inductor.run_sequence(*calls, copy=copy)
            except CompilationError as error:
                self._fall_back(f"compilation failed with {error}")
            else:
                self._state = None
                return results
        return super().run_sequence(*calls, copy=copy)

    def _select_executor(self, calls: Sequence[Call]) -> None:
        """Trace and compile `calls` if that is due, and switch to the executor that can run them now."""
        if self._is_tracing and self._guard and (problem := self._guard.find_state_change()):
            self._fall_back(problem)
        inductor = self._inductor
        if inductor is None or (self.is_compiled and inductor.has_traced(calls)):
            return
        if not self._is_tracing and not (self._should_trace(inductor) and self._start_tracing()):
            return
        try:
            if not self.is_compiled and not inductor.has_traced(calls):
                self._copy_state_to_inductor()
            inductor.trace(calls)
            if self._waits or self._calls_until_compilation <= 0:
                inductor.start_builds()
            self._switch_executor(self._waits or inductor.poll_builds())
        except CompilationError as error:
            self._fall_back(f"compilation failed with {error}")

    def _should_trace(self, inductor: InductorExecutor[State]) -> bool:
        if self._has_cached_code is None:
            self._has_cached_code = inductor.may_have_cached_code(self._state)
        return self._has_cached_code or self._calls_until_compilation <= 0

    def _start_tracing(self) -> bool:
        """Return whether traces can be compiled. If not, stay eager from now on."""
        if not can_compile(self._device.type):
            self._inductor = None
        elif self._guard and (problem := self._guard.find_tracing_problem()):
            self._fall_back(problem)
        else:
            self._is_tracing = True
        return self._is_tracing

    def _switch_executor(self, use_compiled: bool) -> None:
        if use_compiled and not self.is_compiled:
            self._copy_state_to_inductor()
        elif self.is_compiled and not use_compiled:
            self._state = clone_batched_tensors(self.state)
        self.is_compiled = use_compiled

    def _copy_state_to_inductor(self) -> None:
        assert self._inductor is not None
        assert self._state is not None
        self._inductor.load(self._padding.add_padding(self._state) if self._padding else self._state)

    def _fall_back(self, reason: str) -> None:
        self._switch_executor(use_compiled=False)
        self._inductor = None
        self._is_tracing = False
        warn_uncompiled(reason)
