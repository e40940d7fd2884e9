"""Lowers a program's in-place updates, with predicated stores where only some environments change.

An update `x = where(mask, new, x)` then neither reads nor writes `x` outside `mask`. A reset thus moves only
the state of the finished environments, with static shapes and no host synchronization.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch._inductor import ir, lowering
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files
from torch._inductor.virtualized import V, ops
from torch.fx import Graph, Node

from negenv.compiler.inductor.cuda.passes import MAX_UNROLLED_DIM, MAX_UNROLLED_SIZE

aten = torch.ops.aten


class PredicatedStorePass(CustomGraphPass):
    def __call__(self, graph: Graph) -> None:
        """Replace the copies that end the functionalized `graph` with one call of `_lower_updates`."""
        copies = graph.find_nodes(op="call_function", target=aten.copy_.default)
        if not copies or any(copy.users or copy.args[0].op != "placeholder" for copy in copies):
            return
        with graph.inserting_before(graph.output_node()):
            updates = [_split_update(*copy.args[:2]) for copy in copies]
            graph.call_function(_lower_updates, (updates,)).meta["val"] = None
        for copy in copies:
            graph.erase_node(copy)
        graph.eliminate_dead_code()

    def uuid(self) -> bytes:
        return get_hash_for_files((__file__,))


def _split_update(target: Any, value: Any) -> tuple[Any, ...]:
    """Return `target`, its new value or a list of its new rows, and the mask where it is kept, or None."""
    keep_mask = None
    if value.target is aten.where.self and value.args[1] is target:
        keep_mask, _, value = value.args
    return target, _find_stacked_rows(value, target.meta["val"].shape) or value, keep_mask


def _find_stacked_rows(value: Any, shape: torch.Size) -> list[Node]:
    """Return the operands if `value` is a decomposed `stack` of the rows of a matrix, such as an RNG key."""
    if len(shape) != 2 or value.meta["val"].shape != shape:
        return []
    if value.target in (aten.view.default, aten.reshape.default):
        value = value.args[0]
    if value.target is not aten.cat.default:
        return []
    rows = list(value.args[0])
    row_shapes = {row.meta["val"].shape for row in rows}
    is_along_first_axis = value.meta["val"].shape in (shape, (shape.numel(),))
    return rows if is_along_first_axis and row_shapes <= {shape[1:], (1, *shape[1:])} else []


def _split_into_rows(value: Any, size: Sequence[Any]) -> dict[tuple[int, ...], Any]:
    """Return the parts of `value` by index prefix. The kernel that computes a row can then store it."""
    if isinstance(value, list):
        return {(index,): lowering.view(row, size[1:]) for index, row in enumerate(value)}
    value = lowering.expand(value, size)
    if len(size) == MAX_UNROLLED_DIM and 0 < size[0] <= MAX_UNROLLED_SIZE:
        return {(index,): lowering.select(value, 0, index) for index in range(size[0])}
    return {(): value}


@torch.fx.has_side_effect
def _lower_updates(updates: Sequence[Sequence[Any]]) -> None:
    target_names = {target.get_name() for target, *_ in updates}
    snapshots: dict[int, tuple[Any, Any]] = {}  # Holding each operand keeps its `id` unique.

    def take_snapshot(operand: Any) -> Any:
        """Compute `operand` before the first update if it reads a buffer that will be overwritten."""
        if not target_names.intersection(operand.get_read_names()):
            return operand
        if id(operand) not in snapshots:
            snapshot = lowering.clone(operand)
            snapshot.realize()
            snapshots[id(operand)] = operand, snapshot
        return snapshots[id(operand)][1]

    bodies = []
    for target, value, keep_mask in updates:
        size, dtype = target.get_size(), target.get_dtype()
        keep_mask_loader = None
        if keep_mask is not None:
            keep_mask_loader = lowering.expand(take_snapshot(keep_mask), size).make_loader()
        row_loaders = {
            prefix: lowering.to_dtype(take_snapshot(row), dtype).make_loader()
            for prefix, row in _split_into_rows(value, size).items()
        }
        prefix, load_row = next(iter(row_loaders.items()))
        bodies.append(
            _UpdateLoop(
                device=target.get_device(),
                dtype=dtype,
                inner_fn=load_row,
                ranges=size[len(prefix) :],
                row_loaders=row_loaders,
                keep_mask_loader=keep_mask_loader,
            )
        )

    # Inductor would also snapshot every intermediate value that reads a target, only to discard it later.
    V.graph.name_to_users.clear()
    for (target, *_), body in zip(updates, bodies, strict=True):
        buffer = ir.ComputedBuffer(name=None, layout=ir.MutationLayoutSHOULDREMOVE(target), data=body)
        buffer.name = V.graph.register_buffer(buffer)
        V.graph.register_operation(buffer)


_lower_updates._inductor_lowering_function = True  # type: ignore[attr-defined]


@dataclass(kw_only=True, frozen=True)
class _UpdateLoop(ir.Pointwise):
    """Stores each row at its index prefix, except where the keep mask is true."""

    row_loaders: Mapping[tuple[int, ...], Callable[[Any], Any]]
    keep_mask_loader: Callable[[Any], Any] | None

    def store_output(self, output_name: Any, indexer: Any, vars: Any) -> None:
        def store_row(prefix: Sequence[int], load_row: Callable[[Any], Any]) -> Any:
            value = load_row(vars)
            ops.store(output_name or "unnamed", indexer([*prefix, *vars]), value)
            return value

        for prefix, load_row in self.row_loaders.items():
            if self.keep_mask_loader is None:
                store_row(prefix, load_row)
            else:
                store_mask = ops.logical_not(self.keep_mask_loader([*prefix, *vars]))
                ops.masked(store_mask, partial(store_row, prefix, load_row), 0)
