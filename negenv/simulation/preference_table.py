"""Converts every profile of a scenario source to tensors, from which episodes gather their preferences.

The profiles of scenario s have the indices 2s and 2s + 1. P is the number of profiles.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from negenv.config.episode import EpisodeConfig
from negenv.errors import NegenvError
from negenv.kernel.preferences.additive import UNAVAILABLE_LOSS, Preferences, Segments
from negenv.kernel.preferences.nonlinear import InteractionTerms, SegmentCurvature, UtilityTransform
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.kernel.pytree import UnbatchedTensors, tree_map_batched
from negenv.kernel.requirements import (
    DisclosureRules,
    MarketInfo,
    PriceInfo,
    ProfileOrigin,
    Ranking,
    Requirement,
)
from negenv.scenarios import metadata
from negenv.scenarios.analysis import ranking
from negenv.scenarios.sources.base import ScenarioSource
from negenv.scenarios.tables import InteractionTables, RangeTables, TransformTables
from negenv.scenarios.value_functions import FloatArray

_MIN_RELATIVE_SPAN = 1e-3
"""Utilities that span less of the default scale than this would lose most of their float32 digits."""
_MAX_TOTAL_WEIGHT = UNAVAILABLE_LOSS / 4
"""Keeps the normalized loss of every available outcome well below that of a vetoed value."""
_MIN_SEGMENT_WIDTH = 1e-30
_MIN_BIN_WIDTH = 1e-12
_CACHED_SOURCE_COUNT = 3


class UtilityScale(NamedTuple):
    """Maps each profile's utilities to the kernel's [0, 1]. Arrays are [P] unless marked."""

    offset: FloatArray
    scale: FloatArray
    min_utility: FloatArray
    max_utility: FloatArray
    issue_weights: FloatArray  # [P, I] the maximum utility loss on each issue

    def normalize_difference(self, differences: FloatArray) -> Tensor:
        return _to_tensor((differences.T / self.scale).T)

    def normalize_utility(self, utilities: FloatArray) -> Tensor:
        return self.normalize_difference((utilities.T - self.offset).T)


@lru_cache(maxsize=_CACHED_SOURCE_COUNT)
def compute_utility_scale(
    source: ScenarioSource, fixed_reservations: tuple[float, float] | None
) -> UtilityScale:
    """Return the identity mapping, except for utilities that leave [0, 1] or span a tiny part of it.

    Raises:
        NegenvError: If a profile's issue weights sum to far more than its cap.
    """
    tables = source.tables
    max_scores = tables.score.max(1)
    min_scores = tables.end_score.min(1, where=np.isfinite(tables.score), initial=np.inf)
    if tables.transforms is None:
        min_utility, max_utility = min_scores.sum(1), max_scores.sum(1)
    else:
        min_utility, max_utility = tables.transforms.min_utility, tables.transforms.max_utility
    offset = np.minimum(np.minimum(min_utility, tables.reservation), 0)
    scale = np.maximum(max_utility, 1) - offset

    min_reservation = min(fixed_reservations) if fixed_reservations else tables.reservation
    narrow_offset = np.minimum(min_utility, min_reservation)
    narrow_scale = max_utility - narrow_offset
    is_narrow = (min_utility < max_utility) & (narrow_scale < _MIN_RELATIVE_SPAN * scale)
    offset = np.where(is_narrow, narrow_offset, offset)
    scale = np.where(is_narrow, narrow_scale, scale)

    issue_weights = max_scores - min_scores
    max_total_weight = (issue_weights.sum(1) / scale).max()
    if max_total_weight > _MAX_TOTAL_WEIGHT:
        raise NegenvError(
            f"a profile's scores add up to {max_total_weight:.3g} times its cap, which is more than "
            f"{_MAX_TOTAL_WEIGHT:g} times. Are its weights in percent?"
        )
    return UtilityScale(offset, scale, min_utility, max_utility, issue_weights)


@lru_cache(maxsize=_CACHED_SOURCE_COUNT)
def build_preference_table(
    source: ScenarioSource, fixed_reservations: tuple[float, float] | None = None
) -> Preferences:
    """Return `Preferences` whose *first* axis is the profile, so that each profile is contiguous."""
    tables = source.tables
    scale = compute_utility_scale(source, fixed_reservations)
    loss, slope = _compute_losses(tables.score, tables.end_score, tables.ranges, scale)
    segments = transform = interactions = None
    if tables.ranges is not None and slope is not None:
        segments = _build_segments(tables.ranges, slope)
    if tables.transforms is not None:
        transform = _build_transform(tables.transforms, tables.score.max(1).sum(1), scale)
    if tables.interactions is not None:
        interactions = _build_interactions(tables.interactions, tables.ranges, scale)
    return Preferences(
        utility_loss=loss,
        segments=segments,
        weights=scale.normalize_difference(scale.issue_weights),
        max_level=_to_tensor(tables.max_level),
        max_utility=scale.normalize_utility(scale.max_utility),
        reservation=scale.normalize_utility(tables.reservation),
        min_utility=scale.normalize_utility(tables.reservation),
        discount=_to_tensor(tables.discount),
        offset=_to_tensor(scale.offset),
        scale=_to_tensor(scale.scale),
        transform=transform,
        interactions=interactions,
    )


def attach_metadata(
    table: Preferences, source: ScenarioSource, requirements: Requirement, config: EpisodeConfig
) -> Preferences:
    """Return `table` with the optional fields that the scenarios, protocol or `requirements` call for."""
    profile_count, _, issue_count = source.tables.score.shape
    protocol = PROTOCOLS[config.protocol]
    scenarios = source.explicit_scenarios

    market_info = metadata.build_market_info(scenarios)
    if market_info is not None:
        table = table._replace(market=MarketInfo(*map(_to_tensor, market_info)))
    if protocol.uses_disclosure_rules:
        disclosure_rules = metadata.build_disclosure_rules(scenarios, issue_count)
        if disclosure_rules is not None:
            table = table._replace(disclosure_rules=DisclosureRules(*map(_to_tensor, disclosure_rules)))
        initial_reservations = metadata.build_initial_reservations(scenarios)
        if initial_reservations is not None:
            normalized = (_to_tensor(initial_reservations) - table.offset) / table.scale
            table = table._replace(initial_reservation=normalized.clamp(min=0))
    if protocol.uses_price_issue and scenarios and all(map(metadata.has_price, scenarios)):
        requirements |= Requirement.PRICE
    if requirements & (Requirement.PRICE | Requirement.LINEAR_PRICE):
        all_scenarios = [source[index] for index in range(profile_count // 2)]
        price_info = metadata.build_price_info(all_scenarios, issue_count)
        table = table._replace(price_info=PriceInfo(*map(_to_tensor, price_info)))
    if Requirement.ORIGIN in requirements:
        table = table._replace(origin=ProfileOrigin(_to_tensor(np.arange(profile_count)), source))
    if Requirement.RANKING in requirements:
        _, max_rounds = config.rounds
        outcomes, outcome_counts = _rank_outcomes(source, max_rounds)
        profile_indices = _to_tensor(np.arange(profile_count))
        table = table._replace(
            ranking=Ranking(profile_indices, _to_tensor(outcome_counts), UnbatchedTensors((outcomes,)))
        )
    return table


def gather_profiles[Table](table: Table, profile_indices: Tensor) -> Table:
    """Return the entries of `table` at `profile_indices` [B], with the batch as the last axis."""
    return tree_map_batched(lambda tensor: tensor[profile_indices].movedim(0, -1).contiguous(), table)


@lru_cache(maxsize=_CACHED_SOURCE_COUNT)
def _rank_outcomes(source: ScenarioSource, max_count: int) -> tuple[Tensor, ArrayLike]:
    outcomes, outcome_counts = ranking.rank_outcomes(source.value_scores, max_count)
    return torch.from_numpy(outcomes), outcome_counts


def _compute_losses(
    score: FloatArray, end_score: FloatArray, ranges: RangeTables | None, scale: UtilityScale
) -> tuple[Tensor, Tensor | None]:
    """Return each segment's utility loss at its start, and its slope if there are range issues."""
    loss = scale.normalize_difference(score.max(1, keepdims=True) - score).clamp(max=UNAVAILABLE_LOSS)
    if ranges is None:
        return loss, None
    score_drop = np.subtract(score, end_score, where=np.isfinite(score), out=np.zeros_like(score))
    width = np.abs(ranges.end - ranges.start).clip(min=_MIN_SEGMENT_WIDTH)
    return loss, scale.normalize_difference(score_drop / width)


def _build_segments(ranges: RangeTables, slope: Tensor) -> Segments:
    curvature = SegmentCurvature(*map(_to_tensor, ranges.curvature)) if ranges.curvature else None
    return Segments(
        _to_tensor(ranges.start),
        _to_tensor(ranges.end),
        slope,
        _to_tensor(ranges.is_ordered),
        _to_tensor(ranges.is_continuous),
        curvature,
    )


def _build_transform(tables: TransformTables, max_total: FloatArray, scale: UtilityScale) -> UtilityTransform:
    reference = np.nan_to_num(tables.reference)
    at_reference, gain_scale = UtilityTransform.compute_prospect_parameters(
        torch.tensor(reference), torch.tensor(scale.scale)
    )
    return UtilityTransform(
        peak_total=scale.normalize_utility(max_total),
        cap=scale.normalize_utility(tables.cap),
        reference=scale.normalize_utility(reference),
        reference_utility=scale.normalize_utility(at_reference.numpy()),
        gain_scale=_to_tensor(np.where(np.isnan(tables.reference), 0, gain_scale.numpy())),
        depreciation=scale.normalize_difference(tables.depreciation),
    )


def _build_interactions(
    tables: InteractionTables, ranges: RangeTables | None, scale: UtilityScale
) -> InteractionTerms:
    candidate_offers, raw_utilities = tables.candidates
    profile_count, bin_count, *_ = candidate_offers.shape
    candidate_utilities = scale.normalize_utility(raw_utilities).clamp(min=-UNAVAILABLE_LOSS)
    min_utility = candidate_utilities[:, 0, 0]
    max_utility = candidate_utilities[:, -1, 0]
    return InteractionTerms(
        scale.normalize_utility(tables.score.max(1).sum(1)),
        *_compute_losses(tables.score, tables.end_score, ranges, scale),
        scale.normalize_difference(tables.ramps.amount),
        issue_index=_to_tensor(tables.ramps.issue_index),
        base=_to_tensor(tables.ramps.base),
        ramp_start=_to_tensor(tables.ramps.ramp_start),
        ramp_width=_to_tensor(tables.ramps.width),
        ramp_height=_to_tensor(tables.ramps.height),
        profile_index=_to_tensor(np.arange(profile_count)),
        first_bin_utility=min_utility.clone(),
        bin_width=((max_utility - min_utility) / (bin_count - 1)).clamp(min=_MIN_BIN_WIDTH),
        candidate_table=UnbatchedTensors((_to_tensor(candidate_offers), candidate_utilities)),
    )


def _to_tensor(values: ArrayLike) -> Tensor:
    """Return a contiguous float32 copy, or a Boolean one if `values` is Boolean."""
    array = np.asarray(values)
    return torch.from_numpy(np.array(array, dtype=bool if array.dtype == bool else np.float32, order="C"))
