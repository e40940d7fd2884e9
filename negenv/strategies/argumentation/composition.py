"""Combines a strategy's argument generators and its argument selector into one component."""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from negenv.kernel.arguments import Argument
from negenv.kernel.pytree import tree_where
from negenv.strategies.registry import Component
from negenv.strategies.turn import Proposal, Turn


def _send_no_argument(turn: Turn, proposal: Proposal) -> Argument:
    return Argument.create_empty(turn.reservation)


SILENT_ARGUER = Component("", _send_no_argument)


@cache
def compose_arguer(generators: tuple[Component, ...], selector: Component) -> Component:
    """Return a component that sends the best-scored of the candidates with a positive strength, if any."""

    def select_argument(turn: Turn, proposal: Proposal, **keywords: Tensor) -> Argument:
        def call(component: Component, inputs: Any) -> Any:
            return component.function(turn, inputs, **{name: keywords[name] for name in component.parameters})

        candidates = [call(generator, proposal) for generator in generators]
        best = _send_no_argument(turn, proposal), torch.full_like(turn.reservation, -torch.inf)
        for candidate, score in zip(candidates, call(selector, candidates), strict=True):
            best = tree_where((candidate.strength > 0) & (score > best[1]), (candidate.argument, score), best)
        return best[0]

    return Component.from_components((*generators, selector), select_argument)
