"""Writes reference.md from the public docstrings and the command line's help."""

import inspect
import re
from pathlib import Path

import typer

import negenv
from negenv.cli import app

PAGE = Path(__file__).with_name("reference.md")
_HEADER = """# API and CLI reference

`python docs/generate_reference.py` writes this page from the source.
[Environments](environments.md#options) lists the keywords that `**options` takes.
"""
_PUBLIC_MEMBERS = {
    "BatchedEnv": ("reset", "step", "action_masks", "legal_moves", "observation_names"),
    "PythonNegotiator": ("respond",),
    "TwoPartyBatchedEnv": ("current_role",),
    "Scenario": ("issue_names", "n_outcomes", "reservations", "discounts", "utilities", "pareto", "nash"),
}


def format_signature(name: str, function: object) -> str:
    """Return the call signature with its defaults, and without annotations."""
    parameters = inspect.signature(function).parameters.values()
    unannotated = [
        parameter.replace(annotation=parameter.empty) for parameter in parameters if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(unannotated)}"


def format_docstring(member: object) -> str:
    """Turn Google-style sections into Markdown lists."""
    text = inspect.getdoc(member) or ""
    text = re.sub(r"\n {8,}", " ", text)
    text = re.sub(r"^ {4}(\*{0,2}\w+):", r"- `\1`:", text, flags=re.MULTILINE)
    text = re.sub(r"^(Args|Attributes|Returns|Raises):\n", r"**\1**\n\n", text, flags=re.MULTILINE)
    return re.sub(r"^ {4}", "", text, flags=re.MULTILINE)


def format_api_entry(name: str) -> str:
    member = getattr(negenv, name)
    sections = [f"### {name}"]
    if not (inspect.isclass(member) and issubclass(member, Exception)):
        sections.append(f"`{format_signature(name, member)}`")
    sections.append(format_docstring(member))
    for attribute_name in _PUBLIC_MEMBERS.get(name, ()):
        attribute = getattr(member, attribute_name)
        title = format_signature(attribute_name, attribute) if callable(attribute) else attribute_name
        sections += [f"#### `{title}`", format_docstring(attribute)]
    return "\n\n".join(sections)


def format_cli_entries() -> list[str]:
    group = typer.main.get_command(app)
    entries = []
    for name, command in group.commands.items():
        context = command.context_class(command, info_name=f"negenv {name}", terminal_width=110)
        entries.append(f"### negenv {name}\n\n```text\n{command.get_help(context)}\n```")
    return entries


def generate_page() -> str:
    api_entries = map(format_api_entry, negenv.__all__)
    return "\n\n".join([_HEADER + "\n## Python", *api_entries, "## Commands", *format_cli_entries()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(generate_page(), "utf-8")
