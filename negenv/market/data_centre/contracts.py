"""Decodes an agreed offer to a contract: its resources, price and service credit."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from negenv.errors import NegenvError, add_error_context, make_unknown_name_error
from negenv.kernel.pytree import unbatched
from negenv.market.data_centre.rules import DataCentre
from negenv.scenarios.issues import Issue, RangeIssue, parse_number
from negenv.scenarios.metadata import find_price_issue
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.base import ScenarioSource
from negenv.scenarios.value_functions import FloatArray
from negenv.utils.schema import Integer

DEFAULT_CREDIT = 25.0
"""In percent of the price, for a scenario without the issue "Credit"."""
_MAX_TERM = 744
"""A month of hours. A ledger has one entry for each hour of the longest term."""
_PERCENT = 100
_CREDIT_ISSUE_NAME = "credit"

CreditPercentage = Annotated[float, Field(ge=0, le=_PERCENT)]
Term = Annotated[Integer, Field(ge=1, le=_MAX_TERM)]


class Contract(NamedTuple):
    """An agreement for a number of identical instances. Amounts are totals over the instances."""

    demand: Tensor  # [R, B] the reserved units of each resource
    price: Tensor  # [B] per hour
    credit: Tensor  # [B] what the provider pays for an hour with a violation
    term: Tensor  # [B] in hours, including the current one

    @property
    def revenue(self) -> Tensor:
        """[B] what the consumer pays for the whole term."""
        return self.price * self.term

    def compute_cost(self, data_centre: DataCentre) -> Tensor:
        """Return [B] the provider's running cost for the whole term."""
        return data_centre.compute_running_cost(self.demand) * self.term


class _IssueDecoder(NamedTuple):
    """Converts one issue's levels to numbers."""

    issue_index: int
    values: Tensor  # [V] the listed values; for a range, [2] its lower bound and its value per level
    is_range: bool

    @classmethod
    def from_issue(cls, issues: Sequence[Issue], index: int, device: torch.device) -> "_IssueDecoder":
        issue = issues[index]
        if isinstance(issue, RangeIssue):
            values = [issue.low, issue.value_per_level]
        else:
            values = [parse_number(value) for value in issue.values]
        if not (np.isfinite(values).all() and min(values) >= 0):
            raise NegenvError(f"each value of the issue {issue.name!r} should be a number of at least 0")
        return cls(
            index, torch.tensor(values, dtype=torch.float32, device=device), isinstance(issue, RangeIssue)
        )

    def decode_value(self, offer: Tensor) -> Tensor:
        level = offer[self.issue_index]
        if self.is_range:
            return self.values[0] + self.values[1] * level
        return self.values[level.long()]


@unbatched
class ContractDecoder(NamedTuple):
    """Reads an offer as one instance's hourly price, resources and service credit."""

    price: _IssueDecoder
    resources: tuple[_IssueDecoder, ...]
    credit: _IssueDecoder | None  # None if the credit is not negotiated
    default_credit: Tensor  # [1] in percent of the price

    @classmethod
    def from_source(
        cls, source: ScenarioSource, resource_names: Sequence[str], credit: float, device: torch.device
    ) -> "ContractDecoder":
        """Find the issues. The service credit, in percent, is the issue "Credit" or else `credit`.

        Raises:
            NegenvError: If the scenarios differ in their issues, lack the price or a resource, or have
                an issue that replaces a non-default `credit`.
        """
        scenario = _get_common_scenario(source)
        issues = scenario.issues
        with add_error_context("scenario"):
            price = _IssueDecoder.from_issue(issues, find_price_issue(scenario), device)
            names = [name.strip().casefold() for name in scenario.issue_names]
            credit_decoder = None
            if _CREDIT_ISSUE_NAME in names:
                credit_decoder = _IssueDecoder.from_issue(issues, names.index(_CREDIT_ISSUE_NAME), device)
        if credit_decoder is not None and credit != DEFAULT_CREDIT:
            raise NegenvError(
                f"credit: {credit:g} would have no effect, since the parties negotiate the issue "
                f"{issues[credit_decoder.issue_index].name!r} of the scenario {scenario.name}. Remove it"
            )
        with add_error_context(f"resources (each is an issue of the scenario {scenario.name})"):
            for name in resource_names:
                if name not in scenario.issue_names:
                    raise make_unknown_name_error("issue", name, scenario.issue_names)
            resources = tuple(
                _IssueDecoder.from_issue(issues, scenario.issue_names.index(name), device)
                for name in resource_names
            )
        return cls(price, resources, credit_decoder, torch.tensor([float(credit)], device=device))

    @property
    def resource_issues(self) -> tuple[int, ...]:
        """The issue index of each resource."""
        return tuple(resource.issue_index for resource in self.resources)

    def decode_contract(self, offer: Tensor, instances: Tensor, term: Tensor) -> Contract:
        """Return the contract of `offer` [I, B] for `instances` [B] and `term` [B]. NaN counts as level 0."""
        offer = torch.where(offer == offer, offer, 0)
        price = self.price.decode_value(offer) * instances
        percentage = self.default_credit if self.credit is None else self.credit.decode_value(offer)
        demand = torch.stack([resource.decode_value(offer) * instances for resource in self.resources])
        return Contract(demand, price, price * percentage / _PERCENT, term)


def compute_price_gains(scenario: Scenario) -> list[float]:
    """Return each role's score for the highest price, minus that for the lowest. A seller's is positive."""
    index = find_price_issue(scenario)
    levels = find_extreme_levels(scenario.issues[index])
    return [float(np.diff(profile.value_functions[index](levels))[0]) for profile in scenario.profiles]


def find_extreme_levels(issue: Issue) -> FloatArray:
    """Return the levels of the lowest and the highest value of a numeric `issue`."""
    if isinstance(issue, RangeIssue):
        return np.array([0, issue.max_level], dtype=float)
    values = [parse_number(value) for value in issue.values]
    return np.array([np.argmin(values), np.argmax(values)], dtype=float)


def _get_common_scenario(source: ScenarioSource) -> Scenario:
    if not source.explicit_scenarios:
        raise NegenvError("scenario: a data centre needs a price and resources, which random scenarios lack")
    first, *others = source.explicit_scenarios
    for other in others:
        if other.issues != first.issues:
            raise NegenvError(
                f"scenario: a data centre sells one service, but {first.name} and {other.name} have "
                "different issues"
            )
    return first
