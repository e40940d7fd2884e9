"""The interface that strategies, policies, users' models, and Python and NegMAS negotiators share."""

from typing import Protocol, runtime_checkable

from negenv.agents.provenance import Provenance
from negenv.kernel.requirements import Requirement


@runtime_checkable
class Agent(Protocol):
    """A participant in a negotiation.

    An agent that is not external runs in the kernel: it is a `Strategy` or implements `Negotiator`.
    """

    @property
    def requirements(self) -> Requirement:
        """The optional parts of the negotiation state that the agent reads."""

    @property
    def provenance(self) -> Provenance | None:
        """The record of the agent's training run, or None if no run produced it."""

    @property
    def is_external(self) -> bool:
        """Whether the agent runs only inside a NegMAS mechanism."""
