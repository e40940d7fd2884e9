"""The source code of plugins, in a form that comments and indentation do not change."""

import inspect
import textwrap
import tokenize
from collections.abc import Iterable
from io import StringIO
from typing import Any


def read_sources(definitions: Iterable[Any]) -> list[str]:
    """Return the source of each function, and of each method of a class, or [] if one is unavailable."""
    functions: list[Any] = []
    for definition in definitions:
        is_class = isinstance(definition, type)
        # `inspect` finds a class only through its module, and a plugin file is run without one.
        functions += filter(inspect.isfunction, vars(definition).values()) if is_class else [definition]
    try:
        return [_strip_comments(inspect.getsource(function)) for function in functions]
    except (OSError, TypeError, SyntaxError, tokenize.TokenError):
        return []


def _strip_comments(source: str) -> str:
    """Return `source` dedented, without comments, blank lines or trailing whitespace.

    The result is a subsequence of the text. A syntax tree or its unparsed form would vary with the Python
    version.
    """
    lines = source.split("\n")
    for token in tokenize.generate_tokens(StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            line_number, column = token.start
            lines[line_number - 1] = lines[line_number - 1][:column]
    return textwrap.dedent("\n".join(line.rstrip() for line in lines if line.strip()))
