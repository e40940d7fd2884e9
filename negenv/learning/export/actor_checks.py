"""Checks that an exported policy chooses the actions that its model's `predict` does."""

from copy import copy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.base_class import BaseAlgorithm
from torch import Tensor

from negenv.agents.function_actor import use_evaluation_mode
from negenv.agents.policy import Policy, compute_actor_outputs
from negenv.errors import NegenvError
from negenv.learning.actor_critics import PluginExtractor
from negenv.learning.export.actor_extraction import get_features_extractor
from negenv.learning.export.normalization import Normalization
from negenv.learning.export.probe import build_action_masks, sample_legal_moves, sample_observations

_BATCH_SIZE = 256
_STEP_COUNT = 4  # exercises a recurrent state
_CPU_TOLERANCE = 1e-4
_ACCELERATOR_TOLERANCE = 1e-2  # allows for TF32


def validate_actions(model: BaseAlgorithm, policy: Policy, normalization: Normalization | None) -> None:
    """Raise `NegenvError` unless `policy` acts as `model` does on observations with that `normalization`."""
    tolerance = _CPU_TOLERANCE if model.device.type == "cpu" else _ACCELERATOR_TOLERANCE
    model = copy(model)  # an overridden `predict` may assign attributes
    with use_evaluation_mode(model.policy), torch.no_grad():
        _validate_features_extractor(model, policy.codec.feature_count)
        max_error = _measure_max_error(model, policy, normalization)
    if not max_error <= tolerance:
        causes = "a custom policy or an overridden `predict`"
        if normalization:
            causes += ", or normalisation by a variance too small for float32"
        raise NegenvError(
            f"the actor's layers do not reproduce {type(model).__name__}.predict with "
            f"{type(model.policy).__name__} (error {max_error:.2g}). A saved policy cannot hold {causes}"
        )


def _validate_features_extractor(model: Any, observation_size: int) -> None:
    extractor = get_features_extractor(model.policy)
    if isinstance(extractor, PluginExtractor):
        return
    observations = sample_observations(np.random.default_rng(0), _BATCH_SIZE, observation_size)
    inputs = torch.tensor(observations, device=model.device)
    features = extractor(inputs.clone())
    if features.shape != inputs.shape or not torch.allclose(features, inputs, atol=1e-6):
        raise NegenvError(
            f"the features extractor {type(extractor).__name__} changes the observations, "
            "and a saved policy has no features extractor. Pass the model to make_agent"
        )


def _measure_max_error(model: Any, policy: Policy, normalization: Normalization | None) -> float:
    codec, rng = policy.codec, np.random.default_rng(0)
    model_state = None
    policy_state = torch.from_numpy(np.zeros((_BATCH_SIZE, policy.network.state_size), dtype=np.float32))
    errors = []
    for step_index in range(_STEP_COUNT):
        observations = sample_observations(rng, _BATCH_SIZE, codec.feature_count)
        model_observations = observations.copy()
        if normalization:
            # Far from the mean, the activations saturate and hide differences.
            observations = (normalization.mean + normalization.std * observations).astype(np.float32)
            model_observations = normalization.normalize(observations)
        outputs, policy_state = compute_actor_outputs(
            policy.network, codec, torch.from_numpy(observations), policy_state
        )

        arguments: dict[str, Any] = {"deterministic": True}
        if policy.network.state_size:
            arguments |= {"state": model_state, "episode_start": np.full(_BATCH_SIZE, step_index == 0)}
        if policy.masked:
            masks = build_action_masks(codec, sample_legal_moves(rng, codec, _BATCH_SIZE))
            arguments["action_masks"] = masks
            outputs = outputs.masked_fill(torch.from_numpy(~masks), -torch.inf)
        actions, model_state = model.predict(model_observations, **arguments)
        errors.append(_compute_errors(codec.nvec, outputs, actions).max())
    return torch.stack(errors).max().item()


def _compute_errors(nvec: tuple[int, ...], outputs: Tensor, actions: NDArray[Any]) -> Tensor:
    """For discrete `actions`, the error is the gap to the maximum logit, so that a near tie is no error."""
    model_actions = torch.from_numpy(np.array(actions)).reshape(len(outputs), -1)
    if not nvec:
        return (outputs.clamp(-1, 1) - model_actions.clamp(-1, 1)).abs()
    errors = []
    for logits, indices in zip(outputs.split(list(nvec), dim=1), model_actions.split(1, dim=1), strict=True):
        max_logits = logits.amax(dim=1, keepdim=True)
        errors.append((max_logits - logits.gather(1, indices.long())) / (1 + max_logits.abs()))
    return torch.cat(errors)
