"""An agent in one external negotiation, of which it knows only its own preferences."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from negenv.agents.base import Agent
from negenv.agents.loading import validate_batched_agent
from negenv.compiler.packing import Matrices
from negenv.compiler.settings import CompileChoice
from negenv.config.episode import EpisodeConfig
from negenv.errors import NegenvError
from negenv.kernel import random
from negenv.kernel.context import with_default_torch_settings
from negenv.kernel.negotiators.base import Negotiator
from negenv.kernel.requirements import Requirement
from negenv.kernel.state import AGENT
from negenv.scenarios.issues import Issue
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.base import ScenarioList
from negenv.simulation.negotiators import ForcedOfferNegotiator
from negenv.simulation.preference_table import compute_utility_scale
from negenv.simulation.sampler import EpisodeSampler
from negenv.simulation.sessions.padding import add_padding_scenario, keep_first_scenario
from negenv.simulation.sessions.programs import CompiledTurn, find_program
from negenv.simulation.sessions.turn import SessionState, play_turn, replace_preferences
from negenv.strategies.batching.pool import NegotiatorPool, PoolEntry
from negenv.strategies.constraints import get_best_offer

_RNG_LABEL = "delegate"
"""Part of every seeded result, so its value must not change."""
_MIN_DISCOUNT = 1e-6


class TurnClock(NamedTuple):
    """The clock for one turn, where an external mechanism keeps the time."""

    round_index: int
    round_count: int
    moves_first: bool  # True if an offer made in the last round is still answered


def validate_session_agent(agent: Agent) -> None:
    """Raise `NegenvError` if `agent` requires private values of the opponent."""
    if Requirement.OPPONENT_INFO in agent.requirements:
        raise NegenvError(
            "this strategy reads the other side's private values, which an external negotiation does not "
            "provide. Use a strategy that is not informed"
        )


class AgentSession:
    """Mirrors an external negotiation in the kernel, and returns the agent's response to each offer.

    The state is immutable, so `copy.copy(session)` is a snapshot.

    Args:
        agent: A strategy or a policy.
        issues: The issues of the negotiation.
        profile: The agent's preferences.
        config: Supplies the round count, the turn order and the clock type.
        seed: Seeds a stochastic agent.
        compile: Applies to the turns with a received offer and a clock. True waits for compiled code. "auto"
            uses it if it is ready now, and compiles in the background once a process has taken many turns.

    Raises:
        NegenvError: If `agent` is informed, or is incompatible with `issues` and `profile`.
    """

    @with_default_torch_settings
    def __init__(
        self,
        agent: Agent,
        issues: Sequence[Issue],
        profile: Profile,
        config: EpisodeConfig,
        seed: int = 0,
        compile: CompileChoice = False,
    ) -> None:
        validate_session_agent(agent)
        # The agent's profile is also the placeholder for the opponent's, which no view exposes.
        source = ScenarioList([Scenario("the negotiation", tuple(issues), (profile, profile))])
        self._pool = NegotiatorPool([PoolEntry("agent", validate_batched_agent(agent, source))], 1)
        if compile:
            source = add_padding_scenario(source, agent)
        config = config.model_copy(update={"role": "0", "private_deadline_chance": 0})
        sampler = EpisodeSampler.from_source(source, config, torch.device("cpu"), self._pool.requirements)
        key = random.make_keys(torch.arange(1), _RNG_LABEL, seed)
        negotiation = keep_first_scenario(sampler).sample(key, env_index=torch.zeros(1)).state
        preferences = negotiation.parties[AGENT].preferences
        self._utility_scale = compute_utility_scale(source, config.reservations)
        self._issue_count = len(issues)
        self._padding = [0.0] * (len(preferences.weights) - len(issues))
        self._scale = float(preferences.scale)
        self._discount = float(preferences.discount)

        memory = self._pool.init_memory(negotiation.get_view(AGENT))
        offer = get_best_offer(preferences)
        clock = _to_tensor(TurnClock(0, int(negotiation.clock.max_rounds), moves_first=False))
        state = SessionState(negotiation, memory, offer, clock, torch.zeros(1), offer)
        # Between compiled turns the state stays packed, because a pytree takes longer to build than a turn.
        self._state: SessionState | Matrices = state
        self._program = find_program(agent, state, compile)
        self._compiled_turn: CompiledTurn | None = None
        if self._program is not None:
            self._compiled_turn = self._program.bind_session(self._pool, state, waits=compile is True)

    def __copy__(self) -> Self:
        snapshot = object.__new__(type(self))
        vars(snapshot).update(vars(self))
        return snapshot

    def __getstate__(self) -> dict[str, Any]:
        """Omit the compiled code, which holds addresses. The restored session continues eagerly."""
        return vars(self) | {"_state": self._get_state(), "_program": None, "_compiled_turn": None}

    @property
    @with_default_torch_settings
    def best_offer(self) -> list[float]:
        """The encoded offer with the highest utility for the agent."""
        preferences = self._get_state().negotiation.parties[AGENT].preferences
        return get_best_offer(preferences)[: self._issue_count, 0].tolist()

    def set_reservation(self, reservation: float) -> None:
        """Replace the reservation value. `reservation` is on the profile's scale."""
        # The result has an entry for each profile of the source, and the agent's is the first.
        normalized = self._utility_scale.normalize_utility(np.array([reservation]))[:1]
        state = self._get_state()
        preferences = state.negotiation.parties[AGENT].preferences.with_reservation(normalized)
        self._state = state._replace(negotiation=replace_preferences(state.negotiation, preferences))

    def set_discount(self, discount: float, depreciation: float) -> None:
        """Set the discount that the agent observes, net of `depreciation` on the profile's scale.

        Both are totals over the whole negotiation. A session computes no payoff, so nothing else reads them.
        """
        self._discount = min(max(discount - depreciation / self._scale, _MIN_DISCOUNT), 1)

    @with_default_torch_settings
    def respond(
        self,
        received_offer: Sequence[float] | None,
        forced_offer: Sequence[float] | None = None,
        clock: TurnClock | None = None,
    ) -> tuple[int, list[float]]:
        """Apply the opponent's offer, and take the agent's turn.

        Args:
            received_offer: The opponent's encoded offer, or None if the agent opens.
            forced_offer: An encoded offer that replaces the agent's action, to replay a history.
            clock: Replaces the kernel's round count, whose deadline then does not end the negotiation.

        Returns:
            The agent's `ActionType` and its encoded offer.
        """
        if self._compiled_turn is None or received_offer is None or forced_offer is not None or clock is None:
            action_type, offer = self._respond_eagerly(received_offer, forced_offer, clock)
        else:
            self._state, action_type, offer = self._compiled_turn.play_turn(
                self._state, [*received_offer, *self._padding], clock, self._discount
            )
        return action_type, offer[: self._issue_count]

    def _respond_eagerly(
        self,
        received_offer: Sequence[float] | None,
        forced_offer: Sequence[float] | None,
        clock: TurnClock | None,
    ) -> tuple[int, list[float]]:
        state = self._get_state()
        preferences = state.negotiation.parties[AGENT].preferences
        preferences = preferences._replace(discount=torch.tensor([self._discount], dtype=torch.float32))
        state = state._replace(negotiation=replace_preferences(state.negotiation, preferences))
        if received_offer is not None:
            state = state._replace(received_offer=_to_tensor([*received_offer, *self._padding]))
        if clock is not None:
            state = state._replace(clock=_to_tensor(clock))
        negotiator: Negotiator = self._pool
        if forced_offer is not None:
            negotiator = ForcedOfferNegotiator(self._pool, _to_tensor([*forced_offer, *self._padding]))
        with torch.inference_mode():
            state = play_turn(
                negotiator, state, is_opening=received_offer is None, uses_clock=clock is not None
            )
        self._state = state
        if self._program is not None:
            self._program.eager_turn_count += 1
        return int(state.action_type), state.offer[:, 0].tolist()

    def _get_state(self) -> SessionState:
        if isinstance(self._state, SessionState):
            return self._state
        assert self._compiled_turn is not None
        return self._compiled_turn.unpack_state(self._state)


def _to_tensor(values: Sequence[float]) -> Tensor:
    """Return `values` as a batch of one [N, 1]."""
    return torch.tensor(values, dtype=torch.float32)[:, None]
