"""The counterpart that a file with one party gets."""

from pathlib import Path

import numpy as np
import pytest

import negenv
from tests.advice.contracts import STORAGE_SCENARIO


@pytest.fixture
def scenario():
    Path("mine.yaml").write_text(STORAGE_SCENARIO, "utf-8")
    return negenv.load_scenario("mine.yaml")


def test_typical_counterpart_opposes_the_party(scenario):
    best = {"Price": 1.0, "Term": 12, "Uptime": 99.99, "Payment": "net 60"}
    worst = {"Price": 3.0, "Term": 36, "Uptime": 99.5, "Payment": "upfront"}
    assert scenario.roles == ("buyer", "counterpart")
    assert [*scenario.utilities(best), *scenario.utilities(worst)] == pytest.approx([1, 0, 0, 1])
    assert scenario.nash() is not None


def test_variants_differ_only_in_the_counterpart(scenario):
    rng = np.random.default_rng(0)
    variants = [scenario.sample_variant(rng) for _ in range(10)]
    assert all(variant.profiles[0] == scenario.profiles[0] for variant in variants)
    assert len({variant.reservations[1] for variant in variants}) == 10


def test_environment_samples_counterparts(scenario):
    env = negenv.BatchedEnv(
        16, compile=False, scenario="mine.yaml", role="buyer", variants=8, opponents="linear"
    )
    env.reset(seed=0)
    assert len({env.get_scenario(index).reservations[1] for index in range(16)}) > 3
