"""Detects plugins that would behave differently in compiled code."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from negenv.agents.learned import LearnedAgent
from negenv.compiler.inductor import plugins
from negenv.kernel import random
from negenv.kernel.pytree import tree_leaves, tree_unflatten
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState
from negenv.kernel.view import PartyView
from negenv.simulation.sampler import EpisodeSampler
from negenv.spaces.actions.base import ActionCodec
from negenv.spaces.observations.registry import FEATURE_GROUPS
from negenv.spaces.rewards import REWARDS, Reward
from negenv.strategies.batching.pool import NegotiatorPool, PoolEntry
from negenv.strategies.strategy import Strategy

_PROBE_ENV_COUNT = 5
_PROBE_RNG_LABEL = "plugin probe"


class _Probe(NamedTuple):
    description: str
    plugin_functions: Sequence[Callable[..., Any]]
    run: Callable[..., Any]  # calls the plugin functions, and returns a pytree
    build_arguments: Callable[[NegotiationState], tuple[Any, ...]]


class PluginGuard:
    """Each public method returns a message that names the plugin and the problem, or None.

    Args:
        opponents: Their strategy components and observation groups are checked.
        sampler: Supplies example episodes.
        codec: The learner's, whose observation groups are checked.
        reward: The learner's.
    """

    def __init__(
        self,
        opponents: Sequence[PoolEntry],
        sampler: EpisodeSampler,
        codec: ActionCodec | None = None,
        reward: Reward | None = None,
    ) -> None:
        self._opponents = opponents
        self._sampler = sampler
        self._codec = codec
        self._reward = reward
        self._snapshots: list[tuple[str, plugins.PythonState]] = []

    def find_tracing_problem(self) -> str | None:
        """Snapshot the Python variables that the plugins read, and check that each plugin can be traced."""
        probes = list(self._iterate_probes())
        self._snapshots = [
            (probe.description, plugins.PythonState(probe.plugin_functions)) for probe in probes
        ]
        for probe, (_, snapshot) in zip(probes, self._snapshots, strict=True):
            if problem := self._run_probe(probe, snapshot):
                return f"{probe.description} {problem}"
        return None

    def find_state_change(self) -> str | None:
        """Compare the Python variables with the snapshot that `find_tracing_problem` took."""
        for description, snapshot in self._snapshots:
            if snapshot.has_changed():
                return f"a Python variable that {description} reads has changed"
        return None

    def _iterate_probes(self) -> Iterator[_Probe]:
        codecs = [self._codec] if self._codec else []
        for opponent in self._opponents:
            if isinstance(opponent.agent, LearnedAgent):
                codecs.append(opponent.agent.codec)
            elif isinstance(opponent.agent, Strategy):
                functions = [
                    function for binding in opponent.agent.bindings for function in binding.plugin_functions
                ]
                if functions:
                    pool = NegotiatorPool([opponent], _PROBE_ENV_COUNT)
                    description = f"a plugin of the opponent {opponent.name!r}"
                    yield _Probe(
                        description,
                        functions,
                        partial(_open_and_act, pool),
                        partial(_build_memory_and_view, pool),
                    )
        for name in dict.fromkeys(group for codec in codecs for group in codec.plugin_groups):
            yield _Probe(
                f"the observation group {name!r}",
                [FEATURE_GROUPS.definitions[name]],
                FEATURE_GROUPS[name].compute_features,
                lambda state: (state.get_view(AGENT),),
            )
        if self._reward and self._reward.is_plugin:
            candidates = REWARDS.definitions[self._reward.name], REWARDS[self._reward.name].shaping
            functions = [function for function in candidates if function is not None]
            yield _Probe(
                self._reward.description,
                functions,
                self._reward.compute_step_reward,
                lambda state: (state, state),
            )

    def _run_probe(self, probe: _Probe, snapshot: plugins.PythonState) -> str | None:
        device = self._sampler.round_range.device
        env_index = torch.arange(_PROBE_ENV_COUNT, dtype=torch.float32, device=device)
        episode = self._sampler.sample(random.make_keys(env_index, _PROBE_RNG_LABEL), env_index)
        arguments = probe.build_arguments(episode.state)

        def run_flattened(*inputs: Tensor) -> list[Tensor]:
            result = probe.run(*tree_unflatten(arguments, inputs))
            return tree_leaves(tuple(result) if isinstance(result, list) else result)

        flat_inputs = [tensor.clone() for tensor in tree_leaves(arguments)]
        return plugins.find_tracing_problem(run_flattened, flat_inputs, snapshot)


def _build_memory_and_view(pool: NegotiatorPool, state: NegotiationState) -> tuple[Any, PartyView]:
    view = state.get_view(OPPONENT, pool.requirements)
    return pool.init_memory(view), view


def _open_and_act(pool: NegotiatorPool, memory: Any, view: PartyView) -> tuple[Any, ...]:
    return pool.make_opening_offer(memory, view), pool.act(memory, view)
