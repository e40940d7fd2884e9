"""The public function that turns a user's model into an agent."""

import sys
from collections.abc import Mapping
from typing import Any, Unpack

from gymnasium import spaces

from negenv.agents.function_actor import MASK_PARAMETER, FunctionActor, takes_masks
from negenv.agents.model_agent import ModelAgent
from negenv.agents.provenance import Provenance
from negenv.config.keywords import InterfaceOptions, reject_keywords, resolve_options
from negenv.envs.base import BaseBatchedEnv
from negenv.envs.two_party import TwoPartyBatchedEnv
from negenv.errors import NegenvError
from negenv.kernel.context import with_default_torch_settings
from negenv.spaces.actions.base import ActionCodec

_MODES_BY_SPACE: dict[type, str] = {spaces.Discrete: "tactic", spaces.MultiDiscrete: "offer"}


@with_default_torch_settings
def make_agent(
    model: Any,
    env: Any = None,
    name: str | None = None,
    initial_state: Any = None,
    masked: bool | None = None,
    **options: Unpack[InterfaceOptions],
) -> ModelAgent:
    """Make an agent of a model. The agent refers to the model, so it follows any later training.

    Args:
        model: A Stable-Baselines3 or sb3-contrib model, an `nn.Module`, or a function. The last two take a
            batch of observations as tensors, and return actions, logits or a torch distribution.
        env: The negenv environment whose observations and actions the model has. For an SB3 model, it is
            `model.get_env()` by default, and its wrappers are applied too.
        name: The agent's name in results. The default is that of the function or the class.
        initial_state: For a recurrent module or function, one episode's first state, as a tensor or a tuple
            of tensors. The model is then called with a batch of states too, and returns (actions, states).
        masked: Whether logits are limited to the legal actions. By default, they are if the model has a
            parameter `action_masks`, which receives the masks.
        **options: In place of `env`, the environment options with which the model was trained, such as
            `action` and `observation`.

    Returns:
        The agent, which every function that takes an agent accepts.

    Raises:
        NegenvError: If an argument is invalid, the model does not fit the environment, or the effect of a
            wrapper cannot be reproduced.
    """
    name = name or getattr(model, "__name__", type(model).__name__)
    base_class = sys.modules.get("stable_baselines3.common.base_class")  # It takes seconds to import.
    if base_class and isinstance(model, base_class.BaseAlgorithm):
        for key, value in (("initial_state", initial_state), ("masked", masked)):
            if value is not None:
                raise NegenvError(f"{key}: a Stable-Baselines3 model determines this itself")
        return _make_sb3_agent(model, env, name, options)
    if isinstance(model, type) or not callable(model):
        raise NegenvError(
            f"model: expected a Stable-Baselines3 model, an nn.Module or a function, not {model!r:.80}"
        )
    codec, provenance = _describe_interface(env, options)
    masked = takes_masks(model) and bool(codec.nvec) if masked is None else masked
    if masked and not codec.nvec:
        raise NegenvError(f"masked: action={codec.name!r} is continuous here, and has no {MASK_PARAMETER}")
    return ModelAgent(
        codec, FunctionActor(model, codec.observation_layout, initial_state), name, masked, provenance
    )


def _describe_interface(env: Any, options: Mapping[str, Any]) -> tuple[ActionCodec, Provenance | None]:
    if env is None:
        return resolve_options(
            {"opponents": "linear", **options}, "env", "name", "initial_state", "masked"
        ).codec, None
    reject_keywords(options, options, "`env` already determines this")
    if isinstance(env, TwoPartyBatchedEnv):
        return env.codec, Provenance.from_training([], env.scenarios)
    if isinstance(env, BaseBatchedEnv):
        return env.codec, Provenance.from_training(env.opponent_entries, env.scenarios)
    from negenv.learning.export.wrapper_checks import inspect_env

    codec, provenance, normalization = inspect_env(env, is_masked=False)
    if normalization:
        raise NegenvError(
            "env: it normalises observations. Do that in the function, and pass the inner environment"
        )
    return codec, provenance


def _make_sb3_agent(model: Any, env: Any, name: str, options: Mapping[str, Any]) -> ModelAgent:
    from negenv.learning.export.sb3_actor import Sb3Actor, takes_action_masks
    from negenv.learning.export.wrapper_checks import reproduce_wrappers
    from negenv.learning.export.wrapper_pipeline import WrapperPipeline

    is_masked = takes_action_masks(model)
    env = model.get_env() if env is None else env
    if env is None:
        # An on-policy model stores this attribute only under VecNormalize.
        if hasattr(model, "rollout_buffer") and model._last_original_obs is not None:
            raise NegenvError(
                "env: this model was trained with VecNormalize. Pass the environment with its statistics"
            )
        mode = _MODES_BY_SPACE.get(type(model.action_space), "concession")
        codec, provenance = _describe_interface(None, {"action": mode, **options})
        pipeline, layout = WrapperPipeline(), codec.observation_layout
        if model.observation_space == layout.flattened.space:
            layout = layout.flattened  # a checkpoint of `negenv train`
        observation_space, action_space = layout.space, codec.action_space
    else:
        reject_keywords(options, options, "the model's environment already determines this")
        codec, provenance, layout, pipeline = reproduce_wrappers(env, is_masked)
        observation_space = getattr(env, "single_observation_space", env.observation_space)
        action_space = getattr(env, "single_action_space", env.action_space)
    for kind, own_space, space in (
        ("observations", model.observation_space, observation_space),
        ("actions", model.action_space, action_space),
    ):
        if own_space != space:
            raise NegenvError(
                f"the model's {kind} are {own_space!s:.200}, but the environment's are {space!s:.200}. "
                "Pass the environment on which it was trained, with its wrappers, as `env`"
            )
    return ModelAgent(codec, Sb3Actor(model, layout, pipeline), name, is_masked, provenance)
