"""The options of the provider's environment."""

from typing import Annotated, ClassVar, Literal

import torch
from pydantic import BeforeValidator, Field

from negenv.agents.base import Agent
from negenv.config.episode import EpisodeConfig, RoleName, RoundCount, TurnOrder
from negenv.config.opponents import OpponentConfig, parse_opponents
from negenv.config.scenarios import ScenarioOption, VariantCount
from negenv.market.base import MarketConfig
from negenv.market.data_centre.config import DataCentreConfig
from negenv.market.data_centre.contracts import DEFAULT_CREDIT, CreditPercentage, Term
from negenv.market.data_centre.demand import DemandConfig
from negenv.market.provider.market import ProviderMarket
from negenv.utils.schema import Integer, Range, UnitInterval

_MAX_HORIZON = 100_000
_MAX_STEPS_PER_HOUR = 3600
_MAX_COUNT = 1_000_000


class ProviderConfig(DemandConfig, DataCentreConfig, MarketConfig, EpisodeConfig):
    """All options. Those of `EpisodeConfig` apply to each thread, and `opponents` are the consumers."""

    baselines: ClassVar[tuple[str, ...]] = "random", "boulware", "resource_aware", "tuned"

    market: Literal["provider"] = "provider"
    scenario: ScenarioOption = "cloud_instance"
    variants: VariantCount = 256
    opponents: Annotated[tuple[OpponentConfig, ...], BeforeValidator(parse_opponents)] = Field(
        default="consumers", validate_default=True
    )
    role: RoleName = "provider"
    seat: TurnOrder = "first"
    rounds: Range[RoundCount] = (3, 6)
    daily_amplitude: UnitInterval = 0.8

    horizon: Annotated[Integer, Field(ge=1, le=_MAX_HORIZON)] = 24  # in hours
    steps_per_hour: Annotated[Integer, Field(ge=1, le=_MAX_STEPS_PER_HOUR)] = 15  # a step is one round
    queue_size: Annotated[Integer, Field(ge=0, le=_MAX_COUNT)] = 4
    instances: Range[Annotated[Integer, Field(ge=1, le=_MAX_COUNT)]] = (1, 4)
    term: Range[Term] = (1, 8)  # in hours
    credit: CreditPercentage = DEFAULT_CREDIT
    reputation_weight: Annotated[float, Field(ge=0, lt=1)] = 0.2

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        if self.role == "random":
            raise ValueError("role: name the scenario's party that owns the data centre, not 'random'")

    def create_market(self, device: torch.device, agent: Agent | None = None) -> ProviderMarket:
        return ProviderMarket(self, device, agent)
