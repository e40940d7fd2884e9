"""The compiled executor gives the same results as eager code."""

import copy

import pytest
import torch

from negenv.compiler.executor import CompilationError
from negenv.compiler.inductor.executor import InductorExecutor
from negenv.compiler.layout import Tiling
from negenv.kernel.pytree import UnbatchedTensors, tree_index
from tests.support import needs_compiler

pytestmark = needs_compiler


@pytest.mark.usefixtures("three_threads")
@pytest.mark.parametrize("tiling", [None, Tiling([2001])])
def test_swapped_fields_and_torch_operators_replay_in_the_original_and_a_copy(tiling):
    def step(state, inputs):
        first, second, constants = state
        output = (constants[0] @ first).cumsum(0) + inputs.T * torch.tensor([[1.0], [2], [3]])
        return (second, output, constants), (output.T, first[0] > 0)

    torch.manual_seed(0)
    num_envs = 2001
    first, second = torch.randn(2, 3, num_envs)
    constants = UnbatchedTensors([torch.randn(3, 3) / 3])
    executor = InductorExecutor(tiling)
    expected_state = first, second, constants
    executor.load(tree_index(expected_state, tiling.source_indices) if tiling else expected_state)

    results, expected_results = [], []
    for step_index, inputs in enumerate(torch.randn(4, num_envs, 3)):
        if step_index == 2:
            executor = copy.deepcopy(executor)
        expected_state, expected_result = step(expected_state, inputs)
        expected_results.append(expected_result)
        results.append(executor.run(step, inputs))
    # Compared last, to show that later steps do not overwrite earlier results.
    torch.testing.assert_close(results, expected_results)
    state = tree_index(executor.state, tiling.padded_indices) if tiling else executor.state
    torch.testing.assert_close(state, expected_state)


def test_compilation_error_in_a_sequence_leaves_the_state_unchanged():
    def increment(state):
        return (state[0] + 1,), None

    def branch_on_value(state):
        return state, state[0] if state[0].sum() > 0 else -state[0]

    executor = InductorExecutor()
    executor.load((torch.zeros(2),))
    with pytest.raises(CompilationError):
        executor.run_sequence((increment,), (branch_on_value,))
    assert executor.state[0].tolist() == [0, 0]
