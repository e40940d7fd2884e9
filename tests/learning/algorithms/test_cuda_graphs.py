"""Rollouts and updates as CUDA graphs. Without a GPU, a recording of operators simulates the graph."""

from functools import partial

import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import LinearSchedule
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode

import negenv
from negenv.compiler.inductor.cuda import graphs
from negenv.compiler.settings import UncompiledWarning
from negenv.kernel.pytree import clone_batched_tensors, tree_map, tree_map_batched
from negenv.learning.algorithms import compilation
from negenv.learning.algorithms.ppo import TensorPPO

NUM_ENVS = 8
N_STEPS = 4
ROLLOUT_SIZE = NUM_ENVS * N_STEPS
ENV_OPTIONS = {"rounds": (2, 5), "opponents": "linear", "issues": 2, "values": 3}


class RecordedGraph(TorchDispatchMode):
    """Like a CUDA graph, it replays operators on the same memory, with their Python arguments frozen."""

    def __init__(self):
        super().__init__()
        self._calls = []
        self._undo_calls = []
        self.replay_count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert torch.Tag.data_dependent_output not in function.tags, f"{function} would synchronize a GPU"
        call = partial(function, *args, **kwargs or {})
        if function._schema.is_mutable:
            self._undo_calls += [
                partial(tensor.copy_, tensor.clone()) for tensor in get_tensors((args, kwargs))
            ]
        result = call()
        if not function.is_view:
            self._calls.append((call, [] if function._schema.is_mutable else get_tensors(result)))
        return result

    @torch.no_grad()
    def undo(self):
        for call in reversed(self._undo_calls):
            call()

    @torch.no_grad()
    def replay(self):
        self.replay_count += 1
        for call, outputs in self._calls:
            for output, result in zip(outputs, get_tensors(call()), strict=False):
                output.copy_(result)


def get_tensors(tree):
    return [leaf for leaf in _pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def step_in_fixed_buffers(env, action, autoreset_mask):
    """Like compiled code on a GPU, it has only torch operators and updates the state in place."""
    state, output = env._dynamics.step_without_reset(env.fixed_state, action.float())
    output = tree_map(torch.clone, output)
    state, observation = env._dynamics.reset_dense(state, autoreset_mask)
    tree_map_batched(torch.Tensor.copy_, env.fixed_state, clone_batched_tensors(state))
    info = output.terminal_stats._asdict() | {"terminal_observation": output.observation}
    return observation, output.reward, output.terminated, info


def train_model(device, compile=False):
    """Return the model, and the values that a step callback has received."""
    env = negenv.make_sb3_env(NUM_ENVS, device=device, compile=compile, **ENV_OPTIONS)
    if device == "cpu":
        env.batched_env.reset(seed=0)
        env.batched_env.fixed_state = clone_batched_tensors(env.batched_env._state)
    payoffs = []
    env.step_callbacks.append(lambda dones, info: payoffs.append(dones * info["payoffs"][:, 0]))
    model = TensorPPO(
        "MlpPolicy",
        env,
        n_steps=N_STEPS,
        batch_size=ROLLOUT_SIZE // 2,
        n_epochs=2,
        learning_rate=LinearSchedule(1e-2, 1e-3, end_fraction=1.0),
        clip_range=LinearSchedule(0.3, 0.01, end_fraction=1.0),
        seed=0,
        device=device,
    )
    model.set_logger(Logger(None, []))
    model.learn(4 * ROLLOUT_SIZE)
    return model, torch.stack(payoffs)


def assert_runs_are_equal(actual, expected):
    (model, payoffs), (expected_model, expected_payoffs) = actual, expected
    assert expected_payoffs.shape == (4 * N_STEPS, NUM_ENVS)
    assert expected_payoffs[-N_STEPS:].any()
    torch.testing.assert_close(payoffs, expected_payoffs)
    torch.testing.assert_close(model.policy.state_dict(), expected_model.policy.state_dict())


@pytest.fixture
def expected_run(monkeypatch):
    """Make a CPU take the GPU's path, apart from compiled networks. Return a run without graphs."""
    monkeypatch.setattr(negenv.BatchedEnv, "compiled", True)
    monkeypatch.setattr(negenv.BatchedEnv, "step_with_autoreset", step_in_fixed_buffers)
    monkeypatch.setattr(compilation.CompiledPolicyFunction, "__init__", lambda *args, **kwargs: None)
    monkeypatch.setattr(compilation.CompiledPolicyFunction, "__call__", lambda self: None)
    run = train_model("cpu")
    monkeypatch.setattr(graphs, "supports_graphs", lambda device: True)
    return run


def test_replayed_rollouts_and_updates_equal_direct_ones(expected_run, monkeypatch):
    recorded_graphs = []

    def capture(function, device):
        with RecordedGraph() as graph:
            result = function()
        graph.undo()
        recorded_graphs.append(graph)
        return graph, result

    monkeypatch.setattr(graphs, "_capture", capture)
    assert_runs_are_equal(train_model("cpu"), expected_run)
    assert [graph.replay_count for graph in recorded_graphs] == [3, 3]


def test_failed_capture_warns_and_gives_the_direct_result(expected_run, monkeypatch):
    def capture(function, device):
        with RecordedGraph() as graph:
            function()
        graph.undo()
        raise RuntimeError("operation not permitted when stream is capturing")

    monkeypatch.setattr(graphs, "_capture", capture)
    with pytest.warns(UncompiledWarning, match="capturing a CUDA graph failed") as warnings:
        run = train_model("cpu")
    assert len(warnings) == 2
    assert_runs_are_equal(run, expected_run)


@pytest.mark.cuda
def test_cuda_graphs_equal_direct_calls_and_the_checkpoint_trains_on_a_cpu(monkeypatch):
    model, payoffs = train_model("cuda", compile=True)
    assert isinstance(model._update, graphs.GraphedFunction)
    monkeypatch.setattr(graphs, "supports_graphs", lambda device: False)
    assert_runs_are_equal((model, payoffs), train_model("cuda", compile=True))
    model.save("model")
    PPO.load("model", negenv.make_sb3_env(NUM_ENVS, **ENV_OPTIONS), device="cpu").learn(1)
