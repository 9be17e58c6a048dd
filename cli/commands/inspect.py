"""`pisigma inspect`: a description of a model, with estimates of its hardware."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from ..console import json_option, show
from ..core import frozen_options_text, scores_option, stages_option
from ..options import dsp_option, lanes_option

if TYPE_CHECKING:
    from ...model.area import Estimate


@click.command("inspect")
@click.argument("model_file", metavar="MODEL")
@lanes_option
@dsp_option
@click.option(
    "--frozen", is_flag=True, help="Put the frozen core at the top of --json, as a budget for it does."
)
@click.option("--raw-inputs", is_flag=True, help="Include the scaling of integer columns.")
@scores_option
@stages_option
@json_option
def command(
    model_file: str,
    lanes: int,
    dsp: bool,
    raw_inputs: bool,
    frozen: bool,
    scores: bool,
    stages: int | None,
    as_json: bool,
) -> None:
    """Describe MODEL, and estimate the size and speed of both cores on an iCE40, with no synthesis.

    Unless options ask for another, the frozen core is the one that MODEL was trained for.

    \b
    Example:
      pisigma inspect out/model.json --lanes 4
    """
    from ...hdl.flashable.area import flashable_estimate
    from ...hdl.options import CoreOptions
    from ...model import Model
    from ...model.area import frozen_estimate
    from ...model.summary import features_text, network_counts, terms_text, weights_text
    from ...support.wording import counted, listed

    model = Model.load(model_file)
    network, classes = model.network, list(model.target.classes)
    layout = CoreOptions(lanes=lanes, dsp=dsp, raw_inputs=raw_inputs).layout(model)
    asked = CoreOptions(frozen=True, raw_inputs=raw_inputs, scores=scores, stages=stages)
    frozen = frozen or not scores or stages is not None
    if trained := CoreOptions.trained_for(model):
        asked = trained if asked == CoreOptions(frozen=True) else asked
        frozen = frozen or (lanes == 1 and dsp and trained.raw_inputs >= raw_inputs)
    cores = {"flashable": flashable_estimate(layout), "frozen": frozen_estimate(network, asked.form(model))}
    core = "frozen" if frozen else "flashable"
    result = {
        "task": "classify" if model.task.classifies else "regress",
        "label": model.target.name,
        "classes": classes,
        "columns": model.encoder.names,
        "inputs": network.inputs,
        "input_bits": network.input_bits,
        **network_counts(network),
        "terms": [
            [{"order": len(term.units), "shift": term.shift} for term in terms] for terms in network.outputs
        ],
        "steps": layout.program.steps,
        "operands": len(layout.program.operands),
        "capacity": layout.capacity.size._asdict(),
        "core": core,
        **asdict(cores[core]),
        **{name: asdict(estimate) for name, estimate in cores.items()},
    }
    answer = f"one of {len(classes):,} classes: {listed(classes)}" if model.task.classifies else "a number"
    options = f" (--lanes {lanes}{' --no-dsp' * (not dsp)}{' --raw-inputs' * raw_inputs})"
    summary = [
        ("Predicts", f"{listed([model.target.name])}, {answer}"),
        ("Columns", f"{len(model.encoder.names):,}: {listed(model.encoder.names)}"),
        ("Inputs", f"{network.inputs:,} of {counted(network.input_bits, 'bit')}"),
        ("Features", features_text(network)),
        ("Terms", terms_text(network)),
        ("Weights", weights_text(network)),
        ("Flashable", _described(cores["flashable"]) + options),
        ("Capacity", layout.capacity_text),
        ("Frozen", f"{_described(cores['frozen'])} ({frozen_options_text(asked)})"),
    ]
    show(result, summary, as_json)


def _described(estimate: "Estimate") -> str:
    from ...support.wording import counted

    cells = "" if estimate.cells is None else f"{counted(estimate.cells, 'logic cell')}, "
    return (
        f"about {cells}{counted(estimate.luts, 'LUT4')}, {counted(estimate.dsps, 'DSP block')} and "
        f"{counted(estimate.rams, 'block RAM')}; {counted(estimate.cycles_per_row, 'cycle')} a row, "
        f"latency {estimate.latency:,}"
    )
