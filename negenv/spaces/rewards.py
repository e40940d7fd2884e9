"""The reward of a learner, and the decorator that adds a user's own."""

from collections.abc import Callable
from typing import NamedTuple, Self

import torch
from torch import Tensor

from negenv.errors import NegenvError
from negenv.kernel.payoffs import compute_fairness, compute_payoff, compute_surplus
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState, TerminationReason
from negenv.kernel.view import PartyView
from negenv.spaces.plugin_outputs import validate_plugin_output
from negenv.utils.plugins import PluginRegistry, attribute_errors_to


class EpisodeResult(NamedTuple):
    """What a reward may depend on. Each field is [B], and valid where the episode has terminated."""

    payoff: Tensor
    opponent_payoff: Tensor
    gain: Tensor  # the payoff minus the reservation value
    fairness: Tensor
    is_agreement: Tensor  # 1 or 0
    rounds: Tensor  # the number of rounds played

    @classmethod
    def from_state(cls, state: NegotiationState) -> Self:
        return cls(
            payoff=compute_payoff(state, AGENT),
            opponent_payoff=compute_payoff(state, OPPONENT),
            gain=compute_surplus(state, AGENT),
            fairness=compute_fairness(state),
            is_agreement=(state.termination_reason == TerminationReason.AGREEMENT).float(),
            rounds=state.clock.round + 1,
        )


type ShapingFunction = Callable[[PartyView, PartyView], Tensor]


class RewardDefinition(NamedTuple):
    compute: Callable[[EpisodeResult, float], Tensor]  # takes `Reward.mix` too
    shaping: ShapingFunction | None = None


REWARDS: PluginRegistry[RewardDefinition] = PluginRegistry("reward")
REWARDS.update(
    payoff=RewardDefinition(lambda result, mix: result.payoff),
    gain=RewardDefinition(lambda result, mix: result.gain),
    social=RewardDefinition(lambda result, mix: (1 - mix) * result.payoff + mix * result.opponent_payoff),
    fair=RewardDefinition(lambda result, mix: (1 - mix) * result.payoff + mix * result.fairness),
)


class Reward(NamedTuple):
    """The reward that the options `reward` and `reward_mix` select."""

    name: str = "payoff"
    mix: float = 0.5  # the weight of the opponent's payoff in `social`, and of fairness in `fair`

    @property
    def is_plugin(self) -> bool:
        return self.name in REWARDS.definitions

    @property
    def has_shaping(self) -> bool:
        return REWARDS[self.name].shaping is not None

    @property
    def description(self) -> str:
        return f"the reward {self.name!r}"

    def compute_terminal_reward(self, result: EpisodeResult, is_terminated: Tensor | None = None) -> Tensor:
        """Return the reward [B] of the episodes in `is_terminated`, by default all, and 0 for the others."""
        with attribute_errors_to(self.description):
            reward = REWARDS[self.name].compute(result, self.mix)
        # Masked before the check for NaN, which a function such as a logarithm gives for a running episode.
        if is_terminated is not None and isinstance(reward, Tensor) and reward.shape == is_terminated.shape:
            reward = torch.where(is_terminated, reward, 0)
        return validate_plugin_output(reward, result.payoff, self.description) if self.is_plugin else reward

    def compute_step_reward(self, previous_state: NegotiationState, state: NegotiationState) -> Tensor:
        """Return the agent's reward [B] for the step from `previous_state` to `state`."""
        reward = self.compute_terminal_reward(EpisodeResult.from_state(state), ~state.is_running)
        shaping = REWARDS[self.name].shaping
        if shaping is None:
            return reward
        description = f"the shaping function of {self.description}"
        with attribute_errors_to(description):
            bonus = shaping(previous_state.get_view(AGENT), state.get_view(AGENT))
        return reward + validate_plugin_output(bonus, reward, description) * previous_state.is_running


def register_reward[Function: Callable[[EpisodeResult], Tensor]](
    shaping: ShapingFunction | None = None,
) -> Callable[[Function], Function]:
    """Return a decorator that registers a terminal reward under the function's name.

    The function takes an `EpisodeResult`, and returns a tensor [B].

    Args:
        shaping: Takes the agent's `PartyView` before and after a step, and returns a tensor [B] that
            environments add to the reward of that step. Validation and evaluation leave it out.

    Returns:
        The decorator, which returns the function unchanged.

    Raises:
        NegenvError: From the decorator, if the function's name is already registered.
    """
    if shaping is not None and getattr(getattr(shaping, "__code__", None), "co_argcount", 2) == 1:
        raise NegenvError(
            "shaping: expected a function of two views. Write @register_reward(), with brackets"
        )

    def decorate(function: Function) -> Function:
        definition = RewardDefinition(lambda result, mix: function(result), shaping)
        REWARDS.register(function.__name__, definition, function)
        return function

    return decorate
