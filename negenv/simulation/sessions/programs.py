"""The compiled code of `play_turn`, which a process shares among its sessions.

Tracing, loading and starting a compiler happen only when a session is created, so they never delay a turn.
"""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any
from weakref import WeakSet

import torch

from negenv.agents.base import Agent
from negenv.agents.policy import Policy
from negenv.compiler.executor import CompilationError
from negenv.compiler.inductor import build, cache
from negenv.compiler.inductor.in_place import InPlaceFunction
from negenv.compiler.packing import Matrices, PackedBatch
from negenv.compiler.settings import CompileChoice, should_compile, warn_uncompiled
from negenv.kernel.requirements import Requirement
from negenv.kernel.state import AGENT
from negenv.simulation.sessions.turn import SessionState, play_turn
from negenv.strategies.batching.pool import NegotiatorPool
from negenv.strategies.strategy import Strategy

EAGER_TURN_COUNT = 1000
"""The eager turns before "auto" starts a compiler. They take a few seconds, which shorter programs save."""

_MAX_PROGRAM_COUNT = 64
_LOCK = threading.Lock()
"""Sessions on different threads share programs, and their temporary buffers."""
_RUNNING_BUILDS: WeakSet[build.Build] = WeakSet()


class CompiledTurn:
    """A session's buffers, and the calls that take a turn in them. Snapshots of a session share it."""

    def __init__(self, function: InPlaceFunction[SessionState], state: SessionState) -> None:
        self._buffers = PackedBatch(state)
        self._calls = function.bind_calls(self._buffers.tree)
        state = self._buffers.tree
        tensors = state.received_offer, state.clock, state.action_type, state.offer
        self._received_offer, self._clock, self._action_type, self._offer = (
            tensor.view(-1).numpy() for tensor in tensors
        )
        self._discount = state.negotiation.parties[AGENT].preferences.discount.numpy()

    def unpack_state(self, packed_state: Matrices) -> SessionState:
        self._buffers.load_matrices(packed_state)
        return PackedBatch(self._buffers.tree).tree

    def play_turn(
        self,
        state: SessionState | Matrices,
        received_offer: Sequence[float],
        clock: Sequence[float],
        discount: float,
    ) -> tuple[Matrices, int, list[float]]:
        """Return the next packed state, and the agent's action type and offer."""
        self._buffers.load_matrices(PackedBatch(state).matrices if isinstance(state, SessionState) else state)
        self._received_offer[:] = received_offer
        self._clock[:] = clock
        self._discount[:] = discount
        with _LOCK:
            for call in self._calls:
                call()
        next_state = [matrix.copy() for matrix in self._buffers.matrices]
        return next_state, int(self._action_type[0]), self._offer.tolist()


class SharedProgram:
    """The program for one kind of agent and one shape of state.

    Attributes:
        eager_turn_count: Sessions increment it.
    """

    def __init__(self, shapes: str) -> None:
        self.eager_turn_count = 0
        self._cache_group = cache.compute_key(shapes)
        self._function: InPlaceFunction[SessionState] | None = None
        self._has_failed = False

    def bind_session(self, pool: NegotiatorPool, state: SessionState, waits: bool) -> CompiledTurn | None:
        """Return the compiled turn for `state`, or None if the code is not ready and `waits` is False."""
        if self._has_failed or not (waits or self._should_trace()):
            return None
        try:
            if self._function is None:
                self._function = InPlaceFunction(
                    partial(play_turn, pool), PackedBatch(state).tree, self._cache_group
                )
            if waits or self._function.build.poll():
                return CompiledTurn(self._function, state)
            if self.eager_turn_count >= EAGER_TURN_COUNT:
                _start_unless_busy(self._function.build)
        except (CompilationError, OSError) as error:
            self._has_failed = True
            warn_uncompiled(f"compilation failed with {error}")
        return None

    def _should_trace(self) -> bool:
        return self.eager_turn_count >= EAGER_TURN_COUNT or build.has_entries(self._cache_group)


def find_program(agent: Agent, state: SessionState, choice: CompileChoice) -> SharedProgram | None:
    """Return the process's program for `agent` and states like `state`, or None if its turns stay eager."""
    if not should_compile(choice, torch.device("cpu")):
        return None
    agent_key = _compute_agent_key(agent)
    if agent_key is None:
        if choice is True:
            warn_uncompiled("a session compiles no user's code, and no strategy that ranks outcomes")
        return None
    return _get_program(agent_key, _describe_shapes(state))


@lru_cache(maxsize=_MAX_PROGRAM_COUNT)
def _get_program(agent_key: tuple[Any, ...], shapes: str) -> SharedProgram:
    return SharedProgram(shapes)


def _compute_agent_key(agent: Agent) -> tuple[Any, ...] | None:
    """Identify all that the agent's code depends on besides its memory, or return None if that is unknown."""
    if isinstance(agent, Policy) and not agent.uses_plugins:
        network = agent.network
        layers = type(network), tuple(sorted(network.weights)), network.activation, network.squashed
        return layers, type(agent.codec), repr(vars(agent.codec)), agent.masked
    # A ranking has an entry for each round, so each deadline would need its own program.
    if isinstance(agent, Strategy) and Requirement.RANKING not in agent.requirements:
        has_plugins = any(binding.plugin_functions for binding in agent.bindings)
        return None if has_plugins else agent.bindings
    return None


def _describe_shapes(tree: object) -> str:
    if isinstance(tree, tuple):
        return f"({','.join(map(_describe_shapes, tree))})"
    return str(tuple(tree.shape)) if isinstance(tree, torch.Tensor) else type(tree).__name__


def _start_unless_busy(new_build: build.Build) -> None:
    """Run one compiler at a time, which leaves the other cores to negotiations with time limits."""
    for running_build in list(_RUNNING_BUILDS):
        with suppress(CompilationError):  # Its own program reports it.
            if not running_build.poll():
                return
        _RUNNING_BUILDS.discard(running_build)
    new_build.start()
    _RUNNING_BUILDS.add(new_build)
