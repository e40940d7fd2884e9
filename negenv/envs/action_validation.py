"""Validates a learner's actions without a host-device synchronization."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from torch import Tensor

from negenv.errors import NegenvError
from negenv.spaces.actions.base import ActionCodec


class ActionValidator:
    """Validates actions on the CPU immediately, and actions on a GPU asynchronously.

    On a GPU, invalid values are replaced with 0 and an error flag is copied to the host without blocking.
    The first later call that sees the flag raises.
    """

    def __init__(self, codec: ActionCodec, num_envs: int, device: torch.device) -> None:
        self._space = codec.action_space
        self._device = device
        self._shape = (num_envs, *(self._space.shape or ()))
        self._is_continuous = not codec.nvec
        self._nvec_on_host = np.array(codec.nvec)
        self._nvec_on_device = torch.tensor(codec.nvec, device=device)
        self.clear_error()

    def create_example(self) -> Tensor:
        """Return varied, valid actions in the form that `validate` returns."""
        samples = np.random.default_rng(0).random(self._shape, np.float32)
        actions = 2 * samples - 1 if self._is_continuous else np.floor(samples * self._nvec_on_host)
        return torch.tensor(actions, dtype=torch.float32, device=self._device)

    def clear_error(self) -> None:
        self._error_flag_on_device: Tensor | bool = False
        self._error_flag_on_host: Tensor | None = None

    def validate(self, action: Any) -> Tensor:
        """Return `action` as a contiguous float32 tensor on the device.

        Raises:
            NegenvError: If `action` has the wrong type, shape or values, or an earlier one on a GPU had.
        """
        if self._error_flag_on_host is not None and self._error_flag_on_host.item():
            raise NegenvError(f"an earlier action {self._describe_error()}. Reset the environment")
        if isinstance(action, Tensor) and not action.is_cpu:
            self._validate_shape(action.shape)
            tensor = action.detach().to(self._device, torch.float32)
            is_valid = self._is_valid(tensor, self._nvec_on_device)
            self._copy_error_flag_async(~is_valid.all())
            return torch.where(is_valid, tensor, 0).contiguous()
        array = _convert_to_array(action)  # NumPy has less overhead than torch.
        self._validate_shape(array.shape)
        if not self._is_valid(array, self._nvec_on_host).all():
            raise NegenvError(f"the action {self._describe_error()}")
        return torch.from_numpy(np.ascontiguousarray(array)).to(self._device)

    def _validate_shape(self, shape: Sequence[int]) -> None:
        if shape != self._shape:
            raise NegenvError(f"expected actions of shape {self._shape}, not {tuple(shape)}")

    def _describe_error(self) -> str:
        return "holds NaN or infinity" if self._is_continuous else f"is NaN or outside {self._space}"

    def _is_valid(self, action: Any, nvec: Any) -> Any:
        """Take arrays or tensors, and return a mask that broadcasts against `action`."""
        if self._is_continuous:
            return abs(action).max() < np.inf
        return (action >= 0) & (action < nvec) & (action == action.round())

    def _copy_error_flag_async(self, has_error: Tensor) -> None:
        # A CUDA graph would keep writing to the flags after `clear_error` has freed them.
        if not has_error.is_cuda or torch.cuda.is_current_stream_capturing():
            return
        if self._error_flag_on_host is None:
            self._error_flag_on_host = torch.zeros((), dtype=torch.bool, pin_memory=True)
        self._error_flag_on_device = has_error | self._error_flag_on_device
        self._error_flag_on_host.copy_(self._error_flag_on_device, non_blocking=True)


def batch_single_action(action: Any, space: spaces.Space[Any]) -> NDArray[np.float32]:
    """Return one action of `space` as a batch of one. Raise `NegenvError` if its shape is wrong."""
    array = _convert_to_array(action)
    if array.shape != space.shape:
        raise NegenvError(f"expected an action of shape {space.shape}, not {array.shape}")
    return array[None]


def _convert_to_array(action: Any) -> NDArray[np.float32]:
    if isinstance(action, Tensor):
        return action.detach().float().cpu().numpy()
    try:
        return np.array(action, dtype=np.float32)
    except (TypeError, ValueError):
        raise NegenvError(f"the action should be an array of numbers, not {action!r:.80}") from None
