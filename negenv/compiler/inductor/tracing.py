"""Records the operators that a function applies to its input tensors.

A trace identifies its compiled code in the cache, so each process needs one. `make_fx` would take seconds,
and `torch.compile` would also check hundreds of guards at each call. Here the caller guarantees that shapes,
dtypes and non-tensor values never change.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakTensorKeyDictionary

from negenv.kernel.context import mark_tracing

aten = torch.ops.aten

_VALUE_DEPENDENT_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_PYTHON_CONVERSIONS = {Tensor.tolist, Tensor.numpy, Tensor.__array__, Tensor.__dlpack__}


class TracingError(RuntimeError):
    """A trace would not reproduce the function. The message is a predicate, such as "reads ..."."""


@dataclass(frozen=True, repr=False)
class Variable:
    """A placeholder for a tensor in a trace."""

    name: str

    def __repr__(self) -> str:
        return self.name


class Operation(NamedTuple):
    """One call of an ATen operator, with a `Variable` in place of each tensor."""

    operator: OpOverload
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    result: Any


class Trace(NamedTuple):
    """A function of `inputs` and `constants`. The constants are the function's tensor literals."""

    inputs: list[Variable]
    constants: dict[Variable, Tensor]
    operations: list[Operation]
    outputs: list[Variable]

    def describe(self) -> str:
        """Return a text that determines the computation, apart from the values of inputs and constants."""
        operations = [(operator.name(), *operands) for operator, *operands in self.operations]
        return repr((self.inputs, list(self.constants), operations, self.outputs))


def trace(
    function: Callable[..., list[Tensor]], example_inputs: Sequence[Tensor]
) -> tuple[Trace, list[Tensor]]:
    """Run `function` on copies of `example_inputs`, and return its trace and its outputs.

    Raises:
        TracingError: If `function` uses values or random numbers that the trace cannot hold.
    """
    inputs = [tensor.clone() for tensor in example_inputs]
    recorder = _OperatorRecorder()
    input_variables = [recorder.add_variable(tensor) for tensor in inputs]
    with mark_tracing(), _ConversionGuard(), recorder:
        outputs = function(*inputs)
    output_variables = [recorder.get_variable(tensor) for tensor in outputs]
    return Trace(input_variables, recorder.constants, recorder.operations, output_variables), outputs


def map_operands(operand_type: type, function: Callable[[Any], Any], operands: Any) -> Any:
    """Apply `function` to each `operand_type` in the nested arguments, keywords or result of an operator."""
    if isinstance(operands, operand_type):
        return function(operands)
    if isinstance(operands, dict):
        return {key: map_operands(operand_type, function, value) for key, value in operands.items()}
    if isinstance(operands, list | tuple):
        items = [map_operands(operand_type, function, item) for item in operands]
        return items if isinstance(operands, list) else tuple(items)
    return operands


class _OperatorRecorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.constants: dict[Variable, Tensor] = {}
        self.operations: list[Operation] = []
        self._variables = WeakTensorKeyDictionary()
        self._variable_count = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping Dynamo imports it, which takes seconds.

    def add_variable(self, tensor: Tensor) -> Variable:
        variable = Variable(f"v{self._variable_count}")
        self._variable_count += 1
        self._variables[tensor] = variable
        return variable

    def get_variable(self, tensor: Tensor) -> Variable:
        variable: Variable | None = self._variables.get(tensor)
        if variable is None:
            raise TracingError("reads a tensor that is neither an input nor created during the call")
        return variable

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        keywords = kwargs or {}
        if func is aten.lift_fresh.default:
            func, args, keywords = self._add_literal(args[0])
        _validate_operator(func, args)
        traced_arguments, traced_keywords = map_operands(Tensor, self.get_variable, (args, keywords))
        result = func(*args, **keywords)
        traced_result = map_operands(Tensor, self.add_variable, result)
        self.operations.append(Operation(func, traced_arguments, traced_keywords, traced_result))
        return result

    def _add_literal(self, literal: Tensor) -> tuple[OpOverload, tuple[Any, ...], dict[str, Any]]:
        """Return a call that creates a copy of `literal`, the result of `torch.tensor`."""
        if literal.dim() == 0:
            keywords = {"dtype": literal.dtype, "device": literal.device}
            return aten.full.default, ([], literal.item()), keywords
        self.constants[self.add_variable(literal)] = literal
        return aten.clone.default, (literal,), {}


def _validate_operator(operator: OpOverload, arguments: Sequence[Any]) -> None:
    if torch.Tag.nondeterministic_seeded in operator.tags:
        raise TracingError("samples from torch's random generator, where `turn.chance` would compile")
    if operator is aten.index.Tensor:
        depends_on_values = any(index is not None and index.dtype == torch.bool for index in arguments[1])
    else:
        depends_on_values = not _VALUE_DEPENDENT_TAGS.isdisjoint(operator.tags)
    if depends_on_values:
        raise TracingError(f"reads a tensor's values in Python, or makes a shape depend on them ({operator})")


class _ConversionGuard(TorchFunctionMode):
    """Rejects the conversions that read a tensor's memory without an operator."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _PYTHON_CONVERSIONS:
            raise TracingError(f"reads a tensor's values in Python ({func.__name__})")
        return func(*args, **kwargs or {})
