"""A strategy: one component for each role in a turn, and values or ranges for their parameters."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor

from negenv.errors import NegenvError
from negenv.kernel.requirements import Requirement
from negenv.strategies.argumentation.composition import SILENT_ARGUER, compose_arguer
from negenv.strategies.bid_selection.plans import DEFAULT_BID_SELECTOR, DEFAULT_PLANNER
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
)
from negenv.strategies.turn import Turn, Verdict

Bounds = tuple[float, float]
"""The inclusive (low, high) of a parameter. They are equal for a fixed value."""
DEFAULT_ARGUMENT_SELECTOR = "strongest"


class ComponentBinding(NamedTuple):
    """A component, with the opponent model and the learned table that one strategy gives it."""

    component: Component
    model: OpponentModel | None = None
    table: tuple[float, ...] = ()

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Those of the component and of its opponent model."""
        model_parameters = self.model.parameters if self.model else {}
        return {**self.component.parameters, **model_parameters}

    @property
    def plugin_functions(self) -> list[Callable[..., Any]]:
        """The functions of this binding that are defined outside negenv."""
        functions = _list_component_functions(self.component)
        if self.model is not None:
            functions += _list_model_functions(self.model)
        return [function for function in functions if not function.__module__.startswith("negenv.")]

    def restrict_turn(self, turn: Turn, model_state: Any) -> Turn:
        """Return `turn` with the model's state, and with no private value that the component may not read."""
        if Requirement.OPPONENT_INFO not in self.component.requirements:
            turn = turn._replace(view=turn.view._replace(opponent_info=None))
        return turn._replace(belief=model_state)


def _list_component_functions(component: Component) -> list[Callable[..., Any]]:
    nested = (_list_component_functions(merged) for merged in component.merged_components)
    return [component.function, *chain.from_iterable(nested)]


def _list_model_functions(model: OpponentModel) -> list[Callable[..., Any]]:
    nested = (_list_model_functions(merged) for merged in model.merged_models)
    return [model.function, model.init_state, *chain.from_iterable(nested)]


SILENT_BINDING = ComponentBinding(SILENT_ARGUER)


@dataclass(frozen=True)
class Strategy:
    """A parameter in `ranges` is sampled between its bounds for each episode. Others keep their defaults."""

    schedule: ComponentBinding
    planner: ComponentBinding
    generator: ComponentBinding
    rule: ComponentBinding
    arguer: ComponentBinding = SILENT_BINDING  # generates and selects arguments
    ranges: Mapping[str, Bounds] = field(default_factory=dict)
    uses_workload_weights: bool = False  # whether a live data centre's utilisation scales its issue weights

    @property
    def roles(self) -> tuple[ComponentBinding, ...]:
        """The binding of every role, in the order in which a turn runs them."""
        return self.schedule, self.planner, self.generator, self.rule, self.arguer

    @property
    def bindings(self) -> tuple[ComponentBinding, ...]:
        """`roles`, without the arguer if it is silent. They identify the strategy."""
        return tuple(binding for binding in self.roles if binding != SILENT_BINDING)

    @property
    def requirements(self) -> Requirement:
        return reduce(operator.or_, (binding.component.requirements for binding in self.bindings))

    @property
    def is_informed(self) -> bool:
        """Whether it reads the opponent's private information."""
        return Requirement.OPPONENT_INFO in self.requirements

    @property
    def provenance(self) -> None:
        """A strategy is not trained, so it has no record of its training."""
        return None

    @property
    def is_external(self) -> bool:
        """Whether it runs outside the tensor kernel, as a NegMAS negotiator does."""
        return False

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The parameters of all components. Components that declare the same name share its value."""
        return {
            name: parameter for binding in self.bindings for name, parameter in binding.parameters.items()
        }

    @property
    def bounds(self) -> dict[str, Bounds]:
        """`ranges`, completed with the default of every other parameter."""
        return {
            name: self.ranges.get(name, (parameter.default, parameter.default))
            for name, parameter in self.parameters.items()
        }

    def with_parameters(self, ranges: Mapping[str, Bounds]) -> "Strategy":
        """Return a copy in which `ranges`, by parameter name, override the current ones.

        Raises:
            NegenvError: If a name is unknown, or a range exceeds the parameter's bounds.
        """
        parameters = self.parameters
        for name, bounds in ranges.items():
            _validate_bounds(name, bounds, get_registered("parameter", name, parameters))
        return replace(self, ranges={**self.ranges, **ranges})


def compose_strategy(
    schedule: str | Sequence[str],
    generator: str = "naive",
    rule: str | Sequence[str] = "next",
    models: Sequence[str] = (),
    table: Sequence[float] = (),
    arguments: Sequence[str] = (),
    argument_selector: str = DEFAULT_ARGUMENT_SELECTOR,
    planner: str | None = None,
) -> Strategy:
    """Build a strategy from the names of registered components.

    Args:
        schedule: The concession function. Of several, the minimum target utility is used.
        generator: The bid selector or planner.
        rule: The acceptance strategy. The decisions of several are combined by logical or.
        models: Opponent models. Each replaces the components' default models of its family.
        table: The learned table, for a component that takes one.
        arguments: Argument generators.
        argument_selector: Chooses among their results.
        planner: A planner to run before `generator`, which must then be a bid selector that reads its plan.

    Returns:
        The strategy, with default parameters.

    Raises:
        NegenvError: If a name is unknown, `table` has the wrong length, or a model, table or plan is unused.
    """
    listed_models = _get_all_registered("opponent model", models, OPPONENT_MODELS)

    def bind(component: Component) -> ComponentBinding:
        return _bind_component(component, listed_models, table)

    planner_component, bid_selector = _get_bid_selection(planner, generator)
    strategy = Strategy(
        schedule=bind(
            _merge_components(_get_components("schedule", schedule, CONCESSION_FUNCTIONS), torch.minimum)
        ),
        planner=bind(planner_component),
        generator=bind(bid_selector),
        rule=bind(_merge_components(_get_components("rule", rule, ACCEPTANCE_STRATEGIES), _merge_verdicts)),
    )
    selector = get_registered("argument selector", argument_selector, ARGUMENT_SELECTORS)
    if arguments:
        generators = _get_components("argument", arguments, ARGUMENT_GENERATORS)
        strategy = replace(strategy, arguer=bind(compose_arguer(generators, selector)))
    for model in listed_models:
        if not any(binding.model is model for binding in strategy.bindings):
            raise NegenvError(f"no component reads the opponent model {model.name!r} in `models`")
    if table and not any(binding.table for binding in strategy.bindings):
        raise NegenvError("no component of this strategy reads a `table`")
    return strategy


def sample_parameter(low: Tensor, high: Tensor, is_log_uniform: Tensor, quantile: Tensor) -> Tensor:
    """Return the `quantile` of a uniform distribution or, where `is_log_uniform` is 1, a log-uniform one."""
    log_uniform = low * torch.exp(quantile * torch.log(high / low))
    return torch.where(is_log_uniform > 0, log_uniform, low + quantile * (high - low))


def _validate_bounds(name: str, bounds: Bounds, parameter: Parameter) -> None:
    low, high = bounds
    if low < parameter.low:
        raise NegenvError(f"{name} should be at least {parameter.low:g}, not {low:g}")
    if high > parameter.high:
        raise NegenvError(f"{name} should be at most {parameter.high:g}, not {high:g}")
    if parameter.geometric and low <= 0 <= high:
        raise NegenvError(f"{name} is sampled log-uniformly, so it should be above 0, not {low:g}")


def _get_all_registered[Entry](
    kind: str, names: str | Sequence[str], registry: Mapping[str, Entry]
) -> tuple[Entry, ...]:
    if isinstance(names, str):
        names = [names]
    return tuple(get_registered(kind, name, registry) for name in names)


def _get_components(
    kind: str, names: str | Sequence[str], registry: Mapping[str, Component]
) -> tuple[Component, ...]:
    """Return the components of one role, which must be at least one and have at most one default model."""
    components = _get_all_registered(kind, names, registry)
    if not components:
        raise NegenvError(f"`{kind}` should name at least one component, but it is empty")
    model_names = sorted(
        {component.default_model.name for component in components if component.default_model}
    )
    if len(model_names) > 1:
        raise NegenvError(
            f"the components in `{kind}` may read only one opponent model, not {' and '.join(model_names)}"
        )
    return components


def _get_bid_selection(planner: str | None, generator: str) -> tuple[Component, Component]:
    """Return the planner and the bid selector. Without `planner`, `generator` may name either."""
    component = get_registered("generator", generator, BID_SELECTORS)
    if planner is None:
        return (component, DEFAULT_BID_SELECTOR) if component.is_planner else (DEFAULT_PLANNER, component)
    planners = {name: entry for name, entry in BID_SELECTORS.items() if entry.is_planner}
    planner_component = get_registered("planner", planner, planners)
    if Requirement.PLAN not in component.requirements:
        raise NegenvError(
            f"the generator {generator!r} does not read the plan of `planner`. "
            f"To use the planner alone, write `generator: {planner}`"
        )
    return planner_component, component


def _bind_component(
    component: Component, models: Sequence[OpponentModel], table: Sequence[float]
) -> ComponentBinding:
    if component.table_size not in (0, len(table)):
        raise NegenvError(
            f"{component.name} needs a `table` of {component.table_size} numbers, not {len(table)}"
        )
    model = component.default_model
    if model is not None:
        family = model.family
        model = next((candidate for candidate in models if candidate.family == family), model)
    return ComponentBinding(component, model, tuple(table) if component.table_size else ())


@cache
def _merge_components(
    components: tuple[Component, ...], merge_results: Callable[[Any, Any], Any]
) -> Component:
    """Return one component that runs all `components`. Cached, so that a batch runs equal lists once."""
    if len(components) == 1:
        return components[0]

    def run_all(*inputs: Any, **keywords: Any) -> Any:
        results = [
            component.function(*inputs, **{name: keywords[name] for name in component.keyword_names})
            for component in components
        ]
        return reduce(merge_results, results)

    return Component.from_components(components, run_all)


def _merge_verdicts(first: Verdict, second: Verdict) -> Verdict:
    return Verdict._make(map(_merge_masks, first, second))


def _merge_masks(first: Tensor | None, second: Tensor | None) -> Tensor | None:
    if first is None:
        return second
    if second is None:
        return first
    return first | second
