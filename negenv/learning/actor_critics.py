"""SB3 actor-critic policies with an asymmetric critic, and the features extractor for a plugin's network.

Checkpoints pickle the public classes. This module's path, their names, their keyword arguments and
their state dict keys are therefore stored data.
"""

from typing import Any

import torch
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, MlpExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from negenv.agents.networks import SharedValueScorer
from negenv.agents.plugin_networks import Encoder, EncoderSpec
from negenv.kernel.actions import ActionType
from negenv.spaces.actions.offer import OutcomeSpaceShape
from negenv.spaces.observations.features import BASE_FEATURE_COUNT
from negenv.spaces.observations.layout import ObservationLayout

ACTION_LAYER_GAIN = 0.01  # as with SB3's `ortho_init`, so that the first actions are near 0
_HEAD_WEIGHT_SCALE = 0.01
_INITIAL_OFFER_LOGIT = 4
"""With equal logits, two thirds of the actions would end the episode, leaving few offers to learn from."""


class PluginExtractor(BaseFeaturesExtractor):
    """A registered network on flat observations. The arguments are plain data, so no plugin is pickled.

    Args:
        name: The network's registered name.
        options: Its keyword arguments.
        shapes: With `is_dict`, the fields of an `ObservationLayout`.
    """

    def __init__(
        self,
        observation_space: Any,
        name: str,
        options: dict[str, Any],
        shapes: dict[str, tuple[int, ...]],
        is_dict: bool,
    ) -> None:
        encoder = Encoder(EncoderSpec(name, options), ObservationLayout(shapes, is_dict))
        super().__init__(observation_space, encoder.feature_count)
        self.encoder = encoder

    def forward(self, observations: Tensor) -> Tensor:
        return self.encoder(observations)


class _AsymmetricMlpExtractor(MlpExtractor):
    """Both networks read the first `shared_size` features. The critic also reads the privileged ones.

    `features` is [batch, observation_size + privileged_size], or [batch, observation_size] under stock PPO.
    """

    def __init__(
        self, observation_size: int, shared_size: int, privileged_size: int, **mlp_arguments: Any
    ) -> None:
        super().__init__(shared_size, **mlp_arguments)
        self.value_net = MlpExtractor(shared_size + privileged_size, **mlp_arguments).value_net
        self._observation_size = observation_size
        self._shared_size = shared_size
        self._privileged_size = privileged_size

    def forward_actor(self, features: Tensor) -> Tensor:
        return self.policy_net(features[:, : self._shared_size])

    def forward_critic(self, features: Tensor) -> Tensor:
        missing_count = self._observation_size + self._privileged_size - features.shape[1]
        if missing_count:
            features = nn.functional.pad(features, (0, missing_count))
        if self._shared_size < self._observation_size:
            shared, privileged = features[:, : self._shared_size], features[:, self._observation_size :]
            features = torch.cat([shared, privileged], dim=1)
        return self.value_net(features)


class InformedCriticPolicy(ActorCriticPolicy):
    """The critic also reads the opponent's private values, which lowers the variance of the advantages.

    Args:
        secrets: The number of privileged features that follow the observation.
    """

    def __init__(self, *args: Any, secrets: int, **kwargs: Any) -> None:
        self._privileged_size = secrets
        super().__init__(*args, **kwargs)

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _AsymmetricMlpExtractor(
            self.features_dim, self.features_dim, self._privileged_size, **self._get_mlp_arguments()
        )

    def _rebuild_optimizer(self, lr_schedule: Schedule) -> None:
        """The optimizer that `_build` created still holds the parameters of a replaced `action_net`."""
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _get_mlp_arguments(self) -> dict[str, Any]:
        return {"net_arch": self.net_arch, "activation_fn": self.activation_fn, "device": self.device}


class _PerValueExtractor(_AsymmetricMlpExtractor):
    """Both networks read only the base features. The actor's latent vector is already the logits."""

    def __init__(
        self,
        outcome_space: OutcomeSpaceShape,
        observation_size: int,
        privileged_size: int,
        **mlp_arguments: Any,
    ) -> None:
        super().__init__(observation_size, BASE_FEATURE_COUNT, privileged_size, **mlp_arguments)
        self.head = nn.Linear(self.latent_dim_pi, SharedValueScorer.HEAD_SIZE)
        self.latent_dim_pi = len(ActionType.IN_EVERY_PROTOCOL) + sum(outcome_space.value_counts)
        self._outcome_space = outcome_space

    def forward_actor(self, features: Tensor) -> Tensor:
        head_outputs = self.head(super().forward_actor(features))
        return SharedValueScorer.expand_to_logits(head_outputs, features, self._outcome_space)


class PerValuePolicy(InformedCriticPolicy):
    """An actor for the `offer` action mode that scores every value of every issue with shared weights.

    Args:
        layout: The fields of an `OutcomeSpaceShape`, as a tuple so that no checkpoint pickles that class.
    """

    def __init__(self, *args: Any, layout: tuple[int, tuple[int, ...]], **kwargs: Any) -> None:
        self._outcome_space = OutcomeSpaceShape(*layout)
        super().__init__(*args, **kwargs)

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _PerValueExtractor(
            self._outcome_space, self.features_dim, self._privileged_size, **self._get_mlp_arguments()
        )

    @torch.no_grad()
    def _build(self, lr_schedule: Schedule) -> None:
        super()._build(lr_schedule)
        head: Any = self.mlp_extractor.head
        head.weight.mul_(_HEAD_WEIGHT_SCALE)
        head.bias[ActionType.OFFER] = _INITIAL_OFFER_LOGIT
        self.action_net = nn.Identity()
        self._rebuild_optimizer(lr_schedule)


class _PerThreadExtractor(_AsymmetricMlpExtractor):
    """The actor's latent vector is [batch, threads, width]. The critic reads all threads together."""

    def __init__(
        self, thread_count: int, observation_size: int, privileged_size: int, **mlp_arguments: Any
    ) -> None:
        super().__init__(observation_size, observation_size, privileged_size, **mlp_arguments)
        thread_extractor = MlpExtractor(observation_size // thread_count, **mlp_arguments)
        self.policy_net = thread_extractor.policy_net
        self.latent_dim_pi = thread_extractor.latent_dim_pi
        self._thread_count = thread_count

    def forward_actor(self, features: Tensor) -> Tensor:
        threads = features[:, : self._observation_size].reshape(len(features) * self._thread_count, -1)
        return self.policy_net(threads).unflatten(0, (-1, self._thread_count))


class _PerThreadHead(nn.Linear):
    def forward(self, latent: Tensor) -> Tensor:
        return super().forward(latent.flatten(0, 1)).reshape(len(latent), -1)


class PerThreadPolicy(InformedCriticPolicy):
    """An actor for a market that computes each thread's action from its features, with shared weights."""

    def __init__(self, *args: Any, thread_count: int, **kwargs: Any) -> None:
        self._thread_count = thread_count
        super().__init__(*args, **kwargs)

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _PerThreadExtractor(
            self._thread_count, self.features_dim, self._privileged_size, **self._get_mlp_arguments()
        )

    def _build(self, lr_schedule: Schedule) -> None:
        super()._build(lr_schedule)
        full_head: Any = self.action_net
        self.action_net = _PerThreadHead(full_head.in_features, full_head.out_features // self._thread_count)
        self.init_weights(self.action_net, gain=ACTION_LAYER_GAIN)
        self._rebuild_optimizer(lr_schedule)
