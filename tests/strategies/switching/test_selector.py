"""A selector plays the candidate with the highest prediction, and may remember earlier meetings."""

from pathlib import Path

import numpy as np
import pytest

import negenv
from negenv import NegenvError
from tests.support import make_zero_sum_scenario

OPTIONS = {"rounds": 6, "private_deadline_chance": 0, "discounts": 1}


def write_selector(terms, **coefficients):
    candidates = [{"strategy": name, "coefficients": values} for name, values in coefficients.items()]
    Path("mine.yaml").write_text(str({"terms": terms, "candidates": candidates}))
    return "mine.yaml"


def test_candidate_with_the_highest_prediction_plays():
    path = write_selector(["intercept", "reservation * moves_first"], boulware=[0.1, 0], conceder=[0, 1])
    results = negenv.evaluate([path, "boulware", "conceder"], 64, opponents="linear", **OPTIONS)
    conditions = results.sample_source.evaluator_spec.create_evaluator().initial_conditions
    is_conceder = conditions["moves_first"] & (conditions["reservations"][:, 0] > 0.1)
    assert 0 < is_conceder.sum() < 32
    expected = np.where(is_conceder, results.scores["conceder"].utility, results.scores["boulware"].utility)
    np.testing.assert_allclose(results.scores[path].utility, expected, atol=1e-6)


@pytest.mark.parametrize("batch_size", [64, 4096])
def test_series_remembers_its_own_meetings_with_each_opponent(batch_size):
    """It concedes while fewer than 40% of the earlier meetings ended in agreement."""
    path = write_selector(
        ["intercept", "has_met", "past_agreement_rate"], hardliner=[0, 0, 1], conceder=[-1, 1.4, 0]
    )
    scenario = make_zero_sum_scenario(reservations=(0, 0))
    opponents = [{"agent": "boulware", "parameters": {"floor": 0.5}}, "conceder"]
    options = {"opponents": opponents, "scenario": scenario, "seat": "second", **OPTIONS}
    results = negenv.evaluate(path, 8, meetings=4, batch_size=batch_size, **options)
    assert results.scores[path].deal_rate.tolist() == [[0, 1, 0, 1] * 2, [1] * 8]
    assert results.settings["resolved_suite"]["meetings"] == 4
    assert negenv.evaluate(path, 8, **options).scores[path].deal_rate[0].sum() == 0


@pytest.mark.parametrize(
    ("terms", "message"),
    [(["time"], "terms: unknown feature 'time'"), (["intercept", "discount"], "expected 2 coefficients")],
)
def test_invalid_file_names_the_cause(terms, message):
    with pytest.raises(NegenvError, match=message):
        negenv.load_agent(write_selector(terms, linear=[1]))


def test_meetings_must_be_positive():
    with pytest.raises(NegenvError, match="meetings: should be greater than or equal to 1"):
        negenv.evaluate("linear", meetings=0)
