"""The on-disk cache of compiled code. An unusable or damaged cache costs a compilation, never an error.

Each program has an entry: a directory with a manifest of checksums, which is written once the code has been
verified. A truncated shared library would crash the process, so the manifest is checked before loading.
"""

import hashlib
import json
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path

import platformdirs

_CACHE_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"
_TRITON_CACHE_VARIABLE = "TRITON_CACHE_DIR"
_MANIFEST_FILENAME = "manifest.json"
_KEY_LENGTH = 24
_ENVIRONMENT_LOCK = threading.RLock()


def compute_key(*values: object) -> str:
    """Return a directory name that identifies `values` by their `repr`."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:_KEY_LENGTH]


def get_root() -> Path:
    """Return the directory that holds all entries. It may not exist."""
    root = Path(os.environ.get(_CACHE_VARIABLE, ""))
    # torch sets the variable itself, to a temporary directory that a reboot would empty.
    is_torch_default = root.parent == Path(tempfile.gettempdir()) and root.name.startswith("torchinductor_")
    if not os.environ.get(_CACHE_VARIABLE) or is_torch_default:
        return platformdirs.user_cache_path("negenv") / "compiled"
    return root.absolute()


def locate_entry(relative_path: Path) -> Path:
    """Return the entry's directory: a temporary one if the cache neither has it nor can take it."""
    entry = get_root() / relative_path
    if is_complete(entry) or _create_writable_directory(entry.parent):
        return entry
    return Path(_get_fallback_root().name, relative_path)


def is_complete(entry: Path) -> bool:
    """Return whether `entry` has a manifest, and each file in the manifest has its checksum."""
    try:
        checksums = json.loads((entry / _MANIFEST_FILENAME).read_bytes())
        return all(_compute_checksum(entry / name) == checksum for name, checksum in checksums.items())
    except (OSError, ValueError):
        return False


def mark_complete(entry: Path) -> None:
    """Write the manifest of the files that are now in `entry`."""
    paths = [path for path in entry.rglob("*") if path.is_file()]
    checksums = {str(path.relative_to(entry)): _compute_checksum(path) for path in paths}
    (entry / _MANIFEST_FILENAME).write_text(json.dumps(checksums))


@contextmanager
def redirect_inductor_cache(directory: Path) -> Iterator[None]:
    """Make Inductor and Triton keep their files in `directory`."""
    with _preserve_cache_variables():
        os.environ[_CACHE_VARIABLE] = str(directory)
        os.environ[_TRITON_CACHE_VARIABLE] = str(directory / "triton")
        yield


def import_dynamo() -> None:
    """Import torch's compiler, which creates its cache directory and sets `TORCHINDUCTOR_CACHE_DIR`."""
    with _preserve_cache_variables():
        root = os.environ.get(_CACHE_VARIABLE)
        if not root:
            os.environ.pop(_CACHE_VARIABLE, None)  # An empty value selects the default.
        elif not _create_writable_directory(Path(root)):
            os.environ[_CACHE_VARIABLE] = _get_fallback_root().name
        import_module("torch._dynamo")
        import_module("torch._inductor.compiler_bisector")


def _create_writable_directory(directory: Path) -> bool:
    """Create `directory` if it is missing, and return whether it is writable."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(directory, os.W_OK | os.X_OK)


@cache
def _get_fallback_root() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="negenv-", ignore_cleanup_errors=True)


def _compute_checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@contextmanager
def _preserve_cache_variables() -> Iterator[None]:
    """Inductor and Triton take their cache directories from the environment, and write them back to it."""
    names = _CACHE_VARIABLE, _TRITON_CACHE_VARIABLE
    with _ENVIRONMENT_LOCK:
        previous_values = {name: os.environ[name] for name in names if name in os.environ}
        try:
            yield
        finally:
            for name in names:
                os.environ.pop(name, None)
            os.environ.update(previous_values)
