"""The public function that scores opponent models."""

from collections.abc import Sequence
from typing import Any, Unpack, cast

from negenv.agents.base import Agent
from negenv.agents.loading import AgentSpec, load_agent, validate_batched_agent
from negenv.config.keywords import OpponentModelOptions, reject_keywords, resolve_options
from negenv.errors import add_error_context
from negenv.evaluation.evaluator import Evaluator
from negenv.evaluation.model_accuracy import measure_accuracy
from negenv.kernel.context import with_default_torch_settings
from negenv.strategies.registry import OPPONENT_MODELS, get_registered
from negenv.utils.schema import as_list, validate_integer

_MAX_EPISODES = 2000
"""All episodes run in one batch."""
_RNG_LABEL = "opponent models"


@with_default_torch_settings
def evaluate_opponent_models(
    models: str | Sequence[str] = ("frequency", "concession_weights", "limits"),
    agent: AgentSpec = "boulware",
    episodes: int = 200,
    seed: int = 0,
    **options: Unpack[OpponentModelOptions],
) -> list[dict[str, Any]]:
    """Measure how accurately opponent models estimate preferences, reservation values and deadlines.

    Args:
        models: The names of registered opponent models. Each runs with its default parameters.
        agent: Negotiates, while the models observe the offers that it receives.
        episodes: The number of episodes against each opponent, at most 2,000.
        seed: Selects the episodes.
        **options: The environment options. `split` is `test` by default.

    Returns:
        One record for each model and time, which `pandas.DataFrame` takes.

    Raises:
        NegenvError: If a model is unknown or estimates nothing, or another argument is invalid.
    """
    selected = {name: get_registered("opponent model", name, OPPONENT_MODELS) for name in as_list(models)}
    episodes = validate_integer("episodes", episodes, 1, _MAX_EPISODES)
    reject_keywords(
        options,
        ["protocol", "intermediary", "device", "compile"],
        "models are scored eagerly on the CPU, under alternating offers",
    )
    config = resolve_options({"split": "test", **options}, "models", "agent", "episodes", "seed")
    loaded_agent = load_agent(agent)
    with add_error_context("agent"):
        validate_batched_agent(loaded_agent, config.scenarios, config.episode.protocol)
    seed_namespace = _RNG_LABEL, validate_integer("seed", seed, 0)
    evaluator = Evaluator(config.scenarios, config.episode, episodes, seed_namespace)
    runner = evaluator.create_runner(loaded_agent, [cast(Agent, entry.agent) for entry in config.opponents])
    return measure_accuracy(runner, selected)
