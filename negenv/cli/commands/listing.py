"""`negenv list`."""

from rich.console import Console
from rich.table import Column, Table

from negenv.reporting.formatting import make_literal_text
from negenv.utils import resources
from negenv.utils.io import parse_yaml, read_text

_TITLES_BY_KIND = {
    "strategy": "Strategies",
    "policy": "Policies",
    "pool": "Opponent pools",
    "suite": "Suites",
    "scenario": "Scenarios",
    "config": "Configs",
    "market": "Markets",
}


def run_list() -> None:
    """List the shipped strategies, policies, pools, suites, scenarios, configs and markets."""
    for kind, title in _TITLES_BY_KIND.items():
        table = Table(Column(title, no_wrap=True, min_width=20), "", box=None, padding=(0, 1))
        if kind == "scenario":
            table.add_row("random", "A new scenario for each episode, with 3 to 8 issues of 2 to 10 values.")
        for name, path in resources.list_files(kind).items():
            description = parse_yaml(read_text(path)).get("description", "")
            table.add_row(make_literal_text(name), make_literal_text(description))
        Console().print(table, "")
