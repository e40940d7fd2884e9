"""The feature group that describes the scenario's market."""

import math

import torch
from torch import Tensor

from negenv.kernel.requirements import MarketInfo
from negenv.kernel.view import PartyView
from negenv.spaces.observations.base import FeatureGroup

_LOG_COUNT_SCALE = math.log(100)


def compute_market_features(view: PartyView) -> list[Tensor]:
    unspecified = torch.full_like(view.env_index, -1)
    market = view.preferences.market or MarketInfo(unspecified, unspecified, unspecified)
    return [
        _scale_count(market.competitors),
        _scale_count(market.counterparts),
        market.utilisation >= 0,
        market.utilisation,
    ]


def _scale_count(count: Tensor) -> Tensor:
    return (count.clamp(min=0) + 1).log() / _LOG_COUNT_SCALE


GROUP = FeatureGroup(
    name="market",
    feature_names=("competitors", "counterparts", "knows_utilisation", "utilisation"),
    compute_features=compute_market_features,
    is_enabled=lambda context: context.observe_market,
)
