"""Interprets the `compile` option, and detects the toolchain."""

import os
import subprocess
import sysconfig
import warnings
from functools import cache
from importlib.util import find_spec
from typing import Literal

import torch

from negenv.errors import make_unknown_name_error

CompileChoice = Literal["auto"] | bool


class UncompiledWarning(UserWarning):
    """Compilation was requested, but eager code runs. The results are the same, and steps are slower."""


def warn_uncompiled(reason: str) -> None:
    """Issue an `UncompiledWarning` that gives `reason`."""
    warnings.warn(f"negenv runs uncompiled, which is slower: {reason}", UncompiledWarning, stacklevel=3)


def validate_compile_choice(choice: CompileChoice) -> CompileChoice:
    """Return `choice`. Raise `NegenvError` if it is not "auto", True or False."""
    if choice != "auto" and not isinstance(choice, bool):
        raise make_unknown_name_error("compile setting", choice, ["auto", True, False])
    return choice


def should_compile(choice: CompileChoice, device: torch.device) -> bool:
    """Return whether `choice` allows compilation and the toolchain exists. Warn if True is not possible."""
    if not validate_compile_choice(choice):
        return False
    if choice is True and not can_compile(device.type):
        requirement = "a C++ compiler and Python's headers, on a CPU or on a CUDA device with Triton"
        warn_uncompiled(f"compile=True on device {device.type!r}, but compilation requires {requirement}")
    return can_compile(device.type)


@cache
def can_compile(device_type: str) -> bool:
    """Return whether Inductor's toolchain exists: a C++ compiler, Python's headers and, for CUDA, Triton."""
    if device_type not in ("cpu", "cuda"):
        return False
    if device_type == "cuda" and find_spec("triton") is None:
        return False
    command = [os.environ.get("CXX", "g++"), "-E", "-x", "c++", "-I", sysconfig.get_path("include"), "-"]
    try:
        return subprocess.run(command, input=b"#include <Python.h>", capture_output=True).returncode == 0
    except OSError:
        return False
