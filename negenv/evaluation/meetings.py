"""Repeated meetings: series of episodes in which each party remembers how the earlier ones ended."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from negenv.evaluation.metrics import EpisodeStats
from negenv.kernel.party import PastMeetings
from negenv.kernel.state import NegotiationState, TerminationReason

_PARTY_COUNT = 2


class MeetingLog:
    """One agent's meetings with each opponent. Successive samples of episodes form a series.

    Args:
        sample_ids: As in `Evaluator`. The paired episodes of a sample belong to parallel series.
        meeting_count: The length of a series.
        opponent_count: The number of opponents.

    Attributes:
        episodes_by_meeting: The episode indices of each meeting. They must be played in this order.
    """

    def __init__(self, sample_ids: NDArray[np.int64], meeting_count: int, opponent_count: int) -> None:
        meeting_indices = sample_ids % meeting_count
        self.episodes_by_meeting = [
            np.flatnonzero(meeting_indices == index) for index in np.unique(meeting_indices)
        ]
        self._meeting_indices = torch.tensor(meeting_indices)
        self._episodes_per_sample = int((sample_ids == 0).sum())
        # The sums over each series, up to and including the episode, of the fields of `PastMeetings`.
        self._totals = torch.zeros(opponent_count, len(sample_ids), _PARTY_COUNT, len(PastMeetings._fields))

    def attach_meetings(
        self, state: NegotiationState, opponents: Tensor, episodes: Tensor
    ) -> NegotiationState:
        """Give both parties their past meetings. `opponents` and `episodes` [B] identify each environment."""
        earlier_count = self._meeting_indices[episodes].clamp(min=1)
        means = (self._get_earlier_totals(opponents, episodes) / earlier_count[:, None, None]).to(
            state.env_index
        )
        agent, opponent = (
            party._replace(past_meetings=PastMeetings._make(means[:, index].T.contiguous()))
            for index, party in enumerate(state.parties)
        )
        return state._replace(parties=(agent, opponent))

    def record_meetings(
        self, initial_state: NegotiationState, stats: EpisodeStats, opponents: Tensor, episodes: Tensor
    ) -> None:
        """Add the results of a batch. `stats` is [opponents, episodes, ...]."""
        payoffs, endings, rounds = (
            stats[key][opponents, episodes] for key in ("payoffs", "ending", "rounds")
        )
        results = [
            PastMeetings(
                has_met=torch.ones_like(rounds),
                mean_payoff=(payoffs[:, index] - party.preferences.offset.cpu())
                / party.preferences.scale.cpu(),
                agreement_rate=(endings == TerminationReason.AGREEMENT).float(),
                mean_duration=rounds / party.deadline.cpu(),
            )
            for index, party in enumerate(initial_state.parties)
        ]
        values = torch.stack([torch.stack(result, dim=1) for result in results], dim=1)
        self._totals[opponents, episodes] = self._get_earlier_totals(opponents, episodes) + values

    def _get_earlier_totals(self, opponents: Tensor, episodes: Tensor) -> Tensor:
        is_first_meeting = self._meeting_indices[episodes] == 0
        totals = self._totals[opponents, (episodes - self._episodes_per_sample).clamp(min=0)]
        return torch.where(is_first_meeting[:, None, None], 0, totals)
