"""Runs a `PythonNegotiator` in a batch: one object for each environment whose turn it is."""

import math
import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from negenv.agents.python_negotiator import Decision, NegotiationTurn, OwnPreferences, PythonNegotiator
from negenv.errors import NegenvError
from negenv.kernel.actions import Action, ActionType
from negenv.kernel.negotiators.hosted import Host, HostedNegotiator, Request
from negenv.kernel.pytree import tree_where
from negenv.kernel.requirements import Requirement
from negenv.kernel.view import PartyView
from negenv.scenarios.issues import Offer, decode_offer, encode_offer
from negenv.scenarios.profile import restore_float64
from negenv.scenarios.sources.base import ScenarioSource
from negenv.strategies.acceptance.thresholds import next_
from negenv.strategies.bid_selection.basic import naive
from negenv.strategies.bid_selection.plans import select_planned_bid
from negenv.strategies.constraints import build_constrained_action, clip_target
from negenv.strategies.turn import Turn
from negenv.utils.plugins import attribute_errors_to

PYTHON_PREFIX = "python:"

_SEARCH = -1
"""The action type of a response that gives a target utility."""
_RESPONSE_HEADER_SIZE = 2  # the action type and the target utility, which the offer's levels follow
_MAX_TARGET = 1e30
_KEY_PART_BITS = 16  # float32 holds a part exactly
_KEY_PART_COUNT = 4
_RESERVATION_TOLERANCE = 1e-12
_CACHED_SCENARIO_COUNT = 256


class ReplacedActionWarning(UserWarning):
    """A Python negotiator has offered or accepted less than its reservation value."""


class _Scalars(NamedTuple):
    """The first features of a request: tensors [B] in the kernel, and floats in the host."""

    profile_index: Any
    reservation: Any
    discount: Any
    round: Any
    deadline: Any
    time: Any
    moves_first: Any
    received_count: Any


@dataclass(frozen=True, repr=False)
class PythonAgent(HostedNegotiator):
    """Implements `Agent` for a subclass of `PythonNegotiator`, or an instance of one."""

    prototype: type[PythonNegotiator] | PythonNegotiator
    name: str
    enforces_reservation: bool = True

    provenance: ClassVar[None] = None
    is_external: ClassVar[bool] = False

    def __repr__(self) -> str:
        return f"{PYTHON_PREFIX}{self.name}"

    @property
    def requirements(self) -> Requirement:
        return Requirement.ORIGIN

    def create_host(self, view: PartyView) -> Host:
        assert view.preferences.origin is not None
        return _PythonHost(self, view.preferences.origin.scenarios, len(view.preferences.weights))

    def get_response_size(self, view: PartyView) -> int:
        return _RESPONSE_HEADER_SIZE + len(view.preferences.weights)

    def compute_features(self, state: None, view: PartyView) -> Tensor:
        preferences = view.preferences
        assert preferences.origin is not None
        scalars = _Scalars(
            profile_index=preferences.origin.profile_index,
            reservation=preferences.denormalize_utility(preferences.reservation),
            discount=preferences.discount,
            round=view.clock.round,
            deadline=view.own.deadline,
            time=view.time,
            moves_first=view.own.moves_first.float(),
            received_count=view.received.offer_count,
        )
        part_mask = (1 << _KEY_PART_BITS) - 1
        key_parts = [
            ((word >> shift) & part_mask).float() for word in view.own.key for shift in (0, _KEY_PART_BITS)
        ]
        return torch.cat([torch.stack([*scalars, *key_parts]), view.received.latest, view.own.offers.latest])

    def decode_response(self, state: None, view: PartyView, response: Tensor) -> Action:
        preferences = view.preferences
        action_type, offer = response[0], response[_RESPONSE_HEADER_SIZE:]
        explicit_action = Action(action_type, offer, preferences.compute_utility(offer).clamp(min=0))

        target = clip_target(view, (response[1] - preferences.offset) / preferences.scale)
        turn = Turn(view)
        plan = naive(turn, preferences.compute_loss_budget(target))
        bid = select_planned_bid(turn._replace(plan=plan), target)
        searched_action = build_constrained_action(view, bid.offer, target, next_(turn, target, bid).accept)
        return tree_where(action_type == _SEARCH, searched_action, explicit_action)


@dataclass
class _Episode:
    negotiator: PythonNegotiator
    preferences: OwnPreferences
    seed: int
    received_offers: list[Offer] = field(default_factory=list)
    sent_offers: list[Offer] = field(default_factory=list)


class _PythonHost:
    def __init__(self, agent: PythonAgent, scenarios: ScenarioSource, padded_issue_count: int) -> None:
        self._agent = agent
        self._scenarios = scenarios
        self._issue_count = padded_issue_count
        self._episodes: dict[int, _Episode] = {}
        self._has_warned = False

    def __call__(self, request: Request) -> Tensor:
        responses = request.features.new_zeros(len(request.slot), _RESPONSE_HEADER_SIZE + self._issue_count)
        indices = request.is_active.nonzero()[:, 0]
        turns = zip(
            *(field[indices].tolist() for field in (request.slot, request.turn_index, request.features)),
            strict=True,
        )
        rows = [self._take_turn(*turn) for turn in turns]
        if rows:
            width = responses.shape[1]
            responses[indices] = responses.new_tensor([row + [0.0] * (width - len(row)) for row in rows])
        return responses

    def _take_turn(self, slot: int, sent_count: int, features: list[float]) -> list[float]:
        key_start = len(_Scalars._fields)
        offers_start = key_start + _KEY_PART_COUNT
        scalars = _Scalars(*features[:key_start])
        received_levels = features[offers_start : offers_start + self._issue_count]
        sent_levels = features[offers_start + self._issue_count : offers_start + 2 * self._issue_count]
        if sent_count == 0:
            self._episodes[slot] = self._start_episode(scalars, features[key_start:offers_start])
        episode = self._episodes[slot]
        issues = episode.preferences.issues
        # By slices, so that a turn which is asked for again adds nothing.
        if scalars.received_count:
            episode.received_offers[int(scalars.received_count) - 1 :] = [
                decode_offer(issues, received_levels)
            ]
        if sent_count:
            episode.sent_offers[sent_count - 1 :] = [decode_offer(issues, sent_levels)]
        turn = NegotiationTurn(
            preferences=episode.preferences,
            received_offers=tuple(episode.received_offers),
            sent_offers=tuple(episode.sent_offers),
            round=int(scalars.round),
            deadline=int(scalars.deadline),
            time=scalars.time,
            moves_first=scalars.moves_first > 0,
            seed=episode.seed,
        )
        with attribute_errors_to(f"the negotiator {self._agent.name}"):
            answer = episode.negotiator.respond(turn)
        try:
            return self._encode_answer(answer, turn, received_levels[: len(issues)], sent_levels)
        except NegenvError as error:
            raise NegenvError(f"{self._agent.name}.respond returned {answer!r:.200}: {error}") from None

    def _start_episode(self, scalars: _Scalars, key_parts: Sequence[float]) -> _Episode:
        scenario_index, role = divmod(int(scalars.profile_index), 2)
        scenario = _get_scenario(self._scenarios, scenario_index)
        profile = scenario.profiles[role]
        preferences = OwnPreferences(
            scenario.issues,
            profile,
            restore_float64(scalars.reservation, profile.reservation),
            restore_float64(scalars.discount, profile.discount),
        )
        prototype = self._agent.prototype
        with attribute_errors_to(f"the negotiator {self._agent.name}"):
            negotiator = prototype() if isinstance(prototype, type) else deepcopy(prototype)
        seed = sum(int(part) << (_KEY_PART_BITS * index) for index, part in enumerate(key_parts))
        return _Episode(negotiator, preferences, seed)

    def _encode_answer(
        self, answer: object, turn: NegotiationTurn, received_levels: list[float], sent_levels: list[float]
    ) -> list[float]:
        if answer is Decision.WITHDRAW:
            return [ActionType.WITHDRAW]
        if answer is Decision.ACCEPT:
            if turn.offer is None:
                raise NegenvError("there is no offer to accept, since this party opens")
            action_type, levels = ActionType.ACCEPT, received_levels
        elif isinstance(answer, Mapping):
            action_type, levels = ActionType.OFFER, encode_offer(turn.preferences.issues, answer)
        elif isinstance(answer, Real) and not isinstance(answer, bool) and math.isfinite(answer):
            return [_SEARCH, float(answer)]
        else:
            raise NegenvError("expected an offer as a dict, ACCEPT, WITHDRAW or a finite target utility")
        if not self._agent.enforces_reservation or _is_permitted(turn.preferences, levels):
            return [action_type, 0.0, *levels]
        self._warn_about_replacement()
        return [ActionType.OFFER, 0.0, *sent_levels] if turn.sent_offers else [_SEARCH, _MAX_TARGET]

    def _warn_about_replacement(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            message = (
                f"{self._agent.name}.respond has offered or accepted a vetoed outcome, or one below its "
                "reservation value. By the rules, each such action is replaced by its last offer"
            )
            warnings.warn(message, ReplacedActionWarning, stacklevel=1)


@lru_cache(maxsize=_CACHED_SCENARIO_COUNT)
def _get_scenario(scenarios: ScenarioSource, index: int) -> Any:
    """A generated source builds a scenario at each access."""
    return scenarios[index]


def _is_permitted(preferences: OwnPreferences, levels: Sequence[float]) -> bool:
    meets_reservation = (
        preferences.compute_level_utility(levels) >= preferences.reservation - _RESERVATION_TOLERANCE
    )
    return meets_reservation and bool(preferences.profile.is_free_of_vetoes(levels))
