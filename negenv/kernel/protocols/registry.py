"""The protocols, by the name that the `protocol` option takes."""

from pkgutil import resolve_name

from negenv.kernel.protocols.alternating import ALTERNATING
from negenv.kernel.protocols.base import Protocol

_ENTRY_POINTS = (
    "negenv.kernel.protocols.confirm:ConfirmProtocol",
    "negenv.kernel.protocols.ws_agreement:WsAgreementProtocol",
    "negenv.kernel.protocols.burst:BurstProtocol",
    "negenv.kernel.protocols.agenda:AgendaProtocol",
    "negenv.kernel.protocols.two_phase:TwoPhaseProtocol",
    "negenv.kernel.protocols.dsl:DslProtocol",
    "negenv.kernel.protocols.argumentation:ArgumentationProtocol",
    "negenv.kernel.protocols.argumentation:PreNegotiationProtocol",
    "negenv.kernel.protocols.mediation:MediationProtocol",
    "negenv.kernel.protocols.dsl:DslRemovalProtocol",
    "negenv.kernel.protocols.ws_agreement:WsPartialProtocol",
)

PROTOCOLS: dict[str, Protocol] = {ALTERNATING.name: ALTERNATING} | {
    protocol_class.name: protocol_class() for protocol_class in map(resolve_name, _ENTRY_POINTS)
}
