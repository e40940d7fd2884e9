"""Splits a pool's turn at its hosted members, so that compiled code can run on both sides of their hosts.

All members share one request matrix. Its first row is the member's index in the pool, and the rest is the
member's own request, padded with zeros. An environment that is not hosted has no active turn.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from negenv.kernel.negotiators.hosted import HostedMemory, Request
from negenv.kernel.view import PartyView
from negenv.strategies.batching.assignment import MemberRange
from negenv.strategies.batching.pool import NegotiatorPool, PoolMemory


def build_requests(
    pool: NegotiatorPool, memory: PoolMemory, view: PartyView, is_opening: bool = False
) -> tuple[PoolMemory, Tensor]:
    """Start the hosted members' turn. Return the memory, which an opening discards, and requests [B, R]."""
    assignment = pool.assign_members(memory, view, is_opening)
    group_memories = dict(zip(pool.group_ranges, memory.group_memories, strict=True))
    requests = {}
    for members, negotiator in pool.hosted_members.items():
        group_view = pool.select_view(members, view, assignment)
        group_memory = group_memories[members]
        if is_opening:
            group_memory = negotiator.prepare_opening(group_memory, group_view)
        group_memories[members], requests[members] = negotiator.build_request(group_memory, group_view)
    request_size = max(map(len, requests.values()))

    def pad_request(members: MemberRange, group_memory: Any) -> tuple[Any, Tensor]:
        request = requests.get(members)
        if request is None:
            request = torch.zeros_like(assignment.select_envs(members, view.env_index))[None]
        return group_memory, pad(request, (0, 0, 0, request_size - len(request)))

    new_memories, matrix = assignment.dispatch(pool.group_ranges, list(group_memories.values()), pad_request)
    return memory._replace(group_memories=new_memories), torch.cat([assignment.member_index[None], matrix]).T


def parse_requests(requests: Tensor) -> Request:
    """Return a result of `build_requests` without the members' indices."""
    return Request.from_matrix(requests[:, 1:])


def attach_responses(
    pool: NegotiatorPool, memory: PoolMemory, view: PartyView, responses: Tensor, is_opening: bool = False
) -> PoolMemory:
    """Return the memory with which the pool's turn finishes from `responses` [B, A], and calls no host."""
    assignment = pool.assign_members(memory, view, is_opening)
    group_memories = (
        group_memory._replace(response=assignment.select_envs(members, responses.T))
        if members in pool.hosted_members
        else group_memory
        for members, group_memory in zip(pool.group_ranges, memory.group_memories, strict=True)
    )
    return memory._replace(group_memories=tuple(group_memories))


def detach_responses(memory: PoolMemory) -> PoolMemory:
    """Eager code skips a member that plays no environment, whose response would otherwise stay attached."""
    group_memories = (
        group_memory._replace(response=None) if isinstance(group_memory, HostedMemory) else group_memory
        for group_memory in memory.group_memories
    )
    return memory._replace(group_memories=tuple(group_memories))


class HostDispatcher:
    """Passes each active environment of a request matrix to its member's host.

    Attributes:
        response_size: The largest among the members.
    """

    def __init__(self, pool: NegotiatorPool, memory: PoolMemory) -> None:
        self._memories: dict[int, HostedMemory] = {
            members.start: group_memory
            for members, group_memory in zip(pool.group_ranges, memory.group_memories, strict=True)
            if members in pool.hosted_members
        }
        self.response_size = max(hosted.response_size for hosted in self._memories.values())

    def respond(self, requests: Tensor, slot_count: int) -> Tensor:
        """Return the responses [slot_count, A] to `requests` [K, R]. Larger slots are padding."""
        member_indices, request = requests[:, 0], parse_requests(requests)
        is_active = request.is_active & (request.slot < slot_count)
        responses = requests.new_zeros(slot_count, self.response_size)
        for member_index, memory in self._memories.items():
            indices = (is_active & (member_indices == member_index)).nonzero()[:, 0]
            if len(indices):
                member_request = parse_requests(requests.index_select(0, indices))
                member_responses = memory.host(member_request)
                responses[:, : memory.response_size].index_copy_(0, member_request.slot, member_responses)
        return responses
