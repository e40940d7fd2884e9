"""Reads and writes text, YAML and JSON. Size and depth limits bound the time that a file can take."""

import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from functools import lru_cache
from io import StringIO
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from negenv.errors import NegenvError, add_error_context

MAX_BYTES = 8 << 20
MAX_YAML_CHARACTERS = 500_000
MAX_DEPTH = 32
MAX_ENTRIES = 500_000

_input_observer: ContextVar[Callable[[Path], None] | None] = ContextVar("input_observer", default=None)


class _TextScalarConstructor(SafeConstructor):
    """Keeps scalars as text, since only the schema knows whether `1.10` is a number or a name."""

    def construct_document(self, node: Node) -> Any:
        # This must precede construction, which expands merged aliases.
        _validate_limits(node, _get_yaml_children)
        return super().construct_document(node)


for _tag in ("bool", "int", "float", "timestamp", "value"):
    _TextScalarConstructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_scalar)
for _tag in ("binary", "omap", "pairs", "set"):
    _TextScalarConstructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_undefined)


@contextmanager
def observe_inputs(observer: Callable[[Path], None]) -> Iterator[None]:
    """Within the block, call `observer` with each file or directory that is about to be read."""
    token = _input_observer.set(observer)
    try:
        yield
    finally:
        _input_observer.reset(token)


def report_input(path: Path) -> None:
    """Call this before reading a user's file or directory by any other means than `read_text`."""
    if observer := _input_observer.get():
        observer(path)


def validate_file_size(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise NegenvError(f"the file is larger than the limit of {MAX_BYTES >> 20} MB")


def read_text(path: Path, encoding: str = "utf-8") -> str:
    """Return the text of `path` without a byte order mark. Raise `NegenvError` if it cannot be read."""
    report_input(path)
    if not path.is_file():
        raise NegenvError("this is not a file")
    validate_file_size(path.stat().st_size)
    with convert_decoding_errors(encoding):
        return path.read_text(encoding).removeprefix("\ufeff")


@contextmanager
def convert_decoding_errors(encoding: str) -> Iterator[None]:
    """Raise `NegenvError` if the block cannot decode a user's file with `encoding`."""
    try:
        yield
    except UnicodeError as error:
        raise NegenvError(
            f"the file is not {encoding} text ({error}). Save it as UTF-8, or name its encoding, such as "
            "cp1252 or utf-16: with the `encoding` option for a scenario, and with `history_encoding`, "
            "`deals_encoding` or `trace_encoding` for those tables"
        ) from None
    except LookupError:
        raise NegenvError(f"unknown encoding {encoding!r}: try utf-8, cp1252 or utf-16") from None


def parse_yaml(text: str) -> Any:
    """Parse `text` into dicts, lists, strings and None. Numbers remain strings until a schema reads them."""
    if len(text) > MAX_YAML_CHARACTERS:
        raise NegenvError(f"the YAML is longer than the limit of {MAX_YAML_CHARACTERS:,} characters")
    # The pure Python parser is slow, and one run reads the same strategy files and overrides many times.
    return deepcopy(_parse_yaml_cached(text))


@lru_cache(maxsize=256)
def _parse_yaml_cached(text: str) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _TextScalarConstructor
    yaml.max_depth = MAX_DEPTH + 1
    try:
        return yaml.load(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = ", ".join(filter(None, (error.context, error.problem)))
        hint = ". The file has no-break spaces: retype them" if "\xa0" in text else ""
        raise NegenvError(f"line {mark.line + 1}: {cause[:300]}{hint}") from None
    except NegenvError:
        raise
    except (YAMLError, TypeError, ValueError, OverflowError, AssertionError) as error:
        raise NegenvError(f"not valid YAML: {error}") from None


def reject_split_numbers(node: Any) -> None:
    """In braces, YAML ends an entry at the comma of `1,500` or `99,5`, which leaves a key with no value."""
    if not isinstance(node, dict):
        return
    for key, value in node.items():
        if value is None and re.search(r"^\W?\d", str(key)):
            raise NegenvError(
                f"the key {key!r:.80} has no value. In braces, a comma separates entries, so write a number "
                "such as 1,500 or 99,5 as 1500 or 99.5"
            )
        with add_error_context(key):
            reject_split_numbers(value)


def find_yaml_line(text: str, *keys: str | int) -> int:
    """Return the line, from 1, of the value at `keys` in valid YAML, or that of its nearest ancestor."""
    node = _compose_yaml_cached(text)
    for key in keys:
        if isinstance(node, MappingNode):
            node = next((value for name, value in node.value if name.value == key), node)
        elif isinstance(node, SequenceNode) and isinstance(key, int):
            node = node.value[key]
    return int(node.start_mark.line) + 1


@lru_cache(maxsize=4)
def _compose_yaml_cached(text: str) -> Any:
    return YAML(typ="safe", pure=True).compose(text)


def parse_json(text: str) -> Any:
    """Parse `text`. Raise `NegenvError` for a syntax error, a duplicate key or an exceeded limit."""
    try:
        data = json.loads(text, object_pairs_hook=_build_json_object)
    except RecursionError:
        raise make_depth_error() from None
    except json.JSONDecodeError as error:
        raise NegenvError(f"line {error.lineno}: not valid JSON: {error.msg}") from None
    except ValueError as error:
        raise NegenvError(str(error)) from None
    _validate_limits(data, _get_json_children)
    return data


def dump_yaml(data: Any) -> str:
    """Return `data` as YAML, with the keys of each mapping in insertion order."""
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = MAX_YAML_CHARACTERS  # A line that is folded within a key could not be parsed again.
    text = StringIO()
    yaml.dump(data, text)
    return text.getvalue()


def _build_json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        duplicate_key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise NegenvError(f"the key {duplicate_key!r} is given twice")
    return mapping


def _get_yaml_children(node: Node) -> Collection[Node]:
    """Return the children of `node`, after validating it."""
    if isinstance(node, MappingNode):
        _validate_unique_keys(node)
        return [child for pair in node.value for child in pair]
    if isinstance(node, SequenceNode):
        _validate_commas(node)
        return node.value
    return ()


def _validate_unique_keys(node: MappingNode) -> None:
    """ruamel.yaml misses a duplicate key in a mapping that also has a merge key."""
    key_nodes = [key for key, _ in node.value if isinstance(key, ScalarNode)]
    last_occurrences = {key.value: key for key in key_nodes}
    for key in key_nodes:
        last_occurrence = last_occurrences[key.value]
        if last_occurrence is not key:
            line_number = last_occurrence.start_mark.line + 1
            raise NegenvError(f"line {line_number}: the key {key.value!r:.80} is given twice")


def _validate_commas(node: SequenceNode) -> None:
    """Reject ambiguous commas: YAML reads `[1,500, 2,750]` as four numbers, but two were meant."""
    pairs = list(pairwise(node.value))
    unspaced_pairs = [
        (left, right) for left, right in pairs if right.start_mark.index == left.end_mark.index + 1
    ]
    if len(unspaced_pairs) == len(pairs) and not _has_thousands_groups(node):
        return
    for left, right in unspaced_pairs:
        is_scalar_pair = isinstance(left.value, str) and isinstance(right.value, str)
        if is_scalar_pair and (left.value[-1:] + right.value[:1]).isdigit():
            raise NegenvError(
                f"line {left.start_mark.line + 1}: is {left.value},{right.value} one number or two? Write "
                "decimals with a point and thousands with no mark, and put a space after each comma"
            )


def _has_thousands_groups(node: SequenceNode) -> bool:
    """Return whether a list without spaces looks like `[500,1,000]` or `[1,500,2,750]`."""
    text = ",".join(item.value if isinstance(item, ScalarNode) else "" for item in node.value)
    return bool(re.search(r"\d,0\d\d\b|^[1-9]\d?,\d{3}(,[1-9]\d?,\d{3})+$", text))


def _get_json_children(data: Any) -> Collection[Any]:
    if isinstance(data, dict):
        return data.values()
    return data if isinstance(data, list) else ()


def _validate_limits(root: Any, get_children: Callable[[Any], Collection[Any]]) -> None:
    """Traverse breadth-first to enforce MAX_DEPTH and MAX_ENTRIES. An alias counts at each use."""
    parents = [root]
    entry_count = 0
    for _ in range(MAX_DEPTH):
        children: list[Any] = []
        for parent in parents:
            children += get_children(parent)
            if entry_count + len(children) > MAX_ENTRIES:
                raise NegenvError(
                    f"the file holds more than the limit of {MAX_ENTRIES:,} entries, aliases expanded"
                )
        if not children:
            return
        entry_count += len(children)
        parents = children
    raise make_depth_error()


def make_depth_error() -> NegenvError:
    """Return the error for a document that exceeds MAX_DEPTH."""
    return NegenvError(f"the file is nested deeper than the limit of {MAX_DEPTH} levels")


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content`. After a crash, it has either its old content or all of the new."""
    temporary_path = path.with_name(f".{path.name}.partial")
    try:
        with temporary_path.open("wb") as file:
            if path.is_file():
                shutil.copymode(path, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
