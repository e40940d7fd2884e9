"""A negenv agent as a NegMAS negotiator."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from negmas.preferences import BaseUtilityFunction
from negmas.sao import SAONMI, ResponseType, SAOCallNegotiator, SAOResponse

from negenv.agents.loading import AgentSpec, load_agent
from negenv.compiler.settings import CompileChoice, validate_compile_choice
from negenv.config.episode import EpisodeConfig
from negenv.errors import NegenvError
from negenv.interop.negmas.session import NegotiationSession
from negenv.simulation.sessions.session import validate_session_agent


class Negotiator(SAOCallNegotiator):  # type: ignore[misc]
    """An `SAONegotiator` for a bilateral `SAOMechanism`.

    Args:
        agent: A strategy or a policy, or its name or path.
        clock: How time-dependent strategies compute relative time: "default", or "negmas" as NegMAS does.
        seed: Seeds a stochastic strategy.
        compile: True waits for compiled code when a negotiation starts, and False runs eagerly. "auto" uses
            the code that is ready then, and compiles in the background after many moves. No move waits.
        **arguments: Passed to NegMAS, such as `ufun` and `name`.

    Raises:
        NegenvError: If `agent` is informed or is a NegMAS negotiator, or if `can_propose` is False.
    """

    _session: NegotiationSession | None
    _turn_order: int | None
    _cached_response: tuple[Any, Any] | None  # the turn's key, and the response

    def __init__(
        self,
        agent: AgentSpec = "generalist",
        clock: str = "default",
        seed: int = 0,
        compile: CompileChoice = "auto",
        **arguments: Any,
    ) -> None:
        loaded_agent = load_agent(agent)
        if loaded_agent.is_external:
            raise NegenvError(f"agent: expected a strategy or a policy, but {agent} is a NegMAS negotiator")
        validate_session_agent(loaded_agent)
        if not arguments.get("can_propose", True):
            raise NegenvError("can_propose=False is not supported: every agent makes offers")
        # NegMAS serializes public attributes, and passes them back to the constructor.
        self.agent = str(agent) if isinstance(agent, Path) else agent
        self.clock = clock
        self.seed = seed
        self.compile = validate_compile_choice(compile)
        self._loaded_agent = loaded_agent
        self._episode_config = EpisodeConfig.parse({"clock": clock})
        self._clear_negotiation()
        super().__init__(**arguments)

    def join(self, nmi: Any, state: Any, **arguments: Any) -> bool:
        if not isinstance(nmi, SAONMI):
            raise NegenvError(
                f"this negotiator plays only in an SAOMechanism, not with a {type(nmi).__name__}"
            )
        has_joined = super().join(nmi, state, **arguments)
        if has_joined:
            self._clear_negotiation()
        return has_joined

    def on_negotiation_start(self, state: Any) -> None:
        super().on_negotiation_start(state)
        self._clear_negotiation()
        # Reading the utility function here does not count towards step_time_limit or negotiator_time_limit.
        # NegMAS does not propagate errors from callbacks, so the first turn raises them.
        with suppress(NegenvError):
            self._session = self._create_session()

    def on_preferences_changed(self, changes: Any) -> None:
        super().on_preferences_changed(changes)
        self._session = None
        self._cached_response = None

    def on_notification(self, notification: Any, notifier: str) -> None:
        super().on_notification(notification, notifier)
        if notification.type == "end_negotiation":
            self._must_end = True
        elif notification.type == "ufun_modified":
            self.on_preferences_changed(notification.data or [])

    def __call__(self, state: Any, dest: str | None = None) -> Any:
        count = self.nmi.n_negotiators
        if count != 2:
            raise NegenvError(
                f"this negotiator needs exactly one other negotiator, but n_negotiators={count}"
            )
        if self._must_end or state.left_negotiators:
            return SAOResponse(ResponseType.END_NEGOTIATION, None)
        # NegMAS may ask twice about one offer: for a response, and then for a proposal.
        turn_key = (state.step, state.current_offer)
        if self._cached_response is None or self._cached_response[0] != turn_key:
            self._cached_response = (turn_key, self._compute_response(state))
        return self._cached_response[1]

    def _compute_response(self, state: Any) -> Any:
        if self._session is None:
            self._session = self._create_session()
        if self._turn_order is None:
            self._turn_order = self._find_turn_order(state)
        is_own_offer = state.current_offer is not None and state.current_proposer == self.id
        return self._session.respond(state, self._turn_order, is_own_offer)

    def _create_session(self) -> NegotiationSession:
        if not isinstance(self.preferences, BaseUtilityFunction):
            type_name = type(self.preferences).__name__
            raise NegenvError(f"this negotiator needs a utility function (ufun), not a {type_name}")
        return NegotiationSession(
            self._loaded_agent, self._episode_config, self.seed, self.compile, self.ufun, self.nmi
        )

    def _find_turn_order(self, state: Any) -> int:
        """Return 0 for the first mover and 1 for the second."""
        if self.id in self.nmi.negotiator_ids:
            return self.nmi.negotiator_ids.index(self.id)
        # Inside a meta-negotiator, the mechanism knows only the wrapper's id.
        return 0 if state.current_offer is None else 1

    def _clear_negotiation(self) -> None:
        self._session = None
        self._turn_order = None
        self._cached_response = None
        self._must_end = False


def make_negotiator(agent: AgentSpec, clock: str = "default", seed: int = 0, **arguments: Any) -> Negotiator:
    """Return `Negotiator(agent, clock, seed, **arguments)`."""
    return Negotiator(agent, clock, seed, **arguments)
