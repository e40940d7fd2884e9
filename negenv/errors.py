"""The exception that invalid input raises, and helpers that build its messages."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import SequenceMatcher

from negenv.text import escape_control_characters

_MAX_CHOICES_WITH_SUGGESTION = 20
_MAX_CHOICES_WITHOUT_SUGGESTION = 60
_MIN_SIMILARITY = 0.72
"""One wrong letter in four counts as a typo. One in three, as in `gpu` and `cpu`, does not."""
_MIN_PREFIX_LENGTH = 3
_MAX_QUOTED_NAME_LENGTH = 200


class NegenvError(ValueError):
    """An invalid file, option or action. The message names the cause. It is a subclass of `ValueError`."""

    def __str__(self) -> str:
        """Escape control characters, since messages quote users' files and are printed to terminals."""
        return "\n".join(map(escape_control_characters, super().__str__().split("\n")))


def compute_similarity(first: str, second: str) -> float:
    """Return the case-insensitive similarity of two strings, in [0, 1]."""
    return SequenceMatcher(None, first.lower(), second.lower()).ratio()


def is_close_match(typed: str, choice: str) -> bool:
    """Return whether `typed` is `choice` with a typo, or an abbreviation of it."""
    is_prefix = len(typed) >= _MIN_PREFIX_LENGTH and choice.lower().startswith(typed.lower())
    return is_prefix or compute_similarity(typed, choice) >= _MIN_SIMILARITY


def find_closest_match(typed: str, choices: Iterable[str]) -> str | None:
    """Return the closest of `choices` other than `typed` itself, or None if none is close."""
    matches = [choice for choice in choices if choice != typed and is_close_match(typed, choice)]
    return max(matches, key=lambda choice: compute_similarity(typed, choice), default=None)


def make_unknown_name_error(kind: str, name: object, choices: Iterable[object]) -> NegenvError:
    """Return the error for a `name` that is not among `choices`, with a suggestion if one is close."""
    typed = str(name)[:_MAX_QUOTED_NAME_LENGTH]
    names = list(dict.fromkeys(map(str, choices)))
    if not names:
        return NegenvError(f"unknown {kind} {typed!r}: there are none")
    message = f"unknown {kind} {typed!r}."
    match = find_closest_match(typed, names)
    if match is None:
        lists_choices = len(names) <= _MAX_CHOICES_WITHOUT_SUGGESTION
    else:
        message += f" Did you mean {match!r}?"
        lists_choices = 1 < len(names) <= _MAX_CHOICES_WITH_SUGGESTION
    if lists_choices:
        message += f" The choices are: {escape_control_characters(', '.join(names))}"
    return NegenvError(message)


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Convert a failed import in the block to a `NegenvError` that says how to install `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise NegenvError(
            f"this needs {error.name}. In your clone of negenv, run: pip install '.[{extra}]'"
        ) from None


@contextmanager
def add_error_context(location: object) -> Iterator[None]:
    """Prefix `location`, such as a file or a key, to any `NegenvError` or `OSError` from the block."""
    try:
        yield
    except (NegenvError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise NegenvError(f"{escape_control_characters(str(location))}: {cause}") from None


class UnusedKeyWarning(UserWarning):
    """A key in a config or suite file has no effect."""


@contextmanager
def warn_about_unused_keys(location: object) -> Iterator[None]:
    """Turn the block's `NegenvError` into a warning: unlike an argument, a stored file must be accepted."""
    try:
        yield
    except NegenvError as error:
        warnings.warn(f"{location} has a key without effect. {error}", UnusedKeyWarning, stacklevel=3)


def summarize_error(error: BaseException) -> str:
    """Return the type of `error` and the first line of its message."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"
