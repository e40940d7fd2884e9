"""The shell commands that `train` and `sweep` suggest as the next step."""

import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from negenv.text import escape_control_characters
from negenv.utils import resources


def format_scoring_command(run_directories: Sequence[Path], plugin_paths: Sequence[Path] | None) -> str:
    """The command that scores runs of one config on the test split of their training task."""
    from negenv.api import load_training_options

    is_intermediary = getattr(load_training_options(run_directories[0]), "intermediary", None)
    command = "intermediaries" if is_intermediary else "evaluate"
    words = ["negenv", command, *map(_format_run_path, run_directories)]
    words += ["--suite", _format_run_path(run_directories[0])]
    for plugin_path in plugin_paths or ():
        words += ["--plugin", str(plugin_path)]
    return format_command(words)


def format_command(words: Iterable[str]) -> str:
    """A line that a shell splits into `words`, and that holds no control character."""
    return " ".join(map(_quote_word, words))


def _format_run_path(run_directory: Path) -> str:
    """Prefix `./` if the path alone would be parsed as a shipped name, an option or a NegMAS class."""
    path = str(run_directory)
    is_shipped_name = path in resources.list_files("agent") or path in resources.list_files("suite")
    return f"./{path}" if is_shipped_name or path.startswith(("-", "negmas:", "python:")) else path


def _quote_word(word: str) -> str:
    if escape_control_characters(word) == word:
        return shlex.quote(word)
    # ANSI-C quoting. In it, `\xNN` is a byte and not a code point, so the whole word is encoded.
    # The extra double quote makes `repr` use single quotes as delimiters, and escape those in the word.
    bytes_literal = repr(b'"' + os.fsencode(word))
    return "$'" + bytes_literal.removeprefix("b'\"")
