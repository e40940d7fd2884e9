"""One episode of `Provider` in plain Python, with a list of contracts and a queue of consumers."""

import math
from collections import Counter, deque
from dataclasses import dataclass, replace

from negenv.kernel.state import AGENT, OPPONENT, TerminationReason
from negenv.scenarios.issues import decode_offer
from tests.reference import action_decoders, opponents, rng
from tests.reference.checker import TARGET_OFFSETS, are_actions_equal, create_negotiation
from tests.reference.negotiation import ACCEPT, WITHDRAW, ScalarAction


@dataclass
class Contract:
    demand: dict
    hourly_credit: float
    end_hour: int


class ProviderReference:
    """Checks each of the kernel's actions before it applies it, and computes everything else by itself.

    It reads a thread's sampled scenario, deadlines and keys from the kernel. Its arguments are the whole
    batch's state as NumPy arrays, of which it reads the environment `env_index`.
    """

    def __init__(self, config, scenarios, episode, env_index, provider_strategy=None):
        (consumer_entry,) = config.opponents
        self.config = config
        self.env_index = env_index
        self.scenarios = scenarios
        self.strategies = provider_strategy, consumer_entry.agent
        self.key = episode.key[:, self.env_index].tolist()
        self.first_hour = int(24 * rng.sample_uniform(self.key, "first hour"))
        self.step_count = 0
        self.contracts = []
        self.reputation = config.reputation
        self.totals = Counter(arrivals=1)
        self.queue = deque([0])  # of arrival numbers
        self._start_thread(episode)

    @property
    def hour(self):
        return self.step_count // self.config.steps_per_hour

    def compute_utilisation(self, extra_demand=None):
        demands = [contract.demand for contract in self.contracts] + [extra_demand or {}]
        return max(
            sum(demand.get(name, 0) for demand in demands) / resource.capacity
            for name, resource in self.config.resources.items()
        )

    def check_step(self, round_state, next_episode, action):
        """Return the reward. `round_state` is the kernel's thread after the round, before it is replaced."""
        reward = 0
        if self.negotiation.is_running:
            for _ in (AGENT, OPPONENT):
                if self.negotiation.is_running:
                    self._check_action(round_state, action)
            if self.negotiation.agreement is not None:
                reward += self._sign_contract()
        if (self.step_count + 1) % self.config.steps_per_hour == 0:
            reward -= self._finish_hour()
        self.step_count += 1

        phase = 2 * math.pi * (self.first_hour + self.hour - self.config.peak_hour) / 24
        rate = self.config.arrival_rate * (1 + self.config.daily_amplitude * math.cos(phase))
        if rng.sample_uniform(self.key, "arrival", self.step_count) < rate / self.config.steps_per_hour:
            self.queue.append(self.totals["arrivals"])
            self.totals["arrivals"] += 1
        if self.queue and not self.negotiation.is_running:
            self._start_thread(next_episode)
        if len(self.queue) > self.config.queue_size:
            self.queue.popleft()
            self.totals["departures"] += 1
        return reward

    def compute_metrics(self):
        totals = self.totals
        return {key: totals[key] for key in ("revenue", "cost", "credits", "refusals", "violations")} | {
            "utility": totals["revenue"] - totals["cost"] - totals["credits"],
            "deal_rate": totals["contracts"] / totals["arrivals"],
            "utilisation": totals["utilisation"] / max(self.hour, 1),
            "reputation": self.reputation,
        }

    def _start_thread(self, episode):
        key = rng.fold_in(self.key, self.queue.popleft())
        state = episode.thread.state
        assert [word % rng.MODULUS for word in state.key[:, self.env_index].tolist()] == key
        self.instances, self.term = (
            low + int(rng.sample_uniform(key, name) * (high - low + 1))
            for name, (low, high) in (("instances", self.config.instances), ("term", self.config.term))
        )
        scenario = self.scenarios[int(episode.thread.scenario_index[self.env_index])]
        consumer, provider = scenario.profiles
        # (1 − w)u + w × reputation ≥ r, solved for u.
        weight = self.config.reputation_weight
        consumer = replace(
            consumer, reservation=(consumer.reservation - weight * self.reputation) / (1 - weight)
        )
        self.negotiation = create_negotiation(state, self.env_index, scenario.issues, (provider, consumer))
        if self.negotiation.current_party == OPPONENT:
            self._check_action(state, learner_action=None)

    def _check_action(self, state, learner_action):
        party_index = self.negotiation.current_party
        party, party_state = self.negotiation.parties[party_index], state.parties[party_index]
        if party_state.offers.offer_count[self.env_index] > party.round:
            actual = ScalarAction(
                "offer",
                party_state.offers.latest[:, self.env_index].tolist(),
                party_state.target_utility[self.env_index],
            )
        else:
            actual = (
                ACCEPT
                if state.termination_reason[self.env_index] == TerminationReason.AGREEMENT
                else WITHDRAW
            )
        candidates = self._iterate_valid_actions(self.strategies[party_index], party, learner_action)
        assert any(are_actions_equal(party, actual, candidate) for candidate in candidates), (party, actual)
        self.negotiation.apply_action(actual)

    def _iterate_valid_actions(self, strategy, party, learner_action):
        for offset in TARGET_OFFSETS:
            if strategy:
                yield from opponents.compute_valid_actions(strategy, party, offset)
            else:
                yield action_decoders.decode_action("concession", party, learner_action, offset)

    def _sign_contract(self):
        offer = decode_offer(self.negotiation.parties[AGENT].issues, self.negotiation.agreement)
        demand = {name: self.instances * offer[name] for name in self.config.resources}
        if self.compute_utilisation(demand) > self.config.overbooking_limit:
            self.totals["refusals"] += 1
            return 0
        price = self.instances * offer["Price"]
        self.contracts.append(Contract(demand, price * offer["Credit"] / 100, self.hour + self.term))
        cost = self.term * sum(
            demand[name] * resource.cost for name, resource in self.config.resources.items()
        )
        self.totals.update(contracts=1, revenue=price * self.term, cost=cost)
        return price * self.term - cost

    def _finish_hour(self):
        config, utilisation = self.config, self.compute_utilisation()
        probability = config.violation_probability + config.overbooking_risk * max(utilisation - 1, 0)
        is_violated = (
            bool(self.contracts) and rng.sample_uniform(self.key, "violation", self.hour) < probability
        )
        credits = sum(contract.hourly_credit for contract in self.contracts) if is_violated else 0
        self.reputation += config.reputation_rate * ((not is_violated) - self.reputation)
        self.totals.update(credits=credits, violations=int(is_violated), utilisation=utilisation)
        self.contracts = [contract for contract in self.contracts if contract.end_hour > self.hour + 1]
        return credits
