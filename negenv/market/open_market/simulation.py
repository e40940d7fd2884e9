"""One run of a market, hour by hour: publish, match, negotiate, allocate and settle."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from negenv.kernel import random
from negenv.kernel.pytree import tree_index
from negenv.market.data_centre.contracts import Contract
from negenv.market.discovery.matching import Pairs
from negenv.market.discovery.templates import Indices, Mask, Templates
from negenv.market.open_market.accounts import Accounts, Settlement
from negenv.market.open_market.allocation import allocate_agreements
from negenv.market.open_market.broker import Broker
from negenv.market.open_market.config import OpenMarketConfig
from negenv.market.open_market.contracts import Contracts
from negenv.market.open_market.data_centres import DataCentres, compute_demand, compute_min_demand
from negenv.market.open_market.inventory import Inventory
from negenv.market.open_market.negotiations import ThreadResults, Threads
from negenv.market.open_market.parties import make_rng, sample_population
from negenv.market.open_market.preparation import MarketSetup
from negenv.scenarios.value_functions import FloatArray

_MIN_AMOUNT = 1e-12


class Activity(NamedTuple):
    """The totals of one hour. The utilisation and the inventory are those after its contracts are signed."""

    searching_consumers: int
    providers: int
    utilisation: float
    unsold_instances: int
    lots: int  # those that held a contract at the start of the hour
    min_price_sum: float  # over those lots
    negotiations: int
    agreements: int
    discovery_messages: int
    negotiation_messages: int


class MarketSimulation:
    """A run that is a deterministic function of `config` and `seed`.

    Attributes:
        hour: The next hour to run.
        history: The totals of each hour so far.
        reserved_hours: [R, P] the sum over those hours of each provider's reserved resources.
        operating_hours: [P] the number of those hours in which it operated.
    """

    def __init__(self, config: OpenMarketConfig, setup: MarketSetup, seed: int) -> None:
        self.config = config
        self.seed = seed
        self.hour = 0
        self.history: list[tuple[Activity, Settlement]] = []
        self._setup = setup
        runner = setup.thread_runner
        self.population = sample_population(config, runner.variant_count, seed)
        buyers, sellers, _, provider_count = self.population

        def stack_templates(*sections: str) -> Templates:
            templates = [template for key, template in setup.templates.items() if key.startswith(sections)]
            return Templates(*np.stack(templates, axis=1))

        provider_groups = sellers.group[:provider_count]
        self._provider_templates = stack_templates("providers.").select(provider_groups)
        self._min_demand = compute_min_demand(
            setup.decoder, self._provider_templates, np.ones(provider_count, dtype=np.int64)
        )
        self.data_centres = DataCentres(config, provider_groups, min(int(buyers.term.max()), config.hours))
        self.inventory = Inventory(config, setup.scenario, runner.buyer_role, self.population)
        self.broker = Broker(
            config.matching,
            self.population,
            stack_templates("consumers.", "intermediaries."),
            self._provider_templates,
            runner,
            make_rng(seed, "broker"),
        )
        self.accounts = Accounts(self.population)
        self.reserved_hours = np.zeros_like(self.data_centres.capacity)
        self.operating_hours = np.zeros(provider_count, dtype=np.int64)
        buyer_groups = *config.consumers.values(), *config.intermediaries.values()
        self._reputation_weight = np.array([group.reputation_weight for group in buyer_groups])[buyers.group]
        self._violation_rng = make_rng(seed, "violations")
        self._is_served = np.zeros(self.population.consumer_count, dtype=bool)
        self._running_contracts = Contracts.create_empty(
            len(setup.scenario.issues), len(config.resource_names)
        )
        self._signed_contracts = [self._running_contracts]

    @property
    def contracts(self) -> Contracts:
        """All contracts so far, in the order in which they were signed."""
        return Contracts.concatenate(self._signed_contracts)

    @property
    def is_operating(self) -> Mask:
        """[P] which providers are in the market, or still run contracts from before they left."""
        is_present = self.population.sellers.is_present(self.hour)[: self.population.provider_count]
        return is_present | self.data_centres.reserved.any(0)

    def run_hour(self) -> None:
        previous_message_count = self.broker.message_count
        utilisation = self.data_centres.compute_market_utilisation(self.is_operating)
        self._publish_templates(utilisation)
        min_prices = self.inventory.min_price[self.inventory.is_held(self.hour)]
        is_searching = np.r_[~self._is_served, self.inventory.is_buying(self.hour, utilisation)]
        buyers = np.flatnonzero(is_searching & self.population.buyers.is_present(self.hour))

        candidates = self.broker.find_candidates(buyers, self.hour, self._is_feasible)
        pairs = self.broker.match(
            candidates,
            self._compute_quotas(candidates),
            self._get_reputation(candidates.seller),
            self._reputation_weight[candidates.buyer],
        )
        message_count = self._run_negotiations(pairs, len(buyers)) if len(pairs.buyer) else 0

        activity = Activity(
            searching_consumers=int((buyers < self.population.consumer_count).sum()),
            providers=int(self.is_operating.sum()),
            utilisation=self.data_centres.compute_market_utilisation(self.is_operating),
            unsold_instances=int(self.inventory.count_unsold(self.hour).sum()),
            lots=len(min_prices),
            min_price_sum=float(min_prices.sum()),
            negotiations=len(pairs.buyer),
            agreements=int((self._running_contracts.start == self.hour).sum()),
            discovery_messages=self.broker.message_count - previous_message_count,
            negotiation_messages=message_count,
        )
        self.history.append((activity, self._settle_hour()))

    def _settle_hour(self) -> Settlement:
        """Pay for the hour, and release the contracts that end with it."""
        self.reserved_hours += self.data_centres.reserved
        self.operating_hours += self.is_operating
        outcome = self.data_centres.finish_hour(self._violation_rng)
        settlement = self.accounts.settle_hour(self._running_contracts, outcome)
        self.hour += 1
        has_ended = self._running_contracts.end <= self.hour
        self.inventory.release_contracts(self._running_contracts.select(has_ended))
        self._running_contracts = self._running_contracts.select(~has_ended)
        return settlement

    def _publish_templates(self, utilisation: float) -> None:
        """A seller withdraws its template while it has no capacity for one instance."""
        lot_templates = self.inventory.update_prices(self.hour, utilisation)
        templates = Templates(*np.concatenate([self._provider_templates, lot_templates], axis=1))
        has_capacity = np.r_[
            self.data_centres.can_reserve(np.arange(self.population.provider_count), self._min_demand),
            self.inventory.count_unsold(self.hour) > 0,
        ]
        is_published = self.population.sellers.is_present(self.hour) & has_capacity & ~templates.is_empty
        self.broker.publish(templates, is_published, torch.from_numpy(self.inventory.reference_offers).T)

    def _is_feasible(self, pairs: Pairs) -> Mask:
        """Return whether each seller could supply the smallest offer. A lot buys only from providers."""
        buyers, _, consumer_count, provider_count = self.population
        instances = buyers.instances[pairs.buyer]
        demand = compute_min_demand(self._setup.decoder, self.broker.get_common_templates(pairs), instances)
        has_capacity = self._has_capacity(
            pairs.seller, demand, instances, self.hour + buyers.term[pairs.buyer]
        )
        return has_capacity & ((pairs.buyer < consumer_count) | (pairs.seller < provider_count))

    def _compute_quotas(self, candidates: Pairs) -> Indices:
        """Limit each seller's quota to the number of its candidates' mean request that would still fit."""
        buyers, sellers, _, provider_count = self.population
        instances = buyers.instances[candidates.buyer]
        demand = compute_demand(self._setup.decoder, self.broker.get_requests(candidates), instances)
        seller_count = len(sellers.quota)
        candidate_counts = np.bincount(candidates.seller, minlength=seller_count).clip(min=1)
        amounts = [np.bincount(candidates.seller, row, seller_count) for row in (*demand.numpy(), instances)]
        mean_amounts = (np.stack(amounts) / candidate_counts).clip(min=_MIN_AMOUNT)
        request_counts = np.r_[
            (self.data_centres.unreserved / mean_amounts[:-1, :provider_count]).min(0),
            self.inventory.count_unsold(self.hour) / mean_amounts[-1, provider_count:],
        ]
        return request_counts.clip(1, sellers.quota).astype(np.int64)

    def _has_capacity(self, sellers: Indices, demand: Tensor, instances: Indices, end: Indices) -> Mask:
        lots = sellers - self.population.provider_count
        is_lot = lots >= 0
        has_capacity = np.empty(len(sellers), dtype=bool)
        has_capacity[~is_lot] = self.data_centres.can_reserve(
            sellers[~is_lot], demand[:, torch.from_numpy(~is_lot)]
        )
        has_capacity[is_lot] = self.inventory.can_supply(lots[is_lot], instances[is_lot], end[is_lot])
        return has_capacity

    def _get_providers(self, sellers: Indices) -> Indices:
        """Return the provider whose data centre would run each seller's instances."""
        return np.r_[np.arange(self.population.provider_count), self.inventory.provider][sellers]

    def _get_reputation(self, sellers: Indices) -> FloatArray:
        return self.data_centres.reputation[self._get_providers(sellers)]

    def _run_negotiations(self, pairs: Pairs, buyer_count: int) -> int:
        """Run a thread for each pair, and sign the contracts. Return the number of messages."""
        results = self._setup.thread_runner.run_threads(self._build_threads(pairs, buyer_count))
        agreed = np.flatnonzero(results.is_agreement)
        self.broker.record_negotiations(pairs, self.hour)
        agreements = self._build_agreements(
            pairs.select(agreed), tree_index(results, torch.from_numpy(agreed))
        )

        def can_supply(contracts: Contracts) -> Mask:
            demand = torch.from_numpy(contracts.demand).T
            return self._has_capacity(contracts.seller, demand, contracts.instances, contracts.end)

        instance_hours = agreements.instances * (agreements.end - agreements.start)
        seller_scores = results.seller_surplus.numpy()[agreed] * instance_hours
        allocate_agreements(agreements, seller_scores, can_supply, self._sign_contracts)
        # One more message confirms or cancels each provisional agreement.
        return int(results.message_count.long().sum()) + len(agreed)

    def _build_thread_templates(self, pairs: Pairs) -> Templates:
        """A provider negotiates only the sizes that it has capacity for."""
        templates = self.broker.get_common_templates(pairs)
        is_direct = pairs.seller < self.population.provider_count
        direct = pairs.select(is_direct)
        templates.low[is_direct], templates.high[is_direct] = self.data_centres.narrow_templates(
            direct.seller,
            templates.select(np.flatnonzero(is_direct)),
            self.population.buyers.instances[direct.buyer],
            self._setup.decoder,
            self._setup.scenario.issues,
        )
        return templates

    def _build_threads(self, pairs: Pairs, buyer_count: int) -> Threads:
        buyers, sellers, _, provider_count = self.population
        is_resale = pairs.seller >= provider_count
        provider_utilisation = self.data_centres.forecast_utilisation()
        lot_utilisation = np.tile(self.inventory.sold / self.inventory.size, (len(provider_utilisation), 1))
        limit_offers = np.r_[self._provider_templates.low, self.inventory.limit_offer]
        party_counts = [[buyer_count], [self.broker.registry.is_published.sum()]]
        templates = self._build_thread_templates(pairs)
        buyer_keys = random.make_keys(torch.from_numpy(pairs.buyer), "market", self.seed, self.hour)
        return Threads(
            key=random.fold_in(buyer_keys, torch.from_numpy(pairs.seller).int()),
            group=torch.from_numpy(np.stack([buyers.group[pairs.buyer], sellers.group[pairs.seller]])),
            variant=torch.from_numpy(np.stack([buyers.variant[pairs.buyer], sellers.variant[pairs.seller]])),
            party_count=_to_float32(np.tile(party_counts, len(is_resale))),
            low=_to_float32(templates.low.T),
            high=_to_float32(templates.high.T),
            reputation=_to_float32(self._get_reputation(pairs.seller)),
            reputation_weight=_to_float32(self._reputation_weight[pairs.buyer]),
            utilisation=_to_float32(np.c_[provider_utilisation, lot_utilisation][:, pairs.seller]),
            is_resale=torch.from_numpy(is_resale),
            resale_limit=_to_float32(limit_offers[pairs.seller].clip(*templates).T),
        )

    def _build_agreements(self, pairs: Pairs, results: ThreadResults) -> Contracts:
        buyers, sellers, _, _ = self.population
        instances, term = buyers.instances[pairs.buyer], buyers.term[pairs.buyer]
        contract = self._setup.decoder.decode_contract(
            results.offer, torch.from_numpy(instances).double(), torch.from_numpy(term)
        )
        providers = self._get_providers(pairs.seller)
        provider_surplus = self._setup.thread_runner.compute_provider_surplus(
            torch.from_numpy(sellers.variant[providers]), results.offer
        )
        return Contracts(
            buyer=pairs.buyer,
            seller=pairs.seller,
            provider=providers,
            start=np.full(len(term), self.hour),
            end=self.hour + term,
            instances=instances,
            offer=results.offer.T.numpy(),
            demand=contract.demand.T.numpy(),
            price=contract.price.numpy(),
            credit=contract.credit.numpy(),
            buyer_surplus=results.buyer_surplus.numpy() * instances,
            provider_surplus=provider_surplus.numpy() * instances,
        )

    def _sign_contracts(self, contracts: Contracts) -> None:
        direct = contracts.select(contracts.seller < self.population.provider_count)
        terms = direct.demand.T, direct.price, direct.credit, direct.end - direct.start
        self.data_centres.reserve(direct.seller, Contract(*map(torch.from_numpy, terms)))
        self.inventory.record_contracts(contracts)
        self._is_served[contracts.buyer[contracts.buyer < self.population.consumer_count]] = True
        self._running_contracts = Contracts.concatenate([self._running_contracts, contracts])
        self._signed_contracts.append(contracts)


def _to_float32(values: ArrayLike) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, dtype=np.float32))
