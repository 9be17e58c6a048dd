"""`pisigma inspect`"""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from ..console import json_option, show

if TYPE_CHECKING:
    from ...model.area import Estimate


@click.command("inspect")
@click.argument("model_file", metavar="MODEL")
@click.option("--lanes", type=int, default=1, help="Estimate the flashable core with this many lanes.")
@click.option("--no-dsp", is_flag=True, help="Estimate the flashable core for a part without DSP blocks.")
@click.option("--frozen", is_flag=True, help="Put the frozen core at the top of --json, as --max-luts does.")
@json_option
def command(model_file: str, lanes: int, no_dsp: bool, frozen: bool, as_json: bool) -> None:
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
    cores = {"flashable": flashable_estimate(shape, lanes, not no_dsp), "frozen": frozen_estimate(network)}
    core = (
        "frozen"
        if frozen or ("max_luts" in model.history.settings and lanes == 1 and not no_dsp)
        else "flashable"
    )
    result = {
        "task": "classify" if classes else "regress",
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
    answer = f"one of {len(classes):,} classes: {listed(classes)}" if classes else "a number"
    links = f", and {counted(len(shape.links), 'link')}" if shape.links else ""
    options = f" (--lanes {lanes}{' --no-dsp' if no_dsp else ''})"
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
