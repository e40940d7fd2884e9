"""Makes the terminal `info`, which holds strings and an optional mapping, pass through Gymnasium's tools."""

import inspect
from collections import UserDict
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

_STOCK_VECTOR_MODULES = SyncVectorEnv.__module__, AsyncVectorEnv.__module__


def convert_offer(offer: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a `dict`, which `json` requires, or a `UserDict` in a sub-environment of a stock vector env.

    `SyncVectorEnv` and `AsyncVectorEnv` split a `dict` into one typed array per key. That fails beside
    another sub-environment's None, and truncates a float beside an int. They keep any other mapping whole.
    """
    return UserDict(offer) if _is_called_by_stock_vector_env() else dict(offer)


def _is_called_by_stock_vector_env() -> bool:
    # Gymnasium gives a sub-environment no other indication that it is one.
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__") in _STOCK_VECTOR_MODULES:
            return True
        frame = frame.f_back
    return False


@cache
def register_array_conversions() -> None:
    """Make `NumpyToTorch` and the other `ArrayConversion` wrappers pass strings and object arrays through.

    By default they replace a string with the `repr` of a generator, and raise on an object array.
    """
    if find_spec("array_api_compat") is None:
        return  # the wrappers require it
    from gymnasium.wrappers.array_conversion import array_conversion

    convert_numeric_array = array_conversion.dispatch(np.ndarray)

    def convert_string(value: str, xp: Any, device: Any = None) -> str:
        return value

    def convert_array(value: Any, xp: Any, device: Any = None) -> Any:
        return value if value.dtype == object else convert_numeric_array(value, xp, device)

    array_conversion.register(str, convert_string)
    array_conversion.register(np.ndarray, convert_array)
