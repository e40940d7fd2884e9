"""Each party's money and welfare. Contracts are paid by the hour, so no payment is due after a run."""

from typing import NamedTuple

import numpy as np

from negenv.market.open_market.contracts import Contracts
from negenv.market.open_market.data_centres import HourOutcome
from negenv.market.open_market.parties import Population


class Settlement(NamedTuple):
    """The totals of one hour. Instances are those of consumers."""

    welfare: float
    consumer_surplus: float
    consumer_payments: float
    consumer_credits: float
    provider_profit: float
    intermediary_profit: float
    running_cost: float
    violations: int  # the number of providers that had one
    running_instances: int
    violated_instances: int


class Accounts:
    """Totals over the hours so far, by buyer or by seller. A lot has one balance on each side.

    Attributes:
        buyer_balance: Credits received minus prices paid.
        seller_balance: Prices received minus credits paid and running costs.
        surplus: By buyer, over the hours without a violation.
        violation_count: By provider.
    """

    def __init__(self, population: Population) -> None:
        self._consumer_count, self._provider_count = population.consumer_count, population.provider_count
        self.buyer_balance, self.surplus = np.zeros((2, len(population.buyers.group)))
        self.seller_balance = np.zeros(len(population.sellers.group))
        self.violation_count = np.zeros(population.provider_count, dtype=np.int64)

    def settle_hour(self, contracts: Contracts, outcome: HourOutcome) -> Settlement:
        """Pay the prices and credits of the running `contracts`. A buyer has at most one of them."""
        is_violated = outcome.is_violated[contracts.provider]
        credits = contracts.credit * is_violated
        is_resale = contracts.seller >= self._provider_count
        seller_changes = np.zeros_like(self.seller_balance)
        np.add.at(seller_changes, contracts.seller, contracts.price - credits * is_resale)
        seller_changes[: self._provider_count] -= outcome.credits + outcome.running_cost
        buyer_changes = credits - contracts.price
        surplus = contracts.buyer_surplus * ~is_violated

        self.seller_balance += seller_changes
        self.buyer_balance[contracts.buyer] += buyer_changes
        self.surplus[contracts.buyer] += surplus
        self.violation_count += outcome.is_violated

        is_consumer = contracts.buyer < self._consumer_count
        return Settlement(
            welfare=float((surplus + contracts.provider_surplus * ~is_violated)[is_consumer].sum()),
            consumer_surplus=float(surplus[is_consumer].sum()),
            consumer_payments=float(contracts.price[is_consumer].sum()),
            consumer_credits=float(credits[is_consumer].sum()),
            provider_profit=float(seller_changes[: self._provider_count].sum()),
            intermediary_profit=float(
                seller_changes[self._provider_count :].sum() + buyer_changes[~is_consumer].sum()
            ),
            running_cost=float(outcome.running_cost.sum()),
            violations=int(outcome.is_violated.sum()),
            running_instances=int(contracts.instances[is_consumer].sum()),
            violated_instances=int(contracts.instances[is_consumer & is_violated].sum()),
        )
