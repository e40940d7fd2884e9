"""The action that a party takes on its turn."""

from collections.abc import Iterable
from enum import IntEnum, nonmember
from typing import NamedTuple

from torch import Tensor

from negenv.kernel.arguments import Argument

OPEN_LEVEL = -1
"""The level of an issue that a partial offer leaves open."""


class ActionType(IntEnum):
    """The kinds of action. A protocol's transition table defines which are legal in each state."""

    OFFER = 0
    ACCEPT = 1
    WITHDRAW = 2
    REJECT = 3
    SOLICIT = 4
    ADD_ISSUE = 5
    REMOVE_ISSUE = 6
    PARTIAL_OFFER = 7

    NAMES = nonmember(
        ("offer", "accept", "withdraw", "reject", "solicit", "add_issue", "remove_issue", "partial_offer")
    )
    """The name of each type, indexed by value. Policy files store these names."""
    IN_EVERY_PROTOCOL = nonmember((OFFER, ACCEPT, WITHDRAW))
    WITH_OFFER = nonmember((OFFER, SOLICIT, ADD_ISSUE))
    """The types that send a complete offer."""


def count_legal_move_columns(extra_action_types: Iterable[int]) -> int:
    """Return the width of `legal_moves`. It has a type after ADD_ISSUE only if the protocol does."""
    return max([ActionType.ADD_ISSUE, *extra_action_types]) + 1


class Action(NamedTuple):
    """One party's action in each environment."""

    action_type: Tensor  # [B] an `ActionType`
    offer: Tensor  # [I, B] read only if the action type sends an offer
    target_utility: Tensor  # [B] the utility that the offer targets; private to the sender
    extra_offers: Tensor | None = None  # [M - 1, I, B] the other offers of a burst, which may be duplicates
    argument: Argument | None = None  # only under a protocol that has arguments
    open_issues: Tensor | None = None  # [I, B] 1 for each issue that a PARTIAL_OFFER omits from `offer`
