"""The `concession` and `tactic` modes: the learner controls a target utility, and a search finds the bid."""

import torch
from torch import Tensor

from negenv.kernel.actions import ActionType
from negenv.kernel.view import PartyView
from negenv.spaces.actions.arguments import ARGUMENT_ENTRY_NAMES, decode_argument
from negenv.spaces.actions.base import (
    NO_EXTENSIONS,
    ActionCodec,
    DecodedAction,
    SpaceExtensions,
)
from negenv.strategies.acceptance.parametric import ready
from negenv.strategies.bid_selection.parametric import steered
from negenv.strategies.concession.parametric import paced
from negenv.strategies.constraints import (
    add_burst_offers,
    build_constrained_action,
    clip_target,
    get_repeated_offer,
)
from negenv.strategies.opponent_models.statistics import OpponentStats
from negenv.strategies.partial_offers import prefer_completion
from negenv.strategies.parts import Turn

_TACTIC_NAMES = ("accept", "withdraw", "hold", "haste 1/4", "haste 1", "haste 4", "haste 16")
TACTIC_HASTES = (0, 0.25, 1, 4, 16)
"""The concession rate of each tactic that makes an offer."""
_HOLD_INDEX = _TACTIC_NAMES.index("hold")
_UNIT_HASTE_INDEX = _TACTIC_NAMES.index("haste 1")


class ConcessionCodec(ActionCodec):
    """An action is the parameters of the components `paced`, `ready` and `steered`, each in [−1, 1]."""

    name = "concession"

    def __init__(self, extensions: SpaceExtensions = NO_EXTENSIONS) -> None:
        super().__init__(extensions)
        self.action_names = ("pace", "readiness", "impatience", "favour", *extensions.protocol_entry_names)
        if extensions.has_arguments:
            self.action_names += ARGUMENT_ENTRY_NAMES
        self.output_count = len(self.action_names)

    def decode(self, stats: OpponentStats, view: PartyView, action: Tensor) -> DecodedAction:
        pace, readiness, impatience, favour, *extra_entries = action.clamp(-1, 1).T
        turn = Turn(view, belief=stats)
        target = clip_target(view, paced(turn, haste=convert_pace_to_haste(pace)))
        bid = steered(turn, target, favour=favour)
        verdict = ready(turn, target, bid, readiness=readiness, impatience=impatience)
        assert verdict.withdraw is not None

        def select_burst_offer(burst_turn: Turn) -> Tensor:
            return steered(burst_turn, target, favour=favour).offer

        offer = prefer_completion(view, bid.offer, target)
        kernel_action = build_constrained_action(view, offer, target, verdict.accept, verdict.withdraw)
        kernel_action = add_burst_offers(turn, kernel_action, select_burst_offer)
        protocol_entries = [extra_entries.pop(0) for _ in self.extensions.protocol_entry_names]
        kernel_action = self._apply_protocol_entries(view, kernel_action, protocol_entries)
        if extra_entries and view.protocol.has_arguments:
            kernel_action = kernel_action._replace(argument=decode_argument(view.preferences, *extra_entries))
        is_invalid = torch.zeros_like(verdict.withdraw)
        return DecodedAction(kernel_action, is_invalid)


def convert_pace_to_haste(pace: Tensor) -> Tensor:
    """Return the concession rate, relative to linear concession: 0 at `pace` −1, 1 at 0, and 17 at 1."""
    return (torch.exp2(4 * (pace + 1)) - 1) / 15


def convert_haste_to_pace(haste: Tensor) -> Tensor:
    return torch.log2(15 * haste + 1) / 4 - 1


class TacticCodec(ActionCodec):
    """An action is one discrete choice. Each bid maximizes the opponent's estimated utility."""

    name = "tactic"

    def __init__(self, extensions: SpaceExtensions = NO_EXTENSIONS) -> None:
        super().__init__(extensions)
        self.action_names = (*_TACTIC_NAMES, *extensions.action_type_names)
        offer_types = [ActionType.OFFER] * (len(_TACTIC_NAMES) - _HOLD_INDEX)
        self.action_types = (ActionType.ACCEPT, ActionType.WITHDRAW, *offer_types, *extensions.action_types)
        self.output_count = len(self.action_names)
        self.nvec = (self.output_count,)

    def decode(self, stats: OpponentStats, view: PartyView, action: Tensor) -> DecodedAction:
        turn = Turn(view, belief=stats)
        action_type = self._decode_action_type(action)
        concedes = (action > _HOLD_INDEX) & (action_type == ActionType.OFFER)
        haste = torch.where(concedes, torch.exp2(2.0 * (action - _UNIT_HASTE_INDEX)), 0)  # powers of 4
        target = clip_target(view, paced(turn, haste=haste))

        def select_offer(turn: Turn) -> Tensor:
            return steered(turn, target, favour=torch.ones_like(target)).offer

        is_invalid = ~self._is_legal(view, action_type)
        offer = prefer_completion(view, select_offer(turn), target)
        offer = torch.where(is_invalid, get_repeated_offer(view), offer)
        kernel_action = self._build_action(view, action_type, offer, target)
        return DecodedAction(add_burst_offers(turn, kernel_action, select_offer), is_invalid)
