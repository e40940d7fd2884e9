"""Runs one negotiation in an `SAOMechanism`, pausing at each turn of a negenv agent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import negmas
from negmas.sao import ResponseType, SAOCallNegotiator, SAOResponse

from negenv.agents.base import Agent
from negenv.errors import NegenvError
from negenv.interop.negmas.outcomes import OutcomeCodec, to_negmas_issue
from negenv.interop.negmas.profile_export import to_negmas_ufun
from negenv.scenarios.scenario import Scenario

_SEED_STRIDE = 0x9E3779B9
"""Separates the seeds of consecutive turns. Part of every seeded result, so its value must not change."""
_SEED_MODULUS = 2**32


class SessionSpec(NamedTuple):
    """One negotiation to run. `scenario.profiles` and `agents` are indexed by the kernel's party."""

    scenario: Scenario
    agents: tuple[Agent, Agent]  # At least one is external.
    first_party: int
    max_rounds: int
    seed: int

    @property
    def kernel_party(self) -> int | None:
        """The party whose agent runs in the kernel, or None if both agents are external."""
        return next((party for party, agent in enumerate(self.agents) if not agent.is_external), None)


class SessionTrace(NamedTuple):
    """The record of a finished negotiation."""

    offers: list[list[float]]  # Encoded, in order. The parties alternate, starting with the first mover.
    is_agreement: bool  # Whether the last offer was accepted.
    error_message: str  # The error with which an external agent crashed, or an empty string.


class _TimelessMechanism(negmas.SAOMechanism):  # type: ignore[misc]
    """NegMAS samples a random number for each elapsed second, which would shift the agents' RNG streams."""

    @property
    def time(self) -> float:
        return 0.0


class _ProxyNegotiator(SAOCallNegotiator):  # type: ignore[misc]
    """Makes the mechanism wait until `pending_response` is set, and then returns it once."""

    pending_response: Any = None

    def __call__(self, state: Any, dest: str | None = None) -> Any:
        response = self.pending_response
        self.pending_response = None
        return SAOResponse(ResponseType.WAIT, None) if response is None else response


class MechanismRunner:
    """Runs the negotiation of `spec` until it ends or waits for the kernel's agent.

    Args:
        spec: The negotiation.
        negotiator_classes: By party, the class of an external agent, or None for the kernel's agent.
    """

    def __init__(self, spec: SessionSpec, negotiator_classes: Sequence[Any]) -> None:
        self._seed = spec.seed
        self._response_count = 0
        self._error_message = ""
        self._proxy = _ProxyNegotiator()
        issues = [to_negmas_issue(issue) for issue in spec.scenario.issues]
        self._codec = OutcomeCodec(issues)
        self._mechanism = _TimelessMechanism(issues=issues, n_steps=spec.max_rounds)
        with self._guard_external_turn():
            for party in (spec.first_party, 1 - spec.first_party):
                ufun = to_negmas_ufun(spec.scenario.profiles[party], issues)
                negotiator_class = negotiator_classes[party]
                negotiator = negotiator_class() if negotiator_class else self._proxy
                if not self._mechanism.add(negotiator, ufun=ufun):
                    raise TypeError(f"{type(negotiator).__name__} cannot join an SAOMechanism")
            self._run_until_waiting()

    @property
    def is_waiting(self) -> bool:
        """Whether the kernel's agent must respond next."""
        return not self._error_message and self._mechanism.state.waiting

    def get_pending_offer(self) -> list[float] | None:
        """Return the encoded offer to which the kernel's agent must respond, if there is one."""
        outcome = self._mechanism.state.current_offer
        return self._codec.encode_outcome(outcome) if self.is_waiting and outcome is not None else None

    def send_response(self, action_type: int, padded_levels: Sequence[float]) -> None:
        """Apply the action of the kernel's agent, and run the external agent's next turn."""
        levels = padded_levels[: len(self._codec.issues)]
        standing_offer = self._mechanism.state.current_offer
        self._proxy.pending_response = self._codec.build_response(action_type, levels, standing_offer)
        self._response_count += 1
        with self._guard_external_turn():
            self._run_until_waiting()

    def get_trace(self) -> SessionTrace:
        """Return the record of the finished negotiation.

        Raises:
            NegenvError: If the agreement is not the last offer.
        """
        offers = [outcome for _, outcome in self._mechanism.trace if outcome is not None]
        agreement = self._mechanism.agreement
        if agreement is not None and tuple(agreement) != tuple(offers[-1]):
            raise NegenvError(
                f"a NegMAS negotiator violated the alternating offers protocol: it accepted "
                f"{agreement!r:.200}, but the last offer was {offers[-1]!r:.200}"
            )
        error_message = self._error_message or self._mechanism.state.error_details
        encoded_offers = [self._codec.encode_outcome(outcome) for outcome in offers]
        return SessionTrace(encoded_offers, agreement is not None, error_message)

    def _run_until_waiting(self) -> None:
        state = self._mechanism.step()
        while state.running and not state.waiting:
            state = self._mechanism.step()

    @contextmanager
    def _guard_external_turn(self) -> Iterator[None]:
        """Seed the global generators, which all negotiations share. An exception ends this one only."""
        negmas.helpers.rand.apply_seed((self._seed + _SEED_STRIDE * self._response_count) % _SEED_MODULUS)
        try:
            yield
        except Exception as error:
            self._error_message = f"{type(error).__name__}: {error}"
