"""A single negotiation between two learners, as a PettingZoo AEC environment."""

from typing import Any, NamedTuple, cast

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from torch import Tensor

from negenv.compiler.adaptive import AdaptiveExecutor
from negenv.compiler.settings import CompileChoice
from negenv.config.resolved import ResolvedEnvConfig
from negenv.envs.action_validation import ActionValidator, batch_single_action
from negenv.envs.adapters.rendering import RENDER_MODES, render_transcript, validate_render_mode
from negenv.envs.adapters.seeding import create_generator, sample_rng_keys
from negenv.envs.stepping.dynamics import EpisodeState, compute_legal_moves
from negenv.envs.stepping.two_party_dynamics import (
    compute_turn_rewards,
    start_two_party_episode,
    take_two_party_turn,
)
from negenv.envs.two_party import TwoPartyBatchedEnv
from negenv.errors import NegenvError, require_extra
from negenv.kernel.context import with_default_torch_settings
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState, TerminationReason
from negenv.kernel.view import PartyView
from negenv.scenarios.issues import decode_offer
from negenv.simulation.episode_choices import parse_reset_options, validate_reset_options
from negenv.simulation.negotiators import LearnerMemory
from negenv.simulation.plugin_guard import PluginGuard
from negenv.simulation.sampler import EpisodeSampler
from negenv.simulation.terminal_stats import TerminalStats, compute_terminal_stats
from negenv.simulation.transcript import Transcript
from negenv.spaces.plugin_outputs import validate_finite

with require_extra("pettingzoo"):
    from pettingzoo import AECEnv

_CPU = torch.device("cpu")
_DEFAULT_AGENT_NAMES = ("party_0", "party_1")
_API_TEST_OPTIONS = {"options": 1}  # the placeholder that PettingZoo's `api_test` passes to `reset`


class _AgentOutput(NamedTuple):
    """What one party receives after a turn. Each tensor has a batch axis of size 1."""

    observation: Tensor
    reward: Tensor
    legal_moves: Tensor
    action_mask: Tensor | None


class _TurnOutput(NamedTuple):
    agent_outputs: tuple[_AgentOutput, _AgentOutput]  # the next party to act comes first
    terminal_stats: TerminalStats  # with the payoffs in the same order


class NegotiationAecEnv(AECEnv):  # type: ignore[misc]
    """Agents are named after the scenario's roles. A step is one party's turn."""

    metadata = {"name": "negenv_v0", "render_modes": RENDER_MODES, "is_parallelizable": False}  # noqa: RUF012

    @with_default_torch_settings
    def __init__(self, config: ResolvedEnvConfig, compile: CompileChoice, render_mode: str | None) -> None:
        super().__init__()
        self._config = config
        self._codec = config.codec
        validate_render_mode(render_mode)
        self.render_mode = render_mode
        roles = config.scenarios.roles
        self.possible_agents = list(roles if len(set(roles)) == 2 else _DEFAULT_AGENT_NAMES)
        self.agents: list[str] = []
        self.observation_spaces = dict.fromkeys(self.possible_agents, self._codec.observation_layout.space)
        self.observation_names = self._codec.observation_names
        self.action_spaces = dict.fromkeys(self.possible_agents, self._codec.action_space)
        self._sampler = EpisodeSampler.from_source(config.scenarios, config.episode, _CPU)
        self._action_validator = ActionValidator(self._codec, 1, _CPU)
        self._generator = create_generator(None)
        self._transcript: Transcript | None = None
        self._executor: AdaptiveExecutor[EpisodeState] = AdaptiveExecutor(
            compile, _CPU, guard=PluginGuard([], self._sampler, self._codec, config.reward)
        )

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    @with_default_torch_settings
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start the next episode. `options` and the errors are those of `TwoPartyBatchedEnv.reset`."""
        options = None if options == _API_TEST_OPTIONS else options
        validate_reset_options(options, TwoPartyBatchedEnv.reset_option_keys)
        generator = self._generator if seed is None else create_generator(seed)
        key = sample_rng_keys([generator])
        choices = parse_reset_options(options or {}, self._config, key)
        self._generator = generator
        episode = self._sampler.sample(key, torch.zeros(1), choices.episode)
        self._scenario_index = int(episode.scenario_index)
        role = int(episode.role)
        self._agent_names = self.possible_agents[role], self.possible_agents[1 - role]
        self._is_swapped = int(episode.state.current_party) == OPPONENT
        state = start_two_party_episode(self._codec, episode)
        self._executor.load(state)
        self.agents = self.possible_agents.copy()
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._publish_output(self._compute_output(state, torch.zeros(1), torch.zeros(1)))
        if self.render_mode:
            self._transcript = Transcript.from_episode(self._config.scenarios, episode, 0, self._agent_names)

    @with_default_torch_settings
    def step(self, action: Any) -> None:
        """Take the selected agent's turn. Raise `NegenvError` if `action` is invalid or no episode runs."""
        if not self.agents:
            raise NegenvError("no episode is in progress: call reset() first")
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        action = self._action_validator.validate(batch_single_action(action, self._codec.action_space))
        output = self._executor.run(self._run_turn, action)
        self._is_swapped = not self._is_swapped
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._publish_output(output)
        self._accumulate_rewards()
        if self._transcript is not None:
            state = cast(EpisodeState, self._executor.state)
            self._transcript.update(self._swap_if_needed(state.episode.state), 0)

    def observe(self, agent: str) -> Any:
        return self._codec.observation_layout.unflatten(self._observations[agent].copy())

    def render(self) -> Any:
        return None if self._transcript is None else render_transcript(self._transcript, self.render_mode)

    def close(self) -> None:
        """There is nothing to release."""

    def _swap_if_needed(self, negotiation: NegotiationState) -> NegotiationState:
        """Convert between the episode's party order and that of the executor's state, in either direction."""
        return negotiation.with_swapped_parties if self._is_swapped else negotiation

    def _run_turn(self, state: EpisodeState, action: Tensor) -> tuple[EpisodeState, _TurnOutput]:
        next_state = take_two_party_turn(self._codec, state, action)
        rewards = compute_turn_rewards(self._config.reward, state, next_state)
        return next_state, self._compute_output(next_state, *rewards)

    def _compute_output(
        self, state: EpisodeState, acting_reward: Tensor, waiting_reward: Tensor
    ) -> _TurnOutput:
        episode, acting_memory, waiting_memory = state
        assert waiting_memory is not None
        agent_outputs = (
            self._compute_agent_output(episode.state.get_view(AGENT), acting_memory, acting_reward),
            self._compute_agent_output(episode.state.get_view(OPPONENT), waiting_memory, waiting_reward),
        )
        return _TurnOutput(agent_outputs, compute_terminal_stats(episode.state))

    def _compute_agent_output(self, view: PartyView, memory: LearnerMemory, reward: Tensor) -> _AgentOutput:
        return _AgentOutput(
            observation=self._codec.observe(memory.codec_memory, view),
            reward=reward,
            legal_moves=compute_legal_moves(view),
            action_mask=self._codec.compute_masks(view),
        )

    def _publish_output(self, output: _TurnOutput) -> None:
        """Set the attributes through which PettingZoo reads a step's results."""
        names = self._agent_names[::-1] if self._is_swapped else self._agent_names
        is_terminated = int(output.terminal_stats.ending) != TerminationReason.NONE
        self.agent_selection = names[0]
        self.terminations = dict.fromkeys(names, is_terminated)
        self.truncations = dict.fromkeys(names, False)
        self._observations: dict[str, NDArray[np.float32]] = {}
        self.rewards = {}
        self.infos: dict[str, dict[str, Any]] = {}
        for party, (name, agent_output) in enumerate(zip(names, output.agent_outputs, strict=True)):
            if self._config.reward.is_plugin:
                validate_finite(agent_output.reward, self._config.reward.description)
            self._codec.validate_observation(agent_output.observation)
            self._observations[name] = agent_output.observation[0].numpy()
            self.rewards[name] = float(agent_output.reward)
            self.infos[name] = {"legal_moves": agent_output.legal_moves[0].numpy()}
            if agent_output.action_mask is not None:
                self.infos[name]["action_mask"] = self._convert_action_mask(agent_output.action_mask)
            if is_terminated:
                self.infos[name] |= self._build_terminal_info(output.terminal_stats, party)

    def _convert_action_mask(self, action_mask: Tensor) -> NDArray[np.int8] | tuple[NDArray[np.int8], ...]:
        """Return the mask in the form that the action space's `sample` takes."""
        masks = np.split(action_mask[0].numpy().astype(np.int8), np.cumsum(self._codec.nvec)[:-1])
        return tuple(masks) if len(masks) > 1 else masks[0]

    def _build_terminal_info(self, stats: TerminalStats, party: int) -> dict[str, Any]:
        agreement = None
        if int(stats.ending) == TerminationReason.AGREEMENT:
            issues = self._config.scenarios.get_issues(self._scenario_index)
            agreement = decode_offer(issues, stats.agreement[0].tolist())
        return {
            "ending": TerminationReason.NAMES[int(stats.ending)],
            "agreement": agreement,
            "payoff": float(stats.payoffs[0, party]),
        }
