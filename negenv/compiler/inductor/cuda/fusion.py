"""Partitions Inductor's loops into kernels, before its own fusion heuristic runs.

That heuristic merges pairs of loops that have equal sizes and orders, so it starts a new kernel wherever a
step alternates between [B] and [L, B] tensors. Here all loops over B, with or without a lane axis L, form one
persistent reduction, unless a loop needs a value that another thread computes.
"""

import math
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from torch._inductor import custom_graph_pass, ir
from torch._inductor.dependencies import MemoryDep, WeakDep
from torch._inductor.scheduler import FusedSchedulerNode, SchedulerNode
from torch._inductor.virtualized import V
from torch.fx.node import Node, map_arg
from torch.utils._sympy.symbol import SymT, free_symbol_is_type

from negenv.compiler.inductor.cuda import passes
from negenv.compiler.inductor.cuda.passes import select_lane_sizes

Loop = Any
"""A node of Inductor's scheduler: one loop nest that writes one buffer, or a call of a library."""

_MAX_KERNEL_SIZE = 1900
"""In distinct operations. Triton's compilation time is cubic in this size."""
_PART_SIZE = 1400

# torch 2.11 has no class for scheduler passes.
_SchedulerPass: Any = getattr(custom_graph_pass, "CustomSchedulerPass", custom_graph_pass.CustomGraphPass)


class LaneFusionPass(_SchedulerPass):  # type: ignore[misc]
    def __call__(self, loops: list[Loop]) -> list[Loop]:
        """Return the kernels for `loops`. Both lists are in topological order."""
        if not loops:
            return loops
        shapes = _align_loops(loops)
        for kernel in _partition_loops(loops, shapes):
            shapes |= {loop: (shapes[loop], index) for loop, index in _split_kernel(kernel).items()}
        while True:
            kernels = _partition_loops(loops, shapes)
            # Inductor can mix [B] and [B, L] loops only in a kernel that has a reduction.
            invalid_kernels = [kernel for kernel in kernels if _lacks_reduction(kernel)]
            if not invalid_kernels:
                return [_fuse_loops(kernel) for kernel in kernels]
            shapes |= {loop: _get_sizes(loop) for kernel in invalid_kernels for loop in kernel}

    def uuid(self) -> bytes:
        return custom_graph_pass.get_hash_for_files((__file__, passes.__file__))


def _get_sizes(loop: Loop) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the sizes of the pointwise axes and of the reduced axes."""
    sizes, reduced_sizes = loop.get_ranges()
    return tuple(map(int, sizes)), tuple(map(int, reduced_sizes))


def _align_loops(loops: list[Loop]) -> dict[Loop, Hashable]:
    """Reorder each [L, B] loop as [B, L], like a reduction. Loops of equal returned shape may be fused."""
    sizes_by_loop = {loop: _get_sizes(loop) for loop in loops if _is_fusible(loop)}
    lane_sizes = select_lane_sizes(
        (sizes, reduced_sizes[0])
        for sizes, reduced_sizes in sizes_by_loop.values()
        if len(reduced_sizes) == 1
    )
    shapes: dict[Loop, Hashable] = {loop: loop.get_name() for loop in loops}
    for loop, (sizes, reduced_sizes) in sizes_by_loop.items():
        if reduced_sizes:
            if reduced_sizes == (lane_sizes.get(sizes),):
                shapes[loop] = sizes, *reduced_sizes
        elif sizes[:1] == (lane_sizes.get(sizes[1:]),):
            loop.apply_new_loop_order([*range(1, len(sizes)), 0])
            shapes[loop] = sizes[1:], sizes[0]
        elif sizes[-1:] == (lane_sizes.get(sizes[:-1]),):
            shapes[loop] = sizes[:-1], sizes[-1]
        else:
            shapes[loop] = sizes, lane_sizes.get(sizes)
    return shapes


def _is_fusible(loop: Loop) -> bool:
    """Return whether `loop` is elementwise or a reduction. Scans, sorts and scatters are left to Inductor."""
    if not isinstance(loop, SchedulerNode) or not isinstance(loop.node, ir.ComputedBuffer):
        return False
    body = loop.node.data
    return type(body) is ir.Reduction or (isinstance(body, ir.Pointwise) and not isinstance(body, ir.Scatter))


def _partition_loops(loops: list[Loop], shapes: dict[Loop, Hashable]) -> list[list[Loop]]:
    """Assign a stage to each loop, and return the loops of each stage and shape.

    The inputs are updated as early as possible. All else is computed as late as possible, next to its
    consumers, so that few values pass through memory.
    """
    producers = _index_by_buffer(loops)
    stages: dict[Loop, int] = {}
    consumers: defaultdict[Loop, list[tuple[Loop, int]]] = defaultdict(list)
    for loop in loops:
        stages[loop] = 0
        for dependency in loop.unmet_dependencies:
            producer = producers.get(dependency.name)
            if producer is None:
                continue  # Inductor has removed it as dead code.
            is_local = shapes[producer] == shapes[loop] and _is_thread_local(producer, loop, dependency)
            distance = 0 if is_local else 1
            consumers[producer].append((loop, distance))
            stages[loop] = max(stages[loop], stages[producer] + distance)

    # Delaying a loop must not add a kernel, so it moves only to a stage that already has its shape.
    stages_by_shape: defaultdict[Hashable, set[int]] = defaultdict(set)
    for loop in loops:
        stages_by_shape[shapes[loop]].add(stages[loop])
    for loop in reversed(loops):
        if consumers[loop]:
            latest = min(stages[consumer] - distance for consumer, distance in consumers[loop])
            stages[loop] = max(stage for stage in stages_by_shape[shapes[loop]] if stage <= latest)

    kernels: defaultdict[tuple[int, Hashable], list[Loop]] = defaultdict(list)
    for loop in sorted(loops, key=stages.__getitem__):
        kernels[stages[loop], shapes[loop]].append(loop)
    return list(kernels.values())


def _is_thread_local(producer: Loop, consumer: Loop, dependency: Any) -> bool:
    """Return whether `dependency` links each element of `consumer` only to that element of `producer`."""
    if not isinstance(dependency, WeakDep):
        return all(_is_same_element(dependency, write) for write in producer.read_writes.writes)
    # `consumer` overwrites a buffer that `producer` reads.
    name = consumer.scheduler.mutation_real_name[dependency.mutating_buf]
    reads = [read for read in producer.read_writes.reads if read.name == name]
    writes = consumer.read_writes.writes
    return bool(reads) and all(any(_is_same_element(read, write) for write in writes) for read in reads)


def _is_same_element(read: Any, write: Any) -> bool:
    """The reader may have a lane axis more than the writer."""
    if not isinstance(read, MemoryDep) or not isinstance(write, MemoryDep):
        return False
    is_indirect = free_symbol_is_type(read.index, SymT.TMP)
    return not is_indirect and read.index == write.index and read.size[: len(write.size)] == write.size


def _split_kernel(kernel: list[Loop]) -> dict[Loop, int]:
    """Divide `kernel` into parts if it exceeds `_MAX_KERNEL_SIZE`, and return each loop's part index."""
    if len(kernel) == 1:
        return {}
    value_numbers: dict[str, int] = {}
    starts = {}
    for loop in kernel:
        starts[loop] = len(value_numbers)
        _number_values(loop._body, value_numbers)
    if len(value_numbers) <= _MAX_KERNEL_SIZE:
        return {}
    part_count = math.ceil(len(value_numbers) / _PART_SIZE)
    parts = {loop: start * part_count // (len(value_numbers) + 1) for loop, start in starts.items()}

    # An update joins the part that computes its value, which then need not pass through memory.
    producers = _index_by_buffer(kernel)
    first_reduction_part = min((parts[loop] for loop in kernel if loop.is_reduction()), default=0)
    for loop in kernel:
        names = {dependency.name for dependency in loop.unmet_dependencies} & producers.keys()
        earliest_part = max((parts[producers[name]] for name in names), default=0)
        if _is_update(loop) or all(_is_update(user.node) for user in loop.get_outputs()[0].users):
            parts[loop] = earliest_part
        has_lane_axis = len(_get_sizes(loop)[0]) > 1
        parts[loop] = max(parts[loop], earliest_part, first_reduction_part if has_lane_axis else 0)
    return parts


def _is_update(loop: Loop) -> bool:
    return isinstance(loop, SchedulerNode) and bool(loop.get_outputs()[0].get_mutations())


def _index_by_buffer(loops: list[Loop]) -> dict[str, Loop]:
    return {name: loop for loop in loops for name in loop.get_buffer_names()}


def _number_values(body: Any, value_numbers: dict[str, int]) -> None:
    """Add the distinct expressions in a loop's `body`. Each becomes about one line of the kernel."""
    for block in (body.root_block, *body.subblocks.values()):
        numbers: dict[Node, Any] = {}
        for node in block.graph.nodes:
            if node.target == "get_index":
                numbers[node] = str(body.indexing_exprs[node.args[0]])
            else:
                expression = repr((node.target, map_arg(node.args, numbers.__getitem__)))
                numbers[node] = value_numbers.setdefault(expression, len(value_numbers))


def _lacks_reduction(kernel: list[Loop]) -> bool:
    if len(kernel) == 1 or any(loop.is_reduction() for loop in kernel):
        return False
    return len({_get_sizes(loop) for loop in kernel}) > 1


def _fuse_loops(kernel: list[Loop]) -> Loop:
    if len(kernel) == 1:
        return kernel[0]
    scheduler = kernel[0].scheduler
    if any(loop.is_reduction() for loop in kernel):
        # With aligned pointers, each thread would take four environments, and spill registers.
        for loop in kernel:
            names = (dependency.name for dependency in loop.read_writes.reads_and_writes())
            V.graph.unaligned_buffers.update(scheduler.mutation_real_name.get(name, name) for name in names)
    fused = FusedSchedulerNode(scheduler, kernel)
    scheduler.name_to_fused_node.update({loop.get_name(): fused for loop in kernel})
    return fused
