"""The `KEY=VALUE` strings of `--set`, with dotted keys and YAML values."""

from typing import Any

from negenv.errors import NegenvError, add_error_context
from negenv.utils.io import parse_yaml


def apply_override(document: dict[str, Any], override: str, example: str) -> tuple[str, Any]:
    """Modify `document` in place, and return the dotted key and the value. An error quotes `example`."""
    with add_error_context(f"--set {override}"):
        dotted_key, separator, text = override.partition("=")
        if not separator:
            raise NegenvError(f"expected KEY=VALUE, such as {example}")
        dotted_key, value = dotted_key.strip(), parse_yaml(text)
        *section_names, key = dotted_key.split(".")
        section = document
        for name in section_names:
            if section.get(name) is None:
                section[name] = {}
            section = section[name]
            if not isinstance(section, dict):
                raise NegenvError(f"{name} is a single value and not a section, so it has no keys")
        section[key] = value
    return dotted_key, value
