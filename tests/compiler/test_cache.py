"""A damaged, unusable or shared cache of compiled code causes a compilation, never an error."""

import os
from pathlib import Path

import pytest
import torch

from negenv.compiler.inductor import cache
from tests.compiler.scripts import run_script
from tests.support import needs_compiler

COMPILE_SCRIPT = """
import os, sys, torch
from negenv.compiler.inductor.sharded import ShardedFunction

cache_variable = os.environ.get("TORCHINDUCTOR_CACHE_DIR")
result = ShardedFunction(torch.square, torch.arange(64.0)[None], [])()
assert result.tolist() == [[number**2 for number in range(64)]]
assert os.environ.get("TORCHINDUCTOR_CACHE_DIR") == cache_variable
assert "torch._dynamo" not in sys.modules
"""


def create_entry(directory):
    directory.mkdir(parents=True)
    (directory / "kernels.so").write_text("code")
    cache.mark_complete(directory)


@pytest.mark.parametrize("filename", ["kernels.so", "manifest.json"])
@pytest.mark.parametrize("content", [b"", b"c0de", b"\xff\x00", None])
def test_damaged_entry_is_incomplete(filename, content):
    entry = Path("entry")
    create_entry(entry)
    assert cache.is_complete(entry)
    if content is None:
        (entry / filename).unlink()
    else:
        (entry / filename).write_bytes(content)
    assert not cache.is_complete(entry)


def test_read_only_cache_serves_its_entries_and_new_ones_are_temporary(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    create_entry(tmp_path / "group" / "old")
    assert cache.locate_entry(Path("group/new")) == tmp_path / "group" / "new"

    monkeypatch.setattr(os, "access", lambda *_: False)  # Permissions would not restrict the root user.
    assert cache.locate_entry(Path("group/old")) == tmp_path / "group" / "old"
    assert not cache.locate_entry(Path("group/new")).is_relative_to(tmp_path)


def test_temporary_directory_that_torch_selects_is_not_the_root(monkeypatch):
    from torch._inductor.runtime.cache_dir_utils import default_cache_dir

    monkeypatch.delenv("TORCHINDUCTOR_CACHE_DIR", raising=False)
    default_root = cache.get_root()
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", default_cache_dir())
    assert cache.get_root() == default_root


@needs_compiler
@pytest.mark.slow
def test_compiles_with_an_unusable_cache_directory(tmp_path):
    (tmp_path / "file").touch()
    run_script(COMPILE_SCRIPT, TORCHINDUCTOR_CACHE_DIR=str(tmp_path / "file" / "cache"))


@needs_compiler
@pytest.mark.slow
def test_compiles_with_truncated_libraries_in_the_cache(tmp_path):
    run_script(COMPILE_SCRIPT, TORCHINDUCTOR_CACHE_DIR=str(tmp_path))
    libraries = list(tmp_path.rglob("*.so"))
    assert libraries
    for library in libraries:
        library.write_bytes(library.read_bytes()[:5000])
    run_script(COMPILE_SCRIPT, TORCHINDUCTOR_CACHE_DIR=str(tmp_path))


@needs_compiler
@pytest.mark.slow
def test_cpus_with_different_vector_instructions_share_a_cache(tmp_path):
    for capability in (torch.backends.cpu.get_cpu_capability().lower(), "default"):
        run_script(COMPILE_SCRIPT, ATEN_CPU_CAPABILITY=capability, TORCHINDUCTOR_CACHE_DIR=str(tmp_path))
