"""The rule of `monotonic_offers`: each issue lies between a party's last offer and the other's latest."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from negenv.kernel.actions import Action
from negenv.kernel.preferences.additive import TOLERANCE, UNAVAILABLE_LOSS, Preferences
from negenv.kernel.view import PartyView


class OfferInterval(NamedTuple):
    """The offers that a party may send. Ranges are bounded by level, and listed values by the party's loss.

    A vetoed value counts as the party's worst. Each field is [I, B] unless marked.
    """

    is_active: Tensor  # [B] bool: both parties have made an offer
    is_range: Tensor  # bool
    min_level: Tensor
    max_level: Tensor
    min_loss: Tensor
    max_loss: Tensor

    @classmethod
    def from_view(cls, view: PartyView) -> Self:
        preferences = view.preferences
        own, received = view.own.offers.latest, view.received.latest
        own_loss, received_loss = preferences.compute_losses(own), preferences.compute_losses(received)
        segments = preferences.segments
        return cls(
            is_active=(view.own.offers.offer_count > 0) & (view.received.offer_count > 0),
            is_range=torch.zeros_like(own, dtype=torch.bool) if segments is None else segments.ordered,
            min_level=torch.minimum(own, received),
            max_level=torch.maximum(own, received),
            min_loss=torch.minimum(own_loss, received_loss),
            max_loss=torch.maximum(own_loss, received_loss),
        )

    def contains_values(self, levels: Tensor, losses: Tensor) -> Tensor:
        """Return whether each of `levels` [..., I, B], whose losses are `losses`, is in its interval."""
        is_level_inside = (levels >= self.min_level) & (levels <= self.max_level)
        is_loss_inside = (losses >= self.min_loss - TOLERANCE) & (losses <= self.max_loss + TOLERANCE)
        return torch.where(self.is_range, is_level_inside, is_loss_inside) | ~self.is_active

    def contains(self, preferences: Preferences, offer: Tensor) -> Tensor:
        """Return [B] whether every issue of `offer` is in its interval."""
        return self.contains_values(offer, preferences.compute_losses(offer)).all(0)

    def restrict(self, preferences: Preferences) -> Preferences:
        """Return `preferences` with all values outside the interval unavailable. It ignores `is_active`."""
        loss, segments = preferences.utility_loss, preferences.segments
        is_inside = (loss >= self.min_loss - TOLERANCE / 2) & (loss <= self.max_loss + TOLERANCE / 2)
        if segments is not None:
            overlaps = (torch.minimum(segments.start, segments.end) <= self.max_level) & (
                torch.maximum(segments.start, segments.end) >= self.min_level
            )
            is_inside = torch.where(self.is_range, overlaps, is_inside)
            start, end = (
                torch.where(self.is_range & overlaps, levels.clamp(self.min_level, self.max_level), levels)
                for levels in (segments.start, segments.end)
            )
            loss = loss + segments.slope * (start - segments.start).abs()
            segments = segments._replace(start=start, end=end)
        loss = torch.where(is_inside, loss, UNAVAILABLE_LOSS).clamp(max=UNAVAILABLE_LOSS)
        return preferences._replace(utility_loss=loss, segments=segments)


def enforce_monotonic_offers(view: PartyView, action: Action) -> Action:
    """Replace each offer of `action` that leaves the interval with the party's last offer."""
    interval = OfferInterval.from_view(view)

    def enforce(offer: Tensor) -> Tensor:
        return torch.where(interval.contains(view.preferences, offer), offer, view.own.offers.latest)

    extra_offers = None if action.extra_offers is None else torch.vmap(enforce)(action.extra_offers)
    return action._replace(offer=enforce(action.offer), extra_offers=extra_offers)
