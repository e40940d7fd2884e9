"""Which groups an observation has, and how they lie in the flat vector that the kernel computes."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

DEFAULT_GROUP = "default"
HISTORY_GROUP = "history"
MAX_HISTORY_LENGTH = 1024

type Observation[Array] = Array | dict[str, Array]
"""One group's array, or those of several groups by name."""


class ObservationSpec(NamedTuple):
    """The groups that the `observation` option selects."""

    groups: tuple[str, ...] = (DEFAULT_GROUP,)  # DEFAULT_GROUP, HISTORY_GROUP and keys of FEATURE_GROUPS
    is_dict: bool = False
    history_length: int = 0  # 0 without the history
    history_issue_count: int = 0


@dataclass(frozen=True)
class ObservationLayout:
    """The shape of each group, in the order of the flat vector."""

    shapes: dict[str, tuple[int, ...]]
    is_dict: bool = False

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    @property
    def space(self) -> spaces.Box | spaces.Dict:
        boxes = {
            name: spaces.Box(0 if name == HISTORY_GROUP else -1, 1, shape, np.float32)
            for name, shape in self.shapes.items()
        }
        return spaces.Dict(dict(boxes)) if self.is_dict else next(iter(boxes.values()))

    @property
    def is_flat(self) -> bool:
        """Whether `unflatten` changes nothing."""
        return not self.is_dict and len(next(iter(self.shapes.values()))) == 1

    @property
    def flattened(self) -> "ObservationLayout":
        """The layout of all groups as one vector."""
        return ObservationLayout({DEFAULT_GROUP: (self.size,)})

    def split(self, flat: Any) -> dict[str, Any]:
        """Return a view of each group in `flat` [..., size], which is a tensor or an array."""
        groups, start = {}, 0
        for name, shape in self.shapes.items():
            stop = start + math.prod(shape)
            groups[name] = flat[..., start:stop].reshape(*flat.shape[:-1], *shape)
            start = stop
        return groups

    def unflatten[Array](self, flat: Array) -> Observation[Array]:
        """Return `flat` [..., size] in the structure of `space`."""
        if self.is_flat:
            return flat
        groups = self.split(flat)
        return groups if self.is_dict else next(iter(groups.values()))

    def unflatten_rows(self, flat: Any) -> list[Any]:
        """Return one observation for each row of `flat` [K, size]."""
        return [self.unflatten(row) for row in flat] if self.is_dict else list(self.unflatten(flat))

    def flatten(self, observation: Any) -> Tensor:
        """Invert `unflatten`, for arrays or tensors."""
        if self.is_flat:
            return torch.as_tensor(observation)
        groups = [observation[name] for name in self.shapes] if self.is_dict else [observation]
        pairs = zip(groups, self.shapes.values(), strict=True)
        return torch.cat([torch.as_tensor(group).flatten(-len(shape)) for group, shape in pairs], dim=-1)
