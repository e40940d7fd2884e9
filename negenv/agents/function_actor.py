"""A function or an `nn.Module` as the actor of a `ModelAgent`."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from negenv.spaces.observations.layout import ObservationLayout

MASK_PARAMETER = "action_masks"


def takes_masks(model: Callable[..., Any]) -> bool:
    """Return whether `model` has the parameter `action_masks`."""
    try:
        return MASK_PARAMETER in inspect.signature(getattr(model, "forward", model)).parameters
    except ValueError:  # a built-in function without a signature
        return False


@contextmanager
def use_evaluation_mode(root: nn.Module) -> Iterator[None]:
    """Switch off dropout and the like in the block, and then restore each submodule's mode."""
    training_modules = [module for module in root.modules() if module.training]
    for module in training_modules:
        module.training = False
    try:
        yield
    finally:
        for module in training_modules:
            module.training = True


class FunctionActor:
    """Calls `model(observation)` or, with an `initial_state`, `model(observation, state)`.

    Args:
        model: Returns actions, logits or a torch distribution. With a state, it returns the next state too.
        layout: Gives the observation the structure of its space.
        initial_state: A tensor or a tuple of tensors, for one episode.
    """

    def __init__(
        self, model: Callable[..., Any], layout: ObservationLayout, initial_state: Any = None
    ) -> None:
        self._model = model
        self._layout = layout
        self._takes_masks = takes_masks(model)
        self._has_tuple_state = isinstance(initial_state, tuple | list)
        self.initial_state = [] if initial_state is None else self._list_state(initial_state)

    def __call__(
        self, observations: Tensor, legal_mask: Tensor | None, state: list[Tensor], episode_starts: Tensor
    ) -> tuple[Any, Sequence[Tensor]]:
        model = self._model
        parameter = next(model.parameters(), None) if isinstance(model, nn.Module) else None
        if parameter is not None:
            observations = observations.to(parameter)
            state = [part.to(parameter.device) for part in state]
        arguments: list[Any] = [self._layout.unflatten(observations)]
        if state:
            arguments.append(tuple(state) if self._has_tuple_state else state[0])
        keywords = {}
        if self._takes_masks and legal_mask is not None:
            keywords[MASK_PARAMETER] = legal_mask.to(observations.device)
        with use_evaluation_mode(model) if isinstance(model, nn.Module) else nullcontext():
            outputs = model(*arguments, **keywords)
        if state:
            if not isinstance(outputs, tuple) or len(outputs) != 2:
                raise TypeError("with `initial_state`, the model must return the pair (actions, next state)")
            outputs, next_state = outputs
            state = self._list_state(next_state)
        return outputs.mode if isinstance(outputs, torch.distributions.Distribution) else outputs, state

    def _list_state(self, state: Any) -> list[Tensor]:
        return [torch.as_tensor(part).detach() for part in (state if self._has_tuple_state else [state])]
