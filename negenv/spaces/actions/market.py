"""The spaces of a market environment, which computes its observations and decodes its actions itself."""

from collections.abc import Sequence
from typing import Any, NoReturn

from negenv.errors import NegenvError
from negenv.spaces.actions.base import NO_EXTENSIONS, ActionCodec
from negenv.spaces.observations.layout import DEFAULT_GROUP, ObservationLayout


class MarketCodec(ActionCodec):
    """An observation is the features of each thread in turn, and so is an action.

    Args:
        market: The name of the market.
        feature_names: Those of one thread.
        action_names: One thread's continuous entries or, with `nvec`, the names of its choices.
        nvec: The number of choices of each of one thread's entries. Empty for continuous actions.
        thread_count: 1 if the spaces are not divided by thread.
    """

    name = "market"

    def __init__(
        self,
        market: str,
        feature_names: Sequence[str],
        action_names: Sequence[str],
        nvec: Sequence[int] = (),
        thread_count: int = 1,
    ) -> None:
        self.market = market
        self.feature_names = tuple(feature_names)
        self.action_names = tuple(action_names)
        self.thread_nvec = tuple(nvec)
        self.thread_count = thread_count
        self.nvec = self.thread_nvec * thread_count
        self.output_count = sum(self.nvec) or len(action_names) * thread_count
        self.feature_count = len(feature_names) * thread_count
        self.extensions = NO_EXTENSIONS
        self.observation_layout = ObservationLayout({DEFAULT_GROUP: (self.feature_count,)})

    @property
    def observation_names(self) -> tuple[str, ...]:
        if self.thread_count == 1:
            return self.feature_names
        threads = range(self.thread_count)
        return tuple(f"thread{index}.{name}" for index in threads for name in self.feature_names)

    def validate_market(self, market: str) -> None:
        """Raise `NegenvError` unless these spaces belong to `market`."""
        if market != self.market:
            raise NegenvError(
                f"this policy was trained in the market {self.market!r}, and cannot act in {market!r}"
            )

    def reject_bilateral_use(self) -> NoReturn:
        """Raise the `NegenvError` for a market's policy in one negotiation."""
        raise NegenvError(
            f"this policy was trained in the market {self.market!r}, and cannot play a bilateral "
            f"negotiation. Score it with `negenv evaluate --suite {self.market}`"
        )

    def init_memory(self, view: Any) -> NoReturn:
        self.reject_bilateral_use()

    def decode(self, stats: Any, view: Any, action: Any) -> NoReturn:
        self.reject_bilateral_use()
