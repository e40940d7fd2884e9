"""Trained actors as pure functions of their weights, so that they run inside a compiled step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor
from torch.nn.functional import linear

from negenv.agents.plugin_networks import FrozenEncoder
from negenv.kernel.actions import ActionType
from negenv.spaces.actions.offer import OutcomeSpaceShape
from negenv.spaces.observations.features import BASE_FEATURE_COUNT
from negenv.spaces.observations.value_features import SEGMENT_FEATURE_COUNT, SegmentFeatures

Activation = Literal["tanh", "relu"]
NetworkKind = Literal["perceptron", "recurrent", "per_value", "per_thread"]

# Per-issue utilities are small. These gains bring them, and their roots, to the scale of the similarities.
_UTILITY_GAIN = 60
_SQRT_UTILITY_GAIN = 10
_UNAVAILABLE_PENALTY = 1e4


@dataclass(frozen=True)
class MlpActor:
    """A multilayer perceptron. Layer n has the weights `n.weight` [outputs, inputs] and `n.bias`.

    Observations, outputs and recurrent states have the batch as their first axis.
    """

    kind: ClassVar[NetworkKind] = "perceptron"
    weights: Mapping[str, Tensor]
    activation: Activation = "tanh"
    squashed: bool = False  # whether the outputs pass through tanh
    encoder: FrozenEncoder | None = None  # a plugin's network, which precedes the layers

    @property
    def state_size(self) -> int:
        """The size of the recurrent state, or 0 if there is none."""
        return 0

    def __call__(self, observation: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the outputs and the next recurrent state."""
        outputs = self._apply_layers(observation)
        if self.squashed:
            outputs = outputs.tanh()
        return outputs, state

    def _apply_layers(self, activations: Tensor) -> Tensor:
        layer_index = 0
        while f"{layer_index}.weight" in self.weights:
            if layer_index > 0:
                activations = activations.tanh() if self.activation == "tanh" else activations.relu()
            activations = self._apply_linear(str(layer_index), activations)
            layer_index += 1
        return activations

    def _apply_linear(self, layer_name: str, inputs: Tensor) -> Tensor:
        return linear(inputs, self.weights[f"{layer_name}.weight"], self.weights[f"{layer_name}.bias"])


class LstmActor(MlpActor):
    """An LSTM cell followed by the perceptron. The state is the hidden state, then the cell state."""

    kind = "recurrent"

    @property
    def state_size(self) -> int:
        return 2 * self.weights["state.weight"].shape[-1]

    def __call__(self, observation: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        hidden_state, cell_state = state.chunk(2, dim=-1)
        gates = self._apply_linear("input", observation) + self._apply_linear("state", hidden_state)
        input_gate, forget_gate, candidate, output_gate = gates.chunk(4, dim=-1)
        cell_state = forget_gate.sigmoid() * cell_state + input_gate.sigmoid() * candidate.tanh()
        hidden_state = output_gate.sigmoid() * cell_state.tanh()
        return self._apply_layers(hidden_state), torch.cat([hidden_state, cell_state], dim=-1)


class SharedThreadActor(MlpActor):
    """Applies one perceptron to each thread of a market's observation, so it fits any number of threads."""

    kind = "per_thread"

    def __call__(self, observation: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        threads = observation.unflatten(-1, (-1, self.weights["0.weight"].shape[-1]))
        outputs, state = super().__call__(threads, state)
        return outputs.flatten(-2), state


class SharedValueScorer(MlpActor):
    """Scores every value of every issue with the same weights, so it fits scenarios of any size.

    The perceptron reads the base features. Its `HEAD_SIZE` outputs are the logits of the action types,
    followed by the coefficient of each term of a value's score.
    """

    kind = "per_value"
    SCORE_TERM_COUNT = 6
    HEAD_SIZE = len(ActionType.IN_EVERY_PROTOCOL) + SCORE_TERM_COUNT

    def compute_logits(self, observation: Tensor, outcome_space: OutcomeSpaceShape) -> Tensor:
        head_outputs = self._apply_layers(observation[:, :BASE_FEATURE_COUNT])
        return self.expand_to_logits(head_outputs, observation, outcome_space)

    @classmethod
    def expand_to_logits(
        cls, head_outputs: Tensor, observation: Tensor, outcome_space: OutcomeSpaceShape
    ) -> Tensor:
        """Convert `head_outputs` [B, HEAD_SIZE] to logits in the layout of the `offer` mode.

        The SB3 policy that trains this network calls it too.
        """
        features = _extract_segment_features(observation, outcome_space)
        action_type_logits, coefficients = head_outputs.split(
            [len(ActionType.IN_EVERY_PROTOCOL), cls.SCORE_TERM_COUNT], dim=-1
        )
        terms = (
            _UTILITY_GAIN * features.sqrt_utility_loss**2,
            _SQRT_UTILITY_GAIN * features.sqrt_utility_loss,
            _UTILITY_GAIN * features.sqrt_opponent_utility**2,
            _SQRT_UTILITY_GAIN * features.sqrt_opponent_utility,
            features.latest_offer_similarity,
            features.first_offer_similarity,
        )
        scores = _UNAVAILABLE_PENALTY * (features.is_available - 1)
        for coefficient, term in zip(coefficients.split(1, -1), terms, strict=True):
            scores = scores + coefficient * term

        scores_by_issue = scores.unflatten(1, (outcome_space.segment_count, outcome_space.issue_count))
        value_logits = [
            issue_scores[:, :value_count]
            for issue_scores, value_count in zip(
                scores_by_issue.unbind(-1), outcome_space.value_counts, strict=True
            )
        ]
        return torch.cat([action_type_logits, *value_logits], dim=-1)


def _extract_segment_features(observation: Tensor, outcome_space: OutcomeSpaceShape) -> SegmentFeatures:
    """Return the segment features of an `offer` observation, each [B, V·I] in [0, 1]."""
    size = SEGMENT_FEATURE_COUNT * outcome_space.segment_count * outcome_space.issue_count
    features = (observation[:, BASE_FEATURE_COUNT : BASE_FEATURE_COUNT + size] + 1) / 2
    return SegmentFeatures(*features.unflatten(1, (SEGMENT_FEATURE_COUNT, -1)).unbind(1))


NETWORK_CLASSES: dict[NetworkKind, type[MlpActor]] = {
    network_class.kind: network_class
    for network_class in (MlpActor, LstmActor, SharedValueScorer, SharedThreadActor)
}
