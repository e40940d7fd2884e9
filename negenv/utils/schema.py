"""Schemas for files and options, whose validation errors give the location and the cause."""

import math
import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from numbers import Integral
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from negenv.errors import NegenvError, make_unknown_name_error
from negenv.text import escape_control_characters

_MIN_KEY_SIMILARITY = 0.9
_MAX_QUOTED_LENGTH = 80


class Schema(BaseModel):
    """An immutable mapping with a fixed set of keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, data: Any) -> Any:
        """With `extra="ignore"`, as for other tools' files, reject only misspellings of absent keys."""
        if not isinstance(data, Mapping):
            return data
        known_keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key in known_keys:
                continue
            if cls.model_config.get("extra") != "ignore":
                raise make_unknown_name_error("key", key, known_keys)
            absent_keys = {name.lower(): name for name in known_keys if name not in data}
            given_key = str(key).lower()[:_MAX_QUOTED_LENGTH]
            matches = get_close_matches(given_key, absent_keys, n=1, cutoff=_MIN_KEY_SIMILARITY)
            if matches:
                raise make_unknown_name_error("key", key, [absent_keys[matches[0]]])
        return data

    @classmethod
    def parse(cls, data: Any) -> Self:
        """Validate `data`. Raise `NegenvError` with the location and the cause of the first error."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first_error = error.errors()[0]
            location = escape_control_characters(".".join(map(str, first_error["loc"])))
            cause = _describe_error(first_error)
            raise NegenvError(f"{location}: {cause}" if location else cause) from None


def _describe_error(error: Mapping[str, Any]) -> str:
    quoted_input = repr(error["input"])[:_MAX_QUOTED_LENGTH]
    match error["type"]:
        case "value_error":
            return str(error["ctx"]["error"])
        case "missing":
            return "this is required"
        case "literal_error" if choices := re.findall(r"'(.*?)'", error["ctx"]["expected"]):
            return str(make_unknown_name_error("value", error["input"], choices))
        case "model_type" | "dict_type":
            return f"expected `key: value` pairs, not {'nothing' if error['input'] is None else quoted_input}"
    return f"{error['msg'].replace('Input should', 'should')}, not {quoted_input}"


def _parse_scientific_notation(value: Any) -> Any:
    is_scientific = isinstance(value, str) and re.fullmatch(r"[\d.]+[eE]\+?\d{1,2}", value)
    return float(value) if is_scientific else value


def _broadcast_to_pair(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value, value
    if len(value) != 2:
        raise NegenvError(f"expected one value or two, not {len(value)}")
    return value


def _validate_bound_order(pair: tuple[Any, Any]) -> tuple[Any, Any]:
    first, second = pair
    if first > second:
        raise NegenvError(f"the lower bound comes first: write [{second}, {first}]")
    return pair


def as_list(value: Any) -> list[Any]:
    """Return a list or a tuple as a list, and any other value in a list of one."""
    return list(value) if isinstance(value, list | tuple) else [value]


Integer = Annotated[int, BeforeValidator(_parse_scientific_notation)]
"""An integer, which may be written as 5e6."""

UnitInterval = Annotated[float, Field(ge=0, le=1)]

type OneOrMore[T] = Annotated[tuple[T, ...], BeforeValidator(as_list)]

type Pair[T] = Annotated[tuple[T, T], BeforeValidator(_broadcast_to_pair)]
"""Two values, or one that is used for both."""

type Range[T] = Annotated[
    tuple[T, T], BeforeValidator(_broadcast_to_pair), AfterValidator(_validate_bound_order)
]
"""Inclusive bounds, or one fixed value."""


def make_registry_validator(registry: Collection[str]) -> BeforeValidator:
    """Return an annotation that accepts the names which `registry` contains at validation time."""

    def validate_name(value: Any) -> str:
        if not isinstance(value, str) or value not in registry:
            raise make_unknown_name_error("value", value, registry)
        return value

    return BeforeValidator(validate_name)


def validate_integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """Return `value` as an int. Raise `NegenvError`, naming `name`, unless it is one in [`low`, `high`]."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise NegenvError(f"{name} should be a whole number {bounds}, not {value!r}")
    return int(value)
