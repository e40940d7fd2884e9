"""The GPU's generated kernels, which Triton's interpreter runs on a CPU, and the GPU's eager fallback."""

from functools import partial
from importlib.util import find_spec

import pytest
import torch

import negenv
from benchmarks.gpu_kernels import interpret_steps
from benchmarks.timing import run_in_subprocess
from negenv.compiler.executor import CompilationError
from negenv.compiler.inductor import loading
from negenv.compiler.inductor.build import Build
from negenv.compiler.inductor.cuda import graphs
from negenv.compiler.settings import UncompiledWarning
from tests.support import iterate_steps, needs_compiler

needs_triton = pytest.mark.skipif(find_spec("triton") is None, reason="Triton is not installed")
SMALL_TASK = {"opponents": ["boulware", "tit_for_tat"], "issues": 3, "values": 2}


def assert_kernels_match_eager_code(reports):
    """Rounding can break a tie differently in one environment."""
    assert max(report.mismatch_fraction for pair in reports for report in pair) < 0.01


@needs_triton
def test_small_step_matches_eager_code_in_few_kernels():
    reports = run_in_subprocess(interpret_steps, SMALL_TASK | {"rounds": (4, 10)}, 256, 4)
    assert_kernels_match_eager_code(reports)
    step, reset = reports[0]
    assert step.kernel_count + reset.kernel_count <= 14
    # The kernels are the same in each step, so only predicated stores make the traffic vary.
    assert len({reset.bytes_per_env for _, reset in reports}) > 1


@needs_triton
@pytest.mark.slow
def test_default_step_stays_within_its_kernel_and_byte_budgets():
    reports = run_in_subprocess(interpret_steps, {}, 1024, 2)
    assert_kernels_match_eager_code(reports)
    step, reset = reports[0]
    assert step.kernel_count + reset.kernel_count <= 25
    assert step.bytes_per_env <= 6000


@needs_triton
@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"scenario": "cloud_sla"},
        {"issues": 12, "values": 3},
        {"protocol": "agenda", "issues": 3, "values": 3},
    ],
    ids=["ranges", "many_issues", "agenda"],
)
def test_other_steps_match_eager_code(options):
    options = {"opponents": ["boulware", "markov"], **options}
    assert_kernels_match_eager_code(run_in_subprocess(interpret_steps, options, 300, 3))


def raise_compilation_error(build):
    raise CompilationError("a Triton error")


@needs_compiler
@pytest.mark.usefixtures("auto_compilation")
@pytest.mark.parametrize("compile", [True, "auto"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_failed_gpu_compilation_replays_the_eager_operators(device, compile, monkeypatch):
    monkeypatch.setattr(Build, "start", lambda build: None)
    monkeypatch.setattr(Build, "poll", raise_compilation_error)
    if device == "cpu":
        monkeypatch.setattr(graphs, "supports_graphs", lambda device: True)
        monkeypatch.setattr(loading, "capture_cuda_graph", lambda code, inputs: partial(code, *inputs))
    expected = list(iterate_steps(negenv.BatchedEnv(1024, device, False, **SMALL_TASK), 10))
    env = negenv.BatchedEnv(1024, device, compile, **SMALL_TASK)
    with pytest.warns(UncompiledWarning, match="a Triton error. A CUDA graph replays"):
        actual = list(iterate_steps(env, 10))
    assert env.compiled
    torch.testing.assert_close(actual, expected, equal_nan=True)
