"""Runs many NegMAS mechanisms in lockstep, so that a negenv agent responds to them as one batch."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched, groupby
from typing import Any

import numpy as np
import torch
from joblib import Parallel, delayed

from negenv.agents.base import Agent
from negenv.agents.loading import NegmasAgentRef
from negenv.errors import NegenvError
from negenv.interop.negmas.external_agents import isolate_external_code, load_negotiator_class
from negenv.interop.negmas.mechanism import MechanismRunner, SessionSpec, SessionTrace
from negenv.interop.negmas.trace_cache import read_trace, write_trace
from negenv.kernel.actions import Action, ActionType
from negenv.kernel.context import with_default_torch_settings
from negenv.kernel.pytree import tree_index
from negenv.kernel.state import NegotiationState
from negenv.simulation.loop import take_turn
from negenv.simulation.negotiators import FixedActionNegotiator
from negenv.strategies.batching.pool import NegotiatorPool, PoolEntry

MAX_OUTCOMES = 1_000_000
"""Most NegMAS negotiators enumerate the outcome space."""
MIN_SESSIONS_FOR_MULTIPROCESSING = 400
"""Starting a process on each core takes about as long as half this many negotiations."""
_TYPICAL_ROUND_COUNT = 100
"""Towards that minimum, a longer negotiation counts in proportion to its rounds."""
_BATCH_SIZE = 64
"""Every batch is padded to this size, because torch's rounding depends on the size."""
_MAX_OUTCOMES_PER_BATCH = 500_000
"""Bounds the memory of the outcome lists of all negotiators in a batch."""


def run_sessions(specs: Sequence[SessionSpec], initial_state: NegotiationState) -> list[SessionTrace]:
    """Run the negotiations `specs`, and return the trace of each.

    Args:
        specs: The negotiations.
        initial_state: The same negotiations as a batch in the kernel, before the first turn.

    Raises:
        NegenvError: If a scenario has more than `MAX_OUTCOMES` outcomes, or a class cannot be loaded.
    """
    largest_scenario = max((spec.scenario for spec in specs), key=lambda scenario: scenario.n_outcomes or 0)
    outcome_count = largest_scenario.n_outcomes or 1
    if outcome_count > MAX_OUTCOMES:
        raise NegenvError(
            f"NegMAS negotiators enumerate the outcomes, so a scenario may have at most {MAX_OUTCOMES:,}, "
            f"but {largest_scenario.name} has {outcome_count:,}"
        )
    # Loaded here, because a worker process could not import a class from a script or a notebook.
    with isolate_external_code():
        classes_by_session = [[_load_external_class(agent) for agent in spec.agents] for spec in specs]

    traces = {index: trace for index, spec in enumerate(specs) if (trace := read_trace(spec))}
    missing_specs = {index: spec for index, spec in enumerate(specs) if index not in traces}
    max_sessions_per_batch = min(_BATCH_SIZE, 1 + _MAX_OUTCOMES_PER_BATCH // outcome_count)
    batches = list(_iterate_batches(missing_specs, max_sessions_per_batch))
    jobs = []
    for indices in batches:
        padded_state = tree_index(initial_state, torch.tensor(np.resize(indices, _BATCH_SIZE)))
        batch_specs = [specs[index] for index in indices]
        batch_classes = [classes_by_session[index] for index in indices]
        jobs.append(delayed(_run_batch)(batch_specs, batch_classes, padded_state))
    total_rounds = sum(max(spec.max_rounds, _TYPICAL_ROUND_COUNT) for spec in missing_specs.values())
    is_large = total_rounds >= MIN_SESSIONS_FOR_MULTIPROCESSING * _TYPICAL_ROUND_COUNT
    traces_by_batch = Parallel(n_jobs=-1 if is_large else 1, return_as="generator")(jobs)
    for indices, batch_traces in zip(batches, traces_by_batch, strict=True):
        for index, trace in zip(indices, batch_traces, strict=True):
            write_trace(specs[index], trace)
            traces[index] = trace
    return [traces[index] for index in range(len(specs))]


def _load_external_class(agent: Agent) -> Any:
    return load_negotiator_class(agent.path) if isinstance(agent, NegmasAgentRef) else None


def _iterate_batches(specs: Mapping[int, SessionSpec], max_size: int) -> Iterator[tuple[int, ...]]:
    """Yield the indices of consecutive `specs` that have the same kernel agent as the same party."""

    def get_batch_key(index: int) -> tuple[int, int] | None:
        party = specs[index].kernel_party
        return None if party is None else (party, id(specs[index].agents[party]))

    for _, indices in groupby(specs, get_batch_key):
        yield from batched(indices, max_size)


@with_default_torch_settings
@torch.inference_mode()
def _run_batch(
    specs: Sequence[SessionSpec], classes_by_session: Sequence[Sequence[Any]], state: NegotiationState
) -> list[SessionTrace]:
    with isolate_external_code():
        runners = [MechanismRunner(*pair) for pair in zip(specs, classes_by_session, strict=True)]
        party = specs[0].kernel_party
        if party is not None:
            pool = NegotiatorPool([PoolEntry("agent", specs[0].agents[party])], _BATCH_SIZE)  # type: ignore[arg-type, unused-ignore]
            _respond_until_finished(runners, state, party, pool)
        return [runner.get_trace() for runner in runners]


def _respond_until_finished(
    runners: Sequence[MechanismRunner], state: NegotiationState, party: int, pool: NegotiatorPool
) -> None:
    """Mirror the mechanisms in `state`, and send them the actions that `pool` takes as `party`."""
    turn = take_turn(pool, pool.init_memory(state.get_view(party)), state, party, is_opening=True)
    while any(runner.is_waiting for runner in runners):
        has_acted = state.is_turn_of(party).tolist()
        action_types = turn.action.action_type.tolist()
        offers = turn.action.offer.T.tolist()
        for index, runner in enumerate(runners):
            if has_acted[index] and runner.is_waiting:
                runner.send_response(action_types[index], offers[index])
        external_negotiator = FixedActionNegotiator(_collect_external_actions(runners, turn.action))
        state = take_turn(external_negotiator, None, turn.state, 1 - party).state
        turn = take_turn(pool, turn.memory, state, party)


def _collect_external_actions(runners: Sequence[MechanismRunner], template: Action) -> Action:
    """Return the external agents' offers. A negotiation that NegMAS has ended gets a withdrawal."""
    action_types = np.full(template.action_type.shape, ActionType.WITHDRAW)
    offers = np.zeros(template.offer.shape, np.float32)
    for index, runner in enumerate(runners):
        levels = runner.get_pending_offer()
        if levels is not None:
            action_types[index] = ActionType.OFFER
            offers[: len(levels), index] = levels
    return Action(
        torch.tensor(action_types).to(template.action_type),
        torch.tensor(offers).to(template.offer),
        template.target_utility,
    )
