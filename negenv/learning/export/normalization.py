"""Observation normalisation with frozen statistics, which can be folded into a network's first layer."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import wrappers
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecNormalize

from negenv.agents.networks import LstmActor, MlpActor, SharedValueScorer
from negenv.errors import NegenvError


class Normalization(NamedTuple):
    """`mean` and `std` are float64 [features]."""

    mean: NDArray[np.float64]
    std: NDArray[np.float64]

    def normalize(self, observations: NDArray[Any]) -> NDArray[np.float32]:
        return ((observations - self.mean) / self.std).astype(np.float32)

    def fold_into(self, network: MlpActor) -> MlpActor:
        """Return a network that computes `network(normalize(observation))`."""
        if isinstance(network, SharedValueScorer) or network.encoder is not None:
            raise NegenvError(
                "observation normalisation cannot be saved in a per_value network or a plugin's"
            )
        layer = "input" if isinstance(network, LstmActor) else "0"
        weight = network.weights[f"{layer}.weight"].double() / torch.from_numpy(self.std)
        bias = network.weights[f"{layer}.bias"].double() - weight @ torch.from_numpy(self.mean)
        folded = {f"{layer}.weight": weight.float(), f"{layer}.bias": bias.float()}
        return replace(network, weights={**network.weights, **folded})


def find_normalization(envs: Iterable[Any]) -> Normalization | None:
    """Read the first normalising wrapper in `envs`. Raise `NegenvError` if it cannot be saved exactly."""
    for env in envs:
        if isinstance(env, VecNormalize) and env.norm_obs:
            normalization = _read_frozen_statistics(env, "training", env.training)
            max_magnitude = ((1 + abs(normalization.mean)) / normalization.std).max()
            if max_magnitude > env.clip_obs:
                raise NegenvError(
                    f"VecNormalize clips observations at clip_obs={env.clip_obs}, and a saved policy cannot "
                    "clip. Train with clip_obs=float('inf') or norm_obs=False"
                )
            return normalization
        if isinstance(env, wrappers.NormalizeObservation | wrappers.vector.NormalizeObservation):
            return _read_frozen_statistics(env, "update_running_mean", env.update_running_mean)
    return None


def _read_frozen_statistics(wrapper: Any, update_attribute: str, is_updating: bool) -> Normalization:
    if is_updating:
        raise NegenvError(
            f"{type(wrapper).__name__} is still updating its observation statistics, and a saved policy "
            f"receives unnormalised observations. Set the wrapper's `{update_attribute}` to False to save "
            "the statistics with the policy"
        )
    return read_statistics(wrapper)


def read_statistics(wrapper: Any) -> Normalization:
    """Return a copy of the current statistics of a normalising wrapper."""
    mean = np.array(wrapper.obs_rms.mean, dtype=np.float64)
    std = np.sqrt(np.array(wrapper.obs_rms.var, dtype=np.float64) + wrapper.epsilon)
    return Normalization(mean, std)
