"""The options that set the rules of an episode. What they do not fix is sampled for each episode."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.utils.schema import Integer, Pair, Range, Schema, UnitInterval, make_registry_validator

MAX_ROUNDS = 100_000

RoundCount = Annotated[Integer, Field(ge=2, le=MAX_ROUNDS)]
RoleName = Annotated[str, BeforeValidator(str)]
TurnOrder = Literal["random", "first", "second"]
RoundDistribution = Literal["uniform", "log_uniform"]
ClockName = Literal["default", "negmas"]
BrokerMode = Literal["buy_first", "sell_first"]


class EpisodeConfig(Schema):
    """The episode rules. A pair gives the agent's value, then the opponent's."""

    protocol: Annotated[str, make_registry_validator(PROTOCOLS)] = "alternating"
    rounds: Range[RoundCount] = (10, 100)
    round_distribution: RoundDistribution = "uniform"
    role: RoleName = "random"
    seat: TurnOrder = "random"
    reservations: Pair[Annotated[float, Field(ge=0)]] | None = None
    discounts: Pair[Annotated[float, Field(gt=0, le=1)]] | None = None
    deadlines: Pair[RoundCount] | None = None
    private_deadline_chance: UnitInterval = 0.2
    breakdown: UnitInterval = 0.0
    clock: ClockName = "default"
    monotonic_offers: bool = False

    def model_post_init(self, context: object) -> None:
        if self.monotonic_offers and not PROTOCOLS[self.protocol].allows_monotonic_offers:
            raise ValueError(
                f"monotonic_offers: protocol={self.protocol!r} reopens issues on which the parties agree, "
                "which this option forbids"
            )
        min_rounds, _ = self.rounds
        if self.deadlines is not None and max(self.deadlines) > min_rounds:
            raise ValueError(
                f"deadlines: {max(self.deadlines)} is later than the public deadline, which may be "
                f"as early as {min_rounds}. Lower it, or raise `rounds`"
            )
