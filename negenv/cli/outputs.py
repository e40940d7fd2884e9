"""The files that a command writes. None of them may replace a file that the command reads."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BytesIO
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from negenv.errors import NegenvError, add_error_context, make_unknown_name_error
from negenv.utils import resources
from negenv.utils.io import observe_inputs, write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOT_SUFFIXES = ".png", ".svg", ".pdf", ".jpg"
_PLOT_DPI = 130

_OUTPUT_SIGNATURES = (
    rb'\{\n  "(overall|decision)": ',
    rb"\xef\xbb\xbf(rank,agent,episodes|(form,)?agent,opponent,episode),",
    rb"\s*<!doctype html>.*<title>(Evaluation|Tournament|Intermediaries|Market|Negotiation advice)</title>",
    rb"(\x89PNG|%PDF|<\?xml[^>]*>\s*<!DOCTYPE svg).*Matplotlib",
    rb"\xff\xd8\xff",  # a JPEG file does not name its creator
)
"""Patterns for the start of each kind of output, which distinguish an earlier output from an input file."""


class _InputOverwriteError(Exception):
    """Not a `NegenvError`, which a reader may catch in order to skip an unreadable file."""


class OutputFiles:
    """The output paths of a command, by option. Writing to an option that was not given does nothing."""

    def __init__(self, paths: Mapping[str, Path | None]) -> None:
        self._paths = {option: path for option, path in paths.items() if path is not None}
        for option, path in self._paths.items():
            with add_error_context(f"{option} {path}"):
                _validate_output_path(option, path)
        for (first_option, first_path), (second_option, second_path) in combinations(self._paths.items(), 2):
            if os.path.realpath(first_path) == os.path.realpath(second_path):
                raise NegenvError(
                    f"{first_option} and {second_option} each need a file of their own, "
                    f"got {str(first_path)!r} for both"
                )
        self._existing_paths = {option: path for option, path in self._paths.items() if path.is_file()}

    def validate_input(self, input_path: Path) -> None:
        """Raise if an output is the file `input_path`, or is one of the inputs in that directory."""
        for option, path in self._existing_paths.items():
            if _contains_file(input_path, path) and not _is_earlier_output(path):
                relation = "a file of the input directory" if input_path.is_dir() else "the input"
                raise _InputOverwriteError(
                    f"{option} {str(path)!r} would overwrite {relation} {str(input_path)!r}. "
                    "Choose another path"
                )

    def _validate_imported_modules(self) -> None:
        """A plugin's imports, and the module of a NegMAS negotiator, are inputs too."""
        if not self._existing_paths:
            return
        for module in list(sys.modules.values()):
            # `getattr(module, "__file__")` would make a lazy module import itself.
            filename = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(filename, str):
                self.validate_input(Path(filename))

    def write_text(self, option: str, text: str) -> None:
        self._write_bytes(option, text.encode(errors="replace"))

    def write_json(self, content: Any) -> None:
        self.write_text("--json", json.dumps(content, indent=2) + "\n")

    def write_plot(self, figure: "Figure") -> None:
        image = BytesIO()
        figure.savefig(image, format=self._paths["--plot"].suffix[1:].lower(), dpi=_PLOT_DPI)
        self._write_bytes("--plot", image.getvalue())

    def _write_bytes(self, option: str, content: bytes) -> None:
        path = self._paths.get(option)
        if path is None:
            return
        self._validate_imported_modules()
        with add_error_context(path):
            if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout
                path.write_bytes(content)
            else:
                write_atomically(path.resolve(), content)


@contextmanager
def protect_inputs(
    output_paths: Mapping[str, Path | None], input_paths: Iterable[str | Path | None] = ()
) -> Iterator[OutputFiles]:
    """Raise `NegenvError` when the block is about to read a file that one of `output_paths` would replace.

    Readers report their files through `negenv.utils.io.report_input`. `input_paths` are checked on entry.
    """
    outputs = OutputFiles(output_paths)
    try:
        for path in (*filter(None, input_paths), *resources.DATA_DIRECTORIES):
            outputs.validate_input(resources.expand_path(path))
        with observe_inputs(outputs.validate_input):
            yield outputs
    except _InputOverwriteError as error:
        raise NegenvError(str(error)) from None


def _validate_output_path(option: str, path: Path) -> None:
    if option == "--export":  # `export_scenario` creates directories, and replaces nothing
        return
    if not path.parent.is_dir():
        raise resources.make_missing_path_error(path.parent)
    if path.is_dir():
        raise NegenvError("expected a file name, got a directory")
    if option == "--plot" and path.suffix.lower() not in _PLOT_SUFFIXES:
        raise make_unknown_name_error("image format", path.suffix, _PLOT_SUFFIXES)
    if path.exists() and not os.access(path, os.W_OK):
        raise NegenvError("this file is read-only")
    if (path.is_file() or not path.exists()) and not os.access(path.resolve().parent, os.W_OK):
        raise NegenvError("its directory is not writable")


def _contains_file(input_path: Path, file: Path) -> bool:
    """Compares inodes, so that links and other spellings of a path make no difference."""
    candidates = input_path.rglob("*") if os.path.isdir(input_path) else [input_path]  # noqa: PTH112 - never raises
    for candidate in candidates:
        with suppress(OSError):
            if candidate.samefile(file):
                return True
    return False


def _is_earlier_output(path: Path) -> bool:
    with add_error_context(path):
        content = path.read_bytes()
    return any(re.match(signature, content, re.DOTALL) for signature in _OUTPUT_SIGNATURES)
