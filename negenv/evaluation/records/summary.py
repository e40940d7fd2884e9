"""The aggregated results that tables, CSV files and the HTML report present."""

from dataclasses import dataclass
from typing import Any, Literal

type EvaluationKind = Literal["evaluation", "tournament", "intermediaries"]
type Row = dict[str, Any]
"""Values by JSON key. docs/evaluation.md lists the keys."""

_FORM_SEPARATOR = "/"


@dataclass(frozen=True)
class ResultSummary:
    """The fields without a comment are those of `Results`."""

    kind: EvaluationKind
    seed: int
    opponents: tuple[str, ...]
    ranking: list[Row]
    by_opponent: list[Row]
    by_role: list[Row]  # empty unless the suite's parts differ in the role
    matrix: dict[str, dict[str, float]]
    equilibrium: list[Row]
    reference_agent: str  # the agent that `comparisons` compares with the others
    comparisons: list[Row]
    notes: list[str]
    version: str
    settings: dict[str, Any]

    @property
    def score_key(self) -> str:
        return get_score_key(self.kind)

    @property
    def interval_key(self) -> str:
        return f"{self.score_key}_ci"

    @property
    def ranked_agents(self) -> list[str]:
        return [get_agent_name(row) for row in self.ranking]

    @property
    def episodes_per_agent(self) -> int:
        """The count for a single run. A pooled agent has a multiple of it."""
        return min(row["episodes"] for row in self.ranking)


def get_score_key(kind: EvaluationKind) -> str:
    """The key of the metric by which agents are ranked and compared."""
    return "profit" if kind == "intermediaries" else "utility"


def join_broker_name(form: str, agent: str) -> str:
    """The unique name of `agent` as an intermediary of the given `form`."""
    return f"{form}{_FORM_SEPARATOR}{agent}"


def split_broker_name(name: str) -> Row:
    """The columns `form` and `agent` for a `name` from `join_broker_name`."""
    form, _, agent = name.partition(_FORM_SEPARATOR)
    return {"form": form, "agent": agent}


def get_agent_name(row: Row) -> str:
    """The unique name of the agent that `row` describes."""
    return join_broker_name(row["form"], row["agent"]) if "form" in row else row["agent"]
