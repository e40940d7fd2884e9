"""Operations on pytrees: nested tuples and named tuples whose leaves are tensors.

Any other leaf, such as None, passes through unchanged.
"""

from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

MASK_PENALTY = 1e20
"""The factor by which `apply_mask_penalty` scales a violation."""

_UNBATCHED_TYPES: set[object] = set()


def unbatched[TupleType](tuple_type: TupleType) -> TupleType:
    """Mark a tuple class whose tensors have no batch axis. Operations along that axis skip its instances."""
    _UNBATCHED_TYPES.add(tuple_type)
    return tuple_type


@unbatched
class UnbatchedTensors(tuple[Tensor, ...]):
    """A plain tuple of tensors that all environments share, such as lookup tables or network weights."""


def tree_map[Tree](function: Callable[..., Tensor], tree: Tree, *others: Tree) -> Tree:
    """Apply `function` to the corresponding tensors of `tree` and `others`, which have one structure."""
    return _map_leaves(function, (), tree, *others)


def tree_map_batched[Tree](function: Callable[..., Tensor], tree: Tree, *others: Tree) -> Tree:
    """Like `tree_map`, but the subtrees of `tree` that are marked `@unbatched` pass through unchanged."""
    return _map_leaves(function, _UNBATCHED_TYPES, tree, *others)


def _map_leaves[Tree](
    function: Callable[..., Tensor], skipped_types: Container[object], tree: Tree, *others: Tree
) -> Tree:
    if isinstance(tree, tuple) and type(tree) not in skipped_types:
        children = [_map_leaves(function, skipped_types, *nodes) for nodes in zip(tree, *others, strict=True)]
        return tuple.__new__(type(tree), children)
    return function(tree, *others) if isinstance(tree, Tensor) else tree  # type: ignore[return-value]


def tree_leaves(tree: object) -> list[Tensor]:
    """Return the tensors of `tree` in depth-first order."""
    if isinstance(tree, tuple):
        return [tensor for child in tree for tensor in tree_leaves(child)]
    return [tree] if isinstance(tree, Tensor) else []


def tree_unflatten[Tree](template: Tree, tensors: Iterable[Tensor]) -> Tree:
    """Return a tree with the structure of `template` that holds `tensors`, in the order of `tree_leaves`."""
    (tree,) = _replace_leaves((template,), iter(tensors))
    return tree


def _replace_leaves(nodes: tuple[Any, ...], tensors: Iterator[Tensor]) -> tuple[Any, ...]:
    # `tree_map` would take a Python call for each leaf, which is a tenth of a single environment's step.
    children: list[Any] = []
    for node in nodes:
        if isinstance(node, tuple):
            children.append(_replace_leaves(node, tensors))
        else:
            children.append(next(tensors) if isinstance(node, Tensor) else node)
    return tuple.__new__(type(nodes), children)


def tree_where[Tree](mask: Tensor, if_true: Tree, if_false: Tree) -> Tree:
    """Return `if_true` in the environments where `mask` [B] is True, and `if_false` in the others."""
    inverse_mask = ~mask

    def select(old: Tensor, new: Tensor) -> Tensor:
        # The first operand determines the result's memory layout, which must stay that of the old state.
        return old if old is new else torch.where(inverse_mask, old, new)

    return tree_map_batched(select, if_false, if_true)


def tree_index[Tree](tree: Tree, index: int | slice | Tensor) -> Tree:
    """Index the batch axis of every tensor."""
    return tree_map_batched(lambda tensor: tensor[..., index], tree)


def tree_index_copy_[Tree](tree: Tree, indices: Tensor, source: Tree) -> None:
    """Overwrite the environments `indices` of `tree` with `source`, in place."""
    tree_map_batched(lambda old, new: old.index_copy_(old.dim() - 1, indices, new), tree, source)


def clone_batched_tensors[Tree](tree: Tree) -> Tree:
    """Return a copy in which no two batched tensors share memory, as in-place updates require."""
    return tree_map_batched(lambda tensor: tensor.clone(memory_format=torch.contiguous_format), tree)


def apply_mask_penalty(values: Tensor, violation: Tensor, sign: int = 1) -> Tensor:
    """Return `values`, plus a very large penalty with the given `sign` wherever `violation` is positive.

    This excludes entries from a following minimum or maximum. In eager mode on a CPU, it is ten times as
    fast as `torch.where` on a table.
    """
    return values.add(violation.relu(), alpha=sign * MASK_PENALTY)


def broadcast_arange(size: int, template: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """Return 0, 1, ..., `size` − 1 along a new first axis that broadcasts against `template`."""
    indices = torch.arange(size, device=template.device, dtype=dtype or template.dtype)
    return indices.view(size, *[1] * template.dim())
