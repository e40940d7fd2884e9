"""The plugin interface: the decorators that register a strategy component, and the types that it uses.

A component is one function. Its parameters arrive as keyword arguments, each a tensor [B].

    decorator    component             signature
    @schedule    concession function   (turn) -> target utility [B]
    @generator   bid selector          (turn, target) -> Proposal
    @planner     budget allocator      (turn, loss_budget) -> Plan
    @rule        acceptance strategy   (turn, target, proposal) -> Verdict
    @argument    argument generator    (turn, proposal) -> ArgumentCandidate
    @argument_selector                 (turn, candidates) -> a score for each, [candidates, B]
    @model       opponent model        (turn, state) -> the state after the latest received offer

A planner is a bid selector that only allocates the loss to the issues; one shared search then selects the
values. A bid selector with `needs=Requirement.PLAN` replaces that search, and reads `turn.plan`.
`turn.py` describes `Turn` and the result types.

All but `model` register the function under its name, without a trailing underscore, and take these
keywords:

    model: The name of an opponent model. The component finds its state in `turn.belief`.
    needs: The optional data that the component reads from the view, as `Requirement` flags.
    table_size: The length of a learned table, which arrives as the keyword argument `table`.
    Any other: A parameter, given as a `Parameter` or as the default of an unbounded one.

They raise `NegenvError` if `model` is unknown, or if another module has registered the name.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from negenv.kernel.requirements import Requirement
from negenv.kernel.view import PartyView
from negenv.strategies.registry import (
    ACCEPTANCE_STRATEGIES,
    ARGUMENT_GENERATORS,
    ARGUMENT_SELECTORS,
    BID_SELECTORS,
    CONCESSION_FUNCTIONS,
    OPPONENT_MODELS,
    Component,
    OpponentModel,
    Parameter,
    get_registered,
    register,
)
from negenv.strategies.turn import ArgumentCandidate, Plan, Proposal, Turn, Verdict

__all__ = [
    "ACCEPTANCE_STRATEGIES",
    "BID_SELECTORS",
    "CONCESSION_FUNCTIONS",
    "OPPONENT_MODELS",
    "ArgumentCandidate",
    "Parameter",
    "Plan",
    "Proposal",
    "Turn",
    "Verdict",
    "argument",
    "argument_selector",
    "exponent",
    "fraction",
    "generator",
    "model",
    "planner",
    "rule",
    "schedule",
]


def exponent(default: float) -> Parameter:
    """Return a parameter in [0.001, 1000] whose ranges are sampled log-uniformly."""
    return Parameter(default, low=1e-3, high=1e3, geometric=True)


def fraction(default: float) -> Parameter:
    """Return a parameter in [0, 1]."""
    return Parameter(default, high=1.0)


class _Decorator(Protocol):
    def __call__[Function: Callable[..., Any]](self, function: Function) -> Function: ...


class _DecoratorFactory:
    """Makes the decorators for one kind of component. The module's docstring describes the keywords."""

    def __init__(self, registry: dict[str, Component], is_planner: bool = False) -> None:
        self._registry = registry
        self._is_planner = is_planner

    def __call__(
        self,
        /,
        model: str | None = None,
        needs: Requirement = Requirement.NONE,
        table_size: int = 0,
        **parameters: Parameter | float,
    ) -> _Decorator:
        default_model = None if model is None else get_registered("opponent model", model, OPPONENT_MODELS)

        def decorate[Function: Callable[..., Any]](function: Function) -> Function:
            component = Component(
                name=function.__name__.removesuffix("_"),
                function=function,
                parameters=_normalize_parameters(parameters),
                default_model=default_model,
                requirements=needs,
                table_size=table_size,
                is_planner=self._is_planner,
            )
            register(self._registry, component)
            return function

        return decorate


schedule = _DecoratorFactory(CONCESSION_FUNCTIONS)
generator = _DecoratorFactory(BID_SELECTORS)
planner = _DecoratorFactory(BID_SELECTORS, is_planner=True)
rule = _DecoratorFactory(ACCEPTANCE_STRATEGIES)
argument = _DecoratorFactory(ARGUMENT_GENERATORS)
argument_selector = _DecoratorFactory(ARGUMENT_SELECTORS)


def model(blank: Callable[[PartyView], Any], family: str = "", **parameters: Parameter | float) -> _Decorator:
    """Return a decorator that registers an opponent model under the function's name.

    Args:
        blank: Returns the initial state for a view: a pytree of tensors whose last axis is B.
        family: Models of one family have states with the same interface, so a strategy may substitute one
            for another. The default is the model's own name.
        parameters: Each a `Parameter`, or the default of an unbounded one.

    Raises:
        NegenvError: From the decorator, if another module has registered the name.
    """

    def decorate[Function: Callable[..., Any]](function: Function) -> Function:
        name = function.__name__
        register(
            OPPONENT_MODELS,
            OpponentModel(name, function, _normalize_parameters(parameters), blank, family or name),
        )
        return function

    return decorate


def _normalize_parameters(parameters: Mapping[str, Parameter | float]) -> dict[str, Parameter]:
    return {
        name: value if isinstance(value, Parameter) else Parameter(value, low=-math.inf)
        for name, value in parameters.items()
    }
