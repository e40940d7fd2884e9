"""Stores a pytree in one matrix for each dtype, so that copying an environment takes one NumPy call."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from negenv.kernel.pytree import tree_map, tree_map_batched

type EnvSelection = slice | NDArray[np.intp]
type Matrices = list[NDArray[np.generic]]


class PackedBatch[Tree]:
    """A contiguous copy of a pytree of CPU tensors.

    Attributes:
        tree: The copy. Its batched tensors are views of the matrices, and no two of its tensors overlap.
        matrices: Each is [rows, B].
    """

    def __init__(self, tree: Tree) -> None:
        rows_by_dtype: dict[torch.dtype, list[Tensor]] = {}

        def collect_rows(tensor: Tensor) -> Tensor:
            rows_by_dtype.setdefault(tensor.dtype, []).append(tensor.reshape(-1, tensor.shape[-1]))
            return tensor

        tree_map_batched(collect_rows, tree)
        matrices = {dtype: torch.cat(rows) for dtype, rows in rows_by_dtype.items()}
        views = {
            dtype: iter(matrices[dtype].split([len(block) for block in rows]))
            for dtype, rows in rows_by_dtype.items()
        }
        packed_tree = tree_map_batched(lambda tensor: next(views[tensor.dtype]).view(tensor.shape), tree)
        self.tree = tree_map(Tensor.contiguous, packed_tree)
        self.matrices: Matrices = [matrix.numpy() for matrix in matrices.values()]

    def load_matrices(self, matrices: Matrices) -> None:
        """Overwrite all environments with `matrices`, from a batch of the same structure and size."""
        for matrix, source_matrix in zip(self.matrices, matrices, strict=True):
            matrix[...] = source_matrix

    def copy_envs(
        self, indices: EnvSelection, source: "PackedBatch[Tree]", source_indices: EnvSelection
    ) -> None:
        """Overwrite the environments `indices` with the environments `source_indices` of `source`."""
        for matrix, source_matrix in zip(self.matrices, source.matrices, strict=True):
            matrix[:, indices] = source_matrix[:, source_indices]
