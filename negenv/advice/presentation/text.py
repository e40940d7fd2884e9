"""The text that `negenv advise` prints."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len

from negenv.advice.presentation.sections import (
    Section,
    build_notes_section,
    build_ranking_section,
    format_headline,
    list_sections,
)
from negenv.text import escape_control_characters

if TYPE_CHECKING:
    from negenv.advice.advice import Advice


def format_advice(advice: "Advice") -> str:
    """Return `advice` as blocks of text, with control characters escaped."""
    blocks = [_format_section(build_ranking_section(advice))]
    for part in [advice, *advice.others]:
        blocks.append(escape_control_characters(format_headline(part)))
        blocks += map(_format_section, list_sections(part))
    blocks.append(_format_section(build_notes_section(advice)))
    return "\n\n".join(filter(None, blocks))


def _format_section(section: Section | None) -> str:
    if section is None:
        return ""
    lines = [*section.paragraphs, *_align_table(section.table), *section.footnotes]
    return "\n".join([section.heading, *(f"  {escape_control_characters(line)}" for line in lines)])


def _align_table(table: Sequence[Sequence[str]]) -> list[str]:
    rows = [list(map(escape_control_characters, row)) for row in table]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in rows
    ]
