"""A tiny project whose config names a scenario, a pool, a strategy with a table and a policy."""

import json
from pathlib import Path

import pytest

import negenv
from negenv.agents.policy import Policy
from negenv.agents.policy_files import save_policy
from negenv.spaces.actions.target import ConcessionCodec
from tests.learning.runs import read_files

PROJECT_FILES = {
    "config.yaml": """
steps: 48
num_envs: 4
compile: false
env: {scenario: data/scenario.yaml, rounds: 2, opponents: pool.yaml, variants: 2}
network: {layers: [4]}
ppo: {n_steps: 4, n_epochs: 1, learning_rate: 0.1}
self_play: {share: 0.25}
evaluation: {every: 16, episodes: 4, baselines: []}
""",
    "data/scenario.yaml": """
issues: {Price: {range: [100, 500]}}
parties:
  buyer:
    reservation: {between: [0.1, 0.3]}
    preferences: {Price: {weight: 1, best: 100, worst: 500}}
  seller:
    discount: 0.9
    preferences: {Price: {weight: 1, best: 500, worst: 100}}
""",
    "pool.yaml": "opponents: [{agent: firm.yaml, weight: 2}, tabular.yaml, frozen]\n",
    "firm.yaml": "schedule: polynomial\nparameters: {exponent: 3}\n",
    "tabular.yaml": "schedule: q_learning\ntable: table.json\n",
    "table.json": json.dumps({"values": [[0.5, 0, 0, 0]] * 75}),
}


def create_project(directory):
    for name, text in PROJECT_FILES.items():
        Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
        Path(directory, name).write_text(text)
    save_constant_policy(Path(directory, "frozen"), 0.0)


def save_constant_policy(directory, output):
    save_policy(Policy.constant(ConcessionCodec(), [output] * 4), directory)


def train_project(*overrides, config="config.yaml", output_directory="run", resume=True):
    return negenv.train(config, output_directory, overrides, resume, progress=False)


def replace_text(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def assert_rejected_without_writing(message, function, *args, **kwargs):
    original_files = read_files(".")
    with pytest.raises(negenv.NegenvError, match=message):
        function(*args, **kwargs)
    assert read_files(".") == original_files
