"""A NegMAS negotiator class as an opponent in an environment. Each episode has its own mechanism."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import negmas

from negenv.agents.loading import NegmasAgentRef
from negenv.agents.python_agent import PythonAgent
from negenv.agents.python_negotiator import Decision, NegotiationTurn, PythonNegotiator
from negenv.errors import NegenvError
from negenv.interop.negmas.batch_runner import MAX_OUTCOMES
from negenv.interop.negmas.external_agents import isolate_external_code, load_negotiator_class
from negenv.interop.negmas.mechanism import MechanismRunner, SessionSpec
from negenv.kernel.actions import ActionType
from negenv.scenarios.issues import Offer, decode_offer, encode_offer
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.base import ScenarioSource

_SEED_MODULUS = 2**32


class _RaisingRunner(MechanismRunner):
    """An evaluation counts a crash as a failed negotiation. A learner would be rewarded for causing one."""

    @contextmanager
    def _guard_external_turn(self) -> Iterator[None]:
        negmas.helpers.rand.apply_seed((self._seed + self._response_count) % _SEED_MODULUS)
        yield


class _NegmasNegotiator(PythonNegotiator):
    def __init__(self, reference: NegmasAgentRef) -> None:
        self.reference = reference
        self._runner: MechanismRunner | None = None

    def respond(self, turn: NegotiationTurn) -> Offer | Decision:
        issues = turn.preferences.issues
        with isolate_external_code():
            if self._runner is None:
                self._runner = self._start_mechanism(turn)
            runner = self._runner
            if turn.offer is not None and runner.is_waiting:
                runner.send_response(ActionType.OFFER, encode_offer(issues, turn.offer))
        if (levels := runner.get_pending_offer()) is not None:
            return decode_offer(issues, levels)
        trace = runner.get_trace()
        if trace.is_agreement:
            return self.ACCEPT
        has_last_offer = len(trace.offers) > len(turn.sent_offers) + len(turn.received_offers)
        return decode_offer(issues, trace.offers[-1]) if has_last_offer else self.WITHDRAW

    def _start_mechanism(self, turn: NegotiationTurn) -> MechanismRunner:
        # Its own profile is also a placeholder for the learner's, which is private.
        profile = replace(turn.preferences.profile, reservation=turn.preferences.reservation)
        scenario = Scenario("the negotiation", tuple(turn.preferences.issues), (profile, profile))
        agents: Any = self.reference, self.reference
        spec = SessionSpec(scenario, agents, 0 if turn.moves_first else 1, turn.deadline, turn.seed)
        return _RaisingRunner(spec, [load_negotiator_class(self.reference.path), None])


class _NegmasOpponent(PythonAgent):
    def __repr__(self) -> str:
        """That of the reference, since it is the fingerprint by which an evaluation detects this opponent."""
        assert isinstance(self.prototype, _NegmasNegotiator)
        return repr(self.prototype.reference)


def host_negmas_agent(reference: NegmasAgentRef, scenarios: ScenarioSource) -> PythonAgent:
    """Return an agent that can join a batch.

    Raises:
        NegenvError: If the class cannot be loaded, or a scenario may have more than `MAX_OUTCOMES` outcomes.
    """
    with isolate_external_code():
        load_negotiator_class(reference.path)
    sizes = [scenario.n_outcomes or 1 for scenario in scenarios.explicit_scenarios]
    outcome_count = max(sizes) if sizes else math.prod(scenarios.max_value_counts)
    if outcome_count > MAX_OUTCOMES:
        raise NegenvError(
            f"negmas:{reference.path}: NegMAS negotiators enumerate the outcomes, so a scenario may have "
            f"at most {MAX_OUTCOMES:,}, but these have up to {outcome_count:,.0f}"
        )
    return _NegmasOpponent(
        _NegmasNegotiator(reference), f"negmas:{reference.path}", enforces_reservation=False
    )
