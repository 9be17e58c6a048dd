# amaranth: UnusedElaboratable=no
"""The flashable core with its shape in registers, in Amaranth's own simulator, as a user's design has it."""

import itertools

import msgspec
import numpy as np
import pytest
from amaranth.sim import Simulator
from hardware import random_shape
from running import random_inputs, random_network

from pisigma.hdl import Capacity, FlashableCore
from pisigma.hdl.flashable.schedule import Schedule
from pisigma.model import InputError, Link, Shape

ROOMY = Capacity(inputs=6, weights=400, classes=5, order=3, terms=3, links=3, input_bits=16)
BARE = Capacity(inputs=6, weights=105, classes=5, order=3, terms=1, links=0, weight_bits=6)


def simulate(core, bench):
    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


async def until_ready(ctx, core):
    for _ in range(2000):
        if not ctx.get(core.load.busy):
            return
        await ctx.tick()
    raise AssertionError("the core stays busy")


async def flash(ctx, core, image):
    await until_ready(ctx, core)
    ctx.set(core.load.write, 1)
    for address, byte in enumerate(image):
        ctx.set(core.load.address, address)
        ctx.set(core.load.data, byte)
        await ctx.tick()
    ctx.set(core.load.write, 0)
    ctx.set(core.load.switch, 1)
    await ctx.tick()
    ctx.set(core.load.switch, 0)
    await until_ready(ctx, core)


async def check_rows(ctx, core, network, rng=None, image=b""):
    """Gives the latency and the cycles between rows. With `rng`, stalls and reads `image` back meanwhile."""
    packing, inputs = core.capacity.packing(network.shape), random_inputs(network.shape, 4)
    inputs[2:] >>= max(network.shape.input_bits - 3, 0)
    beats = [beat for row in packing.pack(inputs) for beat in row]
    expected = [beat for row in packing.expected(network.scores(inputs)) for beat in row]
    sent, received, ends, address = [], [], [], None
    for cycle in range(20_000):
        if address is not None:
            assert ctx.get(core.load.read_data) == image[address]
        address = int(rng.integers(len(image))) if rng and rng.random() < 0.2 else None
        ctx.set(core.load.read, address is not None)
        ctx.set(core.load.read_bank, ctx.get(core.load.bank))
        ctx.set(core.load.address, address or 0)
        offers, takes = len(sent) < len(beats), not rng or rng.random() < 0.3
        ctx.set(core.s_axis.tvalid, offers)
        ctx.set(core.s_axis.tdata, beats[len(sent) % len(beats)])
        ctx.set(core.m_axis.tready, takes)
        if offers and ctx.get(core.s_axis.tready):
            sent.append(cycle)
            assert ctx.get(core.ends_row) == (len(sent) % packing.inputs == 0)
        if takes and ctx.get(core.m_axis.tvalid):
            received.append(ctx.get(core.m_axis.tdata))
            ends += [cycle] * ctx.get(core.m_axis.tlast)
        await ctx.tick()
        if len(ends) == len(inputs):
            break
    ctx.set(core.load.read, 0)
    assert received == expected, network.shape
    return ends[0] - sent[packing.inputs - 1], ends[-1] - ends[-2]


@pytest.mark.parametrize(
    ("capacity", "lanes", "dsp"),
    [(ROOMY, 1, True), (ROOMY, 3, False), (ROOMY, 1, False), (BARE, 1, False), (BARE, 4, True)],
)
def test_one_core_takes_any_shape_that_fits(capacity, lanes, dsp):
    rng = np.random.default_rng(lanes)
    first = random_network(Shape.create(6, 5, [3]))
    core = FlashableCore(first, capacity=capacity, lanes=lanes, dsp=dsp)

    async def bench(ctx):
        await check_rows(ctx, core, first)
        for seed in range(8):
            shape = random_shape(rng, capacity)
            network = random_network(shape, seed)
            image, schedule = capacity.image(network, lanes), Schedule.of(shape, lanes, dsp, capacity)
            assert len(image) <= capacity.image_bytes(lanes)
            await flash(ctx, core, image)
            if seed % 2:
                await check_rows(ctx, core, network, rng, image)
            else:
                assert await check_rows(ctx, core, network) == (schedule.latency, schedule.cycles_per_row)

    simulate(core, bench)


@pytest.mark.parametrize("dsp", [True, False])
def test_the_ends_of_each_shift_and_width(dsp):
    core = FlashableCore(None, capacity=ROOMY, dsp=dsp)
    formats = [
        (15, 2, 15, 2),
        (0, 16, 0, 16),
        (0, 2, 0, 16),
        (15, 16, 15, 16),
        (9, 7, 13, 9),
        (0, 16, 15, 16),
    ]

    async def bench(ctx):
        for seed, (numbers, classes, input_bits) in enumerate(itertools.product(formats, (2, 0), (6, 16))):
            fields = dict(
                zip(("unit_shift", "unit_bits", "product_shift", "product_bits"), numbers, strict=True)
            )
            shape = Shape(
                inputs=2, classes=classes, orders=(2,), weight_bits=8, input_bits=input_bits, **fields
            )
            network = random_network(shape, seed)
            await flash(ctx, core, ROOMY.image(network))
            await check_rows(ctx, core, network)

    simulate(core, bench)


def test_without_a_network_rows_still_get_an_answer():
    core = FlashableCore(None, capacity=BARE)
    blank = random_network(Shape.create(1, 2, [1]))
    blank.weights[:] = 0

    async def bench(ctx):
        await check_rows(ctx, core, blank)

    simulate(core, bench)


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"inputs": 7}, "--drop"),
        ({"classes": 6}, "6 classes"),
        ({"orders": (4,)}, "lower --orders"),
        ({"orders": (1, 1)}, "fewer --orders"),
        ({"links": (Link(0, 0),)}, "1 links"),
        ({"input_bits": 9}, "--input-bits 8"),
        ({"weight_bits": 7}, "--weight-bits 6"),
        ({"inputs": 6, "classes": 5, "orders": (2, 2)}, "--max-weights 105"),
    ],
)
def test_a_model_that_does_not_fit_is_told_what_to_change(change, advice):
    shape = msgspec.structs.replace(Shape.create(2, 2, [1]), **change)
    with pytest.raises(InputError, match=advice):
        FlashableCore(random_network(shape), capacity=BARE)
