"""The file beside exported GeniusWeb profiles that stores what their format cannot express."""

import math

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from negenv.errors import NegenvError
from negenv.scenarios.formats.native.party_schema import MarketEntry
from negenv.scenarios.profile import Profile
from negenv.utils.schema import Schema, UnitInterval

EXTRAS_FILENAME = "negenv.json"

_BID_UTILITY_TOLERANCE = 1e-9


class ProfileExtras(Schema):
    """One profile's entry. Its original total is `offset` plus `scale` times its GeniusWeb utility."""

    role: str
    scale: float
    offset: float
    cap: float | None
    reservation: float
    bid: float  # the GeniusWeb utility of the reservation bid at export
    discount: float = Field(gt=0, le=1)
    depreciation: float = Field(ge=0)
    utilisation: dict[int, UnitInterval]
    market: MarketEntry | None = None
    holds_back: NonNegativeInt | None = None
    discloses_at: NonNegativeFloat | None = None
    initial_reservation: float | None = None

    def restore_profile(self, profile: Profile) -> Profile:
        """Return the original of a GeniusWeb `profile`. An edited reservation bid overrides `reservation`."""
        issue_count = len(profile.value_functions)
        if self.holds_back is not None and self.holds_back >= issue_count:
            raise NegenvError(
                f"holds_back: expected an issue index below {issue_count}, not {self.holds_back}"
            )
        is_bid_edited = abs(profile.reservation - self.bid) > _BID_UTILITY_TOLERANCE
        return Profile(
            self.role,
            tuple(function.scale_scores(self.scale) for function in profile.value_functions),
            reservation=self.offset + self.scale * profile.reservation if is_bid_edited else self.reservation,
            discount=self.discount,
            depreciation=self.depreciation,
            offset=self.offset,
            cap=math.inf if self.cap is None else self.cap,
            utilisation=self.utilisation,
            market=self.market.build_market() if self.market else None,
            withheld_issue=self.holds_back,
            discloses_at=self.discloses_at,
            initial_reservation=self.initial_reservation,
        )
