"""The one interface through which a pool runs its members: all strategies together, and others singly."""

from collections.abc import Sequence
from typing import Any, Protocol

from negenv.kernel.actions import Action
from negenv.kernel.negotiators.base import Negotiator
from negenv.kernel.pytree import tree_index
from negenv.kernel.view import PartyView
from negenv.strategies.batching.assignment import EnvSelection, MemberAssignment, MemberRange
from negenv.strategies.batching.strategy_batch import StrategyBatch
from negenv.strategies.strategy import Strategy


class MemberGroup(Protocol):
    """A `Negotiator` for adjacent members of a pool. `view` and `assignment` cover only that group."""

    def init_memory(self, view: PartyView, assignment: MemberAssignment) -> Any: ...

    def make_opening_offer(self, memory: Any, view: PartyView, assignment: MemberAssignment) -> Action: ...

    def act(self, memory: Any, view: PartyView, assignment: MemberAssignment) -> tuple[Any, Action]: ...

    def select_memory(self, memory: Any, selection: EnvSelection) -> Any:
        """Return the memory of the selected environments."""


class SingleNegotiator:
    """The group of one member that is not a strategy. It never sees the opponent's private information."""

    def __init__(self, negotiator: Negotiator) -> None:
        self._negotiator = negotiator

    def init_memory(self, view: PartyView, assignment: MemberAssignment) -> Any:
        return self._negotiator.init_memory(view)

    def make_opening_offer(self, memory: Any, view: PartyView, assignment: MemberAssignment) -> Action:
        return self._negotiator.make_opening_offer(memory, view._replace(opponent_info=None))

    def act(self, memory: Any, view: PartyView, assignment: MemberAssignment) -> tuple[Any, Action]:
        return self._negotiator.act(memory, view._replace(opponent_info=None))

    def select_memory(self, memory: Any, selection: EnvSelection) -> Any:
        return tree_index(memory, selection.indices)


def group_agents(agents: Sequence[Strategy | Negotiator]) -> tuple[list[int], dict[MemberRange, MemberGroup]]:
    """Order `agents` for a batch, and group them.

    Returns:
        The indices of `agents` in batch order, and the groups by their ranges in that order.
    """
    order: list[int] = []
    groups: dict[MemberRange, MemberGroup] = {}
    strategies: dict[int, Strategy] = {}
    for index, agent in enumerate(agents):
        if isinstance(agent, Strategy):
            strategies[index] = agent
        else:
            groups[MemberRange(len(order), len(order) + 1)] = SingleNegotiator(agent)
            order.append(index)
    if strategies:
        strategy_order = sorted(strategies, key=lambda index: _get_sort_key(strategies[index]))
        batch = StrategyBatch([strategies[index] for index in strategy_order])
        groups[MemberRange(len(order), len(agents))] = batch
        order += strategy_order
    return order, groups


def _get_sort_key(strategy: Strategy) -> tuple[str, ...]:
    """Component names, the most expensive role first: adjacent strategies run a shared component once."""
    bindings = strategy.generator, strategy.planner, strategy.rule, strategy.schedule
    return tuple(binding.component.name for binding in bindings)
