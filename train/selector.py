"""Fit a selector: a regression of each candidate strategy's payoff, on validation episodes."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import torch
import typer
from torch import Tensor

from negenv.agents.loading import load_agents
from negenv.config.opponents import parse_opponents
from negenv.evaluation.compiled.runner import Pairing, PairingRunner
from negenv.evaluation.meetings import MeetingLog
from negenv.evaluation.metrics import EpisodeStats
from negenv.evaluation.plan import EvaluationPlan, SuitePart
from negenv.evaluation.suites import Suite
from negenv.kernel.pytree import tree_index
from negenv.kernel.state import AGENT
from negenv.strategies.switching.regression import INTERCEPT, compute_terms, parse_term
from negenv.strategies.turn import Turn
from negenv.utils.io import dump_yaml

_SCENARIO_FEATURES = "reservation", "discount", "moves_first", "max_weight", "issue_count"
_MEETING_FEATURES = "has_met", "past_payoff", "past_agreement_rate", "past_duration"
_FIRST_ORDER_TERMS = [INTERCEPT, "inverse_deadline", *_SCENARIO_FEATURES, *_MEETING_FEATURES]
TERMS = [
    *_FIRST_ORDER_TERMS,
    "inverse_deadline * inverse_deadline",
    "discount * discount",
    "discount * reservation",
    *(f"inverse_deadline * {name}" for name in (*_SCENARIO_FEATURES, *_MEETING_FEATURES)),
    *(f"discount * {name}" for name in _MEETING_FEATURES),
]
_MEETING_COUNT = 5
_FIT_COUNT = 3
"""Past meetings depend on the earlier choices, so each fit replays them with the previous one."""
_RIDGE_PENALTY = 1e-6
_DIGITS = 5


class Games(NamedTuple):
    """Every candidate's results on the episodes of one part of a suite."""

    part: SuitePart
    stats: EpisodeStats  # [candidates, opponents, episodes, ...]
    weight: float  # of each episode, so that the suites count alike


def play_suite(suite: str, candidates: Sequence[str], episodes: int) -> list[Games]:
    plan = EvaluationPlan(Suite.load(suite), load_agents(candidates), {"split": "validation"}, episodes)
    games = []
    for part in plan.parts:
        pairings = [Pairing(agent, list(part.opponents.values())) for agent in part.agents.values()]
        results = PairingRunner(part.evaluator, "auto").run_pairings(pairings)
        stats = {key: torch.stack([result[key] for result in results]) for key in results[0]}
        games.append(Games(part, stats, 1 / (episodes * len(part.opponents))))
    return games


def replay_meetings(games: Games, coefficients: Tensor) -> tuple[Tensor, Tensor]:
    """Return the terms [N, terms] and the candidates' payoffs [N, candidates], if `coefficients` choose."""
    evaluator, opponent_count = games.part.evaluator, len(games.part.opponents)
    log = MeetingLog(evaluator.sample_ids, _MEETING_COUNT, opponent_count)
    chosen_stats = {key: values[0].clone() for key, values in games.stats.items()}
    all_terms, all_payoffs = [], []
    for episode_indices in log.episodes_by_meeting:
        opponents, sample_indices = torch.tensor(
            list(product(range(opponent_count), range(len(episode_indices))))
        ).T
        episodes = torch.tensor(episode_indices)[sample_indices]
        state = tree_index(evaluator.sample_episodes(episode_indices).state, sample_indices)
        state = log.attach_meetings(state, opponents, episodes)
        terms = compute_terms([parse_term(term) for term in TERMS], Turn(state.get_view(AGENT))).T.double()
        choices = (terms @ coefficients).argmax(1)
        for key, values in games.stats.items():
            chosen_stats[key][opponents, episodes] = values[choices, opponents, episodes]
        log.record_meetings(state, chosen_stats, opponents, episodes)
        preferences = state.parties[AGENT].preferences
        payoffs = games.stats["payoffs"][:, opponents, episodes, AGENT]
        all_terms.append(terms)
        all_payoffs.append(((payoffs - preferences.offset) / preferences.scale).T.double())
    return torch.cat(all_terms), torch.cat(all_payoffs)


def fit_coefficients(all_games: Sequence[Games], candidate_count: int) -> Tensor:
    """Return [terms, candidates], by weighted least squares."""
    coefficients = torch.zeros(len(TERMS), candidate_count, dtype=torch.float64)
    for _ in range(_FIT_COUNT):
        gram_matrix = _RIDGE_PENALTY * torch.eye(len(TERMS), dtype=torch.float64)
        moments = torch.zeros_like(coefficients)
        for games in all_games:
            terms, payoffs = replay_meetings(games, coefficients)
            gram_matrix += games.weight * terms.T @ terms
            moments += games.weight * terms.T @ payoffs
        coefficients = torch.linalg.solve(gram_matrix, moments)
    return coefficients


def main(
    out: Path,
    candidate: Annotated[list[str] | None, typer.Option(help="[default: the pool `default`]")] = None,
    suite: Annotated[list[str] | None, typer.Option(help="[default: default, short and cloud]")] = None,
    episodes: int = 2000,
) -> None:
    """Write a selector file to OUT. A candidate's path is written as given, so it is relative to OUT."""
    if out.exists():
        raise typer.BadParameter(f"{out} exists already")
    candidates = candidate or [str(entry.agent) for entry in parse_opponents("default")]
    suites = suite or ["default", "short", "cloud"]
    all_games = [games for name in suites for games in play_suite(name, candidates, episodes)]
    coefficients = np.round(fit_coefficients(all_games, len(candidates)).T.numpy(), _DIGITS)
    document = {
        "description": "Plays the candidate whose predicted payoff is highest.",
        "terms": TERMS,
        "candidates": [
            {"strategy": name, "coefficients": row.tolist()}
            for name, row in zip(candidates, coefficients, strict=True)
        ],
    }
    out.write_text(dump_yaml(document))


if __name__ == "__main__":
    typer.run(main)
