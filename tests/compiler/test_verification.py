"""The comparison of new code with eager code accepts rounding and nothing more."""

from contextlib import nullcontext
from itertools import count

import pytest
import torch

from negenv.compiler.executor import CompilationError
from negenv.compiler.inductor.verification import verify_program


def add_one(values):
    values += 1


@pytest.mark.parametrize(
    ("error", "wrong_value_count", "wrong_calls", "is_accepted"),
    [
        pytest.param(1e-5, 1000, range(16), True, id="rounding"),
        pytest.param(0.5, 3, range(16), True, id="ties in a large batch"),
        pytest.param(0.5, 1000, [7], True, id="one tie in all environments"),
        pytest.param(0.5, 1000, [7, 8], False, id="two calls"),
        pytest.param(0.05, 30, range(16), False, id="one opponent's block"),
        pytest.param(torch.nan, 30, range(16), False, id="NaN"),
    ],
)
def test_verification(error, wrong_value_count, wrong_calls, is_accepted):
    values = torch.zeros(1000)
    call_indices = count()

    def run_compiled():
        add_one(values)
        if next(call_indices) in wrong_calls:
            values[:wrong_value_count] += error

    with nullcontext() if is_accepted else pytest.raises(CompilationError, match="results differ"):
        verify_program(add_one, run_compiled, [values])
