"""The schema of a market file."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, PlainSerializer, model_validator

from negenv.config.episode import EpisodeConfig, TurnOrder
from negenv.config.scenarios import ScenarioConfig
from negenv.errors import NegenvError
from negenv.market.data_centre.config import DataCentreConfig
from negenv.market.data_centre.contracts import DEFAULT_CREDIT, CreditPercentage, Term
from negenv.market.data_centre.demand import DemandConfig
from negenv.market.discovery.templates import ValueRange
from negenv.simulation.neutral_intermediary import Markup
from negenv.utils.schema import Integer, Range, Schema

MAX_HOURS = 8_784
MAX_GROUPS = 20
MAX_CONSUMERS = 200_000
MAX_PROVIDERS = 10_000
MAX_LOTS = 10_000
MAX_CANDIDATE_PAIRS = 10_000_000
_MAX_ROUNDS = 1_000
_MAX_VARIANTS = 1_000
_MAX_INSTANCES = 1_000_000
_MAX_MARKUP_RATE = 100

MatchingMethod = Literal["stable", "random", "all_pairs"]
MATCHING_METHODS: tuple[MatchingMethod, ...] = get_args(MatchingMethod)

Hour = Annotated[Integer, Field(ge=0, le=MAX_HOURS)]
Duration = Annotated[Integer, Field(ge=1, le=MAX_HOURS)]
InstanceCount = Annotated[Integer, Field(ge=1, le=_MAX_INSTANCES)]
MarkupRate = Annotated[float, Field(ge=0, le=_MAX_MARKUP_RATE)]
ListLength = Annotated[Integer, Field(ge=1, le=MAX_CONSUMERS)]


class PartyGroup(Schema):
    """Parties with one agent. Each samples its own profile, and its own value from each range."""

    count: Annotated[Integer, Field(ge=0)] = 1
    agent: Annotated[Any, PlainSerializer(str)] = "linear"
    parameters: dict[str, Range[float]] = Field(default_factory=dict)


class BuyerGroup(PartyGroup):
    requires: dict[str, ValueRange] = Field(default_factory=dict)
    instances: Range[InstanceCount] = (1, 1)
    term: Range[Term] = (2, 12)
    reputation_weight: Annotated[float, Field(ge=0, lt=1)] = 0.2


class SellerGroup(PartyGroup):
    quota: ListLength = 4  # the maximum number of negotiations in an hour
    enters: Range[Hour] = (0, 0)
    leaves: Range[Hour] = (MAX_HOURS, MAX_HOURS)

    @model_validator(mode="after")
    def _validate_presence(self) -> Self:
        if self.leaves[0] <= self.enters[1]:
            raise NegenvError(
                f"leaves: hour {self.leaves[0]} is not after hour {self.enters[1]}, the latest in `enters`"
            )
        return self


class ConsumerGroup(DemandConfig, BuyerGroup):
    """The daily cycle or the trace distributes its `count` arrivals over the hours in `enters`."""

    enters: Range[Hour] = (0, MAX_HOURS)
    timeout: Range[Duration] = (4, 4)  # the number of hours in which it searches

    @model_validator(mode="after")
    def _reject_arrival_rate(self) -> Self:
        if self.arrival_rate is not None:
            raise NegenvError("arrival_rate: set `count`, the number of consumers that arrive in the run")
        return self


class ProviderGroup(DataCentreConfig, SellerGroup):
    serves: dict[str, ValueRange] = Field(default_factory=dict)


class ResaleMarkup(Markup):
    """`Markup`, in which t is the elapsed fraction of a lot's term, times 1 + `utilisation_rate` × U."""

    rate: MarkupRate = 0.1
    early_rate: MarkupRate = 0.0
    utilisation_rate: MarkupRate = 0.2


class IntermediaryGroup(SellerGroup, BuyerGroup):
    """It holds up to `lots` contracts, each for `instances` and `term`, and resells their instances."""

    lots: Annotated[Integer, Field(ge=1)] = 2
    instances: Range[InstanceCount] = (4, 4)
    term: Range[Term] = (24, 24)
    buys_below: Annotated[float, Field(gt=0)] = 1.0  # a utilisation of the market
    markup: ResaleMarkup = ResaleMarkup()


class MatchingConfig(Schema):
    method: MatchingMethod = "stable"
    max_results: ListLength = 32
    list_length: ListLength = 8
    retry_after: Duration = 4


class OpenMarketConfig(Schema):
    """A market file. Groups are keyed by their names."""

    description: str = ""
    scenario: Annotated[Any, PlainSerializer(str)] = "cloud_instance"
    encoding: str = "utf-8"
    variants: Annotated[Integer, Field(ge=1, le=_MAX_VARIANTS)] = 128
    hours: Duration = 72
    protocol: str = "alternating"
    rounds: Range[Annotated[Integer, Field(ge=2, le=_MAX_ROUNDS)]] = (10, 10)
    seat: TurnOrder = "first"  # the buyer's
    credit: CreditPercentage = DEFAULT_CREDIT
    matching: MatchingConfig = MatchingConfig()
    consumers: Annotated[dict[str, ConsumerGroup], Field(max_length=MAX_GROUPS)]
    providers: Annotated[dict[str, ProviderGroup], Field(max_length=MAX_GROUPS)]
    intermediaries: Annotated[dict[str, IntermediaryGroup], Field(max_length=MAX_GROUPS)] = Field(
        default_factory=dict
    )

    @property
    def episode(self) -> EpisodeConfig:
        """The rules of each thread, in which the buyer is the agent."""
        options = {"protocol": self.protocol, "rounds": self.rounds, "seat": self.seat}
        return EpisodeConfig.parse(options | {"private_deadline_chance": 0})

    @property
    def scenarios(self) -> ScenarioConfig:
        return ScenarioConfig.parse(
            {"scenario": self.scenario, "encoding": self.encoding, "variants": self.variants}
        )

    @property
    def groups(self) -> dict[str, ConsumerGroup | ProviderGroup | IntermediaryGroup]:
        """All groups, by their dotted keys."""
        return {
            f"{section}.{name}": group
            for section in ("consumers", "providers", "intermediaries")
            for name, group in getattr(self, section).items()
        }

    @property
    def resource_names(self) -> list[str]:
        return list(next(iter(self.providers.values())).resources)

    def with_matching_method(self, method: str) -> "OpenMarketConfig":
        """Return this market under another method. Raise `NegenvError` if it is unknown or too costly."""
        matching = MatchingConfig.parse(dict(self.matching) | {"method": method})
        return self.parse(dict(self) | {"matching": matching})

    @model_validator(mode="after")
    def _validate_sizes(self) -> Self:
        consumer_count, provider_count = count_parties(self.consumers), count_parties(self.providers)
        lot_count = sum(group.count * group.lots for group in self.intermediaries.values())
        for key, count, min_count, max_count in (
            ("consumers: the sum of `count`", consumer_count, 1, MAX_CONSUMERS),
            ("providers: the sum of `count`", provider_count, 1, MAX_PROVIDERS),
            ("intermediaries: the sum of `count` × `lots`", lot_count, 0, MAX_LOTS),
        ):
            if not min_count <= count <= max_count:
                raise NegenvError(f"{key} should be from {min_count} to {max_count:,}, not {count:,}")
        buyer_count, result_count = consumer_count + lot_count, provider_count + lot_count
        if self.matching.method != "all_pairs":
            result_count = min(result_count, self.matching.max_results)
        if buyer_count * result_count > MAX_CANDIDATE_PAIRS:
            raise NegenvError(
                f"matching: {buyer_count:,} buyers × {result_count:,} sellers exceed the limit of "
                f"{MAX_CANDIDATE_PAIRS:,} pairs. Use the method 'stable' with a lower `max_results`"
            )
        return self

    @model_validator(mode="after")
    def _validate_groups(self) -> Self:
        for key, group in self.groups.items():
            if group.enters[0] >= self.hours:
                raise NegenvError(
                    f"{key}.enters: hour {group.enters[0]} is after the last hour, {self.hours - 1}. "
                    "Lower it, or raise `hours`"
                )
            if isinstance(group, ProviderGroup) and set(group.resources) != set(self.resource_names):
                raise NegenvError(
                    f"{key}.resources: expected {', '.join(self.resource_names)}, as in the first group, "
                    f"not {', '.join(group.resources)}"
                )
        return self


def count_parties(groups: Mapping[str, PartyGroup]) -> int:
    return sum(group.count for group in groups.values())
