from pathlib import Path

import pytest

import negenv
from negenv import NegenvError
from tests.support import make_zero_sum_scenario


def test_strategy_file_works_as_agent_and_as_opponent():
    Path("firm.yaml").write_text("schedule: constant\nparameters: {level: 0.7}\ngenerator: uniform\n")
    options = {"scenario": make_zero_sum_scenario(), "private_deadline_chance": 0, "rounds": 8}
    assert negenv.negotiate("firm.yaml", "boulware", **options).payoffs[0] >= 0.7 - 1e-6
    assert negenv.negotiate("boulware", "firm.yaml", **options).payoffs[1] >= 0.7 - 1e-6


def test_opponent_ranges_apply_only_if_varied():
    Path("firm.yaml").write_text(
        "schedule: constant\nparameters: {level: 0.7}\nas_opponent: {level: [0.5, 0.9]}"
    )
    assert negenv.load_agent("firm.yaml").bounds["level"] == (0.7, 0.7)
    assert negenv.load_agent("firm.yaml", varied=True).bounds["level"] == (0.5, 0.9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("schedule: polynomal", "Did you mean 'polynomial'"),
        ("schedule: constant\nmodels: [frequency]", "no component reads the opponent model"),
        ("schedule: constant\nas_opponent: {levl: 1}", "Did you mean 'level'"),
        ("rule: next", "schedule: this is required"),
    ],
)
def test_invalid_strategy_file_error_names_file_and_cause(text, message):
    Path("bad.yaml").write_text(text)
    with pytest.raises(NegenvError, match=f"bad.yaml: .*{message}"):
        negenv.load_agent("bad.yaml")
