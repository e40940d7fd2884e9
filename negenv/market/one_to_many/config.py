"""The options of `negenv/OneToMany-v0`."""

from typing import Annotated, Any, Literal, Self

import torch
from pydantic import Field

from negenv.agents.base import Agent
from negenv.config.episode import EpisodeConfig, RoleName, TurnOrder
from negenv.config.scenarios import ScenarioOption, VariantCount
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.market.base import Market, MarketConfig
from negenv.spaces.actions.market import MarketCodec
from negenv.utils.schema import Integer

MAX_PROVIDERS = 8
MAX_SERVICES = 8


class OneToManyConfig(MarketConfig, EpisodeConfig):
    """The agent is the consumer. By default it moves second, as the first round is a call for proposals."""

    scenario: ScenarioOption = "cloud_vm"
    variants: VariantCount = 256
    role: RoleName = "0"
    seat: TurnOrder = "second"
    providers: Annotated[Integer, Field(ge=1, le=MAX_PROVIDERS)] = 3  # for each service
    services: Annotated[Integer, Field(ge=1, le=MAX_SERVICES)] = 1
    mode: Literal["concurrent", "sequential"] = "concurrent"
    allocation: Literal["best", "first"] = "best"
    action: Literal["concession", "tactic"] = "concession"

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        if self.mode == "sequential" and self.allocation != "best":
            raise ValueError(
                f"allocation: {self.allocation!r} selects among simultaneous agreements, but "
                "mode='sequential' has one open thread for each service. Remove it"
            )
        protocol = PROTOCOLS[self.protocol]
        if protocol.is_issue_by_issue or protocol.post_settlement_states:
            raise ValueError(
                f"protocol: {self.protocol!r} binds the parties before its last stage, so the consumer could "
                "not withdraw from its other threads. Use a protocol with one stage"
            )

    @property
    def threads_per_service(self) -> int:
        """The number of a service's threads that are open at once."""
        return self.providers if self.mode == "concurrent" else 1

    def with_policy_interface(self, codec: MarketCodec) -> Self:
        return self.model_copy(update={"action": "tactic" if codec.nvec else "concession"})

    def create_market(self, device: torch.device, agent: Agent | None = None) -> Market[Any, Any]:
        from negenv.market.one_to_many.market import OneToManyMarket  # It imports this module.

        return OneToManyMarket(self, device, agent)
