"""The named features that rules and regressions read. Their names are part of those file formats."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.requirements import Requirement
from negenv.strategies.turn import Turn, get_best_received_utility

_ASCII_OPERATORS = str.maketrans({"≤": "<=", "≥": ">=", "−": "-", "×": "*"})
_ASCII_BY_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}


def normalize_notation(text: str) -> str:
    """Convert typographic operators and full-width characters to ASCII. NFKC would also make 10² 102."""
    return text.translate(_ASCII_BY_FULL_WIDTH).translate(_ASCII_OPERATORS)


class Feature(NamedTuple):
    compute: Callable[[Turn], Tensor]  # [B], and NaN where the scenario does not specify it
    requirements: Requirement = Requirement.NONE
    is_optional: bool = False  # whether a scenario may leave it unspecified


def _make_market_feature(name: str) -> Feature:
    def compute(turn: Turn) -> Tensor:
        market = turn.view.preferences.market
        values = torch.full_like(turn.reservation, -1) if market is None else getattr(market, name)
        return torch.where(values >= 0, values, torch.nan)

    return Feature(compute, is_optional=True)


def _make_meeting_feature(name: str) -> Feature:
    def compute(turn: Turn) -> Tensor:
        meetings = turn.view.own.past_meetings
        return torch.zeros_like(turn.reservation) if meetings is None else getattr(meetings, name)

    return Feature(compute, Requirement.PAST_MEETINGS)


INITIAL_FEATURES = {
    "deadline": Feature(lambda turn: turn.view.own.deadline),
    "inverse_deadline": Feature(lambda turn: 1 / turn.view.own.deadline),
    "moves_first": Feature(lambda turn: 1 - turn.view.own.turn_order),
    "reservation": Feature(lambda turn: turn.reservation),
    "discount": Feature(lambda turn: turn.view.preferences.discount),
    "issue_count": Feature(lambda turn: turn.view.preferences.has_issue.sum(0)),
    "max_weight": Feature(lambda turn: turn.view.preferences.weights.amax(0)),
    "competitors": _make_market_feature("competitors"),
    "counterparts": _make_market_feature("counterparts"),
    "utilisation": _make_market_feature("utilisation"),
    "has_met": _make_meeting_feature("has_met"),
    "past_payoff": _make_meeting_feature("mean_payoff"),
    "past_agreement_rate": _make_meeting_feature("agreement_rate"),
    "past_duration": _make_meeting_feature("mean_duration"),
}
"""Those that are known before the first offer."""

FEATURES = INITIAL_FEATURES | {
    "time": Feature(lambda turn: turn.time),
    "round": Feature(lambda turn: turn.view.clock.round + 1),
    "rounds_left": Feature(lambda turn: turn.view.turns_left),
    "previous_target": Feature(lambda turn: turn.previous_target),
    "offered": Feature(lambda turn: turn.offered),
    "best_offered": Feature(lambda turn: get_best_received_utility(turn.view)),
    "opponent_concession": Feature(lambda turn: turn.their_concession),
}
