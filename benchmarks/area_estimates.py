"""How near `inspect`'s estimates are to Yosys and nextpnr, on random networks and on model files.

python benchmarks/area_estimates.py [--count N] [--seed N] [--core frozen|flashable] [--fit] [MODEL ...]
"""

import numpy as np
from harness import (
    TOY,
    command_line,
    print_heading,
    print_row,
    sized,
)
from msgspec.structs import replace
from scipy.optimize import nnls

from pisigma.hdl.flashable.area import Parts, flashable_estimate, parts_of
from pisigma.hdl.flashable.core import FlashableCore
from pisigma.hdl.frozen import FrozenCore
from pisigma.hdl.lib.synthesis import packed_cells, synthesise
from pisigma.hdl.lib.verilog import to_verilog
from pisigma.hdl.options import CoreOptions
from pisigma.model import DenseNetwork, Encoder, Link, Model, Number, Shape, Target
from pisigma.model.area import frozen_estimate, most_cells
from pisigma.model.circuit import FrozenForm
from pisigma.model.raw import RawPort
from pisigma.model.summary import features_text, terms_text

ORDERS = (1,), (2,), (2,), (3,), (1, 2), (1, 2, 3), (2, 2, 2, 2), (1, 1, 2, 2, 3, 4)
# Two banks of more would fit no iCE40's RAM.
_MOST_WEIGHTS = sized(10_000, 10)


def random_network(rng, frozen):
    """Those for the frozen core are smaller, and often sparse and narrow, as `--max-luts` makes them."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    inputs = pick(3, 6, 12, 30) if frozen else pick(4, 9, 16, 30, 64, 150)
    bits = pick(2, 2, 3, 4, 4, 8) if frozen else pick(8, 8, 8, 8, 4, 2, 12)
    limit, classes = 1 << bits - 1, pick(0, 2, 2, 3, 5) if frozen else pick(0, 2, 2, 3, 7, 10, 26)
    links = [
        Link(int(rng.integers(inputs)), int(rng.integers(-limit, limit))) for _ in range(pick(0, 0, 0, 6, 20))
    ]
    orders, weight_bits = pick(*ORDERS[: 6 if frozen else None]), pick(6, 6, 6, 6, 3, 8)
    shape = Shape.create(inputs, classes, orders, weight_bits=weight_bits, input_bits=bits, links=links)
    if shape.weights > _MOST_WEIGHTS:
        return random_network(rng, frozen)
    weights = rng.integers(shape.weight_range.start, shape.weight_range.stop, shape.weight_dims)
    if bits <= 4 and rng.random() < 0.8:
        shape = replace(
            shape, unit_bits=pick(2, 3, 4, 5), unit_shift=pick(0, 1, 2), product_shift=pick(0, 1, 2)
        )
        weights = rng.choice([-4, -2, -1, 1, 2, 3], shape.weight_dims)
    if frozen:
        weights *= rng.random(shape.weight_dims) < pick(3, 5, 8) / shape.fan_in
    return DenseNetwork(shape, weights).sparse()


def with_raw_columns(network, rng):
    """A model whose columns are readings of an ADC."""
    top = (1 << int(rng.choice([8, 10, 12, 16]))) - 1
    scale = 2**network.input_bits / (top + 1)
    columns = tuple(Number(f"x{at}", top // 2, scale, top // 2, (0, top)) for at in range(network.inputs))
    encoder = Encoder(network.input_bits, columns, (0, top) if rng.random() < 0.6 else None)
    return Model(encoder, network, Target("y", tuple(map(str, range(network.classes)))))


def compare(network, core, estimate, options="", dsp=False):
    found = synthesise(to_verilog(core), dsp=dsp)
    error = 100 * (estimate.luts / found.luts - 1)
    name = f"{features_text(network)} of {network.input_bits} bits; {terms_text(network)} {options}"
    others = f"{estimate.dsps} / {found.dsps}", f"{estimate.rams} / {found.rams}"
    print_row(name, network.nonzero_weights, estimate.luts, found.luts, error, *others)
    return abs(error), found.luts, (estimate.dsps, estimate.rams) == (found.dsps, found.rams)


def summarise(core, results):
    errors, _, exact = zip(*results, strict=True)
    print(
        f"\n{core}: {len(errors)} cores, LUT4 error {np.median(errors):.1f}% at the median and "
        f"{max(errors):.1f}% at worst; DSPs and RAMs exact in {sum(exact)}\n"
    )


def random_form(network, rng):
    raw = None
    if not network.flags and rng.random() < 0.5:
        encoder = with_raw_columns(network, rng).encoder
        # Gains other than powers of two need adders or comparators.
        columns = tuple(
            replace(own, scale=own.scale * float(rng.choice([1, 1.25, 1.375]))) for own in encoder.columns
        )
        raw = RawPort(replace(encoder, columns=columns))
    stages = [None, None, None, 0, 2][rng.integers(5)]
    return FrozenForm(raw, not network.classes or rng.random() < 0.4, stages, saves_luts=rng.random() < 0.2)


def compare_frozen(cores):
    print_heading("Network", "Stages", "LUT4s, estimate", "LUT4s", "Cells, estimate", "Bound", "Cells")
    results = []
    for network, form in cores:
        found, estimate = synthesise(to_verilog(FrozenCore(network, form))), frozen_estimate(network, form)
        cells, bound = packed_cells(found), most_cells(network, form)
        options = f"{' --raw-inputs' * bool(form.raw)}{' --no-scores' * (not form.scores)}"
        name = f"{features_text(network)} of {network.input_bits} bits; {terms_text(network)}{options}"
        print_row(name, estimate.latency, estimate.luts, found.luts, estimate.cells, bound, cells)
        results.append(
            (estimate.luts / found.luts if found.luts else 1, estimate.cells / cells, bound / cells)
        )
    luts, cells, bounds = 100 * (np.transpose(results) - 1)
    print(
        f"\nFrozen: {len(results)} cores, at worst {max(abs(luts)):.1f}% off in LUT4s and "
        f"{max(abs(cells)):.1f}% in cells; "
        f"the bound is {min(bounds):.1f}% to {max(bounds):.1f}% above the cells\n"
    )


def main():
    parser = command_line(__doc__, data=False)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--count", type=int, default=sized(20, 1), help="random networks for each core")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--core", choices=["frozen", "flashable"])
    parser.add_argument(
        "--fit", action="store_true", default=TOY, help="print new coefficients for hdl/flashable/area.py"
    )
    given = parser.parse_args()
    rng, loaded = np.random.default_rng(given.seed), [Model.load(path) for path in given.models]
    heading = "Network", "Non-zero weights", "Estimate", "LUT4s", "Error, %", "DSPs", "RAMs"
    if given.core != "flashable":
        cores = [(own.network, (CoreOptions.trained_for(own) or CoreOptions()).form(own)) for own in loaded]
        networks = [random_network(rng, frozen=True) for _ in range(given.count)]
        compare_frozen(cores + [(network, random_form(network, rng)) for network in networks])
    if given.core != "frozen":
        print_heading(*heading)
        results, parts = [], []
        networks = [model.network for model in loaded]
        for network in networks + [random_network(rng, frozen=False) for _ in range(given.count)]:
            lanes, dsp = int(rng.choice([1, 1, 1, 2, 4, 8])), bool(rng.random() < 0.65)
            raw = not network.flags and rng.random() < 0.3
            model = with_raw_columns(network, rng) if raw else network
            core = FlashableCore(model, lanes=lanes, dsp=dsp, raw_inputs=raw)
            options = f"--lanes {lanes}{' --no-dsp' * (not dsp)}{' --raw-inputs' * raw}"
            results.append(compare(network, core, flashable_estimate(core.layout), options, dsp))
            parts.append(np.divide(parts_of(core.layout), results[-1][1]))
        summarise("Flashable", results)
        if given.fit:
            print(Parts(*nnls(np.array(parts), np.ones(len(parts)))[0].round(2).tolist()))


if __name__ == "__main__":
    main()
