"""The prior over the concession strategies that a counterparty may follow."""

from typing import NamedTuple, Self

import numpy as np

from negenv.advice.context import AdviceContext
from negenv.scenarios.value_functions import FloatArray

_EFFICIENT_BIDDER_PROBABILITY = 0.4
_LAST_ACCEPTANCE_PROBABILITY = 0.1
_ULTIMATUM_LAST_ACCEPTANCE_PROBABILITY = 0.9

_Range = tuple[float, float]


class _Family(NamedTuple):
    """The ranges of the fields of `Behaviour` for one kind of strategy. By default it never concedes."""

    probability: float
    exponent: _Range = 1, 1
    floor_fraction: _Range = 1, 1
    end_time: _Range = 1, 1
    gain: _Range = 0, 0
    noise: _Range = 0.001, 0.03
    makes_ultimatum: bool = False


_FAMILIES = {
    "time-dependent": _Family(0.46, exponent=(0.2, 15), floor_fraction=(0, 0)),
    "firm": _Family(0.14, exponent=(3, 60), floor_fraction=(0, 0.9)),
    "firm after conceding": _Family(0.03, exponent=(0.5, 2), floor_fraction=(0, 0.9), end_time=(0.1, 0.7)),
    "erratic": _Family(0.06, exponent=(1, 20), floor_fraction=(0, 0.9), noise=(0.03, 0.12)),
    "constant": _Family(0.09),
    "ultimatum": _Family(0.05, exponent=(10, 60), floor_fraction=(0, 0.9), makes_ultimatum=True),
    "reciprocal": _Family(0.09, gain=(0.3, 1.5)),
    "reciprocal and firm": _Family(0.08, exponent=(1, 40), floor_fraction=(0, 0.9), gain=(0.2, 1.2)),
}


class Behaviour(NamedTuple):
    """Each field is [N]. From one turn to the next, a party's target utility T becomes

    max(reservation value, min(floor + retention × (T − floor), T − gain × the concession that it received)).
    """

    exponent: FloatArray  # of polynomial concession; above 1 is Boulware
    floor_fraction: FloatArray  # how far the floor lies from the reservation value towards its opening offer
    end_time: FloatArray  # the fraction of the rounds after which it has reached the floor
    gain: FloatArray
    noise: FloatArray  # the scale of the difference between the target and an offer's utility
    accepts_last_offer: FloatArray  # 1 if it accepts anything within its limits when it cannot counter
    makes_ultimatum: FloatArray  # 1 if it reaches the floor with its last offer that can be answered
    efficiency: FloatArray  # 0 if it concedes on random issues, and 1 if on those that the user values

    @classmethod
    def sample(cls, rng: np.random.Generator, count: int) -> Self:
        columns = [np.array(column, dtype=float) for column in zip(*_FAMILIES.values(), strict=True)]
        indices = rng.choice(len(_FAMILIES), count, p=columns[0])
        _, exponent, floor_fraction, end_time, gain, noise, makes_ultimatum = (
            column[indices].T for column in columns
        )
        last_acceptance_probability = np.where(
            makes_ultimatum, _ULTIMATUM_LAST_ACCEPTANCE_PROBABILITY, _LAST_ACCEPTANCE_PROBABILITY
        )
        return cls(
            exponent=np.exp(rng.uniform(*np.log(exponent))),
            floor_fraction=rng.uniform(*floor_fraction),
            end_time=rng.uniform(*end_time),
            gain=rng.uniform(*gain),
            noise=np.exp(rng.uniform(*np.log(noise))),
            accepts_last_offer=(rng.random(count) < last_acceptance_probability).astype(float),
            makes_ultimatum=makes_ultimatum,
            efficiency=(rng.random(count) < _EFFICIENT_BIDDER_PROBABILITY) * rng.random(count),
        )

    def select(self, indices: np.ndarray) -> "Behaviour":
        return Behaviour._make(field[indices] for field in self)

    def compute_retention(self, context: AdviceContext, rounds: FloatArray) -> FloatArray:
        """Return [R − 1, N] the fraction of T − floor that remains from each of `rounds` [R] to the next."""
        # The user cannot answer the last round's offer of a second mover.
        final_round = context.horizon - 1 - self.makes_ultimatum * context.history.moves_first
        times = (rounds[:, None] / (self.end_time * final_round.clip(min=1))).clip(max=1)
        remaining = 1 - times**self.exponent
        return remaining[1:] / remaining[:-1].clip(min=1e-9)
