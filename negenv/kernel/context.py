"""The context of a call: the caller's torch settings, which must not affect it, and whether it is traced."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import wraps

import torch
from torch import Tensor
from torch.overrides import has_torch_function

_AUTOCAST_DEVICE_TYPES = "cpu", "cuda"
_IS_TRACING = ContextVar("is_tracing", default=False)


def with_default_torch_settings[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Decorate `function` to run under torch's default settings, and then restore the caller's.

    The kernel creates float32 tensors, on the CPU unless it names a device, and updates them in later calls.
    """

    @wraps(function)
    def wrapper(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if _has_default_settings():  # This runs on every step, so the usual case enters no context.
            return function(*args, **kwargs)
        with use_default_torch_settings():
            return function(*args, **kwargs)

    return wrapper


def use_default_torch_settings() -> ExitStack:
    """Switch to torch's default settings, until the returned context exits."""
    stack = ExitStack()
    if (default_dtype := torch.get_default_dtype()) is not torch.float32:
        stack.callback(torch.set_default_dtype, default_dtype)
        torch.set_default_dtype(torch.float32)
    if torch.get_default_device().type != "cpu":
        stack.enter_context(torch.device("cpu"))
    if torch.is_inference_mode_enabled():
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.no_grad())
    for device_type in _AUTOCAST_DEVICE_TYPES:
        if torch.is_autocast_enabled(device_type):
            stack.enter_context(torch.autocast(device_type, enabled=False))
    return stack


def can_read_values(tensor: Tensor) -> bool:
    """Return whether Python may branch on `tensor`: that neither synchronizes a GPU nor breaks a trace."""
    return tensor.is_cpu and not _IS_TRACING.get()


@contextmanager
def mark_tracing() -> Iterator[None]:
    """Make `can_read_values` return False in the block."""
    token = _IS_TRACING.set(True)
    try:
        yield
    finally:
        _IS_TRACING.reset(token)


def _has_default_settings() -> bool:
    return (
        torch.get_default_dtype() is torch.float32
        # A default device is a torch function mode, and this test is faster than `get_default_device`.
        and not has_torch_function((None,))
        and not torch.is_inference_mode_enabled()
        and not any(map(torch.is_autocast_enabled, _AUTOCAST_DEVICE_TYPES))
    )
