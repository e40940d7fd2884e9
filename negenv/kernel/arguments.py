"""The typed claims that may accompany an offer. Nothing verifies them, so each may be false."""

from enum import IntEnum
from typing import NamedTuple, Self

import torch
from torch import Tensor

from negenv.kernel.pytree import broadcast_arange


class ArgumentType(IntEnum):
    NONE = 0
    PRIORITY = 1  # of the issues that the sender has not named yet, this one matters most to it
    CRITIQUE = 2  # the receiver should move this issue towards the sender's offer
    OUTSIDE_OPTION = 3  # the sender can get as much as this offer elsewhere


class Argument(NamedTuple):
    """Each field is [B]."""

    argument_type: Tensor  # an `ArgumentType`
    issue_index: Tensor  # of a priority or a critique

    @classmethod
    def create_empty(cls, template: Tensor) -> Self:
        zeros = torch.zeros_like(template)
        return cls(zeros, zeros)

    def select_issue(self, issue_count: int) -> Tensor:
        """Return [I, B] 1 for the issue that the argument names, and 0 for the others."""
        names_issue = (self.argument_type == ArgumentType.PRIORITY) | (
            self.argument_type == ArgumentType.CRITIQUE
        )
        return ((broadcast_arange(issue_count, self.issue_index) == self.issue_index) & names_issue).float()


class ArgumentHistory(NamedTuple):
    """A summary of one party's arguments. It is public."""

    latest: Argument  # of its latest action
    priority_ranks: Tensor  # [I, B] from 1, in the order in which it named the issues; 0 for the rest
    critique_counts: Tensor  # [I, B]

    @classmethod
    def create_empty(cls, has_issue: Tensor) -> Self:
        zeros = torch.zeros_like(has_issue)
        return cls(Argument.create_empty(zeros[0]), zeros, zeros)

    def with_argument(self, argument: Argument, has_issue: Tensor) -> "ArgumentHistory":
        is_named = argument.select_issue(len(has_issue)) * has_issue
        is_new_priority = (argument.argument_type == ArgumentType.PRIORITY) & (self.priority_ranks == 0)
        return ArgumentHistory(
            latest=argument,
            priority_ranks=self.priority_ranks
            + is_named * is_new_priority * (self.priority_ranks.amax(0) + 1),
            critique_counts=self.critique_counts
            + is_named * (argument.argument_type == ArgumentType.CRITIQUE),
        )
