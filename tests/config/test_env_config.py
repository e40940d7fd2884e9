from pathlib import Path

import pytest

from negenv import NegenvError
from negenv.config.env import EnvConfig, resolve_relative_paths
from negenv.kernel.protocols.registry import PROTOCOLS

FORMAT_1_KEYS = (
    "protocol rounds role seat reservations discounts deadlines private_deadline_chance breakdown clock "
    "scenario profiles encoding issues values split split_seed variants opponents vary_opponents action "
    "reward reward_mix observe_market intermediary"
)


def test_dumped_keys_are_flat_and_in_the_stored_order():
    keys = FORMAT_1_KEYS.split()
    assert [key for key in EnvConfig().model_dump(mode="json") if key in keys] == keys


def test_protocol_is_accepted_once_it_is_registered(monkeypatch):
    with pytest.raises(NegenvError, match="protocol: unknown value 'custom'"):
        EnvConfig.parse({"protocol": "custom"})
    monkeypatch.setitem(PROTOCOLS, "custom", PROTOCOLS["confirm"])
    assert EnvConfig.parse({"protocol": "custom"}).protocol == "custom"


def test_pool_weight_multiplies_member_weights_and_paths_are_relative_to_the_pool():
    Path("pools").mkdir()
    Path("pools/firm.yaml").write_text("schedule: constant")
    Path("pools/pool.yaml").write_text("opponents: [{agent: linear, weight: 3}, firm.yaml]")
    config = EnvConfig.parse({"opponents": [{"agent": "pools/pool.yaml", "weight": 2}, "conceder"]})
    weights = {entry.name: entry.weight for entry in config.resolve().opponents}
    assert weights == {"linear": 6, "firm.yaml": 2, "conceder": 1}


def test_only_existing_paths_under_path_keys_are_resolved(tmp_path):
    for name in ("firm.yaml", "linear"):
        (tmp_path / name).touch()
    resolved_path = str((tmp_path / "firm.yaml").resolve())
    document = {
        "description": "firm.yaml",
        "env": {"opponents": ["linear", "absent.yaml", {"agent": "firm.yaml", "name": "firm.yaml"}]},
        "tuned": {"buyer": "firm.yaml"},
    }
    assert resolve_relative_paths(document, tmp_path) == {
        "description": "firm.yaml",
        "env": {"opponents": ["linear", "absent.yaml", {"agent": resolved_path, "name": "firm.yaml"}]},
        "tuned": {"buyer": resolved_path},
    }
