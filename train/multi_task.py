"""Train one policy on several environments at once. shipped.py rebuilds `generalist` with this.

Scenarios in one batch are padded to a common form, so a few nonlinear ones would slow all the others. Here
each task is a batch of its own, and PPO sees their concatenation.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any, NamedTuple, cast

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from torch import Tensor

from negenv.agents.policy import Policy
from negenv.agents.provenance import Provenance
from negenv.compiler.settings import should_compile
from negenv.config.env import EnvConfig
from negenv.envs.adapters.sb3 import NegotiationVecEnv
from negenv.envs.base import BaseBatchedEnv
from negenv.envs.batched import BatchedEnv
from negenv.learning.algorithms.factory import create_model
from negenv.learning.algorithms.fine_tuning import copy_actor_weights
from negenv.learning.callbacks.rollout import RolloutCallback
from negenv.learning.config import TrainingConfig
from negenv.learning.config.loading import load_config
from negenv.learning.export.actor_extraction import extract_network
from negenv.learning.training import train_model
from negenv.spaces.observations.features import PRIVILEGED_FEATURE_COUNT
from negenv.utils.device import resolve_device

TASKS: dict[str, dict[str, Any]] = {
    "random": {"opponents": ["default", "robust"], "rounds": [3, 100]},
    "firm": {"scenario": "generated_domains", "variants": 4096, "opponents": "wide", "rounds": [10, 120]},
    "cloud": {"scenario": ["cloud_vm", "cloud_sla", "timeslot"], "variants": 900},
    "contracts": {
        "scenario": "generated_contracts",
        "variants": 4096,
        "rounds": [3, 40],
        "round_distribution": "log_uniform",
    },
}
"""Each task's environment options."""


class Phase(NamedTuple):
    """A training run, which starts from the actor of the phase before."""

    env_fractions: dict[str, float]  # by task
    overrides: list[str]  # of the config `generalist`, whose `env` the tasks replace


_COMMON_OVERRIDES = ["network.layers=[128, 128]", "ppo.n_epochs=1"]
PHASES = [
    Phase(
        {"random": 1 / 2, "firm": 1 / 8, "cloud": 1 / 4, "contracts": 1 / 8},
        ["steps=200e6", "num_envs=4096", "ppo.learning_rate=[1.5e-3, 2e-5]"],
    ),
    # The other tasks cost payoff on random scenarios, and this phase recovers part of it.
    Phase(
        {"random": 3 / 4, "firm": 1 / 16, "cloud": 1 / 8, "contracts": 1 / 16},
        [
            *("steps=48e6", "num_envs=8192", "ppo.n_steps=32", "ppo.learning_rate=[6e-4, 1e-5]"),
            *("ppo.ent_coef=0", "network.log_std_init=-1.4", "network.log_std_final=-2.5"),
        ],
    ),
]
_REPORT_COUNT = 20


class ConcatenatedEnv:
    """The part of `BatchedEnv` that PPO uses, for `envs` with equal spaces.

    The critic's one-hot encoding covers the opponents of all environments, so it also identifies the task.
    """

    ends_by_truncation = False
    has_offers_in_info = False
    has_hosted_opponents = False

    def __init__(self, envs: Sequence[BatchedEnv]) -> None:
        self.envs = envs
        self.sizes = [env.num_envs for env in envs]
        self.num_envs = sum(self.sizes)
        self.all_envs_mask = torch.cat([env.all_envs_mask for env in envs])
        first_env = envs[0]
        self.codec = first_env.codec
        self.device = first_env.device
        self.compiled = first_env.compiled
        self.observation_layout = first_env.observation_layout
        self.single_action_space = first_env.single_action_space
        self.single_observation_space = first_env.single_observation_space
        self._one_hot_offsets = list(accumulate((len(env.opponent_names) for env in envs), initial=0))
        self.privileged_size = PRIVILEGED_FEATURE_COUNT + self._one_hot_offsets[-1]

    def set_rng_keys(self, keys: Tensor) -> None:
        for env, env_keys in zip(self.envs, keys.split(self.sizes, dim=1), strict=True):
            env.set_rng_keys(env_keys.contiguous())

    def reset_all_envs(self, options: None = None) -> Tensor:
        return self._concatenate([env.reset_all_envs() for env in self.envs])

    def step_with_autoreset(
        self, action: Tensor, autoreset_mask: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, dict[str, Tensor]]:
        inputs = zip(self.envs, action.split(self.sizes), autoreset_mask.split(self.sizes), strict=True)
        steps = [env.step_with_autoreset(env_action, mask) for env, env_action, mask in inputs]
        observations, rewards, terminated, _ = zip(*steps, strict=True)
        # PPO reads terminal observations only after a truncation.
        info = {"terminal_observation": torch.empty(0)}
        return self._concatenate(observations), torch.cat(rewards), torch.cat(terminated), info

    def _concatenate(self, observations: Sequence[Tensor]) -> Tensor:
        common_size = self.codec.feature_count + PRIVILEGED_FEATURE_COUNT
        result = observations[0].new_zeros(self.num_envs, self.codec.feature_count + self.privileged_size)
        for rows, observation, offset in zip(
            result.split(self.sizes), observations, self._one_hot_offsets, strict=False
        ):
            rows[:, :common_size] = observation[:, :common_size]
            rows[:, common_size + offset : observation.shape[1] + offset] = observation[:, common_size:]
        return result


class PayoffReporter(RolloutCallback):
    """Prints each task's mean payoff, with exploration noise, at regular intervals."""

    def __init__(self, task_sizes: Mapping[str, int], total_steps: int) -> None:
        super().__init__()
        self._task_sizes = task_sizes
        self._interval = total_steps / _REPORT_COUNT
        self._reported_steps = 0
        self._sums: Any = 0  # [2, B] rewards and episode counts

    def _on_step(self) -> bool:
        self._sums = self._sums + torch.stack([self.locals["rewards"], self.locals["dones"]])
        return True

    def _on_rollout_end(self) -> None:
        if self.num_timesteps - self._reported_steps < self._interval:
            return
        task_sums = self._sums.split(list(self._task_sizes.values()), dim=1)
        payoffs = (
            f"{name} {rewards.sum() / episode_counts.sum():.4f}"
            for name, (rewards, episode_counts) in zip(self._task_sizes, task_sums, strict=True)
        )
        print(f"{self.num_timesteps:,} steps:", ", ".join(payoffs), flush=True)
        self._reported_steps = self.num_timesteps
        self._sums = 0


def create_env(config: TrainingConfig, env_fractions: Mapping[str, float]) -> ConcatenatedEnv:
    device = resolve_device(config.device)
    envs = []
    for name, fraction in env_fractions.items():
        env_config = EnvConfig.parse(TASKS[name]).resolve()._replace(use_asymmetric_critic=True)
        num_envs = max(1, round(fraction * config.num_envs))
        is_compiled = should_compile(config.compile, device)
        envs.append(BatchedEnv.from_config(env_config, num_envs, device, is_compiled))
    return ConcatenatedEnv(envs)


def export_policy(model: BaseAlgorithm, env: ConcatenatedEnv, config: TrainingConfig) -> Policy:
    """Return the actor, with the scenarios and opponents of all tasks as its provenance."""
    provenances = (
        Provenance.from_training(task.opponent_entries, task.scenarios, name=config.name, seed=config.seed)
        for task in env.envs
    )
    network = extract_network(model.policy, env.observation_layout)
    return Policy(env.codec, network, provenance=reduce(Provenance.with_parent, provenances))


def train_phase(
    config: TrainingConfig, env_fractions: Mapping[str, float], initial_policy: Policy | None
) -> Policy:
    env = create_env(config, env_fractions)
    model = create_model(config, NegotiationVecEnv(cast(BaseBatchedEnv[Any], env)), env.device)
    if initial_policy is not None:
        copy_actor_weights(initial_policy, model)
    reporter = PayoffReporter(dict(zip(env_fractions, env.sizes, strict=True)), config.steps)
    train_model(model, config, [reporter])
    return export_policy(model, env, config)


def train_generalist(overrides: Sequence[str] = ()) -> Policy:
    """Run all `PHASES`. `overrides` apply to each, after its own."""
    policy = None
    for index, phase in enumerate(PHASES):
        config = load_config("generalist", [*_COMMON_OVERRIDES, *phase.overrides, *overrides])
        config = config.model_copy(update={"seed": config.seed + index})  # so that its episodes are new
        policy = train_phase(config, phase.env_fractions, policy)
    assert policy is not None
    return policy
