"""Alternating offers with a confirmation step."""

from collections.abc import Mapping
from typing import ClassVar

from negenv.kernel.actions import ActionType
from negenv.kernel.protocols.stateful import StatefulProtocol
from negenv.kernel.protocols.transitions import (
    ACCEPT_BINDING,
    MAKE_OFFER,
    WITHDRAW,
    Effect,
    Transition,
    TransitionTable,
)


class ConfirmProtocol(StatefulProtocol):
    """After an acceptance, the proposer confirms or cancels. None of these three actions consumes a turn."""

    name = "confirm"
    transition_table: ClassVar[TransitionTable] = {
        "open": (MAKE_OFFER, WITHDRAW),
        "offered": (MAKE_OFFER, WITHDRAW, Transition(ActionType.ACCEPT, "pending", Effect.RETURN_OFFER)),
        "pending": (ACCEPT_BINDING, Transition(ActionType.REJECT, "open", Effect.NONE)),
    }
    confirmation_states = ("pending",)
    confirmation_verbs: ClassVar[Mapping[str, tuple[str, str]]] = {"pending": ("confirms", "cancels")}
