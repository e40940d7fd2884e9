"""The record of what a policy was trained on. Evaluations use it to warn of overlap with training."""

from collections.abc import Sequence
from typing import Any, Self

from negenv.scenarios.sources.base import ScenarioSource
from negenv.strategies.batching.pool import PoolEntry
from negenv.strategies.strategy import Bounds, Strategy
from negenv.utils.hashing import compute_digest
from negenv.utils.schema import Schema


class AgentFingerprint(Schema):
    """Identifies an agent independently of its name. The field names are keys of policy.json."""

    parts: str  # a strategy's component names, or the digest of a policy's weights
    ranges: dict[str, Bounds] = {}  # noqa: RUF012 - pydantic copies defaults

    @classmethod
    def from_agent(cls, agent: object) -> Self:
        if isinstance(agent, Strategy):
            component_names = [binding.component.name for binding in agent.bindings if binding.component.name]
            return cls(parts=" ".join(component_names), ranges=agent.bounds)
        network = getattr(agent, "network", None)  # `Policy` cannot be imported: it imports this module.
        if network is None:
            return cls(parts=repr(agent))
        weights = (tensor for _, tensor in sorted(network.weights.items()))
        return cls(parts=compute_digest(b"".join(tensor.numpy().tobytes() for tensor in weights)))

    def overlaps(self, other: Self) -> bool:
        """Return whether both have the same components, and each common parameter's ranges intersect."""
        common_names = self.ranges.keys() & other.ranges.keys()
        return self.parts == other.parts and all(
            _do_intervals_intersect(self.ranges[name], other.ranges[name]) for name in common_names
        )


class Provenance(Schema):
    """The training run of a policy. The field names are keys of policy.json."""

    opponents: tuple[AgentFingerprint, ...]
    scenarios: tuple[str, ...]  # fingerprints
    split_seed: int | None = None
    recipe: str = ""  # the config hash, which is equal for runs that differ only in their seeds
    name: str = ""
    seed: int = 0

    @classmethod
    def from_training(cls, opponents: Sequence[PoolEntry], source: ScenarioSource, **metadata: Any) -> Self:
        """`metadata` gives `recipe`, `name` and `seed`."""
        return cls(
            opponents=tuple(AgentFingerprint.from_agent(opponent.agent) for opponent in opponents),
            scenarios=tuple(source.fingerprints),
            split_seed=source.split_seed,
            **metadata,
        )

    def with_parent(self, parent: Self) -> Self:
        """Add what the policy that this run fine-tunes was trained on."""
        opponents = [opponent for opponent in parent.opponents if opponent not in self.opponents]
        scenarios = [scenario for scenario in parent.scenarios if scenario not in self.scenarios]
        return self.model_copy(
            update={"opponents": (*self.opponents, *opponents), "scenarios": (*self.scenarios, *scenarios)}
        )

    def before_training(self, is_pretrained: bool = False) -> Self:
        """Return the provenance of the run's untrained policy, which is evaluated on the same split."""
        exposure = {} if is_pretrained else {"opponents": (), "scenarios": ()}
        return self.model_copy(update={**exposure, "recipe": ""})

    def was_trained_against(self, opponent: object) -> bool:
        fingerprint = AgentFingerprint.from_agent(opponent)
        return any(fingerprint.overlaps(training_opponent) for training_opponent in self.opponents)


def _do_intervals_intersect(first: Bounds, second: Bounds) -> bool:
    first_low, first_high = first
    second_low, second_high = second
    return first_low <= second_high and second_low <= first_high
