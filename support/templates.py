"""Generated text, from the Jinja templates that lie beside the module which fills them."""

import functools
from pathlib import Path

import jinja2


@functools.cache
def templates_beside(module_file: str) -> jinja2.Environment:
    """The templates in the folder `templates`. Values are escaped in those whose names end in `.html`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(module_file).with_name("templates")),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"f": format, "paragraph": _paragraph}
    return environment


def _paragraph(text: str) -> str:
    """The text as one line, so that a template can wrap and indent what its output must not."""
    return " ".join(line.strip() for line in text.strip().split("\n")) + "\n"
