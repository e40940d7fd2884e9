"""Selects the torch device and the number of CPU threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from negenv.errors import NegenvError, make_unknown_name_error


def resolve_device(name: str | torch.device) -> torch.device:
    """Return the device `name`. "auto" prefers CUDA. Raise `NegenvError` if it is unknown or absent."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device_type, _, _ = str(name).partition(":")
    if device_type not in ("cpu", "cuda", "meta"):
        raise make_unknown_name_error("device", name, ["auto", "cpu", "cuda"])
    try:
        device = torch.device(name)
    except RuntimeError:
        raise make_unknown_name_error("device", name, ["auto", "cpu", "cuda", "cuda:0"]) from None
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        gpu_count = torch.cuda.device_count()
        raise NegenvError(
            f"device {str(name)!r} is not available: there are {gpu_count} GPUs. Use 'cpu' or 'auto'"
        )
    return device


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Limit torch to one thread in the block. On small tensors, more threads only contend for cores."""
    previous_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)
