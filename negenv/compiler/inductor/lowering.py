"""Converts a job to FX graphs: a literal one, and one that is optimized for Inductor."""

import operator
from collections.abc import Sequence
from typing import cast

import torch
from torch._functorch.compile_utils import fx_graph_cse
from torch.fx import Graph, GraphModule, Node
from torch.fx.passes.fake_tensor_prop import FakeTensorProp

from negenv.compiler.inductor.cpu.passes import materialize_reused_values, rewrite_penalties_as_where
from negenv.compiler.inductor.cuda.passes import optimize_for_gpu
from negenv.compiler.inductor.job import Job
from negenv.compiler.inductor.tracing import Variable, map_operands


def build_eager_module(job: Job) -> GraphModule:
    """Return the job's program with exactly the operators that eager code runs."""
    return _redirect_outputs(_build_module(job), job.destinations)


def build_optimized_module(job: Job) -> GraphModule:
    """Return the job's program after the passes for its device."""
    module = _build_module(job)
    module.graph.eliminate_dead_code()
    FakeTensorProp(module).propagate(*job.example_inputs)  # The passes need each node's shape.
    rewrite_penalties_as_where(module.graph)
    module.graph.eliminate_dead_code()
    module.graph = fx_graph_cse(module.graph)
    if job.example_inputs[0].is_cpu:
        materialize_reused_values(module.graph)
    else:
        optimize_for_gpu(module.graph)
    return _redirect_outputs(module, job.destinations)


def _build_module(job: Job) -> GraphModule:
    """Return a module that takes all inputs of `job`, and returns the outputs of its trace."""
    graph = Graph()
    trace = job.trace
    placeholders = [graph.placeholder(f"input_{index}") for index in range(len(job.example_inputs))]
    nodes = dict(zip([*trace.constants, *trace.inputs], placeholders, strict=False))
    for function, *operands, result in trace.operations:
        node = graph.call_function(function, *map_operands(Variable, nodes.__getitem__, operands))
        if isinstance(result, Variable):
            nodes[result] = node
        else:
            for index, variable in enumerate(result or ()):
                nodes[variable] = graph.call_function(operator.getitem, (node, index))
    graph.output([nodes[variable] for variable in trace.outputs])
    return GraphModule({}, graph)


def _redirect_outputs(module: GraphModule, input_indices: Sequence[int]) -> GraphModule:
    """Return a module that copies output i of `module` to input `input_indices[i]`, and returns nothing."""
    graph = module.graph
    inputs = graph.find_nodes(op="placeholder")
    return_node = graph.output_node()
    outputs = cast(Sequence[Node], return_node.args[0])
    with graph.inserting_before(return_node):
        # An output may alias an input that is about to be overwritten.
        clones = [graph.call_function(torch.ops.aten.clone.default, (node,)) for node in outputs]
        for index, clone in zip(input_indices, clones, strict=True):
            graph.call_function(torch.ops.aten.copy_.default, (inputs[index], clone))
    return_node.args = ((),)
    return GraphModule(module, graph)
