"""The number of kernels in a GPU's step, and their memory traffic. It needs Triton, but no GPU."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

import negenv
from benchmarks.timing import BenchmarkCase, run_in_subprocess, sample_actions
from negenv.compiler.inductor.executor import InductorExecutor
from negenv.kernel.pytree import tree_leaves

_WARMUP_STEPS = 50
_TOLERANCE = 1e-4
_SMALL_POOL = ["boulware", "markov"]
_CASES = [
    BenchmarkCase("BatchedEnv", 1024, {}),
    BenchmarkCase("BatchedEnv", 300, {"opponents": _SMALL_POOL, "issues": 12, "values": 3}),
    BenchmarkCase("BatchedEnv", 300, {"opponents": _SMALL_POOL, "scenario": "cloud_sla"}),
]


class KernelReport(NamedTuple):
    """One call of a program. `mismatch_fraction` is the most of one tensor that differs from eager code."""

    kernel_count: int
    bytes_per_env: float
    mismatch_fraction: float


def interpret_steps(
    options: dict[str, Any], num_envs: int, step_count: int = 1
) -> list[tuple[KernelReport, KernelReport]]:
    """Return the reports of each step and of its reset. It patches the process, so run it in a new one."""
    from benchmarks import triton_interpreter

    env = negenv.BatchedEnv(num_envs, compile=False, **options)
    env.reset(seed=0)
    actions = torch.from_numpy(sample_actions(BenchmarkCase("BatchedEnv", num_envs, options)))
    for step in range(_WARMUP_STEPS):
        env.step(actions[step % len(actions)])
    state = env._state
    executor: InductorExecutor[Any] = InductorExecutor()

    def interpret(function: Any, argument: torch.Tensor) -> KernelReport:
        nonlocal state
        executor.load(state)
        triton_interpreter.launch_bytes.clear()
        result = executor.run(function, argument)
        state, expected_result = function(state, argument)
        pairs = zip(tree_leaves((executor.state, result)), tree_leaves((state, expected_result)), strict=True)
        mismatches = [
            ~torch.isclose(actual, expected, _TOLERANCE, _TOLERANCE, equal_nan=True)
            for actual, expected in pairs
            if expected.numel()
        ]
        return KernelReport(
            kernel_count=len(triton_interpreter.launch_bytes),
            bytes_per_env=sum(triton_interpreter.launch_bytes) / num_envs,
            mismatch_fraction=max(mismatch.float().mean().item() for mismatch in mismatches),
        )

    step_function, reset_function = env._dynamics.step_without_reset, env._dynamics.reset_dense
    return [
        (interpret(step_function, action), interpret(reset_function, env.all_envs_mask))
        for action in actions[:step_count]
    ]


def benchmark_gpu_kernels() -> Iterator[str]:
    """Yield a Markdown table of kernel counts, and of the bytes moved for each environment."""
    yield "| Environment | Kernels: step | Kernels: reset | Bytes: step | Bytes: reset | Differs from eager |"
    yield "|---|--:|--:|--:|--:|--:|"
    for case in _CASES:
        ((step, reset),) = run_in_subprocess(interpret_steps, case.options, case.num_envs)
        yield (
            f"| {case} | {step.kernel_count} | {reset.kernel_count} "
            f"| {step.bytes_per_env:,.0f} | {reset.bytes_per_env:,.0f} "
            f"| {max(step.mismatch_fraction, reset.mismatch_fraction):.1%} |"
        )
