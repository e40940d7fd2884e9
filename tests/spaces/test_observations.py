import math
import re

import pytest
import torch

import negenv
from negenv.spaces.observations.base import FeatureGroup
from negenv.spaces.observations.features import BASE_FEATURE_NAMES, BaseFeatures
from negenv.spaces.observations.registry import FEATURE_GROUPS
from tests.support import REPOSITORY_ROOT, make_discrete_scenario


def read_documented_features(heading):
    """Return (index, stored name) for each table row under `heading`."""
    page = (REPOSITORY_ROOT / "docs" / "environments.md").read_text("utf-8")
    section = page.partition(f"### {heading}\n")[2].partition("\n#")[0]
    return [
        (int(index), name) for index, name in re.findall(r"^\| \+?(\d+) \| `(\w+)` \|", section, re.MULTILINE)
    ]


def make_env(**options):
    return negenv.BatchedEnv(1, compile=False, **{"opponents": "hardliner", **options})


def test_documented_base_features_match_the_code():
    assert len(BaseFeatures._fields) == len(BASE_FEATURE_NAMES)
    assert read_documented_features("Base features") == list(enumerate(BASE_FEATURE_NAMES))


@pytest.mark.parametrize("name", sorted(FEATURE_GROUPS.keys() - FEATURE_GROUPS.definitions.keys()))
def test_documented_group_features_match_the_code(name):
    assert read_documented_features(f"The `{name}` group") == list(
        enumerate(FEATURE_GROUPS[name].feature_names)
    )


@pytest.mark.parametrize("name", sorted(FEATURE_GROUPS.keys() - FEATURE_GROUPS.definitions.keys()))
def test_group_computes_one_tensor_for_each_name_where_it_is_not_enabled(name):
    env = make_env(scenario="price_only")
    env.reset(seed=0)
    group = FEATURE_GROUPS[name]
    features = group.compute_features(env.episode.state.get_view(0))
    assert [feature.shape for feature in features] == [(1,)] * len(group.feature_names)


def test_base_features_equal_their_documented_formulas():
    # The opponent always offers index 0 of both issues, whose utility to the agent is 0.2 + 0.1.
    scenario = make_discrete_scenario([[0.2, 0.4, 0.6], [0.1, 0.4]], [[0.7, 0.3, 0], [0.3, 0]], (0.25, 0))
    options = {"role": 0, "seat": "second", "rounds": 10, "deadlines": (5, 10), "discounts": (0.9, 1)}
    env = make_env(scenario=scenario, action="offer", **options)
    env.reset(seed=0)
    observation, *_ = env.step([[0, 2, 0]])  # an offer with utility 0.6 + 0.1
    features = dict(zip(BASE_FEATURE_NAMES, ((observation[0] + 1) / 2).tolist(), strict=False))
    received_names = "offered offered_before offered_first offered_best offered_mean offered_recently"
    expected = {
        **{"time": 1 / 4, "urgency": 1 / 2, "last_turn": 0, "moves_first": 0, "length": 0.5},
        **{"own_deadline": 0.5, "reservation": 0.25, "discount": 0.9, "best": 1, "size": math.log(6) / 20},
        **{"target": 0.7, "asked": 0.7, "has_offer": 1, "tolerable": 1},
        **dict.fromkeys(received_names.split(), 0.3),
        **{"trend": 0.5, "gap": 0.9, "repeated": 1, "unmoved": 1, "granted": 0.5, "fallback": 0.3},
        **{"offered_lately": 0.3, "unrest": 0, "standstill": 1, "reciprocity": 0.5},
        **{"endgame": 0.5, "last_offer": 0},
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "expected_groups"),
    [
        ({}, ()),
        ({"protocol": "burst"}, ()),
        ({"protocol": "confirm", "observe_market": True}, ("protocol", "market")),
        ({"intermediary": "buy_first", "observe_market": True}, ("market", "mandate")),
    ],
)
def test_options_enable_groups_in_the_stored_order(options, expected_groups):
    assert make_env(scenario="price_only", **options).codec.extensions.feature_groups == expected_groups


def test_registered_group_is_appended_where_its_condition_holds(monkeypatch):
    group = FeatureGroup(
        name="constant",
        feature_names=("quarter",),
        compute_features=lambda view: [torch.full_like(view.time, 0.25)],
        is_enabled=lambda context: context.protocol.name == "burst",
    )
    monkeypatch.setitem(FEATURE_GROUPS, group.name, group)
    assert make_env(scenario="price_only").reset(seed=0).shape == (1, 36)
    assert make_env(scenario="price_only", protocol="burst").reset(seed=0)[0, 36:].tolist() == [-0.5]
