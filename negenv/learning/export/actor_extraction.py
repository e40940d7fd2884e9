"""Converts the actor of a Stable-Baselines3 policy to a network that the policy file format can store."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from negenv.agents.networks import Activation, LstmActor, MlpActor, SharedThreadActor, SharedValueScorer
from negenv.agents.plugin_networks import ENCODER_PREFIX, FrozenEncoder
from negenv.errors import NegenvError
from negenv.learning.actor_critics import PerThreadPolicy, PerValuePolicy, PluginExtractor
from negenv.spaces.observations.layout import ObservationLayout

ACTIVATIONS: dict[Activation, type[nn.Module]] = {"tanh": nn.Tanh, "relu": nn.ReLU}


def extract_network(sb3_policy: Any, layout: ObservationLayout) -> MlpActor:
    """Return a CPU copy of the actor. Raise `NegenvError` if it has an unsupported layer."""
    weights = {
        name: tensor.detach().to(
            "cpu", torch.float32 if tensor.is_floating_point() else tensor.dtype, copy=True
        )
        for name, tensor in list_actor_tensors(sb3_policy).items()
    }
    if hasattr(sb3_policy, "quantile_net"):
        # QRDQN's action value is the mean of its quantiles, which is linear in the last layer.
        for name in list(weights)[-2:]:
            weights[name] = weights[name].unflatten(0, (sb3_policy.n_quantiles, -1)).mean(0)
    encoder = None
    if isinstance(extractor := get_features_extractor(sb3_policy), PluginExtractor):
        encoder = FrozenEncoder.from_weights(extractor.encoder.spec, layout, weights)
    network_class = SharedValueScorer if isinstance(sb3_policy, PerValuePolicy) else MlpActor
    if isinstance(sb3_policy, PerThreadPolicy):
        network_class = SharedThreadActor
    if hasattr(sb3_policy, "lstm_actor"):
        network_class = LstmActor
    activation = _identify_activation(_list_layers(sb3_policy))
    return network_class(weights, activation, bool(sb3_policy.squash_output), encoder)


def list_actor_tensors(sb3_policy: Any) -> dict[str, Tensor]:
    """Return the actor's own tensors, under their names in a policy file."""
    layers = _list_layers(sb3_policy)
    _identify_activation(layers)
    tensors: dict[str, Tensor] = {}
    for depth, linear in enumerate(layers[::2]):
        tensors |= _name_linear(str(depth), linear.weight, linear.bias)
    if hasattr(sb3_policy, "lstm_actor"):
        tensors |= _name_lstm(sb3_policy.lstm_actor)
    if isinstance(extractor := get_features_extractor(sb3_policy), PluginExtractor):
        tensors |= extractor.encoder.module.state_dict(prefix=ENCODER_PREFIX)
    return tensors


def get_features_extractor(sb3_policy: Any) -> nn.Module:
    """Off-policy algorithms keep it in the actor or the Q-network, which is their first submodule."""
    return next(
        module.features_extractor
        for module in sb3_policy.modules()
        if getattr(module, "features_extractor", None)
    )


def _list_layers(sb3_policy: Any) -> list[Any]:
    layers = _flatten_layers(_get_actor_modules(sb3_policy))
    return layers[:-1] if sb3_policy.squash_output and type(layers[-1]) is nn.Tanh else layers


def _get_actor_modules(sb3_policy: Any) -> list[nn.Module]:
    if isinstance(sb3_policy, PerValuePolicy):
        return [sb3_policy.mlp_extractor.policy_net, sb3_policy.mlp_extractor.get_submodule("head")]
    submodules = dict(sb3_policy.named_modules(remove_duplicate=False))
    for names in (
        ["mlp_extractor.policy_net", "action_net"],  # PPO and its variants, A2C, TRPO
        ["actor.latent_pi", "actor.mu"],  # SAC, TQC, CrossQ
        ["actor.mu"],  # TD3, DDPG
        ["q_net.q_net"],  # DQN
        ["quantile_net.quantile_net"],  # QRDQN
        ["action_net"],  # ARS
    ):
        if all(name in submodules for name in names):
            return [submodules[name] for name in names]
    raise NegenvError(f"the policy class {type(sb3_policy).__name__} is not supported: use MlpPolicy")


def _flatten_layers(modules: Iterable[nn.Module]) -> list[Any]:
    """List the layers in order, without those that are the identity in evaluation mode."""
    layers: list[nn.Module] = []
    for module in modules:
        if isinstance(module, nn.Sequential):
            layers += _flatten_layers(module)
        elif not isinstance(module, nn.Identity | nn.Dropout):
            layers.append(module)
    return layers


def _identify_activation(layers: list[Any]) -> Activation:
    """Also validate that `layers` alternate between `Linear` and that activation."""
    for activation, activation_class in ACTIVATIONS.items():
        if (
            len(layers) % 2 == 1
            and all(isinstance(layer, nn.Linear) for layer in layers[::2])
            and all(type(layer) is activation_class for layer in layers[1::2])
        ):
            return activation
    layer_names = ", ".join(type(layer).__name__ for layer in layers)
    raise NegenvError(
        f"the actor's layers are {layer_names}, but a saved policy has only Linear layers, "
        "with either Tanh or ReLU between them"
    )


def _name_lstm(lstm: Any) -> dict[str, Tensor]:
    if lstm.num_layers != 1:
        raise NegenvError(f"a saved policy has one LSTM layer, but n_lstm_layers={lstm.num_layers}")
    input_weights = _name_linear("input", lstm.weight_ih_l0, lstm.bias_ih_l0 if lstm.bias else None)
    state_weights = _name_linear("state", lstm.weight_hh_l0, lstm.bias_hh_l0 if lstm.bias else None)
    return input_weights | state_weights


def _name_linear(name: str, weight: Tensor, bias: Tensor | None) -> dict[str, Tensor]:
    return {f"{name}.weight": weight, f"{name}.bias": weight.new_zeros(len(weight)) if bias is None else bias}
