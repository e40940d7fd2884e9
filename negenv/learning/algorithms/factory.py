"""Building the Stable-Baselines3 model that a config describes."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import torch
from stable_baselines3 import A2C, DQN, SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.utils import LinearSchedule

from negenv.envs.adapters.sb3 import NegotiationVecEnv
from negenv.envs.base import BaseBatchedEnv
from negenv.errors import require_extra
from negenv.learning.actor_critics import (
    ACTION_LAYER_GAIN,
    InformedCriticPolicy,
    PerThreadPolicy,
    PerValuePolicy,
    PluginExtractor,
)
from negenv.learning.algorithms.ppo import TensorPPO
from negenv.learning.config import TrainingConfig
from negenv.learning.distributed import DistributedContext
from negenv.learning.export.actor_extraction import ACTIVATIONS
from negenv.spaces.actions.market import MarketCodec
from negenv.spaces.actions.offer import OfferCodec

_CORE_ALGORITHMS = {"ppo": TensorPPO, "a2c": A2C, "sac": SAC, "td3": TD3, "dqn": DQN}


def import_algorithm(name: str) -> Any:
    """Return the algorithm's class. Raise `NegenvError` if it needs sb3-contrib, and that is missing."""
    if name in _CORE_ALGORITHMS:
        return _CORE_ALGORITHMS[name]
    with require_extra("sb3-contrib"):
        from sb3_contrib import MaskablePPO, RecurrentPPO
    return MaskablePPO if name == "maskable_ppo" else RecurrentPPO


def create_model(config: TrainingConfig, env: NegotiationVecEnv, device: torch.device) -> BaseAlgorithm:
    """Return an untrained model for `env`, whose weights depend only on `config`."""
    kwargs = config.hyperparameters.model_dump()
    kwargs["learning_rate"] = LinearSchedule(*config.hyperparameters.learning_rate, end_fraction=1.0)
    if config.is_ppo_variant:
        kwargs["batch_size"] = config.minibatch_size
    if config.algorithm == "td3":
        del kwargs["noise"], kwargs["actor_decay"]  # SB3 has no arguments with these names.
        noise_std = np.full(env.batched_env.codec.output_count, config.td3.noise)
        kwargs["action_noise"] = NormalActionNoise(np.zeros_like(noise_std), noise_std)

    policy, policy_kwargs = _select_policy(config, env.batched_env)
    algorithm_class = import_algorithm(config.algorithm)
    model = algorithm_class(
        policy, env, policy_kwargs=policy_kwargs, seed=config.seed, device=device, **kwargs
    )
    if config.network.is_plugin and config.is_on_policy:
        model.policy.action_net.apply(partial(model.policy.init_weights, gain=ACTION_LAYER_GAIN))
    if config.algorithm == "td3":
        model.actor.optimizer.param_groups[0]["weight_decay"] = config.td3.actor_decay
    return model


def distribute_model(model: BaseAlgorithm, config: TrainingConfig, distributed: DistributedContext) -> None:
    """Give each process the main process's weights, and an equal part of each minibatch."""
    if not isinstance(model, TensorPPO):
        return
    model.distributed = distributed
    model.batch_size = config.minibatch_size // distributed.world_size
    state_dict = distributed.run_on_main(
        lambda: {name: tensor.cpu() for name, tensor in model.policy.state_dict().items()}
    )
    model.policy.load_state_dict(state_dict)


def _select_policy(config: TrainingConfig, batched_env: BaseBatchedEnv[Any]) -> tuple[Any, dict[str, Any]]:
    """Return SB3's `policy` and `policy_kwargs`. Checkpoints pickle both, so the latter has plain values."""
    network = config.network
    kwargs: dict[str, Any] = {
        "net_arch": list(network.layers),
        "activation_fn": ACTIVATIONS[network.activation],
    }
    if config.is_on_policy and not batched_env.codec.nvec:
        kwargs["log_std_init"] = network.log_std_init
    if network.is_plugin:
        layout = batched_env.codec.observation_layout
        kwargs["features_extractor_class"] = PluginExtractor
        kwargs["features_extractor_kwargs"] = {
            "name": network.kind,
            "options": network.options,
            **asdict(layout),
        }
        if config.is_on_policy:
            kwargs["ortho_init"] = False  # It would overwrite the plugin's own initialization.
    if config.algorithm == "recurrent_ppo":
        return "MlpLstmPolicy", {**kwargs, "lstm_hidden_size": network.lstm_size}
    if network.kind == "per_value" and isinstance(batched_env.codec, OfferCodec):
        return PerValuePolicy, {
            **kwargs,
            "layout": tuple(batched_env.codec.outcome_space),
            "secrets": batched_env.privileged_size,
        }
    if network.kind == "per_thread" and isinstance(batched_env.codec, MarketCodec):
        thread_count = batched_env.codec.thread_count
        return PerThreadPolicy, {
            **kwargs,
            "thread_count": thread_count,
            "secrets": batched_env.privileged_size,
        }
    if batched_env.privileged_size:
        return InformedCriticPolicy, {**kwargs, "secrets": batched_env.privileged_size}
    return "MlpPolicy", kwargs
