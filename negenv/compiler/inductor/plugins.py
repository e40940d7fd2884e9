"""Decides whether a trace reproduces the behaviour of a user's plugin functions.

A trace records tensor operations only. It freezes every value that Python computes, such as a random number.
"""

import random
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from torch import Tensor

from negenv.compiler.inductor import tracing
from negenv.errors import summarize_error

_LIBRARY_PACKAGES = "negenv", "torch", "numpy"
_DATA_TYPES = int, float, str, tuple, list, dict, set, np.ndarray, np.generic, Tensor, type(None)


class PythonState:
    """A snapshot of the variables that `functions` can read: globals, closures, defaults and attributes."""

    def __init__(self, functions: Sequence[Callable[..., Any]]) -> None:
        self._functions = functions
        self._initial_state = self._serialize()

    def has_changed(self) -> bool:
        """Return whether a variable differs from the snapshot, or cannot be serialized."""
        return self._initial_state is None or self._serialize() != self._initial_state

    def _serialize(self) -> bytes | None:
        visited: set[object] = set()
        try:
            return cloudpickle.dumps(
                [value for function in self._functions for value in _iterate_state(function, visited)]
            )
        except Exception:  # A user's object may raise anything.
            return None


def find_tracing_problem(
    function: Callable[..., list[Tensor]], inputs: Sequence[Tensor], state: PythonState
) -> str | None:
    """Return why a trace would not reproduce `function`, which reads `state`, or None if it would."""
    python_rng_state, numpy_rng_state = random.getstate(), np.random.get_state()
    rng_states = cloudpickle.dumps((python_rng_state, numpy_rng_state))
    try:
        first_trace, second_trace = (_describe_trace(function, inputs) for _ in range(2))
        uses_global_rng = cloudpickle.dumps((random.getstate(), np.random.get_state())) != rng_states
    except tracing.TracingError as error:
        return f"cannot be traced, because it {error}"
    except Exception as error:  # A real error in the function is raised again by the eager run.
        return f"cannot be traced ({summarize_error(error)})"
    finally:
        random.setstate(python_rng_state)
        np.random.set_state(numpy_rng_state)

    if uses_global_rng:
        return "samples from a global random generator, where `turn.chance` would compile"
    if state.has_changed() or first_trace != second_trace:
        return "depends on Python state that changes between calls"
    return None


def _describe_trace(function: Callable[..., list[Tensor]], inputs: Sequence[Tensor]) -> tuple[str, str]:
    """Return the operations of a trace of `function`, and the values of its constants."""
    trace, _ = tracing.trace(function, inputs)
    return trace.describe(), repr([constant.tolist() for constant in trace.constants.values()])


def _iterate_state(value: object, visited: set[object]) -> Iterator[object]:
    """Yield the data in `value` and, if it contains a user's code, the data that the code can read."""
    if isinstance(value, ModuleType):
        return  # `_iterate_module_attributes` selects the attributes that a function names.
    if isinstance(value, FunctionType | type):
        if value in visited:
            return
        visited.add(value)
        references = _get_class_references(value) if isinstance(value, type) else _get_references(value)
    elif isinstance(value, MethodType):
        references = [value.__func__, value.__self__]
    elif isinstance(value, partial):
        references = [value.func, *value.args, *value.keywords.values()]
    else:
        yield value
        references = [type(value)]
    for reference in references:
        yield from _iterate_state(reference, visited)


def _get_references(function: FunctionType) -> list[object]:
    """Return the objects that `function` refers to by name, unless it belongs to a library."""
    if _get_package_name(function.__module__) in _LIBRARY_PACKAGES:
        return []
    names = list(_iterate_names(function.__code__))
    references = [function.__globals__[name] for name in names if name in function.__globals__]
    references += [cell.cell_contents for cell in function.__closure__ or ()]
    references += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values(), vars(function)]
    modules = [reference for reference in references if isinstance(reference, ModuleType)]
    return [*references, *_iterate_module_attributes(modules, names)]


def _iterate_module_attributes(modules: list[ModuleType], names: Sequence[str]) -> Iterator[object]:
    """Yield the attributes called `names` of `modules` and their submodules, such as `settings.LEVEL`."""
    pending_modules = list(modules)
    visited_modules = set(modules)
    while pending_modules:
        module = pending_modules.pop()
        if _is_library(module.__name__):
            continue
        attributes = [vars(module)[name] for name in names if name in vars(module)]
        for attribute in attributes:
            if not isinstance(attribute, ModuleType):
                yield attribute
            elif attribute not in visited_modules:
                visited_modules.add(attribute)
                pending_modules.append(attribute)


def _get_class_references(user_class: type) -> list[object]:
    """Return the base classes, methods and data attributes of `user_class`, unless it is a library's."""
    if _is_library(user_class.__module__):
        return []
    references: list[object] = [*user_class.__bases__]
    for name, attribute in vars(user_class).items():
        if isinstance(attribute, staticmethod | classmethod):
            references.append(attribute.__func__)
        elif isinstance(attribute, property):
            references.append(attribute.fget)
        elif name.startswith("__"):
            # The other special attributes are mostly generated, and pickle itself adds `__slotnames__`.
            if name in ("__init__", "__call__", "__getitem__"):
                references.append(attribute)
        elif isinstance(attribute, (FunctionType, *_DATA_TYPES)):
            references.append(attribute)
    return references


def _is_library(module_name: str) -> bool:
    package_name = _get_package_name(module_name)
    return package_name in _LIBRARY_PACKAGES or package_name in sys.stdlib_module_names


def _get_package_name(module_name: str | None) -> str:
    return str(module_name).partition(".")[0]


def _iterate_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names in `code` and its nested functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_names(constant)
