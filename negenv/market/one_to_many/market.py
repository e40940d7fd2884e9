"""The dynamics of `negenv/OneToMany-v0`. A step is one round in every thread."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from negenv.agents.base import Agent
from negenv.kernel.actions import Action
from negenv.kernel.payoffs import compute_payoff
from negenv.kernel.pytree import tree_where
from negenv.kernel.requirements import Requirement
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState, TerminationReason
from negenv.kernel.step import get_agreement
from negenv.kernel.view import PartyView
from negenv.market.base import Market, Transition, make_pool_entry
from negenv.market.one_to_many import rules
from negenv.market.one_to_many.config import OneToManyConfig
from negenv.market.one_to_many.interface import ConsumerInterface, MarketFeatures
from negenv.market.one_to_many.sampling import ProfileGroups, ThreadSampler
from negenv.market.threads import with_party_counts
from negenv.simulation.loop import take_turn
from negenv.simulation.negotiators import FixedActionNegotiator
from negenv.simulation.sampler import EpisodeSampler
from negenv.spaces.actions.base import CodecMemory
from negenv.spaces.observations.features import PRIVILEGED_FEATURE_COUNT, compute_privileged_observation
from negenv.strategies.batching.pool import NegotiatorPool, PoolEntry, PoolMemory


class OneToManyMemory(NamedTuple):
    sampler: ThreadSampler
    providers: PoolMemory
    heuristic: PoolMemory | None


class OneToManyEpisode(NamedTuple):
    """Each field has one entry for each of the N threads. In sequential mode, a service has one at a time."""

    threads: NegotiationState
    key: Tensor  # [2, N] the episode's
    scenario_index: Tensor  # [N] that of the consumer's profile
    provider_index: Tensor  # [N] within the service
    earlier_offer_count: Tensor  # [N] the offers in the closed threads that this one has replaced
    codec_memory: CodecMemory


class OneToManyMetrics(NamedTuple):
    utility: Tensor  # [B] the consumer's payoff
    deal_rate: Tensor  # [B] 1 if every service has an agreement
    rounds: Tensor  # [B] int32
    offers: Tensor  # [B] int32 sent by all parties
    provider_utility: Tensor  # [B] the mean payoff of the selected providers; 0 unless `deal_rate` is 1
    providers: Tensor  # [B, S] int32 the selected provider; −1 unless `deal_rate` is 1
    scenarios: Tensor  # [B, S] int32
    agreements: Tensor  # [B, S, I] encoded values; NaN unless `deal_rate` is 1


class OneToManyMarket(Market[OneToManyMemory, OneToManyEpisode]):
    """A learner, or else `agent`, acts in each thread, with the other threads as its outside option."""

    def __init__(self, config: OneToManyConfig, device: torch.device, agent: Agent | None = None) -> None:
        self.config = config
        self.scenarios = config.build_scenario_source()
        self.opponents = config.load_pool_entries(self.scenarios, config.protocol)
        self.layout = rules.ThreadLayout(config.services, config.threads_per_service)
        self.thread_count = self.layout.thread_count
        self.interface = ConsumerInterface(config)
        self.codec = self.interface.market_codec
        self.privileged_size = self.thread_count * (PRIVILEGED_FEATURE_COUNT + len(self.opponents))

        self.provider_pool = _build_pool(self.opponents)
        self._heuristic = None
        requirements = self.provider_pool.requirements
        if agent is not None:
            self._heuristic = _build_pool([make_pool_entry("agent", agent, self.scenarios, config.protocol)])
            requirements |= self._heuristic.requirements
        self._sampler = ThreadSampler(
            EpisodeSampler.from_source(self.scenarios, config, device, requirements),
            ProfileGroups.from_source(self.scenarios, device),
        )

    def init_memory(self, keys: Tensor) -> OneToManyMemory:
        threads = self._sampler.sample(*self._list_first_threads(keys)).state
        return OneToManyMemory(
            self._sampler,
            self.provider_pool.init_memory(threads.get_view(OPPONENT)),
            self._heuristic.init_memory(threads.get_view(AGENT)) if self._heuristic else None,
        )

    def start_episodes(self, memory: OneToManyMemory, keys: Tensor) -> OneToManyEpisode:
        return self._open_threads(memory, *self._list_first_threads(keys))

    def step(
        self, memory: OneToManyMemory, episode: OneToManyEpisode, action: Tensor
    ) -> Transition[OneToManyMemory, OneToManyEpisode]:
        memory, consumer_action = self._select_consumer_action(memory, episode, action)
        threads = take_turn(FixedActionNegotiator(consumer_action), None, episode.threads, AGENT).state
        # An acceptance is binding, so it closes the other threads before their providers answer.
        threads = self._allocate_agreements(threads)
        provider_memory, threads, _ = take_turn(self.provider_pool, memory.providers, threads, OPPONENT)
        memory = memory._replace(providers=provider_memory)
        threads = self._allocate_agreements(threads)
        codec_memory = self.interface.thread_codec.update_memory(
            episode.codec_memory, threads.get_view(AGENT)
        )
        episode = self._publish_counts(episode._replace(threads=threads, codec_memory=codec_memory))
        if self.interface.can_switch:
            episode = self._contact_next_providers(memory, episode)
        return self._finish_step(memory, episode)

    def observe(self, memory: OneToManyMemory, episode: OneToManyEpisode) -> Tensor:
        threads, layout = episode.threads, self.layout
        is_settled = layout.count_by_service(rules.has_agreement(threads))
        features = MarketFeatures.from_threads(
            threads,
            outside_options=rules.compute_outside_options(layout, threads),
            provider_count=self._count_providers(episode),
            settled_fraction=layout.broadcast(is_settled.mean(0, keepdim=True)),
        )
        return self.interface.observe(episode.codec_memory, threads, features)

    def observe_privileged(self, memory: OneToManyMemory, episode: OneToManyEpisode) -> Tensor:
        threads = episode.threads
        members = self.provider_pool.get_member_indices(memory.providers, threads.get_view(OPPONENT))
        features = compute_privileged_observation(threads, OPPONENT, members, len(self.opponents))
        return self.interface.join_threads(features * threads.is_running)

    def compute_action_masks(self, memory: OneToManyMemory, episode: OneToManyEpisode) -> Tensor | None:
        return self.interface.compute_masks(self._get_consumer_view(episode))

    def _list_first_threads(self, keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the key, the service and the provider of each thread that starts with an episode."""
        layout = self.layout
        zeros = keys[0].float() * 0
        provider_index = layout.broadcast(layout.make_provider_indices(zeros) + zeros)
        return keys.repeat(1, layout.thread_count), self._list_services(zeros), provider_index

    def _list_services(self, zeros: Tensor) -> Tensor:
        """Return [N] each thread's service. `zeros` is [B]."""
        services = torch.arange(self.layout.service_count, dtype=zeros.dtype, device=zeros.device)
        return self.layout.broadcast(services[:, None, None] + zeros)

    def _open_threads(
        self,
        memory: OneToManyMemory,
        keys: Tensor,
        service_index: Tensor,
        provider_index: Tensor,
        start_round: Tensor | None = None,
    ) -> OneToManyEpisode:
        """Sample the threads, and make the opening offers of the parties that are not a learner."""
        threads, scenario_index, *_ = memory.sampler.sample(keys, service_index, provider_index)
        if start_round is not None:
            has_left = threads.parties[OPPONENT].deadline <= start_round
            threads = threads._replace(
                clock=threads.clock._replace(round=start_round),
                termination_reason=has_left * float(TerminationReason.TIMEOUT),
            )
        codec = self.interface.thread_codec
        episode = OneToManyEpisode(
            threads,
            keys,
            scenario_index,
            provider_index,
            torch.zeros_like(provider_index),
            codec.init_memory(threads.get_view(AGENT)),
        )
        episode = self._publish_counts(episode)
        threads = episode.threads
        opened = take_turn(self.provider_pool, memory.providers, threads, OPPONENT, is_opening=True).state
        if self._heuristic is not None and memory.heuristic is not None:
            view = self._get_consumer_view(episode)
            action = self._heuristic.make_opening_offer(memory.heuristic, view)
            opening = take_turn(FixedActionNegotiator(action), None, threads, AGENT)
            opened = tree_where(view.is_own_turn, opening.state, opened)
        codec_memory = codec.update_memory(episode.codec_memory, opened.get_view(AGENT))
        return episode._replace(threads=opened, codec_memory=codec_memory)

    def _select_consumer_action(
        self, memory: OneToManyMemory, episode: OneToManyEpisode, action: Tensor
    ) -> tuple[OneToManyMemory, Action]:
        view = self._get_consumer_view(episode)
        if self._heuristic is not None and memory.heuristic is not None:
            heuristic_memory, heuristic_action = self._heuristic.act(memory.heuristic, view)
            return memory._replace(heuristic=heuristic_memory), heuristic_action
        has_next_provider = episode.provider_index + 1 < self.config.providers
        return memory, self.interface.decode(episode.codec_memory, view, action, has_next_provider)

    def _get_consumer_view(self, episode: OneToManyEpisode) -> PartyView:
        requirements = self._heuristic.requirements if self._heuristic else Requirement.NONE
        view = episode.threads.get_view(AGENT, requirements)
        if self.layout.threads_per_service == 1:
            return view
        return rules.apply_outside_options(view, rules.compute_outside_options(self.layout, episode.threads))

    def _publish_counts(self, episode: OneToManyEpisode) -> OneToManyEpisode:
        """Tell both parties how many providers remain. It is all that a provider learns of its competitors.

        With one provider, the scenario's counts stay, as in the bilateral game.
        """
        if self.config.providers == 1:
            return episode
        provider_count = self._count_providers(episode)
        one = torch.ones_like(provider_count)
        threads = with_party_counts(episode.threads, AGENT, competitors=one, counterparts=provider_count)
        threads = with_party_counts(threads, OPPONENT, competitors=provider_count, counterparts=one)
        return episode._replace(threads=threads)

    def _count_providers(self, episode: OneToManyEpisode) -> Tensor:
        """Return [N] how many providers of the thread's service are negotiating or waiting, at least 1."""
        if self.interface.can_switch:
            return self.config.providers - episode.provider_index
        return self.layout.broadcast(self.layout.count_by_service(episode.threads.is_running)).clamp(min=1)

    def _allocate_agreements(self, threads: NegotiationState) -> NegotiationState:
        return rules.allocate_agreements(self.layout, threads, self.config.allocation)

    def _contact_next_providers(self, memory: OneToManyMemory, episode: OneToManyEpisode) -> OneToManyEpisode:
        """Replace each thread that has closed without an agreement. The next one starts a round later."""
        threads = episode.threads
        service_index = self._list_services(torch.zeros_like(self.layout.split(episode.provider_index)[0, 0]))
        successor = self._open_threads(
            memory, episode.key, service_index, episode.provider_index + 1, threads.clock.round + 1
        )
        successor = successor._replace(earlier_offer_count=_count_offers(episode))
        return tree_where(self._can_contact_next(episode), successor, episode)

    def _can_contact_next(self, episode: OneToManyEpisode) -> Tensor:
        threads = episode.threads
        has_next_provider = episode.provider_index + 1 < self.config.providers
        has_next_round = threads.clock.round + 1 < threads.parties[AGENT].deadline
        return ~threads.is_running & ~rules.has_agreement(threads) & has_next_provider & has_next_round

    def _finish_step(
        self, memory: OneToManyMemory, episode: OneToManyEpisode
    ) -> Transition[OneToManyMemory, OneToManyEpisode]:
        """An episode ends once every service has an agreement, or one can no longer get any."""
        threads, layout = episode.threads, self.layout
        is_agreed = rules.has_agreement(threads)
        is_attainable = is_agreed | threads.is_running
        if self.interface.can_switch:
            is_attainable = is_attainable | self._can_contact_next(episode)
        is_complete = layout.count_by_service(is_agreed).amin((0, 1)) > 0
        done = is_complete | (layout.count_by_service(is_attainable).amin((0, 1)) == 0)
        threads = rules.withdraw(threads, threads.is_running & layout.broadcast(done))
        payoff = rules.compute_consumer_payoff(layout, threads, is_complete)

        is_selected = layout.split(is_agreed) & is_complete

        def select(values: Tensor, default: float) -> Tensor:
            """Return [..., S, B] the `values` [..., N] of the selected threads."""
            selected = torch.where(is_selected, layout.split(values), 0).sum(-2)
            return torch.where(is_complete, selected, default)

        metrics = OneToManyMetrics(
            utility=payoff,
            deal_rate=is_complete.float(),
            rounds=layout.split(threads.clock.round).amax((0, 1)).int() + 1,
            offers=layout.split(_count_offers(episode)).sum((0, 1)).int(),
            provider_utility=select(compute_payoff(threads, OPPONENT), 0).mean(0),
            providers=select(episode.provider_index, -1).int().T,
            scenarios=layout.split(episode.scenario_index)[:, 0].int().T,
            agreements=select(get_agreement(threads), torch.nan).permute(2, 1, 0),
        )
        reward = torch.where(done, payoff, 0)
        return Transition(memory, episode._replace(threads=threads), reward, done, metrics)


def _build_pool(entries: Sequence[PoolEntry]) -> NegotiatorPool:
    """Each thread samples its own member, whatever the batch size."""
    return NegotiatorPool(entries, num_envs=1, use_blocks=False)


def _count_offers(episode: OneToManyEpisode) -> Tensor:
    consumer, provider = episode.threads.parties
    return episode.earlier_offer_count + consumer.offers.offer_count + provider.offers.offer_count
