"""A strategy file that names a strategy's components and sets their parameters."""

from dataclasses import replace
from pathlib import Path

from pydantic import Field

from negenv.errors import add_error_context
from negenv.strategies.strategy import DEFAULT_ARGUMENT_SELECTOR, Strategy, compose_strategy
from negenv.utils.io import parse_json, read_text
from negenv.utils.schema import OneOrMore, Range, Schema


class StrategyFile(Schema):
    """The schema of a strategy file. The field names are its keys."""

    description: str | None = None
    schedule: OneOrMore[str]  # concession functions
    generator: str = "naive"  # the bid selector
    planner: str | None = None  # for a bid selector that reads a plan
    rule: OneOrMore[str] = ("next",)  # acceptance strategies
    models: OneOrMore[str] = ()  # opponent models
    arguments: OneOrMore[str] = ()  # argument generators
    argument_selector: str = DEFAULT_ARGUMENT_SELECTOR
    workload_weights: bool = False  # applies only to a provider with a live data centre
    table: str | None = None  # the path of a TableFile, relative to the strategy file
    parameters: dict[str, Range[float]] = Field(default_factory=dict)
    as_opponent: dict[str, Range[float]] = Field(default_factory=dict)  # sampled for each episode

    def build_strategy(self, directory: Path) -> Strategy:
        """`directory` holds the file."""
        table = () if self.table is None else _read_table(directory / self.table)
        strategy = compose_strategy(
            self.schedule,
            self.generator,
            self.rule,
            self.models,
            table,
            self.arguments,
            self.argument_selector,
            self.planner,
        )
        return replace(strategy, uses_workload_weights=self.workload_weights).with_parameters(self.parameters)


class TableFile(Schema):
    """The schema of a JSON lookup table, such as a Q-table."""

    values: list[list[float]]


def _read_table(path: Path) -> list[float]:
    """Return the table's entries in row-major order."""
    with add_error_context(path.name):
        rows = TableFile.parse(parse_json(read_text(path))).values
    return [entry for row in rows for entry in row]
