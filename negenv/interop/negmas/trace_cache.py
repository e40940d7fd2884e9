"""Stores negotiations between two NegMAS agents on disk, so that a round robin runs each only once."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import negmas

from negenv.interop.negmas.mechanism import SessionSpec, SessionTrace
from negenv.utils.hashing import compute_digest
from negenv.utils.io import write_atomically

_cache_directory: ContextVar[Path | None] = ContextVar("trace_cache_directory", default=None)


@contextmanager
def cache_traces(directory: Path) -> Iterator[None]:
    """Use `directory` as the cache. Agents are identified by class path, so their code must not change."""
    directory.mkdir(parents=True, exist_ok=True)
    token = _cache_directory.set(directory)
    try:
        yield
    finally:
        _cache_directory.reset(token)


def read_trace(spec: SessionSpec) -> SessionTrace | None:
    """Return the stored trace of `spec`, or None if there is none."""
    path = _get_path(spec)
    return SessionTrace(*json.loads(path.read_bytes())) if path and path.exists() else None


def write_trace(spec: SessionSpec, trace: SessionTrace) -> None:
    """Store `trace` if a cache is in use and both agents of `spec` are external."""
    if path := _get_path(spec):
        write_atomically(path, json.dumps(trace).encode())


def _get_path(spec: SessionSpec) -> Path | None:
    directory = _cache_directory.get()
    if directory is None or spec.kernel_party is not None:
        return None
    return directory / f"{compute_digest(repr((negmas.__version__, spec)).encode())}.json"
