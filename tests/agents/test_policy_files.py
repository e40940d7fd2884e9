import json
import pickle
from pathlib import Path

import pytest
import torch

import negenv
from negenv import NegenvError
from negenv.agents.policy import Policy
from negenv.agents.policy_files import save_policy
from negenv.spaces.actions.target import ConcessionCodec

LINEAR_CONCESSION_ACTION = [0, 0, 0, 0.5]
LINEAR_CONCESSION_POLICY = Policy.constant(ConcessionCodec(), LINEAR_CONCESSION_ACTION)


def test_loading_neither_unpickles_nor_reseeds(monkeypatch):
    save_policy(LINEAR_CONCESSION_POLICY, Path("policy"))
    rng_state = torch.get_rng_state()
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    observation = torch.zeros(LINEAR_CONCESSION_POLICY.codec.feature_count)
    assert negenv.load_agent("policy").predict(observation).tolist() == LINEAR_CONCESSION_ACTION
    assert torch.equal(torch.get_rng_state(), rng_state)


def test_saved_policy_works_as_opponent():
    save_policy(LINEAR_CONCESSION_POLICY, Path("policy"))
    options = {"scenario": "cloud_vm", "private_deadline_chance": 0, "rounds": (10, 12)}
    results = negenv.evaluate("boulware", 20, opponents=["policy", "hardliner"], **options)
    assert [row["deal_rate"] for row in results.by_opponent] == [1, 0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 99}, "format 99"),
        ({"observation": ["time"]}, "other observations"),
        ({"senses": ["markt"]}, "senses.0: .*Did you mean 'market'"),
        ({"action": "tactic"}, "other actions"),
        ({"network": "recurrent"}, "do not fit"),
    ],
)
def test_incompatible_metadata_is_rejected(changes, message):
    save_policy(LINEAR_CONCESSION_POLICY, Path("policy"))
    metadata_path = Path("policy/policy.json")
    metadata_path.write_text(json.dumps(json.loads(metadata_path.read_text()) | changes))
    with pytest.raises(NegenvError, match=message):
        negenv.load_agent("policy")


def test_truncated_weights_are_rejected():
    save_policy(LINEAR_CONCESSION_POLICY, Path("policy"))
    weights_path = Path("policy/policy.safetensors")
    weights_path.write_bytes(weights_path.read_bytes()[:-9])
    with pytest.raises(NegenvError, match=r"policy\.safetensors: the weights are damaged"):
        negenv.load_agent("policy")


def test_non_finite_weights_are_rejected():
    save_policy(Policy.constant(ConcessionCodec(), [0, 0, 0, float("nan")]), Path("policy"))
    with pytest.raises(NegenvError, match=r"'0\.bias' contain NaN or infinity"):
        negenv.load_agent("policy")


def test_offer_policy_is_rejected_on_a_larger_outcome_space():
    codec = negenv.BatchedEnv(action="offer", compile=False).codec
    with pytest.raises(NegenvError, match="only scenarios no larger than"):
        negenv.evaluate(Policy.constant(codec, [0] * codec.output_count), scenario="cloud_vm")
