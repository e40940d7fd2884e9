"""Training tiny runs in this process, and reading run directories."""

import json
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import negenv

# An eager step costs about the same for 128 envs as for one, so rollouts are wide and short.
TINY_OVERRIDES = [
    *("steps=2048", "num_envs=128", "compile=false", "env.rounds=[2, 8]", "ppo.n_steps=4"),
    *("evaluation.every=1024", "evaluation.episodes=8"),
]
# One scenario, one opponent and no baselines, for tests in which those do not matter.
SIMPLE_TASK_OVERRIDES = (
    "env.scenario=price_only",
    "env.variants=0",
    "env.opponents=linear",
    "evaluation.baselines=[]",
)
# One of each kind of plugin in tests/plugins.py.
PLUGIN_OVERRIDES = (
    *SIMPLE_TASK_OVERRIDES,
    "env.observation=[default, history, pressure]",
    "env.history_length=4",
    "env.reward=quick_agreement",
    "env.opponents=[linear, 'python:TargetBoulware']",
    "network.kind=PooledHistory",
    "network.options={width: 5}",
)


def train_tiny_run(output_directory, *overrides, resume=False):
    return negenv.train("quickstart", output_directory, [*TINY_OVERRIDES, *overrides], resume, progress=False)


def build_set_arguments(*overrides):
    """Return the command-line arguments for the same run as `train`."""
    return [argument for override in (*TINY_OVERRIDES, *overrides) for argument in ("--set", override)]


def read_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def read_last_weights(run_directory):
    return Path(run_directory, "last/policy.safetensors").read_bytes()


def read_metadata(run_directory):
    return json.loads(Path(run_directory, "run.json").read_text())


def read_recipe(run_directory):
    return negenv.load_agent(Path(run_directory, "last")).provenance.recipe


def read_events(run_directory):
    return EventAccumulator(str(Path(run_directory, "tensorboard"))).Reload()


def read_scalars(run_directory, tag="eval/utility"):
    """Return the (step, value) pairs of a TensorBoard scalar."""
    return [(event.step, event.value) for event in read_events(run_directory).Scalars(tag)]


def read_evaluation_steps(run_directory):
    return [step for step, _ in read_scalars(run_directory)]
