"""Combines several strategies into one, which plays the candidate that a chooser selects on each turn.

The result is an ordinary `Strategy`: each of its components runs the candidates' components for that role.
"""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, Protocol

import torch
from torch import Tensor

from negenv.kernel import random
from negenv.kernel.context import can_read_values
from negenv.kernel.pytree import tree_where
from negenv.kernel.requirements import Requirement
from negenv.kernel.view import PartyView
from negenv.strategies.registry import Component, OpponentModel, Parameter
from negenv.strategies.strategy import Bounds, ComponentBinding, Strategy, sample_parameter
from negenv.strategies.turn import Turn, Verdict


class Chooser(Protocol):
    """Selects a candidate. It is a tuple of plain values, so that a run can hash it as an input."""

    @property
    def requirements(self) -> Requirement: ...

    def choose_candidate(self, turn: Turn, parameters: Mapping[str, Tensor]) -> Tensor:
        """Return [B] indices into the candidates, as float32."""


def build_switching_strategy(
    name: str, candidates: Sequence[Strategy], chooser: Chooser, parameters: Mapping[str, Parameter]
) -> Strategy:
    """Return the strategy that plays `candidates[chooser.choose_candidate(...)]`.

    Args:
        name: Becomes the name of each component in which the candidates differ.
        candidates: Each keeps its own parameters. All of their opponent models observe every offer.
        chooser: Is evaluated on every turn.
        parameters: Those of the result, which `chooser` receives.
    """
    bindings = []
    for role_index, role_bindings in enumerate(
        zip(*(candidate.roles for candidate in candidates), strict=True)
    ):
        role = _RoleSwitch(candidates, role_bindings, chooser)
        # The first role always switches, since it declares `parameters`.
        is_shared = role_index > 0 and role.is_equal_in_all_candidates
        bindings.append(role_bindings[0] if is_shared else role.build_binding(name, parameters))
    schedule, planner, generator, rule, arguer = bindings
    return Strategy(schedule, planner, generator, rule, arguer)


class _RoleSwitch:
    """One role of all candidates. A component that several of them use runs once."""

    def __init__(
        self, candidates: Sequence[Strategy], bindings: Sequence[ComponentBinding], chooser: Chooser
    ) -> None:
        self._chooser = chooser
        self._bounds_by_binding: dict[ComponentBinding, dict[int, dict[str, Bounds]]] = {}
        for index, (candidate, binding) in enumerate(zip(candidates, bindings, strict=True)):
            bounds = {name: candidate.bounds[name] for name in binding.parameters}
            self._bounds_by_binding.setdefault(binding, {})[index] = bounds

    @property
    def is_equal_in_all_candidates(self) -> bool:
        binding, *other_bindings = self._bounds_by_binding
        return not other_bindings and not binding.parameters

    def build_binding(self, name: str, parameters: Mapping[str, Parameter]) -> ComponentBinding:
        bindings = list(self._bounds_by_binding)
        models = tuple(binding.model for binding in bindings if binding.model)
        requirements = [binding.component.requirements for binding in bindings]
        component = Component(
            name,
            self._run_components,
            parameters,
            requirements=reduce(operator.or_, requirements, self._chooser.requirements),
            merged_components=tuple(binding.component for binding in bindings),
            definition=self._describe(),
        )
        if not models:
            return ComponentBinding(component)
        model = OpponentModel(name, self._update_models, parameters, self._init_models, name, models)
        return ComponentBinding(component, model)

    def _describe(self) -> tuple[Any, ...]:
        descriptions = [
            (
                binding.component.name,
                binding.component.definition,
                binding.model and binding.model.name,
                binding.table,
                [(index, sorted(bounds.items())) for index, bounds in bounds_by_index.items()],
            )
            for binding, bounds_by_index in self._bounds_by_binding.items()
        ]
        return self._chooser, descriptions

    def _init_models(self, view: PartyView) -> tuple[Any, ...]:
        return tuple(binding.model and binding.model.init_state(view) for binding in self._bounds_by_binding)

    def _update_models(self, turn: Turn, states: tuple[Any, ...], **parameters: Tensor) -> tuple[Any, ...]:
        choice = self._chooser.choose_candidate(turn, parameters)
        new_states = []
        for binding, state in zip(self._bounds_by_binding, states, strict=True):
            if binding.model is not None:
                values = self._sample_parameters(binding, binding.model.parameters, turn, choice)
                state = binding.model.function(turn, state, **values)
            new_states.append(state)
        return tuple(new_states)

    def _run_components(self, turn: Turn, *arguments: Any, **parameters: Tensor) -> Any:
        choice = self._chooser.choose_candidate(turn, parameters)
        states = turn.belief or [None] * len(self._bounds_by_binding)
        merged = None
        for (binding, bounds_by_index), state in zip(self._bounds_by_binding.items(), states, strict=True):
            is_chosen = reduce(operator.or_, (choice == index for index in bounds_by_index))
            if can_read_values(is_chosen) and not is_chosen.any():
                continue
            keywords = self._sample_parameters(binding, binding.component.parameters, turn, choice)
            if binding.table:
                keywords["table"] = choice.new_tensor(binding.table)
            result = binding.component.function(binding.restrict_turn(turn, state), *arguments, **keywords)
            if isinstance(result, Verdict) and merged is not None:
                result, merged = _fill_masks(result, merged), _fill_masks(merged, result)
            merged = result if merged is None else tree_where(is_chosen, result, merged)
        return merged

    def _sample_parameters(
        self, binding: ComponentBinding, parameters: Mapping[str, Parameter], turn: Turn, choice: Tensor
    ) -> dict[str, Tensor]:
        """Return the chosen candidate's values or, if it does not use `binding`, those of its first user."""
        values: dict[str, Tensor] = {}
        for index, bounds in self._bounds_by_binding[binding].items():
            for name, parameter in parameters.items():
                low, high = bounds[name]
                value = torch.full_like(choice, low)
                if low != high:
                    quantile = random.sample_uniform(turn.view.own.key, random.hash_stream_name(name))
                    is_log_uniform = torch.full_like(choice, parameter.geometric)
                    value = sample_parameter(value, torch.full_like(choice, high), is_log_uniform, quantile)
                values[name] = torch.where(choice == index, value, values[name]) if name in values else value
        return values


def _fill_masks(verdict: Verdict, template: Verdict) -> Verdict:
    """Return `verdict` with False for each mask that only `template` has."""
    return Verdict._make(
        torch.zeros_like(other) if mask is None and other is not None else mask
        for mask, other in zip(verdict, template, strict=True)
    )
