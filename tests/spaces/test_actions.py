import pytest
from gymnasium import spaces

from negenv.kernel.actions import ActionType
from negenv.spaces.actions.base import SpaceExtensions
from negenv.spaces.actions.factory import make_action_codec
from negenv.spaces.actions.offer import OutcomeSpaceShape

CONTINUOUS_SIZE = 0
REJECT_AND_SOLICIT = (ActionType.REJECT, ActionType.SOLICIT)


@pytest.mark.parametrize(
    ("mode", "value_counts", "extra_types", "expected_space"),
    [
        ("concession", (3, 2), (), spaces.Box(-1, 1, (4,))),
        ("concession", (3, 2), REJECT_AND_SOLICIT, spaces.Box(-1, 1, (5,))),
        ("tactic", (3, 2), (), spaces.Discrete(7)),
        ("tactic", (3, 2), REJECT_AND_SOLICIT, spaces.Discrete(9)),
        ("offer", (3, 2), (), spaces.MultiDiscrete([3, 3, 2])),
        ("offer", (3, 2), REJECT_AND_SOLICIT, spaces.MultiDiscrete([5, 3, 2])),
        ("offer", (3, CONTINUOUS_SIZE), (), spaces.Box(-1, 1, (3,))),
        ("offer", (3, CONTINUOUS_SIZE), REJECT_AND_SOLICIT, spaces.Box(-1, 1, (4,))),
    ],
)
def test_action_space(mode, value_counts, extra_types, expected_space):
    codec = make_action_codec(mode, OutcomeSpaceShape(3, value_counts), SpaceExtensions(extra_types))
    assert codec.action_space == expected_space


@pytest.mark.parametrize(
    ("value_counts", "other_value_counts", "expected"),
    [
        ((3, 2), (3, 2), True),
        ((3, 2), (2,), True),
        ((3, 2), (2, 3), False),
        ((3, 2), (2, 2, 2), False),
        ((3, 2), (CONTINUOUS_SIZE, 2), False),
        ((CONTINUOUS_SIZE, 2), (9, 9), True),
        ((CONTINUOUS_SIZE, 2), (2, 2, 2), False),
    ],
)
def test_outcome_space_contains(value_counts, other_value_counts, expected):
    assert OutcomeSpaceShape(3, value_counts).contains(OutcomeSpaceShape(3, other_value_counts)) == expected
