"""Concession functions that depend on time alone, and not on the opponent's offers."""

import torch
from torch import Tensor

from negenv.strategies.concession.curves import compute_target, concede_previous_surplus
from negenv.strategies.parts import Parameter, Turn, exponent, fraction, schedule
from negenv.strategies.tensor_ops import power


@schedule(exponent=exponent(1.0), head_start=fraction(0.0), floor=fraction(0.0))
def polynomial(turn: Turn, *, exponent: Tensor, head_start: Tensor, floor: Tensor) -> Tensor:
    """T = 1 − (1 − max(r, floor))(κ + (1 − κ)t^e), with κ = `head_start`. Boulware if e > 1."""
    conceded_fraction = head_start + (1 - head_start) * power(turn.time, exponent)
    return 1 - (1 - torch.maximum(turn.reservation, floor)) * conceded_fraction


@schedule(exponent=exponent(1.0), floor=fraction(0.0), spread=fraction(0.1))
def wavering(turn: Turn, *, exponent: Tensor, floor: Tensor, spread: Tensor) -> Tensor:
    """`polynomial` minus noise from U(0, `spread`), on every turn but the first."""
    target = polynomial(turn, exponent=exponent, head_start=torch.zeros_like(floor), floor=floor)
    return target - spread * turn.chance("waver") * (turn.view.clock.round > 0)


@schedule(
    exponent=exponent(1.0),
    floor=fraction(0.0),
    feint_depth=fraction(0.2),
    feint_end=Parameter(0.5, low=1e-3, high=1.0),
)
def feint(turn: Turn, *, exponent: Tensor, floor: Tensor, feint_depth: Tensor, feint_end: Tensor) -> Tensor:
    """`polynomial` minus a concession that grows to `feint_depth`, and is retracted at t = `feint_end`."""
    target = polynomial(turn, exponent=exponent, head_start=torch.zeros_like(floor), floor=floor)
    return target - torch.where(turn.time < feint_end, feint_depth * turn.time / feint_end, 0)


@schedule(start=Parameter(0.05, low=1e-6, high=1 - 1e-6), pace=exponent(1.0))
def exponential(turn: Turn, *, start: Tensor, pace: Tensor) -> Tensor:
    """Concedes the fraction α = κ^((1 − t)^β), with κ = `start` and β = `pace`."""
    return compute_target(turn, power(start, power(1 - turn.time, pace)))


@schedule(stock=Parameter(4.0), head_start=fraction(0.0))
def scarcity(turn: Turn, *, stock: Tensor, head_start: Tensor) -> Tensor:
    """Concedes the fraction α = κ + (1 − κ)exp(−R(1 − t)), with κ = `head_start` and R = `stock`."""
    return compute_target(turn, head_start + (1 - head_start) * torch.exp(-stock * (1 - turn.time)))


@schedule(compounding=exponent(4.0))
def compound(turn: Turn, *, compounding: Tensor) -> Tensor:
    """T = T⁻ − (T⁻ − r)t^λ, with λ = `compounding`. It applies per turn, so more rounds concede earlier."""
    return concede_previous_surplus(turn, power(turn.time, compounding))


@schedule(level=fraction(1.0))
def constant(turn: Turn, *, level: Tensor) -> Tensor:
    """T = `level`."""
    return level


@schedule()
def random(turn: Turn) -> Tensor:
    """T ~ U(r, 1), sampled on every turn."""
    return compute_target(turn, 1 - turn.chance("random target"))
