"""Checks on the tensors that a plugin's observation group or reward returns."""

from typing import Any

import torch
from torch import Tensor

from negenv.errors import NegenvError
from negenv.kernel.context import can_read_values


def validate_plugin_output(values: Any, template: Tensor, description: str) -> Tensor:
    """Return `values` as float32. Raise `NegenvError` unless it is a finite tensor shaped as `template`.

    Compiled code cannot raise, so its caller passes the results to `validate_finite`.
    """
    if not isinstance(values, Tensor) or values.shape != template.shape:
        found = f"shape {tuple(values.shape)}" if isinstance(values, Tensor) else f"{values!r:.80}"
        raise NegenvError(
            f"{description} should be a tensor of shape {tuple(template.shape)}, "
            f"with one value for each environment, not {found}"
        )
    values = values.to(torch.float32)
    if can_read_values(values):
        validate_finite(values, description)
    return values


def validate_finite(values: Tensor, description: str) -> None:
    if not values.isfinite().all():
        raise NegenvError(f"{description} is NaN or infinite")
