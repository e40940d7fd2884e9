"""The registries of users' networks, observation groups, rewards and Python negotiators."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from negenv.errors import NegenvError, make_unknown_name_error


class PluginRegistry[Entry](dict[str, Entry]):
    """Entries by name. Files refer to them by name alone, so reading a file never runs code.

    Attributes:
        definitions: The function or class of each entry that a plugin has registered.
    """

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.definitions: dict[str, Callable[..., Any]] = {}

    def register(self, name: str, entry: Entry, definition: Callable[..., Any]) -> None:
        """Add `entry`. Raise `NegenvError` if negenv or another module has registered `name`."""
        # A notebook cell may run again, but one module must not silently replace another module's entry.
        existing = self.definitions.get(name)
        if name in self and (existing is None or existing.__module__ != definition.__module__):
            owner = "negenv" if existing is None else f"the module {existing.__module__}"
            raise NegenvError(f"{owner} has already registered the {self.kind} {name!r}. Choose another name")
        self[name] = entry
        self.definitions[name] = definition

    def require(self, name: str, source_filename: str = "", other_choices: Sequence[str] = ()) -> Entry:
        """Return the entry. The error for an unknown `name` suggests `source_filename`, if that is given."""
        if name in self:
            return self[name]
        if source_filename:
            raise NegenvError(
                f"this needs the {self.kind} {name!r}, which {source_filename} registered. "
                "Import that file first, or pass it with --plugin"
            )
        error = make_unknown_name_error(self.kind, name, [*other_choices, *self])
        raise NegenvError(f"{error}. If a plugin registers it, import the plugin or pass it with --plugin")

    def get_source_filename(self, name: str) -> str:
        """Return the name of the file that defines a plugin's entry, without its directory."""
        definition = self.definitions[name]
        functions = vars(definition).values() if isinstance(definition, type) else [definition]
        filenames = (function.__code__.co_filename for function in functions if inspect.isfunction(function))
        filename = Path(next(filenames, "")).name
        return filename if filename.endswith(".py") else f"the module {definition.__module__}"


@contextmanager
def attribute_errors_to(description: str) -> Iterator[None]:
    """Name the user's code in any exception from the block, and keep its traceback."""
    try:
        yield
    except (NegenvError, OSError) as error:  # Callers report these two types without a traceback.
        raise RuntimeError(f"{description} raised {type(error).__name__}: {error}") from error
    except Exception as error:
        error.add_note(f"This was raised by {description}")
        raise
