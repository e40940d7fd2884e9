"""One episode of `OneToMany` in plain Python: a list of the reference's negotiations for each service."""

import math
from dataclasses import dataclass
from statistics import mean

from negenv.kernel.state import AGENT, OPPONENT
from tests.reference import action_decoders, opponents
from tests.reference.checker import TARGET_OFFSETS, are_actions_equal
from tests.reference.negotiation import ACCEPT, WITHDRAW, Negotiation


@dataclass
class Thread:
    negotiation: Negotiation
    provider_index: int
    provider_strategy: str

    @property
    def consumer(self):
        return self.negotiation.parties[AGENT]

    @property
    def is_agreed(self):
        return self.negotiation.termination_reason == "deal"


class OneToManyReference:
    """Checks each of the kernel's actions before it applies it. `services` holds the current threads."""

    def __init__(self, config, consumer_strategy):
        self.config = config
        self.consumer_strategy = consumer_strategy
        self.services = [[None] * config.threads_per_service for _ in range(config.services)]
        self.all_threads = []
        self.simultaneous_agreement_count = 0  # turns with several agreements for one service

    def add_thread(self, thread_index, thread):
        service_index, index_in_service = divmod(thread_index, self.config.threads_per_service)
        self.services[service_index][index_in_service] = thread
        self.all_threads.append(thread)
        if thread.negotiation.parties[OPPONENT].deadline <= thread.negotiation.round:
            thread.negotiation.termination_reason = "timeout"

    @property
    def threads(self):
        return [thread for service in self.services for thread in service]

    def check_turn(self, party_index, read_action, learner_actions=None, thread_indices=None):
        """`read_action(thread_index)` gives the kernel's action. `thread_indices` limits an opening."""
        for service in self.services:
            for thread in service:
                other_offers = [
                    other.consumer.received_utilities[-1]
                    for other in service
                    if other is not thread and has_acceptable_offer(other)
                ]
                thread.consumer.outside_option = max(other_offers, default=-math.inf)
        for thread_index, thread in enumerate(self.threads):
            negotiation = thread.negotiation
            if not negotiation.is_running or negotiation.current_party != party_index:
                continue
            is_opened = any(party.sent_offers for party in negotiation.parties)
            if thread_indices is not None and (thread_index not in thread_indices or is_opened):
                continue
            actual, party = read_action(thread_index), negotiation.parties[party_index]
            candidates = self._iterate_valid_actions(
                thread, party_index, learner_actions and learner_actions[thread_index]
            )
            assert any(are_actions_equal(party, actual, candidate) for candidate in candidates), (
                thread,
                actual,
            )
            negotiation.apply_action(actual)
        for service in self.services:
            self._allocate_agreements(service)

    def has_successor(self, thread):
        is_closed = not thread.negotiation.is_running and not thread.is_agreed
        has_provider = self.config.mode == "sequential" and thread.provider_index < self.config.providers - 1
        return is_closed and has_provider and thread.negotiation.round < thread.consumer.deadline - 1

    def compute_metrics(self):
        """Return None while the episode is running."""
        selected = [
            next((thread for thread in service if thread.is_agreed), None) for service in self.services
        ]
        has_failed = any(
            not any(
                thread.is_agreed or thread.negotiation.is_running or self.has_successor(thread)
                for thread in service
            )
            for service in self.services
        )
        if not has_failed and not all(selected):
            return None
        last_round = max(thread.negotiation.round for thread in self.threads)
        parties = [party for thread in self.all_threads for party in thread.negotiation.parties]
        metrics = {"rounds": last_round + 1, "offers": sum(len(party.sent_offers) for party in parties)}
        if has_failed:
            time = last_round / (self.threads[0].negotiation.max_rounds - 1)
            profiles = [service[0].consumer.profile for service in self.services]
            utility = mean(profile.reservation * profile.discount**time for profile in profiles)
            return metrics | {"utility": utility, "deal_rate": 0, "providers": [-1] * len(selected)}
        return metrics | {
            "utility": mean(thread.negotiation.compute_payoff(AGENT) for thread in selected),
            "provider_utility": mean(thread.negotiation.compute_payoff(OPPONENT) for thread in selected),
            "deal_rate": 1,
            "providers": [thread.provider_index for thread in selected],
        }

    def _iterate_valid_actions(self, thread, party_index, learner_action):
        party = thread.negotiation.parties[party_index]
        strategy = thread.provider_strategy if party_index == OPPONENT else self.consumer_strategy
        for offset in TARGET_OFFSETS:
            if strategy:
                yield from opponents.compute_valid_actions(strategy, party, offset)
                continue
            action = action_decoders.decode_action("concession", party, learner_action[:4], offset)
            switches = learner_action[4:] > [0.5] and thread.provider_index < self.config.providers - 1
            yield WITHDRAW if switches and action != ACCEPT else action

    def _allocate_agreements(self, service):
        agreed = [thread for thread in service if thread.is_agreed]
        if not agreed:
            return
        self.simultaneous_agreement_count += len(agreed) > 1
        if self.config.allocation == "best":
            agreed.sort(key=lambda thread: -thread.consumer.compute_utility(thread.negotiation.agreement))
        for thread in service:
            if thread is not agreed[0] and (thread.is_agreed or thread.negotiation.is_running):
                thread.negotiation.termination_reason = "withdrawal"


def has_acceptable_offer(thread):
    utilities = thread.consumer.received_utilities
    return (
        thread.negotiation.is_running and utilities and utilities[-1] >= thread.consumer.profile.reservation
    )
