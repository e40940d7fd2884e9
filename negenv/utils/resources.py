"""The data files that are installed with the package, and the lookup of a name or a path."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import metadata
from pathlib import Path

from negenv.errors import (
    NegenvError,
    add_error_context,
    compute_similarity,
    find_closest_match,
    is_close_match,
    make_unknown_name_error,
)
from negenv.text import escape_control_characters

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_WHEEL_DATA_ROOT = _PACKAGE_DIRECTORY / "_data"
_DATA_ROOT = _WHEEL_DATA_ROOT if _WHEEL_DATA_ROOT.is_dir() else _PACKAGE_DIRECTORY.parent
DATA_DIRECTORIES = _DATA_ROOT / "baselines", _DATA_ROOT / "configs"
_PATTERNS_BY_KIND = {
    "strategy": ["baselines/*.yaml"],
    "policy": ["baselines/*/policy.json"],
    "agent": ["baselines/*.yaml", "baselines/*/policy.json", "configs/pools/*/*.yaml"],
    "scenario": ["configs/scenarios/*.yaml"],
    "config": ["configs/training/*.yaml"],
    "market": ["configs/markets/*.yaml"],
    "pool": ["configs/pools/*.yaml"],
    "trace": [],
    "suite": ["configs/suites/*.yaml"],
}
_FORMAT_1_POLICIES = {"generalist": _DATA_ROOT / "baselines/format_1/generalist/policy.json"}
"""The policies of release 0.1.0 that have been retrained since. Its runs need them to resume."""
USES_FORMAT_1_POLICIES: ContextVar[bool] = ContextVar("uses_format_1_policies", default=False)


@contextmanager
def use_format_1_policies() -> Iterator[None]:
    """Resolve the name of a built-in policy to its weights of release 0.1.0."""
    token = USES_FORMAT_1_POLICIES.set(True)
    try:
        yield
    finally:
        USES_FORMAT_1_POLICIES.reset(token)


def get_version() -> str:
    """Return the installed version of negenv."""
    try:
        return metadata.version("negenv")
    except metadata.PackageNotFoundError:  # imported from a source tree that is not installed
        return "unknown"


@cache
def list_files(kind: str) -> Mapping[str, Path]:
    """Return the built-in files of `kind`, by name. The directories are listed once in a process."""
    paths = [path for pattern in _PATTERNS_BY_KIND[kind] for path in sorted(_DATA_ROOT.glob(pattern))]
    return {path.stem if path.suffix == ".yaml" else path.parent.name: path for path in paths}


def expand_path(path: str | Path) -> Path:
    """Return `path` with `~` expanded. Raise `NegenvError` if it is not a valid path."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise NegenvError(f"expected a name or a path, not {path!r:.80}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises on a file called ~name


def find_file(
    kind: str, name_or_path: str | Path, extra_suggestions: tuple[str, ...] = (), kind_label: str = ""
) -> Path:
    """Return the path of a built-in file of `kind`, or of an existing file or directory.

    A built-in name takes precedence over a relative path, which `./name` selects. If neither exists, the
    `NegenvError` may suggest one of `extra_suggestions`, and calls the resource `kind_label` or `kind`.
    """
    built_in_files = list_files(kind)
    if kind == "agent" and USES_FORMAT_1_POLICIES.get():
        built_in_files = {**built_in_files, **_FORMAT_1_POLICIES}
    if isinstance(name_or_path, str) and name_or_path in built_in_files:
        return built_in_files[name_or_path]
    path = expand_path(name_or_path)
    with add_error_context(str(path)[:200]):
        if str(name_or_path) and path.exists():
            return path
    is_bare_name = isinstance(name_or_path, str) and path.name == name_or_path and not path.suffix
    if is_bare_name:
        names = [*extra_suggestions, *built_in_files]
        if find_closest_match(path.name, names) or not _find_closest_sibling(path):
            raise make_unknown_name_error(kind_label or kind, name_or_path, names)
    raise make_missing_path_error(path)


def make_missing_path_error(path: Path) -> NegenvError:
    """Return the error for the first missing component of `path`, with a suggestion if one is close."""
    while not path.parent.exists():
        path = path.parent
    sibling = _find_closest_sibling(path)
    suggestion = f" Did you mean {str(sibling)!r}?" if sibling else ""
    return NegenvError(f"{escape_control_characters(str(path))}: no such file or directory.{suggestion}")


def _find_closest_sibling(path: Path) -> Path | None:
    """Compare stems, since a common directory or suffix would make any two paths similar."""
    matches = [
        sibling
        for sibling in sorted(path.parent.glob("*"))
        if sibling.name != path.name and is_close_match(path.stem, sibling.stem)
    ]
    return max(matches, key=lambda sibling: compute_similarity(path.name, sibling.name), default=None)
