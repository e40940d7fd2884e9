"""Restricts preferences to the offers within a thread's template, as if the others were vetoed."""

import torch
from torch import Tensor

from negenv.kernel.preferences.additive import UNAVAILABLE_LOSS, Preferences, Segments
from negenv.kernel.pytree import UnbatchedTensors
from negenv.strategies.constraints import get_best_offer
from negenv.strategies.tensor_ops import safe_divide


def restrict_preferences(preferences: Preferences, low: Tensor, high: Tensor) -> Preferences:
    """Veto the levels outside `low` to `high` [I, B]. The other offers keep their utilities.

    `max_utility` and `weights` become those of the remaining offers, so a strategy concedes from the best
    of them.
    """
    segments, interactions = preferences.segments, preferences.interactions
    slope = None if segments is None else segments.slope
    loss, end_loss, clipped = _clip_segments(preferences, preferences.utility_loss, slope, low, high)
    min_loss = loss.amin(0)
    # If an issue has no level left, its loss moves to the peak total, which then vetoes every offer.
    is_vetoed = (loss >= UNAVAILABLE_LOSS) & (min_loss < UNAVAILABLE_LOSS)
    peak_total = preferences.peak_total - min_loss.sum(0)
    transform = preferences.transform
    restricted = preferences._replace(
        utility_loss=torch.where(is_vetoed, UNAVAILABLE_LOSS, loss - min_loss),
        segments=clipped,
        weights=torch.where(is_vetoed, 0, end_loss - min_loss).amax(0),
        max_utility=preferences.apply_transform(peak_total),
        transform=None if transform is None else transform._replace(peak_total=peak_total),
        interactions=None,
    )
    if interactions is None:
        return restricted

    exact_loss, _, exact_segments = _clip_segments(
        preferences, interactions.loss, interactions.slope, low, high
    )
    interactions = interactions._replace(
        loss=exact_loss, slope=None if exact_segments is None else exact_segments.slope
    )
    best_offer = get_best_offer(restricted)
    max_utility = restricted._replace(interactions=interactions).compute_utility(best_offer)
    # The search's stored offers may lie outside the template. This one is inside, and meets every target.
    candidate_table = UnbatchedTensors((best_offer.T[:, None, None], max_utility[:, None, None]))
    interactions = interactions._replace(
        candidate_table=candidate_table, profile_index=torch.arange(len(max_utility)).to(max_utility)
    )
    return restricted._replace(interactions=interactions, max_utility=max_utility)


def _clip_segments(
    preferences: Preferences, loss: Tensor, slope: Tensor | None, low: Tensor, high: Tensor
) -> tuple[Tensor, Tensor, Segments | None]:
    """Return the losses [V, I, B] at the start and at the end of the clipped segments, and those segments."""
    segments = preferences.segments
    if segments is None or slope is None:
        levels = preferences.segment_levels
        loss = torch.where((low <= levels) & (levels <= high), loss, UNAVAILABLE_LOSS)
        return loss, loss, None

    def compute_loss(levels: Tensor) -> Tensor:
        """Each segment's loss at `levels`, which is unavailable if it does not contain them."""
        if segments.curvature is None:
            distance = (levels - segments.start).abs()
        else:
            distance = segments.curvature.compute_linear_distance(segments.start, segments.end, levels)
        is_inside = (levels - segments.start) * (levels - segments.end) <= 0
        return torch.where(is_inside, loss + slope * distance, UNAVAILABLE_LOSS).clamp(max=UNAVAILABLE_LOSS)

    start, end = segments.start.clamp(low, high), segments.end.clamp(low, high)
    start_loss, end_loss = compute_loss(start), compute_loss(end)
    is_outside = start_loss >= UNAVAILABLE_LOSS
    # A range's other segments collapse onto its new bounds, because the search tries segment starts first.
    is_collapsed = is_outside & segments.ordered & (loss < UNAVAILABLE_LOSS)
    bound_loss = torch.where(start == low, compute_loss(low).amin(0), compute_loss(high).amin(0))
    start_loss = torch.where(is_collapsed, bound_loss, start_loss)
    end_loss = torch.where(is_outside, start_loss, end_loss)
    chord_slope = safe_divide(end_loss - start_loss, (end - start).abs())
    is_unchanged = is_outside & ~is_collapsed
    clipped = segments._replace(
        start=torch.where(is_unchanged, segments.start, start),
        end=torch.where(is_unchanged, segments.end, end),
        slope=slope if segments.curvature is None else chord_slope,
    )
    return start_loss, end_loss, clipped
