"""Imports NegMAS negotiator classes, and contains their effects on the process's global state."""

import inspect
import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from importlib import import_module
from typing import Any

import negmas

from negenv.errors import NegenvError, add_error_context, make_unknown_name_error, require_extra
from negenv.utils.rng import preserve_global_rng_state


@cache
def load_negotiator_class(path: str) -> Any:
    """Return the negotiator class at `path`, which is MODULE.CLASS.

    Raises:
        NegenvError: If the module cannot be imported, or has no negotiator class of that name.
    """
    module_name, _, class_name = path.rpartition(".")
    with add_error_context(f"negmas:{path}"):
        if not module_name or module_name.startswith("."):
            raise NegenvError("expected negmas:MODULE.CLASS, such as negmas:negmas.sao.BoulwareTBNegotiator")
        if module_name == "negmas_negolog":
            with require_extra("outside"):
                import_module(module_name)
        try:
            module = import_module(module_name)
        except ImportError as error:
            raise NegenvError(str(error)) from None
        classes_by_name = {
            name: member
            for name, member in inspect.getmembers(module, inspect.isclass)
            if issubclass(member, negmas.gb.GBNegotiator | negmas.SAOPRNegotiator)
        }
        if class_name not in classes_by_name:
            raise make_unknown_name_error("negotiator", class_name, classes_by_name)
    return classes_by_name[class_name]


@contextmanager
def isolate_external_code() -> Iterator[None]:
    """Suppress external agents' warnings, send their output to stderr, and restore the global generators."""
    random_class = random.Random
    with preserve_global_rng_state(), warnings.catch_warnings(action="ignore"), redirect_stdout(sys.stderr):
        try:
            yield
        finally:
            random.Random = random_class  # type: ignore[misc]  # negmas-negolog replaces it.
