"""A concession function that ends at the opponent's estimated deadline."""

import torch
from torch import Tensor

from negenv.strategies.concession.curves import compute_target
from negenv.strategies.opponent_models.limits import LimitPosterior, limits
from negenv.strategies.parts import Turn, exponent, schedule
from negenv.strategies.tensor_ops import power


@schedule(model=limits.__name__, exponent=exponent(4.0))
def anticipating(turn: Turn, *, exponent: Tensor) -> Tensor:
    """α = t^e, with t relative to the earlier of the own deadline and the opponent's estimated one."""
    if turn.opening:
        return compute_target(turn, power(turn.time, exponent))
    view = turn.view
    posterior: LimitPosterior = turn.belief
    deadline = torch.minimum(view.own.deadline, posterior.estimate_deadline(view)).clamp(min=2)
    time = view.clock.compute_time(view.clock.round, deadline).clamp(max=1)
    return compute_target(turn, power(time, exponent))
