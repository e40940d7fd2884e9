"""How often each member of a scenario set is sampled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from negenv.errors import NegenvError, add_error_context, make_unknown_name_error
from negenv.scenarios.sources.loading import LoadedScenarios

EQUAL_WEIGHTS = "equal"

type WeightChoice = Literal["equal"] | Mapping[str, float] | None


def apply_member_weights(loaded: LoadedScenarios, choice: WeightChoice) -> LoadedScenarios:
    """Return `loaded` with the weights of `choice`. A member that a mapping omits keeps its weight, or has 1.

    Raises:
        NegenvError: If there is only one member, or a name matches none or several.
    """
    if choice is None:
        return loaded
    with add_error_context("scenario_weights"):
        if len(loaded.members) < 2:
            raise NegenvError("this applies to a set or a list of scenarios, not to a single one")
        weights = dict.fromkeys(loaded.members, 1.0)
        if not isinstance(choice, str):
            weights |= loaded.weights or {}
            weights |= {_find_member(loaded, name): weight for name, weight in choice.items()}
    return loaded._replace(weights=weights)


def _find_member(loaded: LoadedScenarios, name: str) -> str:
    """A member is named by its file or directory, with or without the suffix."""
    matches = [name] if name in loaded.members else [key for key in loaded.members if Path(key).stem == name]
    if len(matches) != 1:
        raise make_unknown_name_error("member", name, matches or loaded.members)
    return matches[0]
