"""Runs an environment's dynamics on an executor, and assembles the observations after resets."""

from typing import Any, Protocol, cast

import torch
from torch import Tensor

from negenv.compiler.adaptive import AdaptiveExecutor, StatePadding
from negenv.envs.stepping.dynamics import EnvDynamics, EnvState, SparseResetOutput, StepOutput
from negenv.kernel.context import can_read_values
from negenv.kernel.pytree import clone_batched_tensors
from negenv.simulation.episode_choices import ResetChoices

type ResetOutput = Tensor | SparseResetOutput | None
"""All observations, those of some environments, or None if no environment needed a reset."""


class Dynamics(Protocol):
    """The methods of `EnvDynamics` that a stepper runs. The state has the method `needs_reset`."""

    @property
    def max_resets_per_tile(self) -> int: ...

    def step_without_reset(self, state: Any, action: Tensor) -> tuple[Any, StepOutput]: ...

    def reset_dense(self, state: Any, reset_modes: Tensor) -> tuple[Any, Tensor]: ...

    def reset_sparse(
        self, state: Any, reset_modes: Tensor, max_count: int | None
    ) -> tuple[Any, SparseResetOutput]: ...


class EnvStepper[D: Dynamics]:
    """Each step and its autoreset are one call of the executor.

    Attributes:
        observation: The latest flat observations [B, F], which sparse resets complete.
    """

    def __init__(
        self, dynamics: D, executor: AdaptiveExecutor[Any], padding: StatePadding[Any] | None
    ) -> None:
        self.dynamics = dynamics
        self.executor = executor
        self.observation = torch.empty(0)
        self._padding = padding

    def load(self, state: Any, example_action: Tensor) -> None:
        """Replace the state, and start to compile the step if that is due."""
        self.executor.load(state)
        self.executor.precompile((self.dynamics.step_without_reset, example_action))

    def step(self, action: Tensor, copy: bool = True) -> StepOutput:
        """Run one round without any reset."""
        (output,) = self.executor.run_sequence((self.dynamics.step_without_reset, action), copy=copy)
        self.observation = output.observation
        return output

    def step_and_reset(self, action: Tensor, reset_modes: Tensor) -> StepOutput:
        """Run one round, and then reset the environments that `reset_modes` [B] selects."""
        step_output, reset_output = self.executor.run_sequence(
            (self.dynamics.step_without_reset, action), (self._reset_state, reset_modes)
        )
        self.observation = step_output.observation
        self.finish_reset(reset_output)
        return step_output

    def reset(self, reset_modes: Tensor) -> None:
        self.finish_reset(self._run_reset(reset_modes))

    @torch.no_grad()
    def reset_with_choices(
        self: "EnvStepper[EnvDynamics]", reset_modes: Tensor, choices: ResetChoices
    ) -> None:
        """Reset eagerly, so that compiled code needs no inputs for `choices`."""
        if reset_modes.any():
            state = clone_batched_tensors(cast(EnvState, self.executor.state))
            state, output = self.dynamics.reset_sparse(state, reset_modes, choices=choices)
            self.executor.load(state)
            self.observation = self.observation.index_put((output.env_indices,), output.observations)

    def finish_reset(self, output: ResetOutput) -> None:
        """Update `observation`, after resetting the environments that exceeded a tile's `max_count`."""
        if isinstance(output, Tensor):
            self.observation = output
            return
        # NumPy has less overhead than torch, and sparse resets run only on the CPU.
        observation = self.observation.numpy().copy()
        while output is not None:
            env_indices = output.env_indices.numpy()
            is_not_padding = env_indices < len(observation)
            observation[env_indices[is_not_padding]] = output.observations.numpy()[is_not_padding]
            pending = output.pending_reset_modes
            if not pending.numpy().any():
                break
            output = cast(SparseResetOutput, self._run_reset(pending))
        self.observation = torch.from_numpy(observation)

    def _run_reset(self, reset_modes: Tensor) -> ResetOutput:
        return self.executor.run(self._reset_state, reset_modes)

    def _reset_state(self, state: Any, reset_modes: Tensor, *responses: Tensor) -> tuple[Any, ResetOutput]:
        """Only a `HostedStepper` passes `responses`."""
        if can_read_values(reset_modes) and not state.needs_reset(reset_modes).any():
            return state, None
        if self._is_dense(reset_modes):
            return self.dynamics.reset_dense(state, reset_modes, *responses)
        return self.dynamics.reset_sparse(state, reset_modes, self._get_max_count(reset_modes), *responses)

    def _is_dense(self, reset_modes: Tensor) -> bool:
        """Few environments terminate in a step. A CPU can list them, but on a GPU that would synchronize."""
        return self._padding is None and not can_read_values(reset_modes)

    def _get_max_count(self, reset_modes: Tensor) -> int | None:
        if self._padding is None or can_read_values(reset_modes):
            return None
        return min(self.dynamics.max_resets_per_tile, self._padding.tiling.tile_size // 2)
