"""One party's utility function, as tensors.

An offer is a float tensor [I, B] with one *level* for each issue: the index of a discrete value, the number
of steps from the lower bound of a stepped range, or the fraction of a continuous range.

Each issue is divided into at most V *segments*. A segment is a discrete value, or an interval of a range on
which utility decreases linearly. An offer's *total* is the peak total minus one *loss* for each issue.

For an additive profile, the utility equals the total. Other profiles add `interactions` to the total, or
apply a `transform` to it.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.preferences.nonlinear import InteractionTerms, SegmentCurvature, UtilityTransform
from negenv.kernel.pytree import apply_mask_penalty, broadcast_arange
from negenv.kernel.requirements import DisclosureRules, MarketInfo, PriceInfo, ProfileOrigin, Ranking

TOLERANCE = 1e-6
"""Utilities that differ by at most this much count as equal."""

UNAVAILABLE_LOSS = 64.0
"""The loss of padding and of vetoed values. An offer with this loss meets no reservation value."""

_MAX_SEARCH_SHORTFALL = 0.75 * TOLERANCE
"""The amount by which rounding can put the utility of a searched offer below its target."""

_SEGMENT_BOUNDARY_TOLERANCE = 1e-5


class Segments(NamedTuple):
    """The level interval of each segment, for batches that have a range issue."""

    start: Tensor  # [V, I, B] the level with the highest utility
    end: Tensor  # [V, I, B] the level with the lowest utility, which may be below or above `start`
    slope: Tensor  # [V, I, B] the loss per level from `start` to `end`
    ordered: Tensor  # [I, B] bool: adjacent levels are similar values
    continuous: Tensor  # [I, B] bool
    curvature: SegmentCurvature | None  # None if every segment is linear


class Preferences(NamedTuple):
    """A utility function normalized to [0, 1]. In scenario units, utility u is `offset + scale * u`."""

    utility_loss: Tensor  # [V, I, B] the utility loss at the start of each segment
    segments: Segments | None  # None if segment v is level v for every issue
    weights: Tensor  # [I, B] each issue's maximum loss over its available values
    max_level: Tensor  # [I, B] each issue's highest level; −1 for padding
    max_utility: Tensor  # [B]
    reservation: Tensor  # [B]
    min_utility: Tensor  # [B] the lowest computed utility that is certain to meet the reservation value
    discount: Tensor  # [B]
    offset: Tensor  # [B]
    scale: Tensor  # [B]
    transform: UtilityTransform | None = None  # None if the profile is additive
    interactions: InteractionTerms | None = None
    price_info: PriceInfo | None = None
    ranking: Ranking | None = None
    market: MarketInfo | None = None
    disclosure_rules: DisclosureRules | None = None
    level_bounds: Tensor | None = None  # [2, I, B] the range of levels that meet the reservation value
    origin: ProfileOrigin | None = None
    initial_reservation: Tensor | None = None  # [B] a first limit. It applies where it exceeds `reservation`

    @property
    def has_issue(self) -> Tensor:
        """[I, B] 1 for a real issue and 0 for padding."""
        return (self.max_level + 1).clamp(max=1)

    @property
    def segment_levels(self) -> Tensor:
        """The level at which each segment starts, broadcastable to [V, I, B]."""
        if self.segments is None:
            return broadcast_arange(len(self.utility_loss), self.weights)
        return self.segments.start

    @property
    def peak_total(self) -> Tensor:
        """[B] the total of an offer that has no loss."""
        return self.max_utility if self.transform is None else self.transform.peak_total

    @property
    def min_target(self) -> Tensor:
        """[B] the lowest target utility for which the searched offer is acceptable."""
        return torch.maximum(self.reservation, self.min_utility + _MAX_SEARCH_SHORTFALL)

    def compute_utility(self, offer: Tensor) -> Tensor:
        """Return [B] the utility of `offer`, which is large and negative if the offer is vetoed."""
        return self.apply_transform(self.compute_total(offer))

    def compute_total(self, offer: Tensor) -> Tensor:
        """Return [B] the utility of `offer` before `transform` is applied."""
        interactions = self.interactions
        if interactions is None:
            return self.peak_total - self._interpolate_losses(offer, self.utility_loss, self._slope).sum(0)
        losses = self._interpolate_losses(offer, interactions.loss, interactions.slope)
        return interactions.peak_total - losses.sum(0) + interactions.compute_sum(offer)

    def apply_transform(self, total: Tensor) -> Tensor:
        """Return the utility for `total`. The total of a vetoed offer is returned unchanged."""
        if self.transform is None:
            return total
        is_vetoed = total < -UNAVAILABLE_LOSS / 2
        return torch.where(is_vetoed, total, self.transform.apply(total))

    def compute_losses(self, offer: Tensor) -> Tensor:
        """Return [I, B] each issue's loss in the additive model. A vetoed value loses the issue's weight."""
        return torch.minimum(self._interpolate_losses(offer, self.utility_loss, self._slope), self.weights)

    def compute_loss_budget(self, target: Tensor) -> Tensor:
        """Return [B] the maximum sum of losses at which an offer still has the utility `target`."""
        if self.transform is None:
            return self.max_utility - target
        return (self.peak_total - self.transform.invert(target)).clamp(min=0)

    def meets_reservation(self, utility: Tensor) -> Tensor:
        """Return whether `utility` is certain to be at least the reservation value."""
        return utility >= self.min_utility

    def is_acceptable(self, offer: Tensor, utility: Tensor) -> Tensor:
        """Return [B] whether `offer`, which has `utility`, meets the reservation value and has no veto."""
        if self.level_bounds is None:
            return self.meets_reservation(utility)
        lowest, highest = self.level_bounds
        return self.meets_reservation(utility) & (torch.maximum(lowest - offer, offer - highest).amax(0) <= 0)

    def denormalize_utility(self, utility: Tensor) -> Tensor:
        """Convert `utility` [..., B] from [0, 1] to the scenario's units."""
        return self.offset + self.scale * utility

    def with_reservation(self, reservation: Tensor) -> "Preferences":
        """Return preferences with a reservation value that is computed in the kernel."""
        return self._replace(reservation=reservation, min_utility=reservation - TOLERANCE, level_bounds=None)

    def gather_at_offer(self, table: Tensor, offer: Tensor) -> Tensor:
        """Return [I, B] the entries of `table` [V, I, B] for the segments that contain `offer`, or else 0."""
        # A level within rounding error of a boundary is in both segments, and gets the larger entry.
        violation = self._compute_segment_violation(offer) - _SEGMENT_BOUNDARY_TOLERANCE
        return apply_mask_penalty(table, violation, sign=-1).amax(-3).clamp(min=0)

    def compute_similarity(self, levels: Tensor, other_levels: Tensor) -> Tensor:
        """Return each issue's similarity: 1 if equal, else 0, or linear in the distance on a range issue."""
        distance = (levels - other_levels).abs()
        if self.segments is not None:
            distance = distance / torch.where(self.segments.ordered, self.max_level.clamp(min=1), 1)
        return (1 - distance).clamp(min=0)

    @property
    def _slope(self) -> Tensor | None:
        return None if self.segments is None else self.segments.slope

    def _compute_segment_violation(self, offer: Tensor) -> Tensor:
        """Return [V, I, B], positive exactly where the offer's level is outside the segment."""
        if self.segments is None:
            return (offer - self.segment_levels).abs()
        return (offer - self.segments.start) * (offer - self.segments.end)

    def _interpolate_losses(self, offer: Tensor, start_loss: Tensor, slope: Tensor | None) -> Tensor:
        """Return [I, B] the losses of `offer`, given each segment's `start_loss` and `slope` [V, I, B]."""
        loss, segments = start_loss, self.segments
        if segments is not None and slope is not None:
            if segments.curvature is None:
                distance = (offer - segments.start).abs()
            else:
                distance = segments.curvature.compute_linear_distance(segments.start, segments.end, offer)
            loss = loss + slope * distance
        violation = self._compute_segment_violation(offer)
        return apply_mask_penalty(loss, violation).amin(0).clamp(max=UNAVAILABLE_LOSS)


def is_at_least(utility: Tensor, threshold: Tensor) -> Tensor:
    """Return `utility >= threshold`, within `TOLERANCE`."""
    return utility >= threshold - TOLERANCE
