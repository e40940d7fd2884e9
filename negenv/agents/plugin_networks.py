"""Users' own networks: their registry, and the actor that stores one with the layers that follow it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from negenv.errors import NegenvError
from negenv.spaces.observations.layout import ObservationLayout
from negenv.utils.plugins import PluginRegistry, attribute_errors_to
from negenv.utils.rng import preserve_global_rng_state

BUILT_IN_KINDS = "perceptron", "recurrent", "per_value"
ENCODER_PREFIX = "encoder."
"""Precedes the names of a plugin network's weights in a policy file."""
_PROBE_BATCH_SIZE = 2

NETWORKS: PluginRegistry[Callable[..., nn.Module]] = PluginRegistry("network")


def register_network[Factory: Callable[..., nn.Module]]() -> Callable[[Factory], Factory]:
    """Return a decorator that registers an `nn.Module` class under its name, for `network.kind`.

    The class is constructed as `Class(observation_space, **options)`. Its `forward` maps a batch of
    observations to features [B, D], which the actor's and the critic's `layers` then read.

    Returns:
        The decorator, which returns the class unchanged.

    Raises:
        NegenvError: From the decorator, if the name is already registered.
    """

    def decorate(factory: Factory) -> Factory:
        if factory.__name__ in BUILT_IN_KINDS:
            raise NegenvError(f"negenv has already registered the network {factory.__name__!r}")
        NETWORKS.register(factory.__name__, factory, factory)
        return factory

    return decorate


class EncoderSpec(NamedTuple):
    """A registered network and its keyword arguments, as JSON data."""

    name: str
    options: Mapping[str, Any]


class Encoder(nn.Module):
    """A registered network that takes flat observations, with checks on what it returns.

    Attributes:
        feature_count: D.
    """

    def __init__(self, spec: EncoderSpec, layout: ObservationLayout) -> None:
        super().__init__()
        self.spec = spec
        self.layout = layout
        self._description = f"the network {spec.name!r}"
        factory = NETWORKS.require(spec.name)
        try:
            inspect.signature(factory).bind(layout.space, **spec.options)
        except TypeError as error:
            raise NegenvError(
                f"{self._description} does not take the options {dict(spec.options)}: {error}"
            ) from None
        with attribute_errors_to(self._description):
            self.module = factory(layout.space, **spec.options)
        self.eval()
        with torch.no_grad():
            self.feature_count = self(torch.zeros(_PROBE_BATCH_SIZE, layout.size)).shape[1]

    def forward(self, observations: Tensor) -> Tensor:
        with attribute_errors_to(self._description):
            features = self.module(self.layout.unflatten(observations))
        if not isinstance(features, Tensor) or features.dim() != 2 or len(features) != len(observations):
            found = f"shape {tuple(features.shape)}" if isinstance(features, Tensor) else f"{features!r:.80}"
            raise NegenvError(
                f"{self._description} should return a tensor of shape ({len(observations)}, features), "
                f"not {found}"
            )
        if features.is_cpu and not features.sum().isfinite():  # On a GPU, this check would synchronize.
            raise NegenvError(f"{self._description} returned NaN or infinity")
        return features


@dataclass(frozen=True)
class FrozenEncoder:
    """An encoder in evaluation mode, whose weights no longer change."""

    encoder: Encoder

    @classmethod
    def from_weights(
        cls, spec: EncoderSpec, layout: ObservationLayout, weights: Mapping[str, Tensor]
    ) -> "FrozenEncoder":
        """Construct the network, and load the `weights` that have `ENCODER_PREFIX`."""
        with preserve_global_rng_state():
            encoder = Encoder(spec, layout)
        state_dict = {
            name.removeprefix(ENCODER_PREFIX): tensor
            for name, tensor in weights.items()
            if name.startswith(ENCODER_PREFIX)
        }
        try:
            encoder.module.load_state_dict(state_dict)
        except RuntimeError as error:
            raise NegenvError(
                f"the weights do not fit the network {spec.name!r} as its plugin now defines it. "
                f"{error!s:.500}"
            ) from None
        return cls(encoder.requires_grad_(False))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the network's name, since a plugin file's classes cannot be imported."""
        encoder = self.encoder
        return type(self).from_weights, (
            encoder.spec,
            encoder.layout,
            encoder.module.state_dict(prefix=ENCODER_PREFIX),
        )

    def __call__(self, observations: Tensor) -> Tensor:
        return self.encoder(observations.cpu().contiguous()).to(observations.device)
