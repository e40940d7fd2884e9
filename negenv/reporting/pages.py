"""Renders the templates that extend page.html, which forbids scripts and external resources."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2


def render_page(template_path: Path, finalize: Callable[[Any], Any] | None = None, **context: Any) -> str:
    """Return the page. Each value passes through `finalize`, if given, and is then escaped."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template_path.parent, Path(__file__).parent]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=finalize,
    )
    return environment.get_template(template_path.name).render(context)
