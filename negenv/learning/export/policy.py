"""Exports the actor of a Stable-Baselines3 model as a `Policy` that acts as the model does."""

from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm

from negenv.agents.plugin_networks import ENCODER_PREFIX
from negenv.agents.policy import Policy
from negenv.errors import NegenvError
from negenv.kernel.context import use_default_torch_settings
from negenv.learning.export.actor_checks import validate_actions
from negenv.learning.export.actor_extraction import extract_network
from negenv.learning.export.sb3_actor import takes_action_masks
from negenv.learning.export.wrapper_checks import inspect_env
from negenv.utils.rng import preserve_global_rng_state


def export_policy(model: BaseAlgorithm, parent: Policy | None = None, **run_metadata: Any) -> Policy:
    """Return a copy of the actor. The model, its env and the global RNG state are left unchanged.

    `run_metadata` goes into the provenance. Only `negenv.train` passes it, whose models are supported by
    construction, so their actions are not compared. It also has what `parent`, the `init_from`, trained on.

    Raise `NegenvError` if the copy would not act as `model` does through its env's wrappers.
    """
    if not isinstance(model, BaseAlgorithm):
        raise NegenvError(
            f"model should be a Stable-Baselines3 model, such as a PPO instance, not {type(model).__name__}"
        )
    if model.env is None:
        raise NegenvError("the model needs its negenv environment: pass `env` when you load it")
    if len(model.observation_space.shape or ()) != 1:
        raise NegenvError(
            f"a saved policy reads one vector, but the model's observations are "
            f"{model.observation_space!s:.200}. "
            "Pass the model to make_agent, or train it from a config"
        )
    try:
        with preserve_global_rng_state(), use_default_torch_settings():
            return _build_policy(model, parent, run_metadata)
    except NegenvError:
        raise
    except Exception as error:
        # The checks run the user's own policy and `predict`, which may raise anything.
        raise NegenvError(f"this {type(model).__name__} model is not supported: {error!r}") from error


def _build_policy(model: BaseAlgorithm, parent: Policy | None, run_metadata: dict[str, Any]) -> Policy:
    is_masked = takes_action_masks(model)
    codec, provenance, normalization = inspect_env(model.env, is_masked)
    if parent is not None and parent.provenance is not None:
        provenance = provenance.with_parent(parent.provenance)
    network = extract_network(model.policy, codec.observation_layout)
    if normalization:
        network = normalization.fold_into(network)
    if not all(
        tensor.isfinite().all()
        for name, tensor in network.weights.items()
        if not name.startswith(ENCODER_PREFIX)
    ):
        raise NegenvError("the model's weights contain NaN or infinity")
    policy = Policy(codec, network, is_masked, provenance.model_copy(update=run_metadata))
    if not run_metadata:
        validate_actions(model, policy, normalization)
    return policy
