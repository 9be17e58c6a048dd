"""The report's page. The template escapes every value, so a user's name is only ever text."""

import re
import shlex
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib.figure import Figure

from ...hdl.options import CoreOptions
from ...model import Model
from ...model.summary import feature_counts, features_text, terms_text
from ...sim.verify import Verdict
from ...support.plots import as_svg, styled
from ...support.templates import templates_beside
from ...support.wording import counted
from ...trainer.data.dataset import Dataset
from ..scoring import surprise_lines
from .diagram import diagram, output_rows
from .pictures import boundary, gate_rows, weight_map
from .quality import assess
from .resources import cores
from .text import short, visible
from .training import (
    accuracy_against_area,
    as_options,
    chosen_attempt,
    learning_curves,
    listed_attempts,
    orders_text,
    remembered_command,
)


def report_html(
    model: Model,
    *,
    title: str,
    training: Dataset | None = None,
    test: Dataset | None = None,
    scored_on: str = "test rows",
    core: CoreOptions | None = None,
    verdict: Verdict | None = None,
    bitstream: Sequence[tuple[str, str]] = (),
    command: Sequence[str] | None = None,
) -> str:
    """The page. Whatever is not given is left out, and the page says so.

    `title` is the path of the table or model, and its last part heads the page.
    `scored_on` says what the `test` rows are. If they are the `training` rows themselves, or there are
    none of those, the baselines are cross-validated. `core` is the one that was written, and `bitstream`
    is a build's summary.
    """
    with styled():
        quality = None if test is None else assess(model, None if training is test else training, test)
        options = cores(model, core, verdict)
        frozen_luts = next(option.estimate.luts for option in options if option.frozen)
        weights, all_weights_shown = weight_map(model)
        words = command or remembered_command(model)
        return _template().render(
            title=Path(title).name,
            version=version("pisigma"),
            model=model,
            network=model.network,
            features=features_text(model.network),
            terms=terms_text(model.network),
            outputs=output_rows(model),
            gates=gate_rows(model),
            gate_count=feature_counts(model.network).get("gate", 0),
            history=model.history,
            quality=quality,
            scored_on=scored_on,
            flattered=test is not None and training is test,
            surprises=[] if test is None else surprise_lines(model, test),
            curves=learning_curves(model.history),
            tried=listed_attempts(model.history),
            chosen=chosen_attempt(model.history),
            area=accuracy_against_area(model, quality.results if quality else [], frozen_luts),
            diagram=diagram(model),
            weights=weights,
            all_weights_shown=all_weights_shown,
            boundary=boundary(model, test),
            cores=options,
            written=core,
            verdict=verdict,
            bitstream=bitstream,
            command=words and shlex.join(words),
            shortcut=shlex.join(as_options(model.history.chosen)),
            whole_command=bool(command),
        )


def _template() -> jinja2.Template:
    environment = templates_beside(__file__).overlay(finalize=_shown, keep_trailing_newline=False)
    environment.filters |= {"counted": counted, "orders": orders_text, "short": short, "svg": _inline}
    return environment.get_template("report.html")


def _shown(value: Any) -> Any:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _inline(figure: Figure, description: str) -> Markup:
    """The figure as an element of the page: no namespaces, and no group ids, which would repeat."""
    svg = as_svg(figure)
    start = re.search(r'<svg [^>]*(viewBox="[^"]*")[^>]*>', svg)
    assert start
    body = re.sub(r'<g id="[^"]*"', "<g", svg[start.end() :])
    return Markup('<svg role="img" aria-label="{}" {}>{}').format(description, Markup(start[1]), Markup(body))
