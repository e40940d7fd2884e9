"""The interface between the game loop and anything that selects actions."""

from typing import Any, Protocol

from negenv.kernel.actions import Action
from negenv.kernel.view import PartyView


class Negotiator(Protocol):
    """Pure functions of a view and a memory. The memory is any pytree of tensors."""

    def init_memory(self, view: PartyView) -> Any:
        """Return a memory with the batch size and device of `view`. It is reused for all later episodes."""

    def make_opening_offer(self, memory: Any, view: PartyView) -> Action:
        """Return the first action of an episode. `view` may hold any subset of the batch's environments."""

    def act(self, memory: Any, view: PartyView) -> tuple[Any, Action]:
        """Return the updated memory and the response to the standing offer.

        The memory changes only where `view.is_own_turn`, and is reset by an episode's first offer.
        """
