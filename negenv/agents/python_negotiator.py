"""The base class of negotiators in plain Python, and what they receive."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from negenv.scenarios.issues import DiscreteIssue, Issue, Offer, encode_offer
from negenv.scenarios.profile import Profile
from negenv.utils.plugins import PluginRegistry


class Decision(Enum):
    """The responses that end a negotiation."""

    ACCEPT = "accept"
    WITHDRAW = "withdraw"


class OwnPreferences:
    """A party's own preferences in one episode. Utilities are on the scenario's scale.

    Attributes:
        issues: Each has a `name` and a `unit`, and either `values`, or `low`, `high` and `step`.
        role: The party's name.
        reservation: The utility of disagreement.
        discount: A utility at time t is multiplied by `discount ** t`.
        profile: The utility function over encoded offers, for NumPy arrays.
    """

    def __init__(
        self, issues: Sequence[Issue], profile: Profile, reservation: float, discount: float
    ) -> None:
        self.issues = issues
        self.role = profile.name
        self.reservation = reservation
        self.discount = discount
        self.profile = profile

    def compute_utility(self, offer: Mapping[str, object]) -> float:
        """Return the undiscounted utility of `offer`, which is 0 if it has a vetoed value.

        Raises:
            NegenvError: If an issue is missing or unknown, or a value does not belong to its issue.
        """
        return self.compute_level_utility(encode_offer(self.issues, offer))

    def compute_level_utility(self, levels: Sequence[float]) -> float:
        if self._score_tables is None:
            return float(self.profile.compute_utility(levels))
        scores = (table[int(level)] for table, level in zip(self._score_tables, levels, strict=True))
        return min(self.profile.offset + sum(scores), self.profile.cap)

    def sample_offer(self, rng: np.random.Generator) -> Offer:
        """Return a uniformly random outcome."""
        fractions = rng.random(len(self.issues)).tolist()
        return {
            issue.name: issue.decode_level(fraction if issue.size is None else int(fraction * issue.size))
            for issue, fraction in zip(self.issues, fractions, strict=True)
        }

    @cached_property
    def _score_tables(self) -> list[list[float]] | None:
        """For an additive profile over listed values: lookups in these are far faster than NumPy calls."""
        if not self.profile.is_additive or not all(isinstance(issue, DiscreteIssue) for issue in self.issues):
            return None
        pairs = zip(self.issues, self.profile.value_functions, strict=True)
        return [function(range(issue.size or 0)).tolist() for issue, function in pairs]


@dataclass(frozen=True)
class NegotiationTurn:
    """What a `PythonNegotiator` knows at its turn. An offer maps each issue's name to its value."""

    preferences: OwnPreferences
    received_offers: Sequence[Offer]  # the oldest first
    sent_offers: Sequence[Offer]
    round: int  # from 0
    deadline: int  # the party's own, in rounds
    time: float  # from 0 to 1 at `deadline`
    moves_first: bool
    seed: int  # constant in an episode, and determined by the episode's own seed

    @property
    def offer(self) -> Offer | None:
        """The standing offer, or None if this party opens."""
        return self.received_offers[-1] if self.received_offers else None


PYTHON_NEGOTIATORS: "PluginRegistry[type[PythonNegotiator]]" = PluginRegistry("Python negotiator")


class PythonNegotiator(ABC):
    """A negotiator for alternating offers, in plain Python. A subclass or an instance of one is an agent.

    Each episode has its own object: a new instance of the class, or a deep copy of the instance. So
    attributes hold the state of one episode. In files and commands, a subclass is `python:NAME`.
    """

    ACCEPT: ClassVar[Decision] = Decision.ACCEPT
    WITHDRAW: ClassVar[Decision] = Decision.WITHDRAW

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        # The latest definition wins: an error would forbid two unrelated classes from sharing a name.
        if not cls.__module__.startswith("negenv."):
            PYTHON_NEGOTIATORS[cls.__name__] = PYTHON_NEGOTIATORS.definitions[cls.__name__] = cls

    @abstractmethod
    def respond(self, turn: NegotiationTurn) -> Mapping[str, object] | Decision | float:
        """Decide this turn's action.

        Args:
            turn: The party's own preferences, the offers so far and the clock.

        Returns:
            An offer, `self.ACCEPT`, `self.WITHDRAW` or a target utility. For a target, negenv searches for an
            offer just above it as `boulware` does, and accepts the standing offer if that is as good.
        """
