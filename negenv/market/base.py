"""What a market environment implements: its options, and its dynamics as pure functions of a batched state.

The last axis of each tensor in that state is the batch B or, for k threads in each environment, k × B. Entry
`thread * B + env` then belongs to that thread, so the kernel steps all threads as one batch.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import torch
from pydantic import PrivateAttr
from torch import Tensor

from negenv.agents.base import Agent
from negenv.agents.loading import validate_batched_agent
from negenv.config.opponents import OpponentPoolConfig
from negenv.config.scenarios import ScenarioConfig
from negenv.errors import NegenvError, add_error_context
from negenv.kernel.negotiators.hosted import HostedNegotiator
from negenv.scenarios.sources.base import ScenarioSource
from negenv.spaces.actions.market import MarketCodec
from negenv.strategies.batching.pool import PoolEntry


class Transition[Memory, Episode](NamedTuple):
    """The result of one step.

    `metrics` is a named tuple whose fields are valid where `done`, and are the keys of `info`. Its tensors
    have the batch as their first axis. Those of shape [B], among them `utility`, are logged and scored.
    """

    memory: Memory
    episode: Episode
    reward: Tensor  # [B]
    done: Tensor  # [B] bool
    metrics: Any


class Market[Memory, Episode](ABC):
    """A reset replaces an `Episode`, and keeps the `Memory`. A method reads no tensor outside the two.

    Attributes:
        thread_count: The threads that one environment steps, which determines the size of a CPU's tiles.
        ends_by_truncation: Whether the end of an episode is a time limit, and not part of the task.
        privileged_size: The number of features that `observe_privileged` returns.
    """

    codec: MarketCodec
    scenarios: ScenarioSource
    opponents: Sequence[PoolEntry]
    thread_count: int = 1
    ends_by_truncation: bool = False
    privileged_size: int = 0

    @abstractmethod
    def init_memory(self, keys: Tensor) -> Memory:
        """Return the tables and the negotiators' memories, for a batch with the RNG `keys` [2, B]."""

    @abstractmethod
    def start_episodes(self, memory: Memory, keys: Tensor) -> Episode:
        """Return the episodes of `keys` [2, K]. K need not be B, so only `@unbatched` memory is read."""

    @abstractmethod
    def step(self, memory: Memory, episode: Episode, action: Tensor) -> Transition[Memory, Episode]:
        """Apply `action` [B, ...]. An episode that has ended may be stepped, and the result is not used."""

    @abstractmethod
    def observe(self, memory: Memory, episode: Episode) -> Tensor:
        """Return [F, K] in [−1, 1]. As in `start_episodes`, `episode` may be a part of the batch."""

    def observe_privileged(self, memory: Memory, episode: Episode) -> Tensor:
        """Return [privileged_size, K] the private values that only a critic reads."""
        return self.observe(memory, episode)[:0]

    def compute_action_masks(self, memory: Memory, episode: Episode) -> Tensor | None:
        """Return the legal choices [B, sum(nvec)] of discrete actions, or None if all are legal."""
        return None


@dataclass(frozen=True)
class _SourceCache:
    """Shared by a config's copies. It does not affect the equality of configs."""

    sources_by_options: dict[str, ScenarioSource] = field(default_factory=dict, compare=False)


class MarketConfig(OpponentPoolConfig, ScenarioConfig):
    """The options that every market has. `market` is its name in the registry."""

    baselines: ClassVar[tuple[str, ...]] = "random", "stonewall", "boulware", "tuned"

    market: str
    _source_cache: _SourceCache = PrivateAttr(default_factory=_SourceCache)

    def model_post_init(self, context: object) -> None:
        """With private attributes, pydantic's default would skip the checks of the later base classes."""
        super().model_post_init(context)

    def build_scenario_source(self) -> ScenarioSource:
        """Each agent gets a market of its own, and sampling the variants again would take seconds."""
        key = repr([getattr(self, name) for name in ScenarioConfig.model_fields])
        sources = self._source_cache.sources_by_options
        if key not in sources:
            sources[key] = super().build_scenario_source()
        return sources[key]

    @abstractmethod
    def create_market(self, device: torch.device, agent: Agent | None = None) -> Market[Any, Any]:
        """Load the scenarios and the opponents. Raise `NegenvError` if they are incompatible.

        With `agent`, a bilateral strategy or policy, that agent acts and `Market.step` ignores its action.
        """

    def resolve(self) -> Market[Any, Any]:
        """Return a learner's market on the CPU, which has the codec, the scenarios and the opponents."""
        return self.create_market(torch.device("cpu"))

    def with_policy_interface(self, codec: MarketCodec) -> Self:
        """Return the options with those that a policy fixes, such as its action mode, taken from `codec`."""
        return self

    def load_pool_entries(self, scenarios: ScenarioSource, protocol: str = "alternating") -> list[PoolEntry]:
        """Load and validate the opponents."""
        entries = []
        for opponent, (name, agent) in zip(self.opponents, self.load_opponents().items(), strict=True):
            with add_error_context(name):
                entries.append(make_pool_entry(name, agent, scenarios, protocol, opponent.weight))
        return entries


def make_pool_entry(
    name: str, agent: Agent, scenarios: ScenarioSource, protocol: str = "alternating", weight: float = 1.0
) -> PoolEntry:
    """Raise `NegenvError` unless `agent` can negotiate in a market's threads."""
    if agent.is_external or isinstance(agent, HostedNegotiator):
        raise NegenvError(
            "a market's threads run strategies and saved policies, but this agent decides in Python"
        )
    return PoolEntry(name, validate_batched_agent(agent, scenarios, protocol), weight)
