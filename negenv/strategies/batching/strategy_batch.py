"""A turn of several strategies in one batch. A component that they share runs once for all of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from negenv.kernel import random
from negenv.kernel.actions import Action
from negenv.kernel.pytree import UnbatchedTensors, tree_index, unbatched
from negenv.kernel.requirements import Requirement
from negenv.kernel.view import PartyView
from negenv.strategies.batching.assignment import (
    EnvSelection,
    MemberAssignment,
    MemberRange,
    find_equal_ranges,
)
from negenv.strategies.constraints import (
    add_burst_offers,
    build_constrained_action,
    clip_target,
    replace_unacceptable_offer,
)
from negenv.strategies.moves import build_action, encode_decision
from negenv.strategies.strategy import ComponentBinding, Strategy, sample_parameter
from negenv.strategies.turn import Proposal, Turn, Verdict


@unbatched
class _ParameterRanges(NamedTuple):
    """The bounds of the P parameters of one component, in each of the S strategies that share it."""

    low: Tensor  # [P, S]
    high: Tensor  # [P, S]
    is_log_uniform: Tensor  # [P, 1] 1 or 0
    stream_labels: Tensor  # [P, 1] int32

    @classmethod
    def from_strategies(
        cls, binding: ComponentBinding, strategies: Sequence[Strategy], device: torch.device
    ) -> Self:
        parameters = binding.parameters
        bounds = [[strategy.bounds[name] for strategy in strategies] for name in parameters]
        bounds_tensor = torch.tensor(bounds, dtype=torch.float32, device=device)
        low, high = bounds_tensor.view(len(parameters), len(strategies), 2).unbind(-1)
        is_log_uniform = [float(parameter.geometric) for parameter in parameters.values()]
        stream_labels = [random.hash_stream_name(name) for name in parameters]
        return cls(
            low,
            high,
            torch.tensor(is_log_uniform, device=device)[:, None],
            torch.tensor(stream_labels, dtype=torch.int32, device=device)[:, None],
        )

    def sample(self, strategy_index: Tensor, key: Tensor) -> Tensor:
        """Return [P, B] the values. The episode's `key` determines them, so they need not be stored."""
        low = self.low
        high = self.high
        if low.shape[1] > 1:
            low = low[:, strategy_index.long()]
            high = high[:, strategy_index.long()]
        quantile = random.sample_uniform(key, self.stream_labels)
        return sample_parameter(low, high, self.is_log_uniform, quantile)


class _ComponentMemory(NamedTuple):
    parameter_ranges: _ParameterRanges
    tables: UnbatchedTensors  # the learned table, or empty
    model_state: Any


_RoleMemory = tuple[_ComponentMemory, ...]
"""One entry for each range of strategies that share a component."""


class _BatchMemory(NamedTuple):
    schedule: _RoleMemory
    planner: _RoleMemory
    generator: _RoleMemory
    rule: _RoleMemory
    arguer: _RoleMemory


class StrategyBatch:
    """The `MemberGroup` of all the strategies in a pool."""

    def __init__(self, strategies: Sequence[Strategy]) -> None:
        self._schedule = _RoleRunner(strategies, [strategy.schedule for strategy in strategies])
        self._planner = _RoleRunner(strategies, [strategy.planner for strategy in strategies])
        self._generator = _RoleRunner(strategies, [strategy.generator for strategy in strategies])
        self._rule = _RoleRunner(strategies, [strategy.rule for strategy in strategies])
        self._arguer = _RoleRunner(strategies, [strategy.arguer for strategy in strategies])
        self._runners = self._schedule, self._planner, self._generator, self._rule, self._arguer
        self._sends_bursts = any(Requirement.VARIANTS in strategy.requirements for strategy in strategies)

    def init_memory(self, view: PartyView, assignment: MemberAssignment) -> _BatchMemory:
        return _BatchMemory._make(runner.init_memory(view, assignment) for runner in self._runners)

    def make_opening_offer(
        self, memory: _BatchMemory, view: PartyView, assignment: MemberAssignment
    ) -> Action:
        turn = Turn(view, opening=True)
        memory, target = self._compute_target(memory, assignment, turn)
        _, proposal = self._select_bid(memory, assignment, turn, target)
        action = build_constrained_action(view, proposal.offer, target, accept=False)
        return self._add_argument(memory, assignment, turn, proposal, action)[1]

    def act(
        self, memory: _BatchMemory, view: PartyView, assignment: MemberAssignment
    ) -> tuple[_BatchMemory, Action]:
        turn = Turn(view)
        memory, target = self._compute_target(memory, assignment, turn)
        new_memory, proposal = self._select_bid(memory, assignment, turn, target)
        rule_memory, decision = self._rule.run(memory.rule, assignment, turn, target, proposal)
        action = build_action(turn, decision, proposal.offer, target)

        def select_extra_offer(variant_turn: Turn) -> Tensor:
            # From `memory`, not `new_memory`: an opponent model must count the received offer only once.
            _, extra_proposal = self._select_bid(memory, assignment, variant_turn, target)
            return extra_proposal.offer

        if self._sends_bursts:
            action = add_burst_offers(turn, action, select_extra_offer)
        return self._add_argument(new_memory._replace(rule=rule_memory), assignment, turn, proposal, action)

    def select_memory(self, memory: _BatchMemory, selection: EnvSelection) -> _BatchMemory:
        return _BatchMemory._make(
            runner.select_memory(role_memory, selection)
            for runner, role_memory in zip(self._runners, memory, strict=True)
        )

    def _add_argument(
        self,
        memory: _BatchMemory,
        assignment: MemberAssignment,
        turn: Turn,
        proposal: Proposal,
        action: Action,
    ) -> tuple[_BatchMemory, Action]:
        if not turn.view.protocol.has_arguments:
            return memory, action
        arguer_memory, argument = self._arguer.run(memory.arguer, assignment, turn, proposal)
        return memory._replace(arguer=arguer_memory), action._replace(argument=argument)

    def _compute_target(
        self, memory: _BatchMemory, assignment: MemberAssignment, turn: Turn
    ) -> tuple[_BatchMemory, Tensor]:
        schedule_memory, target = self._schedule.run(memory.schedule, assignment, turn)
        return memory._replace(schedule=schedule_memory), clip_target(turn.view, target)

    def _select_bid(
        self, memory: _BatchMemory, assignment: MemberAssignment, turn: Turn, target: Tensor
    ) -> tuple[_BatchMemory, Proposal]:
        loss_budget = turn.view.preferences.compute_loss_budget(target)
        planner_memory, plan = self._planner.run(memory.planner, assignment, turn, loss_budget)
        turn = turn._replace(plan=plan)
        generator_memory, proposal = self._generator.run(memory.generator, assignment, turn, target)
        return memory._replace(planner=planner_memory, generator=generator_memory), proposal


class _RoleRunner:
    """Runs one role, such as the concession function, of all `strategies`. `bindings` has one for each."""

    def __init__(self, strategies: Sequence[Strategy], bindings: Sequence[ComponentBinding]) -> None:
        self._strategies = strategies
        self._bindings = bindings
        self._ranges = find_equal_ranges(bindings)

    def init_memory(self, view: PartyView, assignment: MemberAssignment) -> _RoleMemory:
        device = view.is_own_turn.device
        memories = []
        for members in self._ranges:
            binding = self._bindings[members.start]
            ranges = _ParameterRanges.from_strategies(binding, members.select(self._strategies), device)
            tables = UnbatchedTensors([torch.tensor(binding.table, device=device)] if binding.table else [])
            model = binding.model
            model_state = model.init_state(assignment.select_envs(members, view)) if model else None
            memories.append(_ComponentMemory(ranges, tables, model_state))
        return tuple(memories)

    def select_memory(self, memories: _RoleMemory, selection: EnvSelection) -> _RoleMemory:
        return tuple(
            tree_index(memory, selection.restrict_to(members).indices)
            for members, memory in zip(self._ranges, memories, strict=True)
        )

    def run(
        self, memories: _RoleMemory, assignment: MemberAssignment, turn: Turn, *arguments: Any
    ) -> tuple[_RoleMemory, Any]:
        """Call each component with its part of `turn` and `arguments`. Return the memories and result."""

        def run_range(members: MemberRange, memory: _ComponentMemory) -> tuple[_ComponentMemory, Any]:
            binding = self._bindings[members.start]
            range_turn, range_arguments = assignment.select_envs(members, (turn, arguments))
            values = {}
            if binding.parameters:
                strategy_index = assignment.restrict_to(members).member_index
                samples = memory.parameter_ranges.sample(strategy_index, range_turn.view.own.key)
                values = dict(zip(binding.parameters, samples, strict=True))
            return _run_component(binding, memory, values, range_turn, range_arguments)

        return assignment.dispatch(self._ranges, memories, run_range)


def _run_component(
    binding: ComponentBinding,
    memory: _ComponentMemory,
    parameter_values: dict[str, Tensor],
    turn: Turn,
    arguments: Sequence[Any],
) -> tuple[_ComponentMemory, Any]:
    """Update the opponent model and call the component. A `Verdict` is returned as a `Decision`."""
    component = binding.component
    model = binding.model
    turn = binding.restrict_turn(turn, model_state=None)
    if model is not None and turn.opening:
        turn = turn._replace(belief=model.init_state(turn.view))
    elif model is not None:
        model_values = {name: parameter_values[name] for name in model.parameters}
        memory = memory._replace(model_state=model.update(turn, memory.model_state, model_values))
        turn = turn._replace(belief=memory.model_state)

    keywords = {name: parameter_values[name] for name in component.parameters}
    if memory.tables:
        (keywords["table"],) = memory.tables
    result = component.function(turn, *arguments, **keywords)
    if isinstance(result, Verdict):
        return memory, encode_decision(turn, result)
    if isinstance(result, Proposal) and binding.plugin_functions:
        return memory, replace_unacceptable_offer(turn.view, result)
    return memory, result
