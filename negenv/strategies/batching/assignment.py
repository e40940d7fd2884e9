"""Assigns each environment to a member of a pool, and runs each computation only where it is needed."""

from collections.abc import Callable, Hashable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor

from negenv.kernel.context import can_read_values
from negenv.kernel.pytree import tree_index, tree_map, tree_where
from negenv.strategies.batching.layout import Blocks


class MemberRange(NamedTuple):
    """The adjacent members `start` to `stop - 1`, which share a computation."""

    start: int
    stop: int

    def select[Item](self, items: Sequence[Item]) -> Sequence[Item]:
        """Return this range of `items`, which has one item for each member."""
        return items[self.start : self.stop]


def find_equal_ranges(keys: Sequence[Hashable]) -> tuple[MemberRange, ...]:
    """Split the indices of `keys` into maximal ranges of equal keys."""
    groups = [list(indices) for _, indices in groupby(range(len(keys)), key=keys.__getitem__)]
    return tuple(MemberRange(indices[0], indices[-1] + 1) for indices in groups)


class EnvSelection(NamedTuple):
    """A new batch, made of environments of an old one. Each environment stays in its member's block."""

    indices: Tensor  # [new B] into the old batch
    old_blocks: Blocks | None
    new_blocks: Blocks | None

    def restrict_to(self, members: MemberRange) -> "EnvSelection":
        """Return the selection within the environments of `members`, with `members` indexed from 0."""
        if self.old_blocks is None or self.new_blocks is None:
            return self
        old_edges = self.old_blocks.edges
        new_edges = self.new_blocks.edges
        return EnvSelection(
            self.indices[new_edges[members.start] : new_edges[members.stop]] - old_edges[members.start],
            Blocks(_restrict_edges(old_edges, members)),
            Blocks(_restrict_edges(new_edges, members)),
        )


class MemberAssignment(NamedTuple):
    """The member that plays each environment of a batch."""

    member_index: Tensor  # [B]
    block_edges: tuple[int, ...] | None  # as in `Blocks`; None if any member may play any environment

    def select_envs[Tree](self, members: MemberRange, tree: Tree) -> Tree:
        """Return the environments of `tree` that `members` may play: without blocks, all."""
        edges = self.block_edges
        if edges is None or members == MemberRange(0, len(edges) - 1):
            return tree
        return tree_index(tree, slice(edges[members.start], edges[members.stop]))

    def restrict_to(self, members: MemberRange) -> "MemberAssignment":
        """Return the assignment of the result of `select_envs`, with `members` indexed from 0."""
        member_index = self.select_envs(members, self.member_index) - members.start
        member_index = member_index.clamp(0, members.stop - members.start - 1)
        if self.block_edges is None:
            return MemberAssignment(member_index, None)
        return MemberAssignment(member_index, _restrict_edges(self.block_edges, members))

    def dispatch(
        self,
        ranges: Sequence[MemberRange],
        memories: Sequence[Any],
        compute: Callable[[MemberRange, Any], tuple[Any, Any]],
    ) -> tuple[tuple[Any, ...], Any]:
        """Call `compute(members, memory)` for each of `ranges`, which must cover all members in order.

        `compute` returns the range's new memory, and a result for the environments that `select_envs` gives.

        Returns:
            The new memories, and the results merged into one batch.
        """
        new_memories = list(memories)
        results = {}
        for index in self._find_active_ranges(ranges):
            new_memories[index], results[ranges[index]] = compute(ranges[index], memories[index])
        if self.block_edges is not None and len(results) > 1:
            merged = tree_map(lambda *blocks: torch.cat(blocks, dim=-1), *results.values())
            return tuple(new_memories), merged
        (_, merged), *later_results = results.items()
        for members, result in later_results:
            merged = tree_where(self.member_index >= members.start, result, merged)
        return tuple(new_memories), merged

    def _find_active_ranges(self, ranges: Sequence[MemberRange]) -> Sequence[int]:
        """Return indices into `ranges`. Eager code on a CPU can omit the ranges that play no environment."""
        if len(ranges) == 1 or self.block_edges is not None or not can_read_values(self.member_index):
            return range(len(ranges))
        active_members = set(self.member_index.tolist())
        return [index for index, members in enumerate(ranges) if active_members.intersection(range(*members))]


def _restrict_edges(edges: tuple[int, ...], members: MemberRange) -> tuple[int, ...]:
    return tuple(edge - edges[members.start] for edge in edges[members.start : members.stop + 1])
