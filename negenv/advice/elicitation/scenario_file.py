"""The scenario that is being completed: issues, and whatever the user has already said about each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from negenv.errors import NegenvError, add_error_context, make_unknown_name_error
from negenv.scenarios.formats import ws_agreement
from negenv.scenarios.formats.native import reader as native_reader
from negenv.scenarios.issues import Issue, RangeIssue, parse_value
from negenv.scenarios.profile import Profile
from negenv.text import escape_control_characters
from negenv.utils.io import dump_yaml, parse_yaml, read_text

_DEFAULT_ROLE = "me"
_NONADDITIVE_KEYS = "coupled", "cap", "prospect", "normalise"
_SHAPE_KEYS = frozenset({"best", "table", "points", "steps", "rate", "timeslot"})


@dataclass
class ScenarioFile:
    """A native scenario document. `party` is the user's entry in it, and is edited in place."""

    document: dict[str, Any]
    role: str
    issues: Sequence[Issue]

    @classmethod
    def from_path(cls, path: Path, role: str | None, encoding: str) -> Self:
        """Read YAML, in which `parties` and every weight are optional, or a WS-Agreement template."""
        if ws_agreement.is_template(path, encoding):
            return cls.from_document({"issues": ws_agreement.read_template_issues(path, encoding)}, role)
        with add_error_context(path):
            return cls.from_document(parse_yaml(read_text(path, encoding)), role)

    @classmethod
    def from_document(cls, document: Any, role: str | None) -> Self:
        if not isinstance(document, dict):
            raise NegenvError("expected a mapping with the key `issues`")
        document = native_reader.normalize_unicode(document)
        parties = document["parties"] = _get_mapping(document, "parties")
        issues = tuple(native_reader.read_issues(document).values())
        if role is None and len(parties) > 1:
            raise NegenvError(f"specify which party you are with the `role` option: {', '.join(parties)}")
        role = role or next(iter(parties), _DEFAULT_ROLE)
        if parties and role not in parties:
            raise make_unknown_name_error("role", role, parties)
        party = parties[role] = _get_mapping(parties, role)
        for key in _NONADDITIVE_KEYS:
            if key in party:
                raise NegenvError(f"parties.{role}: only additive weights are fitted. Add `{key}` afterwards")
        preferences = party["preferences"] = _get_mapping(party, "preferences")
        for issue in issues:
            # The weight comes first in the written file, and replaces any given one.
            preferences[issue.name] = {"weight": 1} | _get_mapping(preferences, issue.name) | {"weight": 1}
        return cls(document, role, issues)

    @property
    def party(self) -> dict[str, Any]:
        return self.document["parties"][self.role]

    def has_shape(self, issue: Issue) -> bool:
        """Return whether the file says how the values of `issue` score."""
        return not _SHAPE_KEYS.isdisjoint(self.party["preferences"][issue.name])

    def set_order(self, issue: Issue, levels: Sequence[float]) -> None:
        """Score `levels`, best first, evenly. They are all listed values, or two levels of a range."""
        values = [issue.decode_level(level) for level in levels]
        entry = self.party["preferences"][issue.name]
        if isinstance(issue, RangeIssue):
            entry.update(best=float(f"{values[0]:.12g}"), worst=float(f"{values[-1]:.12g}"))
        else:
            entry["table"] = {str(value): len(values) - 1 - rank for rank, value in enumerate(values)}

    def set_weights(self, weights: Sequence[float]) -> None:
        """Store `weights`, which sum to 1, in percent."""
        for issue, weight in zip(self.issues, weights, strict=True):
            self.party["preferences"][issue.name]["weight"] = round(100 * weight, 1)

    def build_profile(self) -> Profile:
        document = parse_yaml(dump_yaml(self.document))
        [scenario] = native_reader.read_scenarios(document, "scenario", (self.role, self.role))
        return scenario.profiles[0]

    def serialize(self, comments: Sequence[str]) -> str:
        header = "".join(f"# {escape_control_characters(line)}\n" for line in comments)
        return header + dump_yaml(_restore_numbers(self.document))


def list_default_order(issue: Issue) -> list[float]:
    """Return the levels from the lower bound or the first listed value."""
    return [0, issue.max_level] if isinstance(issue, RangeIssue) else list(range(issue.size))


def _get_mapping(parent: dict[str, Any], key: str) -> dict[str, Any]:
    value = parent.get(key) or {}
    if not isinstance(value, dict):
        raise NegenvError(f"{key}: expected a mapping, not {value!r:.80}")
    return value


def _restore_numbers(node: Any) -> Any:
    """The parser keeps scalars as text, which would be written in quotes."""
    if isinstance(node, dict):
        return {_restore_numbers(key): _restore_numbers(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(_restore_numbers, node))
    if isinstance(node, str):
        return {"true": True, "false": False}.get(node, parse_value(node))
    return node
