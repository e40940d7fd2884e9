"""How often each member of a set is sampled."""

import json
from collections import Counter
from pathlib import Path

import pytest

import negenv

PARTY_COUNTS = {"small": 2, "large": 4, "other": 2}
"""The domains have 1, 6 and 1 pairs of profiles."""


def write_set(*weights):
    for name, party_count in PARTY_COUNTS.items():
        parties = {
            f"p{index}": {"preferences": {"x": {"weight": 1, "best": 1, "worst": 0}}}
            for index in range(party_count)
        }
        Path(f"{name}.yaml").write_text(json.dumps({"issues": {"x": {"range": [0, 1]}}, "parties": parties}))
    entries = [{"path": f"{name}.yaml"} for name in PARTY_COUNTS]
    for entry, weight in zip(entries, weights, strict=False):
        entry["weight"] = weight
    Path("set.yaml").write_text(json.dumps({"scenarios": entries}))


def measure_frequencies(**options):
    env = negenv.BatchedEnv(
        20_000, scenario="set.yaml", profiles="all", split="all", opponents="linear", seat="first", **options
    )
    env.reset(seed=0)
    counts = Counter(
        env.scenarios[index].name.split()[0].rstrip(":")
        for index in env.episode.scenario_index.long().tolist()
    )
    return [counts[name] / env.num_envs for name in PARTY_COUNTS]


@pytest.mark.parametrize(
    ("file_weights", "option", "expected"),
    [
        ((), None, [1 / 8, 6 / 8, 1 / 8]),
        ((), "equal", [1 / 3] * 3),
        ((), {"small": 3, "other.yaml": 6}, [0.3, 0.1, 0.6]),
        ((5, 3, 2), None, [0.5, 0.3, 0.2]),
        ((5, 3, 2), {"large": 13}, [0.25, 0.65, 0.1]),
        ((5, 3, 2), "equal", [1 / 3] * 3),
    ],
)
def test_members_are_sampled_in_proportion_to_their_weights(file_weights, option, expected):
    write_set(*file_weights)
    assert measure_frequencies(scenario_weights=option) == pytest.approx(expected, abs=0.012)


def test_weights_apply_to_a_list_with_variants():
    results = negenv.evaluate(
        "linear",
        1000,
        opponents="linear",
        rounds=2,
        scenario=["cloud_vm", "dsl"],
        variants=6,
        scenario_weights={"dsl": 4},
    )
    assert [row["episodes"] / 1000 for row in results.by("scenario")] == pytest.approx([0.2, 0.8], abs=0.06)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenario_weights": "equal"}, "not to random scenarios"),
        ({"scenario": "dsl", "scenario_weights": "equal"}, "not to a single one"),
        ({"scenario": ["dsl", "cloud_vm"], "scenario_weights": {"dls": 1}}, "unknown member 'dls'"),
        (
            {"scenario": ["dsl", "cloud_vm"], "scenario_weights": {"dsl": 0}},
            "should be a positive number, not 0",
        ),
        ({"scenario": ["dsl", "cloud_vm"], "scenario_weights": [1, 2]}, "a weight for each member's name"),
    ],
)
def test_invalid_weights_are_rejected(options, message):
    with pytest.raises(negenv.NegenvError, match=f"scenario_weights: .*{message}"):
        negenv.BatchedEnv(**options)
