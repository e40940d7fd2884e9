"""Many negotiators behind one `Negotiator` interface, each playing a fraction of a batch."""

import itertools
import operator
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import torch
from torch import Tensor

from negenv.kernel import random
from negenv.kernel.actions import Action
from negenv.kernel.negotiators.base import Negotiator
from negenv.kernel.negotiators.hosted import HostedNegotiator
from negenv.kernel.pytree import unbatched
from negenv.kernel.requirements import Requirement
from negenv.kernel.view import PartyView
from negenv.strategies.batching.assignment import EnvSelection, MemberAssignment, MemberRange
from negenv.strategies.batching.groups import group_agents
from negenv.strategies.batching.layout import BatchLayout, Blocks
from negenv.strategies.strategy import Strategy

_MEMBER_STREAM = random.hash_stream_name("pool member")


class PoolEntry(NamedTuple):
    """A member of a pool. Its `weight` is its relative frequency."""

    name: str
    agent: Strategy | Negotiator
    weight: float = 1.0


def collect_requirements(agents: Iterable[object]) -> Requirement:
    """Return the union of the requirements of `agents`."""
    requirements = (agent.requirements for agent in agents if isinstance(agent, Strategy | HostedNegotiator))
    return reduce(operator.or_, requirements, Requirement.NONE)


@unbatched
class _MemberTables(NamedTuple):
    """Held as tensors, so that new weights do not cause a recompilation."""

    entry_indices: Tensor  # [members] `NegotiatorPool.order`
    thresholds: Tensor  # [members - 1, 1] from `BatchLayout.make_thresholds`


class PoolMemory(NamedTuple):
    tables: _MemberTables
    blocks: Blocks | None  # of the environments that this memory covers
    group_memories: tuple[Any, ...]


class NegotiatorPool:
    """A `Negotiator` that plays each environment of a batch with one of its members.

    Args:
        members: The negotiators, with their names and weights.
        num_envs: The batch size.
        use_blocks: Whether each member owns a block of the batch, or each episode samples its member. None
            selects by the batch size.

    Attributes:
        names: The members' names, in the order given.
        order: The indices into `names`, in the order of the members' blocks.
        requirements: The union of the members' requirements.
        layout: The members' probabilities and blocks, in that order.
        hosted_members: The members that decide in Python, by their ranges in that order.
    """

    def __init__(
        self,
        members: Sequence[PoolEntry],
        num_envs: int,
        use_blocks: bool | None = None,
    ) -> None:
        agents = [member.agent for member in members]
        self.names = tuple(member.name for member in members)
        self.requirements = collect_requirements(agents)
        self.order, self._groups = group_agents(agents)
        self.hosted_members = {
            member_range: agent
            for member_range in self._groups
            if isinstance(agent := agents[self.order[member_range.start]], HostedNegotiator)
        }
        weights = [members[index].weight for index in self.order]
        self.layout = BatchLayout.from_weights(weights, num_envs, use_blocks)

    def init_memory(self, view: PartyView) -> PoolMemory:
        device = view.is_own_turn.device
        tables = _MemberTables(torch.tensor(self.order, device=device), self.layout.make_thresholds(device))
        memory = PoolMemory(tables, self.layout.blocks, group_memories=())
        assignment = self.assign_members(memory, view)
        group_memories = tuple(
            group.init_memory(assignment.select_envs(members, view), assignment.restrict_to(members))
            for members, group in self._groups.items()
        )
        return memory._replace(group_memories=group_memories)

    def make_opening_offer(self, memory: PoolMemory, view: PartyView) -> Action:
        assignment = self.assign_members(memory, view, is_opening=True)

        def open_group(members: MemberRange, group_memory: Any) -> tuple[Any, Action]:
            group_view = self.select_view(members, view, assignment)
            group = self._groups[members]
            return group_memory, group.make_opening_offer(
                group_memory, group_view, assignment.restrict_to(members)
            )

        _, action = assignment.dispatch(self.group_ranges, memory.group_memories, open_group)
        return action

    def act(self, memory: PoolMemory, view: PartyView) -> tuple[PoolMemory, Action]:
        assignment = self.assign_members(memory, view)

        def act_group(members: MemberRange, group_memory: Any) -> tuple[Any, Action]:
            group_view = self.select_view(members, view, assignment)
            return self._groups[members].act(group_memory, group_view, assignment.restrict_to(members))

        group_memories, action = assignment.dispatch(self.group_ranges, memory.group_memories, act_group)
        return memory._replace(group_memories=group_memories), action

    @property
    def group_ranges(self) -> list[MemberRange]:
        """The members of each entry of `PoolMemory.group_memories`."""
        return list(self._groups)

    def select_view(self, members: MemberRange, view: PartyView, assignment: MemberAssignment) -> PartyView:
        """Return the environments that a group computes. A host has effects, so it acts only in its own."""
        if members in self.hosted_members:
            is_own_turn = view.is_own_turn & (assignment.member_index == members.start)
            view = view._replace(is_own_turn=is_own_turn, opponent_info=None)
        return assignment.select_envs(members, view)

    def find_member_keys(self, memory: PoolMemory, keys: Tensor, member_indices: Tensor) -> Tensor:
        """Derive party keys [2, B] that sample `member_indices` [B]. The pool must have no blocks.

        A key is kept if it already samples its member, or if the index is negative.
        """
        pending = (member_indices >= 0).nonzero()[:, 0]
        base_keys, keys = keys, keys.clone()
        for attempt in itertools.count():
            sampled_indices = _find_member_indices(
                memory, random.sample_uniform(keys[:, pending], _MEMBER_STREAM)
            )
            pending = pending[memory.tables.entry_indices[sampled_indices.long()] != member_indices[pending]]
            if len(pending) == 0:
                break
            keys[:, pending] = random.fold_in(base_keys[:, pending], attempt)
        return keys

    def get_member_indices(self, memory: PoolMemory, view: PartyView) -> Tensor:
        """Return [B] the member that plays each environment, as an index into `names`."""
        return memory.tables.entry_indices[self.assign_members(memory, view).member_index.long()]

    def select_memory(self, memory: PoolMemory, indices: Tensor, blocks: Blocks | None) -> PoolMemory:
        """Return the memory of the environments `indices`, which may repeat, and which form `blocks`."""
        selection = EnvSelection(indices, memory.blocks, blocks)
        group_memories = tuple(
            group.select_memory(group_memory, selection.restrict_to(members))
            for (members, group), group_memory in zip(
                self._groups.items(), memory.group_memories, strict=True
            )
        )
        return PoolMemory(memory.tables, blocks, group_memories)

    def compact_memory(self, memory: PoolMemory, mask: Tensor) -> PoolMemory:
        """Return the memory of the environments in `mask` [B], indexed from 0. Synchronizes the device."""
        assert memory.blocks is not None
        blocks = Blocks.from_sizes(int(block_mask.sum()) for block_mask in memory.blocks.split(mask))
        thresholds = BatchLayout(self.layout.probabilities, blocks).make_thresholds(mask.device)
        memory = self.select_memory(memory, mask.nonzero()[:, 0], blocks)
        return memory._replace(tables=memory.tables._replace(thresholds=thresholds))

    def assign_members(
        self, memory: PoolMemory, view: PartyView, is_opening: bool = False
    ) -> MemberAssignment:
        """An opening's `view` may hold any subset of the batch, to which the block edges do not apply."""
        block_edges = None
        if memory.blocks and not is_opening:
            block_edges = memory.blocks.scale_edges(len(view.env_index))
        if len(self.order) == 1:
            return MemberAssignment(torch.zeros_like(view.env_index), block_edges)
        values = view.env_index if memory.blocks else random.sample_uniform(view.own.key, _MEMBER_STREAM)
        return MemberAssignment(_find_member_indices(memory, values), block_edges)


def _find_member_indices(memory: PoolMemory, values: Tensor) -> Tensor:
    """Return [B] the index into `NegotiatorPool.order` for environments or quantiles."""
    return (values >= memory.tables.thresholds).float().sum(0)
