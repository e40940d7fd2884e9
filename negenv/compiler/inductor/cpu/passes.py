"""FX graph passes that keep optimization hints out of the game rules.

By default, Inductor recomputes each per-environment scalar inside the loop over that environment's table,
and stores masks as bytes, which take 20 times as long to load as floats on a CPU.
"""

from typing import Any

import torch
from torch import Tensor
from torch._inductor.inductor_prims import force_stride_order
from torch.fx import Graph, Node

from negenv.kernel.pytree import MASK_PENALTY

aten = torch.ops.aten

_MAX_INLINED_EXPRESSION_SIZE = 100
_MIN_BROADCAST_FACTOR = 2
_MAX_MATERIALIZED_MASK_DIM = 2


def rewrite_penalties_as_where(graph: Graph) -> None:
    """Replace the arithmetic of `apply_mask_penalty` with `where`, which is faster in compiled code."""
    for node in graph.find_nodes(op="call_function", target=aten.add.Tensor):
        penalty = node.kwargs.get("alpha", 1)
        if abs(penalty) != MASK_PENALTY:
            continue
        values, relu = node.args
        with graph.inserting_before(node):
            is_allowed = _insert_nonpositive_test(graph, relu.args[0])
            fill_value = graph.call_function(
                aten.scalar_tensor.default, (penalty,), {"device": relu.meta["val"].device}
            )
        is_allowed.meta["val"] = relu.meta["val"].bool()
        node.target = aten.where.self
        node.args = (is_allowed, values, fill_value)
        node.kwargs = {}


def _insert_nonpositive_test(graph: Graph, excess: Any) -> Node:
    """Insert `excess <= 0`, simplifying `a - b <= 0` to `a <= b` and `abs(a - b) <= 0` to `a == b`."""
    is_absolute = excess.target is aten.abs.default
    difference = excess.args[0] if is_absolute else excess
    if difference.target is not aten.sub.Tensor or difference.kwargs:
        return graph.call_function(aten.le.Scalar, (excess, 0))
    comparison = aten.eq if is_absolute else aten.le
    is_scalar = not isinstance(difference.args[1], Node)
    return graph.call_function(comparison.Scalar if is_scalar else comparison.Tensor, difference.args)


def materialize_reused_values(graph: Graph) -> None:
    """Force Inductor to write to memory the values that are cheaper to load than to recompute."""
    for node in _select_nodes_to_materialize(graph):
        users = list(node.users)
        with graph.inserting_before(_find_first_operation(graph) if node.op == "placeholder" else node.next):
            materialized = _insert_materialization(graph, node)
        for user in users:
            if user.op != "output" and not _mutates(user, node):
                user.replace_input_with(node, materialized)
    # A materialized value may have other strides than in the trace, for which `view` is invalid.
    for node in graph.nodes:
        if node.target in (aten.view.default, aten._unsafe_view.default):
            node.target = aten.reshape.default


def _insert_materialization(graph: Graph, node: Node) -> Node:
    """Insert a contiguous copy of `node`. A mask is stored as float32."""
    value = node.meta["val"]
    strides = torch.empty(value.shape, device="meta").stride()
    if value.dtype != torch.bool:
        return graph.call_function(force_stride_order, (node, strides))
    float_mask = graph.call_function(aten._to_copy.default, (node,), {"dtype": torch.float32})
    stored_mask = graph.call_function(force_stride_order, (float_mask, strides))
    return graph.call_function(aten.ne.Scalar, (stored_mask, 0))


def _select_nodes_to_materialize(graph: Graph) -> list[Node]:
    """Also splits large expressions: Inductor inlines a value at each use, in exponential time at worst."""
    selected_nodes: list[Node] = []
    expression_sizes: dict[Node, int] = {}
    for node in graph.nodes:
        size = 1
        if _is_pointwise(node) or _is_view(node):
            size += sum(expression_sizes[source] for source in node.all_input_nodes)
        if _should_materialize(node) or (size > _MAX_INLINED_EXPRESSION_SIZE and _is_pointwise(node)):
            selected_nodes.append(node)
            size = 1
        expression_sizes[node] = size
    return selected_nodes


def _should_materialize(node: Node) -> bool:
    value = node.meta.get("val")
    if not isinstance(value, Tensor) or _is_view(node) or value.dim() == 0:
        return False
    if node.target is aten.index.Tensor:
        # Copying whole table rows and transposing them is faster than gathering each element.
        return value.dim() > 1
    if not _depends_on_input(node):
        return False
    if node.target is aten.clone.default and node.kwargs.get("memory_format") is torch.contiguous_format:
        # The batch axis must be innermost, for vectorization.
        return True
    if any(user.target is aten.gather.default and user.args[0] is node for user in node.users):
        # Otherwise each gather would recompute its source.
        return True
    consumers = _get_consumers(node)
    is_broadcast = any(
        _is_pointwise(consumer) and _count_elements(consumer) > _MIN_BROADCAST_FACTOR * value.numel()
        for consumer in consumers
    )
    if value.dtype == torch.bool:
        is_used_input = node.op == "placeholder" and bool(node.users)
        is_reused = is_broadcast or len(consumers) > 1
        return value.dim() <= _MAX_MATERIALIZED_MASK_DIM and (is_reused or is_used_input)
    return is_broadcast and _is_pointwise(node)


def _depends_on_input(node: Node) -> bool:
    if "depends_on_input" not in node.meta:
        # `zeros_like`, `new_full` and similar operators read only their argument's metadata.
        is_factory = "_like" in str(node.target) or "new_" in str(node.target)
        sources = [] if is_factory else node.all_input_nodes
        node.meta["depends_on_input"] = node.op == "placeholder" or any(map(_depends_on_input, sources))
    return node.meta["depends_on_input"]


def _get_consumers(node: Node) -> list[Node]:
    """Return the users of `node`, with each view replaced by its own consumers."""
    consumers: list[Node] = []
    for user in node.users:
        consumers.extend(_get_consumers(user) if _is_view(user) else [user])
    return consumers


def _mutates(user: Node, node: Node) -> bool:
    schema = getattr(user.target, "_schema", None)
    return schema is not None and schema.is_mutable and user.args[0] is node


def _find_first_operation(graph: Graph) -> Node:
    return next(node for node in graph.nodes if node.op != "placeholder")


def _count_elements(node: Node) -> int:
    value = node.meta.get("val")
    return value.numel() if isinstance(value, Tensor) else 0


def _is_view(node: Node) -> bool:
    return getattr(node.target, "is_view", False)


def _is_pointwise(node: Node) -> bool:
    return torch.Tag.pointwise in getattr(node.target, "tags", ()) or node.target is aten._to_copy.default
