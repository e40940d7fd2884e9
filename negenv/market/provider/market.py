"""The provider's dynamics. A step is one round of its thread, and a fixed fraction of an hour."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from negenv.agents.base import Agent
from negenv.errors import NegenvError
from negenv.kernel import random
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.kernel.pytree import tree_where
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState, TerminationReason
from negenv.kernel.step import get_agreement
from negenv.market import threads
from negenv.market.base import Market, Transition, make_pool_entry
from negenv.market.data_centre.ledger import DataCentreState, finish_hour
from negenv.market.data_centre.rules import forecast_utilisation
from negenv.market.provider.observation import compute_provider_features, list_feature_names
from negenv.market.provider.state import (
    ProviderEpisode,
    ProviderMemory,
    ProviderMetrics,
    ProviderTables,
    Thread,
    Totals,
)
from negenv.market.provider.tables import build_tables
from negenv.simulation.loop import take_turn
from negenv.simulation.negotiators import LearnerMemory, LearnerNegotiator
from negenv.spaces.actions.base import SpaceExtensions
from negenv.spaces.actions.market import MarketCodec
from negenv.spaces.actions.target import ConcessionCodec
from negenv.spaces.observations.base import ObservationContext
from negenv.spaces.observations.features import PRIVILEGED_FEATURE_COUNT, compute_privileged_observation
from negenv.strategies.batching.pool import NegotiatorPool

if TYPE_CHECKING:
    from negenv.market.provider.config import ProviderConfig

# Part of every seeded result, so their names must not change.
_FIRST_HOUR_STREAM = random.hash_stream_name("first hour")
_ARRIVAL_STREAM = random.hash_stream_name("arrival")
_VIOLATION_STREAM = random.hash_stream_name("violation")
_INSTANCES_STREAM = random.hash_stream_name("instances")
_TERM_STREAM = random.hash_stream_name("term")


class ProviderMarket(Market[ProviderMemory, ProviderEpisode]):
    """The provider is the agent of one thread at a time. Consumers who arrive meanwhile wait in a queue."""

    ends_by_truncation = True

    def __init__(self, config: "ProviderConfig", device: torch.device, agent: Agent | None = None) -> None:
        self.scenarios = config.build_scenario_source()
        self.opponents = config.load_pool_entries(self.scenarios, config.protocol)
        self.privileged_size = PRIVILEGED_FEATURE_COUNT + len(self.opponents)
        self._consumers = NegotiatorPool(self.opponents, 1, use_blocks=False)
        self._provider = None
        requirements = self._consumers.requirements
        if agent is not None:
            entry = make_pool_entry("provider", agent, self.scenarios, config.protocol)
            self._provider = NegotiatorPool([entry], 1, use_blocks=False)
            requirements |= self._provider.requirements
        self._uses_workload_weights = threads.uses_workload_weights(agent)
        if self._uses_workload_weights and self.scenarios.tables.interactions is not None:
            raise NegenvError(
                "workload_weights: they scale additive utilities, but the scenario has coupled terms"
            )
        self._tables = build_tables(config, self.scenarios, requirements, device)
        self._may_move_first = config.seat != "second"
        self._may_move_second = config.seat != "first"
        _, self._max_term = config.term

        context = ObservationContext(PROTOCOLS[config.protocol])
        self._thread_codec = ConcessionCodec(SpaceExtensions.from_context(context))
        feature_names = *self._thread_codec.observation_names, *list_feature_names(config.resources)
        self.codec = MarketCodec(config.market, feature_names, self._thread_codec.action_names)

    def init_memory(self, keys: Tensor) -> ProviderMemory:
        state = self._tables.sampler.sample(keys, torch.zeros_like(keys[0], dtype=torch.float32)).state
        return ProviderMemory(
            self._tables,
            consumer_memory=self._consumers.init_memory(state.get_view(OPPONENT)),
            provider_memory=self._provider and self._provider.init_memory(state.get_view(AGENT)),
        )

    def start_episodes(self, memory: ProviderMemory, keys: Tensor) -> ProviderEpisode:
        """An episode starts at a random hour, with an empty data centre and its first consumer."""
        tables = memory.tables
        first_hour = random.sample_uniform(keys, _FIRST_HOUR_STREAM) * len(tables.arrival_probabilities)
        zeros = torch.zeros_like(first_hour)
        data_centre = DataCentreState.create_empty(
            zeros + tables.initial_reputation, len(tables.decoder.resources), self._max_term
        )
        thread = self._start_thread(memory, random.fold_in(keys, 0), data_centre, waiting=zeros)
        return ProviderEpisode(
            key=keys,
            first_hour=first_hour.floor(),
            hour=zeros,
            step_in_hour=zeros,
            waiting=zeros,
            thread=self._update_learner_memory(thread),
            data_centre=data_centre,
            totals=Totals._make(zeros for _ in Totals._fields)._replace(arrivals=zeros + 1),
        )

    def step(
        self, memory: ProviderMemory, episode: ProviderEpisode, action: Tensor
    ) -> Transition[ProviderMemory, ProviderEpisode]:
        tables = memory.tables
        was_running = episode.thread.state.is_running
        memory, thread = self._run_round(memory, episode.thread, action)
        is_agreed = was_running & (thread.state.termination_reason == TerminationReason.AGREEMENT)
        episode, margin = _sign_contract(tables, episode._replace(thread=thread), is_agreed)
        episode, credits = _advance_clock(tables, episode)
        episode = self._serve_queue(memory, _add_arrival(tables, episode))
        is_truncated = episode.hour >= tables.horizon
        return Transition(
            memory, episode, margin - credits, is_truncated, ProviderMetrics.from_episode(episode)
        )

    def observe(self, memory: ProviderMemory, episode: ProviderEpisode) -> Tensor:
        """The thread's features are 0 without a consumer, and if a bilateral agent acts."""
        thread = episode.thread
        if thread.learner_memory is None:
            thread_features = thread.term.new_zeros(self._thread_codec.feature_count, len(thread.term))
        else:
            view = thread.state.get_view(AGENT)
            thread_features = self._thread_codec.observe(thread.learner_memory.codec_memory, view).T
            thread_features = torch.where(view.is_own_turn, thread_features, 0)
        return torch.cat([thread_features, compute_provider_features(memory.tables, episode)])

    def observe_privileged(self, memory: ProviderMemory, episode: ProviderEpisode) -> Tensor:
        state = episode.thread.state
        member_indices = self._consumers.get_member_indices(memory.consumer_memory, state.get_view(OPPONENT))
        features = compute_privileged_observation(state, OPPONENT, member_indices, len(self.opponents))
        return torch.where(state.is_running, features, 0)

    def _run_round(
        self, memory: ProviderMemory, thread: Thread, action: Tensor
    ) -> tuple[ProviderMemory, Thread]:
        """Take the provider's turn and then the consumer's. A terminated thread is unchanged."""
        state = thread.state
        if self._provider is None:
            learner = LearnerNegotiator(self._thread_codec, action)
            learner_memory, state, _ = take_turn(learner, thread.learner_memory, state, AGENT)
            thread = thread._replace(learner_memory=learner_memory)
        else:
            if self._may_move_first:
                opening = take_turn(self._provider, memory.provider_memory, state, AGENT, is_opening=True)
                is_opening = (thread.is_new > 0) & state.parties[AGENT].moves_first
                state = tree_where(is_opening, opening.state, state)
            provider_memory, state, _ = take_turn(self._provider, memory.provider_memory, state, AGENT)
            memory = memory._replace(provider_memory=provider_memory)
        consumer_memory, state, _ = take_turn(self._consumers, memory.consumer_memory, state, OPPONENT)
        thread = thread._replace(state=state, is_new=torch.zeros_like(thread.is_new))
        return memory._replace(consumer_memory=consumer_memory), thread

    def _serve_queue(self, memory: ProviderMemory, episode: ProviderEpisode) -> ProviderEpisode:
        """Start the next thread if there is none. If the queue then overflows, its oldest consumer leaves."""
        starts = ~episode.thread.state.is_running & (episode.waiting > 0)
        key = random.fold_in(episode.key, (episode.totals.arrivals - episode.waiting).int())
        waiting = torch.minimum(episode.waiting - starts.float(), memory.tables.queue_size)
        # Sampling for every environment avoids a host synchronization.
        new_thread = self._start_thread(memory, key, episode.data_centre, waiting)
        thread = tree_where(starts, new_thread, episode.thread)
        state = _with_live_values(memory.tables, thread.state, episode.data_centre, waiting)
        return episode._replace(
            waiting=waiting, thread=self._update_learner_memory(thread._replace(state=state))
        )

    def _start_thread(
        self, memory: ProviderMemory, key: Tensor, data_centre: DataCentreState, waiting: Tensor
    ) -> Thread:
        """Return the threads of the consumers with `key` [2, B], at the provider's first turn."""
        tables = memory.tables
        state, scenario_index, *_ = tables.sampler.sample(key, env_index=torch.zeros_like(waiting))
        state = threads.with_reputation(state, OPPONENT, data_centre.reputation, tables.reputation_weight)
        if self._uses_workload_weights:
            utilisation = _forecast_utilisation(tables, data_centre)
            state = threads.with_workload_weights(state, AGENT, utilisation, tables.decoder.resource_issues)
        state = _with_live_values(tables, state, data_centre, waiting)
        if self._may_move_second:
            state = take_turn(self._consumers, memory.consumer_memory, state, OPPONENT, is_opening=True).state
        learner_memory = None
        if self._provider is None:
            codec_memory = self._thread_codec.init_memory(state.get_view(AGENT))
            learner_memory = LearnerMemory(codec_memory, invalid_action_count=torch.zeros_like(waiting))
        return Thread(
            state=state,
            scenario_index=scenario_index,
            instances=_sample_integer(key, _INSTANCES_STREAM, tables.instance_range),
            term=_sample_integer(key, _TERM_STREAM, tables.term_range),
            is_new=torch.ones_like(waiting),
            learner_memory=learner_memory,
        )

    def _update_learner_memory(self, thread: Thread) -> Thread:
        if thread.learner_memory is None:
            return thread
        view = thread.state.get_view(AGENT)
        return thread._replace(
            learner_memory=thread.learner_memory.with_received_offer(self._thread_codec, view)
        )


def _sign_contract(
    tables: ProviderTables, episode: ProviderEpisode, is_agreed: Tensor
) -> tuple[ProviderEpisode, Tensor]:
    """Reserve each agreement that fits. Return the revenue minus the running cost of its whole term."""
    thread, data_centre, totals = episode.thread, episode.data_centre, episode.totals
    contract = tables.decoder.decode_contract(get_agreement(thread.state), thread.instances, thread.term)
    fits = tables.data_centre.can_reserve(data_centre.reserved, contract.demand)
    is_signed = (is_agreed & fits).float()
    revenue = contract.revenue * is_signed
    cost = contract.compute_cost(tables.data_centre) * is_signed
    totals = totals._replace(
        revenue=totals.revenue + revenue,
        cost=totals.cost + cost,
        contracts=totals.contracts + is_signed,
        refusals=totals.refusals + (is_agreed & ~fits),
    )
    data_centre = data_centre._replace(ledger=data_centre.ledger.with_contract(contract, is_signed))
    return episode._replace(data_centre=data_centre, totals=totals), revenue - cost


def _advance_clock(tables: ProviderTables, episode: ProviderEpisode) -> tuple[ProviderEpisode, Tensor]:
    """Count one step. Return the service credits that are due if it is the last of an hour."""
    ends_hour = episode.step_in_hour + 1 >= tables.steps_per_hour
    uniform_sample = random.sample_uniform(episode.key, _VIOLATION_STREAM, episode.hour.int())
    result = finish_hour(tables.data_centre, episode.data_centre, uniform_sample)
    totals = episode.totals._replace(
        credits=episode.totals.credits + result.credits,
        violations=episode.totals.violations + result.is_violated,
        utilisation=episode.totals.utilisation + result.utilisation.amax(0),
    )
    next_hour = episode._replace(
        hour=episode.hour + 1,
        step_in_hour=torch.zeros_like(episode.hour),
        data_centre=result.state,
        totals=totals,
    )
    same_hour = episode._replace(step_in_hour=episode.step_in_hour + 1)
    return tree_where(ends_hour, next_hour, same_hour), result.credits * ends_hour


def _add_arrival(tables: ProviderTables, episode: ProviderEpisode) -> ProviderEpisode:
    step_index = episode.hour.int() * tables.steps_per_hour.int() + episode.step_in_hour.int()
    uniform_sample = random.sample_uniform(episode.key, _ARRIVAL_STREAM, step_index)
    arrives = (uniform_sample < tables.arrival_probabilities[episode.get_demand_index(tables)]).float()
    totals = episode.totals._replace(arrivals=episode.totals.arrivals + arrives)
    return episode._replace(waiting=episode.waiting + arrives, totals=totals)


def _with_live_values(
    tables: ProviderTables, state: NegotiationState, data_centre: DataCentreState, waiting: Tensor
) -> NegotiationState:
    utilisation = _forecast_utilisation(tables, data_centre)
    state = threads.with_utilisation(state, AGENT, utilisation, tables.decoder.resource_issues)
    state = threads.with_party_counts(state, AGENT, counterparts=waiting + 1)
    return threads.with_party_counts(state, OPPONENT, competitors=waiting + 1)


def _forecast_utilisation(tables: ProviderTables, data_centre: DataCentreState) -> Tensor:
    return forecast_utilisation(
        tables.data_centre.compute_utilisation(data_centre.reserved), data_centre.trend
    )


def _sample_integer(key: Tensor, stream: int, bounds: Tensor) -> Tensor:
    """Return [B] a uniform integer within the inclusive `bounds` [2, 1]."""
    low, high = bounds
    return torch.minimum(low + (random.sample_uniform(key, stream) * (high - low + 1)).floor(), high)
