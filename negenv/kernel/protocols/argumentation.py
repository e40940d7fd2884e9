"""Alternating offers, each of which may carry one argument."""

from typing import ClassVar

from torch import Tensor

from negenv.kernel.actions import ActionType
from negenv.kernel.arguments import Argument, ArgumentHistory
from negenv.kernel.party import PartyState
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.protocols.alternating import AlternatingOffersProtocol
from negenv.kernel.protocols.base import MatchedAction
from negenv.kernel.protocols.stateful import StatefulProtocol
from negenv.kernel.protocols.transitions import WITHDRAW, Effect, Transition, TransitionTable
from negenv.kernel.pytree import tree_where
from negenv.kernel.state import NegotiationState


class ArgumentationProtocol(StatefulProtocol):
    """The protocol records each argument for the other party, and does not judge it."""

    name = "argumentation"
    transition_table = AlternatingOffersProtocol.transition_table
    has_arguments = True
    has_observable_state = False

    def init_party(
        self, preferences: Preferences, deadline: Tensor, key: Tensor, moves_first: Tensor
    ) -> PartyState:
        party = super().init_party(preferences, deadline, key, moves_first)
        return party._replace(arguments=ArgumentHistory.create_empty(preferences.has_issue))

    def update_state(self, state: NegotiationState, matched_action: MatchedAction) -> NegotiationState:
        state = super().update_state(state, matched_action)
        sender = state.parties[matched_action.party_index]
        assert sender.arguments is not None
        no_argument = Argument.create_empty(sender.deadline)
        is_offer = matched_action.transitions.select_action_types(ActionType.OFFER)
        argument = tree_where(is_offer, matched_action.action.argument or no_argument, no_argument)
        arguments = sender.arguments.with_argument(argument, sender.preferences.has_issue)
        sender = sender._replace(
            arguments=tree_where(matched_action.view.is_own_turn, arguments, sender.arguments)
        )
        first, second = state.parties
        return state._replace(
            parties=(sender, second) if matched_action.party_index == 0 else (first, sender)
        )


class PreNegotiationProtocol(ArgumentationProtocol):
    """Before the first offer, each party sends an argument alone. That consumes no turn."""

    name = "pre_negotiation"
    transition_table: ClassVar[TransitionTable] = {
        "first_argument": (Transition(ActionType.OFFER, "second_argument", Effect.OMIT_OFFER), WITHDRAW),
        "second_argument": (Transition(ActionType.OFFER, "open", Effect.OMIT_OFFER), WITHDRAW),
        **ArgumentationProtocol.transition_table,
    }
    argument_only_states = ("first_argument", "second_argument")
