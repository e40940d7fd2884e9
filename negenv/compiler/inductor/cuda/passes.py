"""FX passes that reduce a step to operations on [B] and [L, B] tensors, which `fusion` joins into one kernel.

L is the *lane* size: the length of the axis that is reduced most often, which is usually the issue axis.
Any other short leading axis, such as a table's value axis, is unrolled.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._inductor.inductor_prims import force_stride_order
from torch.fx import Graph, Node
from torch.fx.node import map_arg

aten = torch.ops.aten
Shape = tuple[int, ...]

MAX_LANE_SIZE = 64
"""Inductor keeps a reduction of up to this length in registers."""
MAX_UNROLLED_SIZE = 32
MAX_UNROLLED_DIM = 3
_BINARY_OPERATORS = {
    aten.amax.default: aten.maximum.default,
    aten.amin.default: aten.minimum.default,
    aten.sum.dim_IntList: aten.add.Tensor,
    aten.prod.dim_int: aten.mul.Tensor,
}
_UNTAGGED_POINTWISE_OPERATORS = (
    aten._to_copy.default,
    aten.full_like.default,
    aten.ones_like.default,
    aten.zeros_like.default,
)


class _Axis(NamedTuple):
    """An axis of `source`. `dim` is negative, so it also holds for the tensors that broadcast to `source`."""

    source: Node
    dim: int

    @classmethod
    def from_arguments(cls, source: Any, dim: Any = 0) -> "_Axis":
        return cls(source, dim if dim < 0 else dim - len(_get_shape(source)))

    @property
    def size(self) -> int:
        return _get_shape(self.source)[self.dim]


def optimize_for_gpu(graph: Graph) -> None:
    """Rewrite `graph` in place. Each node that gives a tensor must have a fake one in `meta["val"]`."""
    if any(getattr(getattr(node.target, "_schema", None), "is_mutable", False) for node in graph.nodes):
        return  # The passes move computations, which is valid only in a pure graph.
    _unroll_leading_axes(graph)
    graph.eliminate_dead_code()
    _materialize_broadcast_values(graph)


def select_lane_sizes(reductions: Iterable[tuple[Shape, int]]) -> dict[Shape, int]:
    """Return the lane size for each result shape, given each reduction's result shape and length."""
    counts: defaultdict[Shape, Counter[int]] = defaultdict(Counter)
    for shape, length in reductions:
        if 1 < length <= MAX_LANE_SIZE:
            counts[shape][length] += 1
    return {shape: max(lengths, key=lengths.__getitem__) for shape, lengths in counts.items()}


def _unroll_leading_axes(graph: Graph) -> None:
    """Compute each selected row on its own, and each reduction over a short axis as a chain of rows."""
    reduced_axes = {node: axis for node in graph.nodes if (axis := _get_reduced_axis(node))}
    shapes = [_get_shape(axis.source) for axis in reduced_axes.values()]
    lane_sizes = select_lane_sizes((shape[1:], shape[0]) for shape in shapes if len(shape) == 2)
    selector = _RowSelector(graph, lane_sizes)
    for node in list(graph.nodes):
        with graph.inserting_before(node):
            if selection := _get_selection(node):
                replacement = selector.select_row(*selection)
            elif (axis := _get_reduced_axis(node)) and _should_unroll(axis, lane_sizes):
                replacement = selector.reduce_rows(axis, _BINARY_OPERATORS[node.target])
            else:
                continue
        replacement.meta["val"] = node.meta["val"]
        node.replace_all_uses_with(replacement)


def _should_unroll(axis: _Axis, lane_sizes: dict[Shape, int]) -> bool:
    shape = _get_shape(axis.source)
    is_short = len(shape) <= MAX_UNROLLED_DIM and 0 < axis.size <= MAX_UNROLLED_SIZE
    return is_short and not _has_lane_shape(axis.source, lane_sizes)


def _has_lane_shape(node: Node, lane_sizes: dict[Shape, int]) -> bool:
    shape = _get_shape(node)
    return shape[:-1] == (lane_sizes.get(shape[-1:]),)


def _get_reduced_axis(node: Node) -> _Axis | None:
    """Return the axis that `node` removes, if it is a float reduction over one axis other than the last."""
    if node.target not in _BINARY_OPERATORS or len(node.args) != 2 or node.kwargs:
        return None
    source: Any = node.args[0]
    dims = node.args[1] if isinstance(node.args[1], list | tuple) else [node.args[1]]
    if len(dims) != 1 or dims[0] is None or source.meta["val"].dtype != torch.float32:
        return None
    axis = _Axis.from_arguments(source, dims[0])
    return axis if axis.dim < -1 else None


def _get_selection(node: Node) -> tuple[_Axis, int] | None:
    """Return the axis and the index, if `node` selects a row along an axis other than the last."""
    arguments: Any = node.args
    if node.target is aten.select.int:
        axis = _Axis.from_arguments(*arguments[:2])
    elif node.target is operator.getitem and arguments[0].target is aten.unbind.int:
        axis = _Axis.from_arguments(*arguments[0].args)
    else:
        return None
    return (axis, arguments[-1] % axis.size) if axis.dim < -1 else None


class _RowSelector:
    """Inserts the computation of one row of a tensor from the same row of its operands."""

    def __init__(self, graph: Graph, lane_sizes: dict[Shape, int]) -> None:
        self._graph = graph
        self._lane_sizes = lane_sizes
        self._rows: dict[tuple[_Axis, int], Node] = {}
        # Selecting through an unrolled reduction would multiply the node count again.
        self._unrolled_reductions: set[Node] = set()

    def reduce_rows(self, axis: _Axis, binary_operator: Any) -> Node:
        def combine(left: Node, right: Node) -> Node:
            return self._insert(axis, binary_operator, (left, right), {})

        result = reduce(combine, (self.select_row(axis, index) for index in range(axis.size)))
        self._unrolled_reductions.add(result)
        return result

    def select_row(self, axis: _Axis, index: int) -> Node:
        if len(_get_shape(axis.source)) < -axis.dim:
            return axis.source  # It is broadcast along the axis.
        key = axis, 0 if axis.size == 1 else index
        if key not in self._rows:
            self._rows[key] = self._insert_row(*key)
        return self._rows[key]

    def _insert_row(self, axis: _Axis, index: int) -> Node:
        node, dim = axis
        arguments: Any = node.args
        dtype = node.meta["val"].dtype
        if _is_pointwise(node) and dtype == torch.float32 and _has_lane_shape(node, self._lane_sizes):
            return self._extract_lane(axis, index)
        if _is_pointwise(node) and node not in self._unrolled_reductions:
            operands = map_arg(
                (arguments, node.kwargs), lambda each: self.select_row(_Axis(each, dim), index)
            )
            return self._insert(axis, node.target, *operands)
        if node.target is aten.slice.Tensor and _Axis.from_arguments(*arguments[:2]).dim == dim:
            source_axis = _Axis(arguments[0], dim)
            start, stop, step = (*arguments[2:], None, None, None)[:3]
            return self.select_row(source_axis, range(source_axis.size)[start:stop:step][index])
        if node.target in (aten.stack.default, aten.unsqueeze.default):
            rows = arguments[0] if node.target is aten.stack.default else arguments[:1]
            new_dim = _Axis.from_arguments(node, *arguments[1:]).dim
            if new_dim == dim and rows[index].meta["val"].dtype == dtype:
                return rows[index]
            if node.target is aten.unsqueeze.default and dim < new_dim < -1:
                row = self.select_row(_Axis(arguments[0], dim + 1), index)
                return self._insert(axis, node.target, (row, new_dim), {})
        return self._insert(axis, aten.select.int, (node, dim, index), {})

    def _extract_lane(self, axis: _Axis, index: int) -> Node:
        """Select by a masked sum. Indexing would read another thread's value, which ends the kernel."""
        call = self._graph.call_function
        device = axis.source.meta["val"].device
        lanes = call(aten.arange.default, (axis.size,), {"device": device, "dtype": torch.int32})
        is_other_lane = call(aten.unsqueeze.default, (call(aten.ne.Scalar, (lanes, index)), 1))
        masked = call(aten.masked_fill.Scalar, (axis.source, is_other_lane, 0))
        return self._insert(axis, aten.sum.dim_IntList, (masked, [0]), {})

    def _insert(self, axis: _Axis, target: Any, arguments: Any, keywords: Any) -> Node:
        """Insert a node whose result is like one row of `axis.source`."""
        shape = list(_get_shape(axis.source))
        del shape[axis.dim]
        node = self._graph.call_function(target, arguments, keywords)
        node.meta["val"] = axis.source.meta["val"].new_empty(shape)
        return node


def _materialize_broadcast_values(graph: Graph) -> None:
    """Give a buffer to each value that a larger tensor is computed from, or each element would recompute it.

    A buffer that only one kernel uses stays in registers.
    """
    for node in list(graph.nodes):
        shape = _get_shape(node)
        if not _is_pointwise(node) or not shape or shape[-1] == 1:
            continue
        larger_users = [
            user
            for user in node.users
            if (_is_pointwise(user) or user.target is aten.index.Tensor)
            and len(_get_shape(user)) > len(shape)
        ]
        if larger_users:
            strides = torch.empty(shape, device="meta").stride()
            with graph.inserting_after(node):
                materialized = graph.call_function(force_stride_order, (node, strides))
            materialized.meta["val"] = node.meta["val"]
            for user in larger_users:
                user.replace_input_with(node, materialized)


def _get_shape(node: Node) -> Shape:
    value = node.meta.get("val")
    return tuple(value.shape) if isinstance(value, Tensor) else ()


def _is_pointwise(node: Node) -> bool:
    tags = getattr(node.target, "tags", ())
    is_pointwise = torch.Tag.pointwise in tags or node.target in _UNTAGGED_POINTWISE_OPERATORS
    return is_pointwise and isinstance(node.meta.get("val"), Tensor)
