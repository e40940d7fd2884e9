"""How each episode of an evaluation ended, in the encoded form from which `Results.episodes` decodes it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from negenv.evaluation.evaluator import Evaluator
from negenv.evaluation.metrics import EpisodeStats
from negenv.evaluation.records.summary import Row
from negenv.kernel.state import TerminationReason
from negenv.scenarios.issues import decode_offer
from negenv.scenarios.sources.base import ScenarioSource


class _PartOutcomes(NamedTuple):
    """The arrays are by agent, and have the axes [opponents, episodes, ...]."""

    scenarios: ScenarioSource
    scenario_indices: list[int]
    endings: Mapping[str, NDArray[Any]]
    agreements: Mapping[str, NDArray[Any]]


class EpisodeOutcomes(NamedTuple):
    parts: Sequence[_PartOutcomes]

    @classmethod
    def from_stats(
        cls, evaluators: Sequence[Evaluator], stats_by_part: Sequence[Mapping[str, EpisodeStats]]
    ) -> Self:
        return cls(
            [
                _PartOutcomes(
                    evaluator.scenarios,
                    evaluator.initial_conditions["scenario"].tolist(),
                    endings={agent: stats["ending"].numpy() for agent, stats in stats_by_agent.items()},
                    agreements={agent: stats["agreement"].numpy() for agent, stats in stats_by_agent.items()},
                )
                for evaluator, stats_by_agent in zip(evaluators, stats_by_part, strict=True)
            ]
        )

    def list_outcomes(self, agent: str, opponent_index: int) -> list[Row]:
        """Return each episode's `scenario_index`, `ending` and `agreement`."""
        rows = []
        for part in self.parts:
            endings = part.endings[agent][opponent_index].astype(np.intp).tolist()
            agreements = part.agreements[agent][opponent_index].tolist()
            for scenario_index, ending, levels in zip(
                part.scenario_indices, endings, agreements, strict=True
            ):
                agreement = None
                if ending == TerminationReason.AGREEMENT:
                    agreement = decode_offer(part.scenarios.get_issues(scenario_index), levels)
                rows.append(
                    {
                        "scenario_index": scenario_index,
                        "ending": TerminationReason.NAMES[ending],
                        "agreement": agreement,
                    }
                )
        return rows
