"""The advice as one self-contained HTML page."""

from pathlib import Path
from typing import TYPE_CHECKING

from negenv.advice.presentation.plot import plot_advice
from negenv.advice.presentation.sections import (
    build_notes_section,
    build_ranking_section,
    format_headline,
    list_sections,
)
from negenv.reporting.images import encode_data_url
from negenv.reporting.pages import render_page
from negenv.text import escape_control_characters

if TYPE_CHECKING:
    from negenv.advice.advice import Advice

_TEMPLATE_PATH = Path(__file__).with_name("advice.html")


def render_advice(advice: "Advice") -> str:
    parts = [
        (format_headline(part), list_sections(part), encode_data_url(plot_advice(part)))
        for part in [advice, *advice.others]
    ]
    return render_page(
        _TEMPLATE_PATH,
        finalize=lambda value: escape_control_characters(value) if type(value) is str else value,
        ranking=build_ranking_section(advice),
        parts=parts,
        notes=build_notes_section(advice),
    )
