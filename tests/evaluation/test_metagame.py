"""Equilibria against textbook games and an exhaustive search, and their use in a tournament."""

from itertools import combinations

import numpy as np
import pytest
from rich.console import Console

import negenv
from negenv.evaluation.metagame.equilibrium import find_symmetric_equilibrium
from negenv.evaluation.metagame.ranking import rank_by_equilibrium
from tests.support import make_zero_sum_scenario


@pytest.mark.parametrize(
    ("payoffs", "expected"),
    [
        pytest.param([[3, 0], [5, 1]], [0, 1], id="prisoner's dilemma"),
        pytest.param([[4, 0], [3, 3]], [1, 0], id="stag hunt"),
        pytest.param([[-2, 2], [0, 1]], [1 / 3, 2 / 3], id="hawk-dove with value 2 and cost 6"),
        pytest.param(
            [[0, -1, 2], [1, 0, -1], [-2, 1, 0]], [0.25, 0.5, 0.25], id="biased rock-paper-scissors"
        ),
        pytest.param([[-2, 2, 2], [0, 1, 1], [0, 1, 1]], [1 / 3] * 3, id="hawk and two equal doves"),
        pytest.param([[7]], [1], id="one strategy"),
    ],
)
def test_equilibrium_of_textbook_game(payoffs, expected):
    assert find_symmetric_equilibrium(np.array(payoffs, float)) == pytest.approx(expected, abs=1e-6)


def enumerate_equilibrium_values(payoffs):
    """Solve the indifference equations of every support."""
    for size in range(1, len(payoffs) + 1):
        for support in combinations(range(len(payoffs)), size):
            equations = np.block(
                [[payoffs[np.ix_(support, support)], -np.ones((size, 1))], [np.ones(size), 0]]
            )
            *probabilities, value = np.linalg.solve(equations, np.r_[np.zeros(size), 1])
            if min(probabilities) >= 0 and (payoffs[:, support] @ probabilities).max() <= value + 1e-9:
                yield value


def test_equilibrium_has_the_highest_value_that_support_enumeration_finds():
    for payoffs in np.random.default_rng(0).random((12, 6, 6)):
        probabilities = find_symmetric_equilibrium(payoffs)
        expected = max(enumerate_equilibrium_values(payoffs))
        assert probabilities @ payoffs @ probabilities == pytest.approx(expected, abs=1e-4)
        assert (payoffs @ probabilities).max() == pytest.approx(expected, abs=1e-4)


def test_ranking_has_both_regrets():
    matrix = {
        "weak": {"hawk": -1, "dove": 0.5, "weak": 0},
        "hawk": {"hawk": -2, "dove": 2, "weak": 9},
        "dove": {"hawk": 0, "dove": 1, "weak": 1},
    }
    rows = rank_by_equilibrium(matrix)
    assert [row["agent"] for row in rows] == ["dove", "hawk", "weak"]
    assert [row["equilibrium_regret"] for row in rows] == pytest.approx([0, 0, 2 / 3], abs=1e-5)
    assert [row["max_regret"] for row in rows] == [8, 2, 9]


def test_tournament_equilibrium_uses_self_play():
    # Two hardliners get the reservation value 0.2. So does `linear` against one, since it never offers less.
    options = {"scenario": make_zero_sum_scenario(reservations=(0.2, 0.2)), "rounds": 5}
    results = negenv.tournament(["hardliner", "linear"], 4, private_deadline_chance=0, **options)
    rows = {row["agent"]: row for row in results.to_dict()["equilibrium"]}
    assert rows["hardliner"]["self_play"] == pytest.approx(0.2)
    assert rows["linear"]["self_play"] == pytest.approx(0.5)  # The two utilities of an agreement sum to 1.
    assert rows["linear"]["equilibrium_probability"] == 1
    assert rows["hardliner"]["equilibrium_regret"] == pytest.approx(0.3, abs=1e-5)

    console = Console(width=100)
    with console.capture() as capture:
        console.print(results)
    assert "By equilibrium" in capture.get()


def test_evaluation_has_no_equilibrium():
    assert "equilibrium" not in negenv.evaluate("linear", 2, opponents="linear", rounds=2).to_dict()
