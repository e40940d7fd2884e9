"""The registries that map a component's name to its function and parameters.

Names are stored formats: a component's name orders a pool and enters a policy's provenance, and a
parameter's name labels its random stream.
"""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Self

from torch import Tensor

from negenv.errors import NegenvError, make_unknown_name_error
from negenv.kernel.pytree import tree_where
from negenv.kernel.requirements import Requirement
from negenv.kernel.view import PartyView
from negenv.strategies.turn import Turn


@dataclass(frozen=True)
class Parameter:
    """A component's parameter: its default, and the inclusive bounds of the values that users may set."""

    default: float
    low: float = 0.0
    high: float = math.inf
    geometric: bool = False  # whether a range is sampled log-uniformly


@dataclass(frozen=True, eq=False)
class OpponentModel:
    """Accumulates the received offers in a state. The models of one `family` are interchangeable."""

    name: str
    function: Callable[..., Any]
    parameters: Mapping[str, Parameter]
    init_state: Callable[[PartyView], Any]
    family: str
    merged_models: tuple["OpponentModel", ...] = ()  # of the candidates of a switching strategy

    def update(self, turn: Turn, state: Any, parameters: Mapping[str, Tensor | float]) -> Any:
        """Return `state` updated with the latest received offer. Call it once a turn.

        The state changes only where it is the party's turn, and is reset at the start of an episode.
        """
        view = turn.view
        has_no_earlier_offer = view.received.offer_count <= view.has_standing_offer
        state = tree_where(view.is_own_turn & has_no_earlier_offer, self.init_state(view), state)
        return tree_where(
            view.is_own_turn & view.has_standing_offer, self.function(turn, state, **parameters), state
        )


@dataclass(frozen=True, eq=False)
class Component:
    """The function for one role in a turn, such as a concession function or a bid selector."""

    name: str
    function: Callable[..., Any]
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    default_model: OpponentModel | None = None
    requirements: Requirement = Requirement.NONE
    table_size: int = 0  # of the learned table that `function` takes as `table`; 0 for none
    is_planner: bool = False
    merged_components: tuple["Component", ...] = ()  # if a strategy has several for one role
    definition: tuple[Any, ...] = ()  # plain data that determines `function`, if its name does not

    @classmethod
    def from_components(cls, components: tuple["Component", ...], function: Callable[..., Any]) -> Self:
        """Return the component whose `function` runs all `components`, and takes all their keywords."""
        return cls(
            name=" and ".join(component.name for component in components),
            function=function,
            parameters={name: value for member in components for name, value in member.parameters.items()},
            default_model=next((member.default_model for member in components if member.default_model), None),
            requirements=reduce(operator.or_, (component.requirements for component in components)),
            table_size=max(component.table_size for component in components),
            merged_components=components,
        )

    @property
    def keyword_names(self) -> list[str]:
        """The keyword arguments that `function` takes."""
        return [*self.parameters, "table"] if self.table_size else list(self.parameters)


CONCESSION_FUNCTIONS: dict[str, Component] = {}
BID_SELECTORS: dict[str, Component] = {}
"""Bid selectors and planners: a strategy's `generator` names either."""
ACCEPTANCE_STRATEGIES: dict[str, Component] = {}
ARGUMENT_GENERATORS: dict[str, Component] = {}
ARGUMENT_SELECTORS: dict[str, Component] = {}
OPPONENT_MODELS: dict[str, OpponentModel] = {}


def register[Entry: (Component, OpponentModel)](registry: dict[str, Entry], entry: Entry) -> None:
    """Add `entry` to `registry`, or raise `NegenvError` if another module has registered its name."""
    # A notebook cell may run again, but one module must not silently replace another module's component.
    existing = registry.get(entry.name)
    if existing is not None and existing.function.__module__ != entry.function.__module__:
        raise NegenvError(
            f"the module {existing.function.__module__} has already registered a component named "
            f"{entry.name!r}. Rename the function"
        )
    registry[entry.name] = entry


def get_registered[Entry](kind: str, name: str, registry: Mapping[str, Entry]) -> Entry:
    """Return `registry[name]`, or raise a `NegenvError` that names the `kind` and lists the choices."""
    if name not in registry:
        raise make_unknown_name_error(kind, name, registry)
    return registry[name]
