"""`pisigma inspect`: a description of a model, with estimates of its hardware."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from ..console import json_option, show
from ..options import dsp_option, lanes_option

if TYPE_CHECKING:
    from ...model.area import Estimate


@click.command("inspect")
@click.argument("model_file", metavar="MODEL")
@lanes_option
@dsp_option
@click.option("--frozen", is_flag=True, help="Put the frozen core at the top of --json, as --max-luts does.")
@json_option
def command(model_file: str, lanes: int, dsp: bool, frozen: bool, as_json: bool) -> None:
    """Describe MODEL, and estimate the size and speed of both cores on an iCE40, with no synthesis.

    \b
    Example:
      pisigma inspect out/model.json --lanes 4
    """
    from ...hdl.flashable.area import flashable_estimate
    from ...model import Model
    from ...model.area import frozen_estimate
    from ...support.wording import counted, listed

    model = Model.load(model_file)
    shape, network, classes = model.shape, model.network, list(model.target.classes)
    cores = {"flashable": flashable_estimate(shape, lanes, dsp), "frozen": frozen_estimate(network)}
    core = (
        "frozen" if frozen or ("max_luts" in model.history.settings and lanes == 1 and dsp) else "flashable"
    )
    result = {
        "task": "classify" if model.task.classifies else "regress",
        "label": model.target.name,
        "classes": classes,
        "columns": model.encoder.names,
        "inputs": shape.inputs,
        "input_bits": shape.input_bits,
        "links": len(shape.links),
        "orders": list(shape.orders),
        "weights": shape.weights,
        "nonzero_weights": network.nonzero_weights,
        "weight_bits": shape.weight_bits,
        "weight_bytes": shape.weight_bytes,
        "core": core,
        **asdict(cores[core]),
        **{name: asdict(estimate) for name, estimate in cores.items()},
    }
    answer = f"one of {len(classes):,} classes: {listed(classes)}" if model.task.classifies else "a number"
    links = f", and {counted(len(shape.links), 'link')}" if shape.links else ""
    options = f" (--lanes {lanes}{'' if dsp else ' --no-dsp'})"
    summary = [
        ("Predicts", f"{listed([model.target.name])}, {answer}"),
        ("Columns", f"{len(model.encoder.names):,}: {listed(model.encoder.names)}"),
        ("Inputs", f"{shape.inputs:,} of {counted(shape.input_bits, 'bit')}{links}"),
        ("Orders", f"{','.join(map(str, shape.orders))}, for {counted(shape.outputs, 'score')}"),
        (
            "Weights",
            f"{counted(shape.weight_bytes, 'byte')}: {shape.weights:,} of {shape.weight_bits} bits, "
            f"{network.nonzero_weights:,} not zero",
        ),
        ("Flashable", _described(cores["flashable"]) + options),
        ("Frozen", _described(cores["frozen"])),
    ]
    show(result, summary, as_json)


def _described(estimate: "Estimate") -> str:
    from ...support.wording import counted

    return (
        f"about {counted(estimate.luts, 'LUT4')}, {counted(estimate.dsps, 'DSP block')} and "
        f"{counted(estimate.rams, 'block RAM')}; {counted(estimate.cycles_per_row, 'cycle')} a row, "
        f"latency {estimate.latency:,}"
    )
