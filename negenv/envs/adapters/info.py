"""Converts the `info` tensors of a `BatchedEnv` to the values that the adapters return."""

import math
from collections import UserDict
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from negenv.envs.base import BaseBatchedEnv
from negenv.envs.batched import BatchedEnv
from negenv.kernel.state import TerminationReason
from negenv.scenarios.issues import Offer, decode_offer
from negenv.scenarios.sources.base import ScenarioSource
from negenv.spaces.actions.market import MarketCodec

_ENDING_NAMES = np.array(TerminationReason.NAMES, dtype=object)
_INFO_KEYS = (
    "ending",
    "agreement",
    "opponent",
    "payoffs",
    "rounds",
    "corrections",
    "scenario",
    "role",
    "moves_first",
)


class LazyOffer(UserDict[str, Any]):
    """Decodes its values on first access, so that a batched step does not pay for unread offers."""

    def __init__(
        self, scenarios: ScenarioSource, scenario_index: int, levels: list[float], first_issue: int = 0
    ) -> None:
        self._encoded = scenarios, scenario_index, levels, first_issue

    @cached_property
    def data(self) -> Offer:  # type: ignore[override]
        scenarios, scenario_index, levels, first_issue = self._encoded
        return decode_offer(scenarios.get_issues(scenario_index)[first_issue:], levels)

    def __reduce__(self) -> tuple[Any, ...]:
        return UserDict, (self.data,)

    def copy(self) -> Any:
        return UserDict(self.data)

    def __or__(self, other: Any) -> Any:
        return self.copy() | other

    def __ror__(self, other: Any) -> Any:
        return other | self.copy()


def build_terminal_info_arrays(
    batched_env: BaseBatchedEnv[Any], info: dict[str, Tensor], env_indices: NDArray[np.intp]
) -> dict[str, NDArray[Any]]:
    """Return an array for each key of the adapters' `info`, with one entry for each of `env_indices`."""
    if isinstance(batched_env.codec, MarketCodec):
        return _build_market_info_arrays(batched_env.scenarios, info, env_indices)
    arrays = {key: info[key].cpu().numpy()[env_indices] for key in _INFO_KEYS}
    episodes = zip(*(arrays[key].tolist() for key in ("ending", "scenario", "agreement")), strict=True)
    agreements = (
        LazyOffer(batched_env.scenarios, scenario, levels) if ending == TerminationReason.AGREEMENT else None
        for ending, scenario, levels in episodes
    )
    return arrays | {
        "ending": _ENDING_NAMES[arrays["ending"]],
        "agreement": np.fromiter(agreements, object, len(env_indices)),
        "opponent": np.array(cast(BatchedEnv, batched_env).opponent_names, dtype=object)[arrays["opponent"]],
    }


def _build_market_info_arrays(
    scenarios: ScenarioSource, info: dict[str, Tensor], env_indices: NDArray[np.intp]
) -> dict[str, NDArray[Any]]:
    """A market's `agreements` [B, S, I] become lists of offers, or None. Its other entries are numbers."""
    arrays = {key: info[key].cpu().numpy()[env_indices] for key in info if key != "terminal_observation"}
    if "agreements" in arrays:
        episodes = zip(arrays["scenarios"].tolist(), arrays["agreements"].tolist(), strict=True)
        agreements = (
            None if math.isnan(levels[0][0]) else list(map(partial(LazyOffer, scenarios), indices, levels))
            for indices, levels in episodes
        )
        arrays["agreements"] = np.fromiter(agreements, object, len(env_indices))
    return arrays


def build_terminal_info_lists(
    batched_env: BaseBatchedEnv[Any], info: dict[str, Tensor], env_indices: NDArray[np.intp]
) -> dict[str, list[Any]]:
    """Like `build_terminal_info_arrays`, with lists of Python values."""
    arrays = build_terminal_info_arrays(batched_env, info, env_indices)
    lists = {key: array.tolist() for key, array in arrays.items()}
    if "payoffs" in lists:
        lists["payoffs"] = list(map(tuple, lists["payoffs"]))
    return lists


def build_offer_arrays(batched_env: BaseBatchedEnv[Any]) -> dict[str, NDArray[Any]]:
    """Return each party's latest offer or None, as object arrays [B]. Without `offers_in_info`, return {}."""
    if not batched_env.has_offers_in_info:
        return {}
    own_offers, opponent_offers, scenarios, first_issues = (
        tensor.tolist() for tensor in cast(BatchedEnv, batched_env).get_latest_offers()
    )
    arrays = {}
    for key, offers in (("offer", own_offers), ("opponent_offer", opponent_offers)):
        decoded_offers = (
            None if math.isnan(levels[0]) else LazyOffer(batched_env.scenarios, scenario, levels, first_issue)
            for levels, scenario, first_issue in zip(offers, scenarios, first_issues, strict=True)
        )
        arrays[key] = np.fromiter(decoded_offers, object, batched_env.num_envs)
    return arrays
