"""The GPU code path. Tests without the `cuda` marker check it on the meta device or the CPU."""

import numpy as np
import pytest
import torch
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode

import negenv
from negenv import NegenvError
from negenv.agents.policy import Policy
from negenv.kernel.pytree import tree_leaves, tree_map
from negenv.spaces.actions.target import TacticCodec
from tests.payoffs import assert_payoffs_match_scenario
from tests.support import ACTION_MODES, REFERENCE_STRATEGIES, iterate_steps, sample_actions

OPPONENTS = [*REFERENCE_STRATEGIES, Policy.constant(TacticCodec(), [0, 0, 0, 0, 1, 0, 0])]
parametrize_configurations = pytest.mark.parametrize(
    ("num_envs", "options"),
    [
        (num_envs, {"action": action, "scenario": scenario, "opponents": OPPONENTS})
        for action in ACTION_MODES
        for num_envs, scenario in ((4, "cloud_sla"), (300, "random"))
    ],
)


class DeviceRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.devices = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        tensors = [
            leaf for leaf in _pytree.tree_leaves((args, kwargs, result)) if isinstance(leaf, torch.Tensor)
        ]
        self.devices |= {tensor.device.type for tensor in tensors}
        return result


@parametrize_configurations
def test_step_has_no_host_synchronization(num_envs, options):
    """Tensors on the meta device have no values, so `.item()`, `nonzero` and the like raise."""
    env = negenv.BatchedEnv(num_envs, "meta", **options)
    env.reset(seed=0)
    observation, reward, terminated, info = env.step(
        torch.zeros(num_envs, *env.single_action_space.shape, device="meta")
    )
    assert all(tensor.is_meta for tensor in (observation, reward, terminated, *info.values()))


@parametrize_configurations
def test_step_creates_no_cpu_tensor(num_envs, options):
    """A CPU tensor would need a copy to the GPU, or raise a device mismatch."""
    env = negenv.BatchedEnv(num_envs, "meta", **options)
    action = torch.zeros(num_envs, *env.single_action_space.shape, device="meta")
    env.reset(seed=0)
    with DeviceRecorder() as recorder:
        env.step(action)
    assert recorder.devices == {"meta"}


def test_dense_reset_equals_sparse_reset():
    env = negenv.BatchedEnv(300, rounds=(2, 5))
    rng = np.random.default_rng(0)
    env.reset(seed=0)
    for _ in range(8):
        terminated = env.step_without_reset(sample_actions(env, rng))[1]
        state, observation = tree_map(torch.clone, env._dynamics.reset_dense(env._state, terminated.float()))
        assert torch.allclose(env.reset_envs(terminated), observation, atol=1e-6)
        pairs = zip(tree_leaves(state), tree_leaves(env._state), strict=True)
        assert all(torch.allclose(dense, sparse, atol=1e-6) for dense, sparse in pairs)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_missing_gpu_raises():
    with pytest.raises(NegenvError, match=r"there are 0 GPUs\. Use 'cpu'"):
        negenv.BatchedEnv(4, "cuda")


@pytest.mark.cuda
@parametrize_configurations
def test_cuda_observations_equal_cpu_observations(num_envs, options):
    runs = [
        iterate_steps(negenv.BatchedEnv(num_envs, device, rounds=(2, 9), **options), 15)
        for device in ("cpu", "cuda")
    ]
    is_equal = [
        torch.isclose(cpu[0], cuda[0].cpu(), atol=1e-4).all(1) for cpu, cuda in zip(*runs, strict=True)
    ]
    assert torch.stack(is_equal).all(0).float().mean() > 0.99


@pytest.mark.cuda
@pytest.mark.parametrize("options", [{}, {"issues": 40}])
def test_large_cuda_batch_is_equal_compiled_and_eager(options):
    """Inductor generates different kernels for each batch size and scenario size."""
    runs = [
        iterate_steps(negenv.BatchedEnv(65_536, "cuda", compile, **options), 15) for compile in (False, True)
    ]
    is_equal = [
        torch.isclose(eager[0], compiled[0], atol=1e-4).all(1) for eager, compiled in zip(*runs, strict=True)
    ]
    assert torch.stack(is_equal).all(0).float().mean() > 0.99


@pytest.mark.cuda
@pytest.mark.parametrize("compile", [False, True])
def test_cuda_step_does_not_synchronize(compile):
    env = negenv.BatchedEnv(2048, "cuda", compile)
    action = torch.zeros(2048, 4, device="cuda")
    env.reset(seed=0)
    for _ in range(3):
        env.step(action)
    torch.cuda.set_sync_debug_mode("error")
    try:
        termination_counts = sum(env.step(action)[2] for _ in range(30))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert termination_counts.sum() > 0


@pytest.mark.cuda
def test_nan_action_on_cuda_raises_at_a_later_step():
    env = negenv.BatchedEnv(4, "cuda")
    env.reset(seed=0)
    assert env.step(torch.full((4, 4), torch.nan, device="cuda"))[0].isfinite().all()
    with pytest.raises(NegenvError, match="earlier action holds NaN"):
        env.step(torch.zeros(4, 4, device="cuda"))


@pytest.mark.cuda
def test_training_and_evaluation_run_on_cuda():
    overrides = ["device=cuda", "compile=false", "steps=4096", "num_envs=64", "evaluation.episodes=8"]
    run = negenv.train("quickstart", "run", overrides, progress=False)
    cpu, cuda = (negenv.evaluate(run, 200, device=device).overall[0] for device in ("cpu", "cuda"))
    assert cuda["utility"] == pytest.approx(cpu["utility"], abs=1e-3)


@pytest.mark.cuda
@pytest.mark.parametrize("scenario", ["cloud_sla", "timeslot"])
def test_compiled_cuda_payoffs_match_the_scenario(scenario):
    assert_payoffs_match_scenario(scenario, compile=True, device="cuda", variants=8)
