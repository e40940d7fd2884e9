"""Tabular Q(λ) for the `q_learning` concession function."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from negenv.agents.base import Agent
from negenv.config.resolved import ResolvedEnvConfig
from negenv.evaluation.evaluator import Evaluator
from negenv.kernel.state import AGENT, NegotiationState, TerminationReason
from negenv.strategies.concession.q_learning import ACTION_COUNT, STATE_COUNT, select_q_action
from negenv.strategies.parts import Turn
from negenv.strategies.strategy import Strategy, compose_strategy
from negenv.utils.stored_names import Q_LEARNING_RNG_LABEL

_EXPLORATION_RATE = 0.1
_MIN_LEARNING_RATE = 0.1
_TRACE_DECAY = 0.99
"""λ. The states are heavily aliased, so bootstrapping misleads: at 0.9 the table is worse than random."""
_NO_INDEX = -1


class _Transition(NamedTuple):
    """One round of a batch of episodes. Each field is [B]."""

    is_own_turn: Tensor
    state_index: Tensor
    action_index: Tensor


def build_strategy(table: Tensor, exploration: float = 0.0) -> Strategy:
    """Return the strategy that is ε-greedy in the Q-values `table`, with ε = `exploration`."""
    strategy = compose_strategy("q_learning", table=table.flatten().tolist())
    return strategy.with_parameters({"exploration": (exploration, exploration)})


def train_q_table(config: ResolvedEnvConfig, episodes: int, batches: int, seed: int = 0) -> Iterator[Tensor]:
    """Train a Q-table, which is fixed during each batch of episodes.

    After a batch, each visited entry moves towards the mean of its targets. The learning rate is 1/n in the
    entry's n-th update, and at least `_MIN_LEARNING_RATE`.

    Args:
        config: The scenarios, opponents and episode options.
        episodes: The number of episodes against each opponent in a batch.
        batches: The number of batches.
        seed: Selects the episodes.

    Yields:
        The table [STATE_COUNT, ACTION_COUNT] after each batch.
    """
    table = torch.zeros(STATE_COUNT * ACTION_COUNT)
    update_counts = torch.zeros_like(table)
    opponents: list[Any] = [entry.agent for entry in config.opponents]
    for batch_index in range(batches):
        seed_namespace = Q_LEARNING_RNG_LABEL, seed * batches + batch_index
        evaluator = Evaluator(config.scenarios, config.episode, episodes, seed_namespace)
        transitions, rewards = _collect_episodes(evaluator, opponents, table)
        entry_indices, targets = _compute_targets(transitions, rewards, table)
        visit_counts = torch.bincount(entry_indices, minlength=len(table))
        error_sums = torch.zeros_like(table).index_add(0, entry_indices, targets - table[entry_indices])
        mean_errors = error_sums / visit_counts.clamp(min=1)
        update_counts = update_counts + (visit_counts > 0)
        table = table + mean_errors * (1 / update_counts).clamp(_MIN_LEARNING_RATE, 1)
        yield table.view(STATE_COUNT, ACTION_COUNT)


def _collect_episodes(
    evaluator: Evaluator, opponents: Sequence[Agent], table: Tensor
) -> tuple[list[_Transition], Tensor]:
    """Return the transitions of each round, and the terminal rewards [B]."""
    runner = evaluator.create_runner(build_strategy(table, _EXPLORATION_RATE), opponents)
    transitions = []
    for state in runner.iterate_rounds():
        view = state.get_view(AGENT)
        state_index, action_index = select_q_action(Turn(view), table, _EXPLORATION_RATE)
        transitions.append(_Transition(view.is_own_turn, state_index.long(), action_index.long()))
    return transitions, _compute_rewards(runner.state)


def _compute_rewards(state: NegotiationState) -> Tensor:
    """Return an agreement's normalized utility minus the reservation value, and otherwise 0."""
    own = state.parties[AGENT]
    utility = torch.where(state.current_party == AGENT, own.received_stats.latest, own.last_offer_utility)
    return torch.where(
        state.termination_reason == TerminationReason.AGREEMENT, utility - own.preferences.reservation, 0
    )


def _compute_targets(
    transitions: Sequence[_Transition], rewards: Tensor, table: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the flat table index and the λ-return of each episode's first visit to each state.

    Counting every visit would overweight hard episodes, which revisit a state more often.
    """
    env_indices = torch.arange(len(rewards))
    entry_indices = torch.full((STATE_COUNT, len(rewards)), _NO_INDEX)
    targets = torch.zeros(entry_indices.shape)
    state_values = table.view(STATE_COUNT, ACTION_COUNT).amax(1)
    next_state_index = torch.full_like(env_indices, _NO_INDEX)
    returns = rewards
    # In reverse, so that the first visit is written last. Consecutive turns in one state are one step.
    for is_own_turn, state_index, action_index in reversed(transitions):
        is_step = is_own_turn & (state_index != next_state_index)
        bootstrapped = torch.lerp(state_values[next_state_index], returns, _TRACE_DECAY)
        returns = torch.where(is_step & (next_state_index != _NO_INDEX), bootstrapped, returns)
        visited = state_index[is_step], env_indices[is_step]
        entry_indices[visited] = (state_index * ACTION_COUNT + action_index)[is_step]
        targets[visited] = returns[is_step]
        next_state_index = torch.where(is_own_turn, state_index, next_state_index)
    is_visited = entry_indices != _NO_INDEX
    return entry_indices[is_visited], targets[is_visited]
