"""Steps an environment whose pool has hosted members: compiled code runs before and after their hosts."""

from typing import NamedTuple

from torch import Tensor

from negenv.compiler.executor import Call
from negenv.envs.stepping.dynamics import EnvDynamics, EnvState, StepOutput, select_reset_indices
from negenv.envs.stepping.stepper import EnvStepper, ResetOutput
from negenv.kernel.context import can_read_values
from negenv.strategies.batching.hosting import HostDispatcher


class _Openings(NamedTuple):
    requests: Tensor  # [K, R]
    reset_modes: Tensor  # [B] of the environments that the requests cover
    pending_reset_modes: Tensor | None  # [B] of those that exceeded a tile's limit


class HostedStepper(EnvStepper[EnvDynamics]):
    """A host is asked only about its own environments, and the other opponents stay in compiled code."""

    def load(self, state: EnvState, example_action: Tensor) -> None:
        self._dispatcher = HostDispatcher(self.dynamics.opponents, state.opponent_memory)
        self._env_count = len(example_action)
        self.executor.load(state)
        self._opening_responses = responses = example_action.new_zeros(
            self._env_count, self._dispatcher.response_size
        )
        self.executor.precompile((self.dynamics.start_step, example_action))
        self.executor.precompile((self.dynamics.finish_step, responses))

    def step(self, action: Tensor, copy: bool = True) -> StepOutput:
        (output,) = self.executor.run_sequence(self._start_step(action), copy=copy)
        self.observation = output.observation
        return output

    def step_and_reset(self, action: Tensor, reset_modes: Tensor) -> StepOutput:
        output, openings = self.executor.run_sequence(
            self._start_step(action), (self._request_openings, reset_modes)
        )
        self.observation = output.observation
        self._open_episodes(openings)
        return output

    def reset(self, reset_modes: Tensor) -> None:
        self._open_episodes(self.executor.run(self._request_openings, reset_modes))

    def _start_step(self, action: Tensor) -> Call:
        """Take the agent's turn and ask the hosts. Return the call that finishes the step."""
        requests = self.executor.run(self.dynamics.start_step, action)
        return self.dynamics.finish_step, self._dispatcher.respond(requests, self._env_count)

    def _open_episodes(self, openings: _Openings | None) -> None:
        if openings is None:
            self.finish_reset(None)
        while openings is not None:
            self._opening_responses = self._dispatcher.respond(openings.requests, self._env_count)
            super().reset(openings.reset_modes)
            pending = openings.pending_reset_modes
            is_complete = pending is None or not pending.any()
            openings = None if is_complete else self.executor.run(self._request_openings, pending)

    def _run_reset(self, reset_modes: Tensor) -> ResetOutput:
        return self.executor.run(self._reset_state, reset_modes, self._opening_responses)

    def _request_openings(self, state: EnvState, reset_modes: Tensor) -> tuple[EnvState, _Openings | None]:
        needs_reset = state.needs_reset(reset_modes)
        if can_read_values(reset_modes) and not needs_reset.any():
            return state, None
        if self._is_dense(reset_modes):
            return state, _Openings(
                self.dynamics.request_openings(state, needs_reset, None), reset_modes.clone(), None
            )
        indices, is_selected = select_reset_indices(needs_reset, self._get_max_count(reset_modes))
        return state, _Openings(
            requests=self.dynamics.request_openings(state, needs_reset, indices),
            reset_modes=reset_modes * is_selected,
            pending_reset_modes=reset_modes * (needs_reset & ~is_selected),
        )
