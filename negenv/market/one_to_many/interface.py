"""A learning consumer's observations and actions: those of the bilateral game, once for each thread."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from negenv.kernel.actions import Action, ActionType
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.kernel.state import AGENT, NegotiationState
from negenv.kernel.view import PartyView
from negenv.market.one_to_many.config import MAX_PROVIDERS, OneToManyConfig
from negenv.spaces.actions.base import DECISION_THRESHOLD, CodecMemory, SpaceExtensions
from negenv.spaces.actions.market import MarketCodec
from negenv.spaces.actions.target import ConcessionCodec, TacticCodec
from negenv.spaces.observations.base import ObservationContext, rescale_to_symmetric_range

_LEAD_GAIN = 2


class MarketFeatures(NamedTuple):
    """What follows a thread's bilateral features. Each is [N], and its name is stored in policy files."""

    is_open: Tensor
    has_outside_option: Tensor
    outside_option: Tensor
    lead: Tensor  # 0.5 where the thread's standing offer equals the outside option
    other_providers: Tensor  # those that remain for the service, as a fraction of the maximum
    settled_services: Tensor

    @classmethod
    def from_threads(
        cls,
        threads: NegotiationState,
        outside_options: Tensor,
        provider_count: Tensor,
        settled_fraction: Tensor,
    ) -> Self:
        received_utility = threads.parties[AGENT].received_stats.latest
        return cls(
            is_open=threads.is_running.float(),
            has_outside_option=(outside_options >= 0).float(),
            outside_option=outside_options,
            lead=0.5 + _LEAD_GAIN * (received_utility - outside_options.clamp(min=0)),
            other_providers=(provider_count - 1) / (MAX_PROVIDERS - 1),
            settled_services=settled_fraction,
        )


class ConsumerInterface:
    """Converts between the kernel's N = T × B threads and a learner's B rows of T threads each.

    Attributes:
        thread_codec: The bilateral codec, which each thread runs.
        can_switch: Whether a closed thread is followed by one with the next provider.
    """

    def __init__(self, config: OneToManyConfig) -> None:
        extensions = SpaceExtensions.from_context(ObservationContext(PROTOCOLS[config.protocol]))
        codec = (ConcessionCodec if config.action == "concession" else TacticCodec)(extensions)
        self.thread_codec = codec
        self.can_switch = config.mode == "sequential" and config.providers > 1
        self._thread_count = config.services * config.threads_per_service
        # A tactic switches by withdrawing. A concession withdraws only from an unacceptable offer.
        self._has_switch_entry = self.can_switch and not codec.nvec
        self.market_codec = MarketCodec(
            config.market,
            feature_names=(*codec.observation_names, *MarketFeatures._fields),
            action_names=(*codec.action_names, "switch") if self._has_switch_entry else codec.action_names,
            nvec=codec.nvec,
            thread_count=self._thread_count,
        )

    def observe(self, memory: CodecMemory, threads: NegotiationState, features: MarketFeatures) -> Tensor:
        """Return [T × F, B]. The bilateral features of a closed thread are 0."""
        bilateral_features = self.thread_codec.observe(memory, threads.get_view(AGENT)).T * features.is_open
        market_features = rescale_to_symmetric_range(torch.stack(list(features)))
        return self.join_threads(torch.cat([bilateral_features, market_features]))

    def join_threads(self, features: Tensor) -> Tensor:
        """Return `features` [F, N] as [T × F, B]."""
        return features.unflatten(1, (self._thread_count, -1)).transpose(0, 1).flatten(0, 1)

    def decode(
        self, memory: CodecMemory, view: PartyView, action: Tensor, has_next_provider: Tensor
    ) -> Action:
        """Convert `action` [B, T × A]. A switch replaces a counteroffer, unless the provider is the last."""
        entries = action.reshape(len(action), self._thread_count, -1).transpose(0, 1).flatten(0, 1)
        codec = self.thread_codec
        thread_action = entries[:, 0] if codec.nvec else entries[:, : codec.output_count]
        decoded = codec.decode(memory.opponent_stats, view, thread_action).action
        if not self._has_switch_entry:
            return decoded
        switches = (entries[:, -1] > DECISION_THRESHOLD) & has_next_provider
        switches = switches & (decoded.action_type != ActionType.ACCEPT)
        return decoded._replace(action_type=torch.where(switches, ActionType.WITHDRAW, decoded.action_type))

    def compute_masks(self, view: PartyView) -> Tensor | None:
        """Return [B, T × choices]. A closed thread ignores its entry, so there every choice is legal."""
        masks = self.thread_codec.compute_masks(view)
        return None if masks is None else self.join_threads(masks.T | ~view.is_own_turn).T
