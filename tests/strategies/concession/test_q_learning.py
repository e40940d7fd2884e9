import torch

import negenv
from negenv.config.env import EnvConfig
from negenv.learning.algorithms import q_table
from tests.strategies.helpers import FIXED_ROLE_AND_DEADLINE, with_constant_parameters
from tests.support import make_zero_sum_scenario


def test_learned_table_beats_untrained_and_random_actions_against_a_conceder():
    options = {
        "scenario": make_zero_sum_scenario(),
        "opponents": "conceder",
        "rounds": 20,
        **FIXED_ROLE_AND_DEADLINE,
    }
    *_, table = q_table.train_q_table(EnvConfig.parse(options).resolve(), 200, 12)
    agents = [
        q_table.build_strategy(torch.zeros_like(table)),
        q_table.build_strategy(table, exploration=1),
        q_table.build_strategy(table),
    ]
    untrained, exploring, trained = (
        row["utility"] for row in negenv.evaluate(agents, 200, **options).overall
    )
    assert trained > max(untrained, exploring) + 0.1


def test_shipped_table_beats_random_actions():
    agents = {
        "greedy": negenv.load_agent("q_learning"),
        "random": with_constant_parameters("q_learning", exploration=1),
    }
    _, (interval_low, _) = negenv.evaluate(agents, 400).lead("greedy", "random")
    assert interval_low > 0
