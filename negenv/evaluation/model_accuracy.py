"""How accurately an opponent model estimates the other party's private values during a negotiation."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from negenv.errors import NegenvError
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.pytree import tree_index
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState
from negenv.kernel.view import PartyView
from negenv.simulation.loop import EpisodeRunner
from negenv.strategies.parts import Turn
from negenv.strategies.registry import OpponentModel
from negenv.strategies.tensor_ops import normalize, safe_divide

MEASUREMENT_TIMES = 0.25, 0.5, 0.75, 0.9
"""As fractions of the public deadline."""
_OUTCOME_SAMPLE_COUNT = 64

Estimates = dict[str, tuple[Tensor, Tensor]]
"""By quantity, the estimates and the true values, each with the batch as its last axis."""


@torch.inference_mode()
def measure_accuracy(runner: EpisodeRunner, models: Mapping[str, OpponentModel]) -> list[dict[str, Any]]:
    """Run the episodes, with `models` observing the offers that the agent receives.

    Returns:
        One record for each model and time. It covers the episodes that are running at that time.

    Raises:
        NegenvError: If a model's state has no method that returns an estimate.
    """
    initial_view = runner.state.get_view(AGENT)
    outcomes = _sample_outcomes(initial_view.preferences)
    states = {name: model.init_state(initial_view) for name, model in models.items()}
    samples: dict[tuple[str, float], list[Estimates]] = {
        (name, time): [] for name in models for time in MEASUREMENT_TIMES
    }
    for name, state in states.items():
        if not _collect_estimates(state, runner.state, outcomes):
            raise NegenvError(
                f"models: the state of {name!r} has none of the methods estimate_opponent_utilities, "
                "estimate_reservation and estimate_deadline"
            )

    for negotiation in runner.iterate_rounds():
        view = negotiation.get_view(AGENT)
        for name, model in models.items():
            states[name] = model.update(Turn(view), states[name], _get_default_parameters(model, view))
        for time in MEASUREMENT_TIMES:
            mask = negotiation.is_running & (view.clock.round == (time * view.clock.max_rounds).floor())
            if mask.any():
                indices = mask.nonzero()[:, 0]
                for name, state in states.items():
                    estimates = _collect_estimates(*tree_index((state, negotiation, outcomes), indices))
                    samples[name, time].append(estimates)
    return [
        {"model": name, "time": time, **_compute_metrics(chunks)}
        for (name, time), chunks in samples.items()
        if chunks
    ]


def _get_default_parameters(model: OpponentModel, view: PartyView) -> dict[str, Tensor]:
    return {
        name: torch.full_like(view.time, parameter.default) for name, parameter in model.parameters.items()
    }


def _sample_outcomes(preferences: Preferences) -> Tensor:
    """Return [samples, I, B] uniformly distributed offers."""
    max_level = preferences.max_level.clamp(min=0)
    fractions = torch.rand(
        _OUTCOME_SAMPLE_COUNT, *max_level.shape, generator=torch.Generator().manual_seed(0)
    )
    levels = (fractions * (max_level + 1)).floor()
    if preferences.segments is None:
        return levels
    return torch.where(preferences.segments.continuous, fractions, levels)


def _collect_estimates(state: Any, negotiation: NegotiationState, outcomes: Tensor) -> Estimates:
    view = negotiation.get_view(AGENT)
    opponent = negotiation.parties[OPPONENT]
    estimates: Estimates = {}
    if hasattr(state, "estimate_opponent_utilities"):
        table = state.estimate_opponent_utilities(view.preferences)
        estimates["utilities"] = (
            torch.stack([view.preferences.gather_at_offer(table, offer).sum(0) for offer in outcomes]),
            torch.stack([opponent.preferences.compute_utility(offer).clamp(min=0) for offer in outcomes]),
        )
        estimates["weights"] = state.weights, normalize(opponent.preferences.weights)
    if hasattr(state, "estimate_reservation"):
        estimates["reservation"] = state.estimate_reservation(view), opponent.preferences.reservation
    if hasattr(state, "estimate_deadline"):
        max_rounds = view.clock.max_rounds
        estimates["deadline"] = state.estimate_deadline(view) / max_rounds, opponent.deadline / max_rounds
    return estimates


def _compute_metrics(chunks: list[Estimates]) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for key in chunks[0]:
        estimates, truths = zip(*(chunk[key] for chunk in chunks), strict=True)
        estimate, truth = torch.cat(estimates, -1), torch.cat(truths, -1)
        metrics["episodes"] = truth.shape[-1]
        if key == "utilities":
            metrics["utility_correlation"] = _compute_correlation(estimate, truth).mean().item()
        elif key == "weights":
            metrics["weight_error"] = ((estimate - truth).abs().sum(0) / 2).mean().item()
        else:
            metrics[f"{key}_error"] = (estimate - truth).square().mean().sqrt().item()
            metrics[f"{key}_std"] = (truth - truth.mean()).square().mean().sqrt().item()
    return metrics


def _compute_correlation(first: Tensor, second: Tensor) -> Tensor:
    """Return [B] Pearson's correlation along the first axis, or 0 if either input is constant."""
    first, second = first - first.mean(0), second - second.mean(0)
    return safe_divide((first * second).sum(0), first.norm(dim=0) * second.norm(dim=0))
