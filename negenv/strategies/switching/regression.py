"""Predicts each candidate's payoff by linear regression, from what is known before the first offer."""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from negenv.errors import make_unknown_name_error
from negenv.kernel.pytree import broadcast_arange
from negenv.kernel.requirements import Requirement
from negenv.strategies.switching.features import INITIAL_FEATURES, normalize_notation
from negenv.strategies.turn import Turn

INTERCEPT = "intercept"

type Term = tuple[str, ...]
"""The product of these features. The intercept has none."""


class PayoffRegression(NamedTuple):
    """Chooses the candidate with the highest prediction, and of equals the first."""

    terms: tuple[Term, ...]
    coefficients: tuple[tuple[float, ...], ...]  # by candidate, then by term

    @property
    def requirements(self) -> Requirement:
        requirements = (INITIAL_FEATURES[name].requirements for term in self.terms for name in term)
        return reduce(operator.or_, requirements, Requirement.NONE)

    def choose_candidate(self, turn: Turn, parameters: Mapping[str, Tensor]) -> Tensor:
        values = compute_terms(self.terms, turn)
        predictions = (values.new_tensor(self.coefficients)[..., None] * values).sum(1)
        indices = broadcast_arange(len(predictions), turn.reservation)
        return torch.where(predictions >= predictions.amax(0), indices, len(predictions) - 1).amin(0)


def compute_terms(terms: Sequence[Term], turn: Turn) -> Tensor:
    """Return [terms, B]. A feature that the scenario does not specify is 0."""
    names = dict.fromkeys(name for term in terms for name in term)
    features = {name: INITIAL_FEATURES[name].compute(turn).nan_to_num() for name in names}
    ones = torch.ones_like(turn.reservation)
    return torch.stack([reduce(operator.mul, (features[name] for name in term), ones) for term in terms])


def parse_term(text: str) -> Term:
    """Parse `intercept`, or names joined by `*`. Raise `NegenvError` for an unknown name."""
    text = normalize_notation(text)
    if text == INTERCEPT:
        return ()
    names = tuple(name.strip() for name in text.split("*"))
    for name in names:
        if name not in INITIAL_FEATURES:
            raise make_unknown_name_error("feature", name, [INTERCEPT, *INITIAL_FEATURES])
    return names
