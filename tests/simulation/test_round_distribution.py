import numpy as np
import pytest

from negenv.config.env import EnvConfig
from negenv.evaluation.evaluator import Evaluator


def test_log_uniform_deadline_is_equally_likely_in_each_decade():
    config = EnvConfig(
        scenario="price_only", rounds=(3, 2999), round_distribution="log_uniform", private_deadline_chance=0
    )
    deadlines = Evaluator(config.build_scenario_source(), config, 8000, ("test",)).initial_conditions[
        "deadline"
    ]
    counts, _ = np.histogram(deadlines, [3, 30, 300, 3000])
    assert counts / 8000 == pytest.approx([1 / 3] * 3, abs=0.025)
    assert deadlines.min() == 3
