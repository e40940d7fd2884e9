"""Reads a strategy file of any format, and the strategies that it refers to."""

from collections.abc import Mapping
from pathlib import Path

from negenv.agents.strategy_files.composed import StrategyFile
from negenv.agents.strategy_files.switching import RuleFile, SelectorFile
from negenv.errors import NegenvError, add_error_context
from negenv.strategies.strategy import Strategy
from negenv.strategies.switching.features import normalize_notation
from negenv.utils import resources
from negenv.utils.io import parse_yaml, read_text, reject_split_numbers

_MAX_NESTING_DEPTH = 2
"""Of files below the first. Each level multiplies the work of a turn."""


def read_strategy(path: Path, randomize_parameters: bool, depth: int = 0) -> Strategy:
    """Read a strategy file. With `randomize_parameters`, its `as_opponent` ranges apply."""

    def load_referenced(name: str) -> Strategy:
        if depth == _MAX_NESTING_DEPTH:
            raise NegenvError(
                f"{name!r} is more than {_MAX_NESTING_DEPTH} files deep. A file may not refer to itself"
            )
        return read_strategy(_find_referenced_file(name, path.parent), False, depth + 1)

    with add_error_context(path):
        text = read_text(path)
        document = parse_yaml(text)
        reject_split_numbers(document)
        fields = document if isinstance(document, Mapping) else {}
        if "candidates" in fields or "terms" in fields:
            return SelectorFile.parse(document).build_strategy(path.stem, load_referenced)
        if "schedule" not in fields and ("rules" in fields or any(map(_is_rule_list, fields.values()))):
            rule_file = RuleFile.parse(document)
            strategy = rule_file.build_strategy(path.stem, text, load_referenced)
            opponent_ranges = rule_file.as_opponent
        else:
            strategy_file = StrategyFile.parse(document)
            strategy = strategy_file.build_strategy(path.parent)
            opponent_ranges = strategy_file.as_opponent
        # Built in either case, to validate the ranges.
        randomized_strategy = strategy.with_parameters(opponent_ranges)
    return randomized_strategy if randomize_parameters else strategy


def _is_rule_list(value: object) -> bool:
    """Identifies a rule file whose key `rules` is misspelled, so that the error can suggest it."""
    return isinstance(value, list) and any(isinstance(entry, Mapping) for entry in value)


def _find_referenced_file(name: str, directory: Path) -> Path:
    """A path is relative to the file that names it."""
    relative_path = directory / resources.expand_path(name)
    has_extension = relative_path.suffix not in ("", ".")
    is_path = name not in resources.list_files("agent") and (has_extension or relative_path.exists())
    reference = relative_path if is_path else normalize_notation(name).removesuffix(".")
    path = resources.find_file("agent", reference, kind_label="strategy")
    if path.is_dir() or path.suffix == ".json":
        raise NegenvError(f"{name!r} is a trained policy, and a strategy is expected here")
    return path
