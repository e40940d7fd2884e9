"""A Stable-Baselines3 model, with its wrappers and its recurrent state, as the actor of a `ModelAgent`."""

from collections.abc import Sequence
from copy import copy
from inspect import signature
from typing import Any

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from torch import Tensor

from negenv.agents.function_actor import MASK_PARAMETER, use_evaluation_mode
from negenv.learning.export.wrapper_pipeline import WrapperPipeline
from negenv.spaces.observations.layout import ObservationLayout

_LSTM_STATE_COUNT = 2  # the hidden state and the cell state


def takes_action_masks(model: BaseAlgorithm) -> bool:
    return MASK_PARAMETER in signature(model.policy.predict).parameters


class Sb3Actor:
    """Calls the model's own `predict`, so any policy class and features extractor works."""

    def __init__(self, model: BaseAlgorithm, layout: ObservationLayout, pipeline: WrapperPipeline) -> None:
        self._model: Any = model
        self._layout = layout
        self._pipeline = pipeline
        self._takes_masks = takes_action_masks(model)
        self.initial_state = list(pipeline.initial_state)
        if shape := getattr(model.policy, "lstm_hidden_state_shape", None):
            layer_count, _, hidden_size = shape
            self.initial_state += [torch.zeros(layer_count, hidden_size)] * _LSTM_STATE_COUNT

    def __getstate__(self) -> dict[str, Any]:
        """Omit the model's environment, buffers and open logs, so that a worker process can take it."""
        model = copy(self._model)
        for name in ("env", "_vec_normalize_env", "rollout_buffer", "replay_buffer", "_logger"):
            setattr(model, name, None)
        return vars(self) | {"_model": model}

    def __call__(
        self, observations: Tensor, legal_mask: Tensor | None, state: list[Tensor], episode_starts: Tensor
    ) -> tuple[Any, Sequence[Tensor]]:
        starts = episode_starts.cpu().numpy()
        state = [part.cpu() for part in state]
        pipeline_size = len(self._pipeline.initial_state)
        inputs, next_state = self._pipeline.transform_observations(
            self._layout.unflatten(observations.cpu().numpy()), state[:pipeline_size], starts
        )
        arguments: dict[str, Any] = {"deterministic": True}
        if lstm_state := state[pipeline_size:]:  # SB3 has the layer as the first axis.
            arguments |= {
                "state": tuple(part.transpose(0, 1).contiguous().numpy() for part in lstm_state),
                "episode_start": starts,
            }
        if self._takes_masks and legal_mask is not None:
            arguments[MASK_PARAMETER] = legal_mask.cpu().numpy()
        with use_evaluation_mode(self._model.policy):
            actions, next_lstm_state = self._model.predict(inputs, **arguments)
        if lstm_state:
            next_state += [torch.from_numpy(part).transpose(0, 1) for part in next_lstm_state]
        return self._pipeline.transform_actions(actions), next_state
