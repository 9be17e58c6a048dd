# amaranth: UnusedElaboratable=no
"""The flashable core in its form for boards, in Amaranth's own simulator, as a user's design has it."""

import itertools
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from amaranth.sim import Simulator
from running import gated_network, random_dense, random_inputs, random_network, random_sparse

from pisigma.hdl import Capacity, FlashableCore, Packing
from pisigma.model import Arithmetic, InputError, Shape

ROOMY = Capacity(steps=600, classes=5, terms=3, input_bits=16, gates=True)
NARROW = Capacity(steps=600, classes=5, terms=3, weight_bits=6)
NARROW_GATES = replace(NARROW, gates=True)
BARE = Capacity(steps=105, classes=5, terms=1, weight_bits=6)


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


async def flash(ctx, core, network):
    """Gives the words that it wrote, by address."""
    bursts = core.image.bursts(core.layout.program_of(network))
    image = {address: word for first, words in bursts for address, word in enumerate(words, first)}
    ctx.set(core.load.write, 1)
    for address, word in image.items():
        ctx.set(core.load.address, address)
        ctx.set(core.load.data, word)
        await ctx.tick()
    ctx.set(core.load.write, 0)
    ctx.set(core.load.switch, 1)
    await ctx.tick()
    ctx.set(core.load.switch, 0)
    await until_ready(ctx, core)
    assert not ctx.get(core.load.refused)
    return image


async def check_rows(ctx, core, network, rng=None, image=None):
    """Gives the latency and the cycles between rows. With `rng`, stalls and reads `image` back meanwhile."""
    packing, inputs = Packing.for_capacity(core.capacity, network), random_inputs(network, 4)
    inputs[2:] >>= max(network.input_bits - 3, 0)
    beats = [beat for row in packing.pack(inputs) for beat in row]
    expected = [beat for row in packing.expected(network.scores(inputs)) for beat in row]
    # Of a check word, and of the addresses between lanes, a bank keeps only some bits or none.
    first, lanes, stride = core.image.first_step, core.image.lanes, core.image.lane_stride
    readable = [at for at in list(image or ())[:-2] if at < first or at % stride < lanes]
    sent, received, ends, address = [], [], [], None
    for cycle in range(20_000):
        if address is not None:
            assert ctx.get(core.load.read_data) == image[address]
        address = int(rng.choice(readable)) if rng and rng.random() < 0.2 else None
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
    assert received == expected, network
    return ends[0] - sent[packing.inputs - 1], ends[-1] - ends[-2]


def fitting_networks(core, first_seed):
    for seed in itertools.count(first_seed):
        network = random_sparse(seed)
        with suppress(InputError):
            yield network, core.layout.program_of(network)


@pytest.mark.parametrize(
    ("capacity", "lanes", "dsp"),
    [(ROOMY, 1, True), (ROOMY, 3, False), (ROOMY, 1, False), (NARROW, 1, False), (NARROW_GATES, 4, True)],
)
def test_one_core_takes_any_network_that_fits(capacity, lanes, dsp):
    rng = np.random.default_rng(lanes)
    first = random_network(Shape.create(3, 3, [2]))
    core = FlashableCore(first, capacity=capacity, lanes=lanes, dsp=dsp, read_back=True)
    schedule = core.layout.schedule

    async def bench(ctx):
        await check_rows(ctx, core, first)
        for turn, (network, program) in zip(
            range(8), fitting_networks(core, 100 * lanes + dsp), strict=False
        ):
            image = await flash(ctx, core, network)
            if turn % 2:
                await check_rows(ctx, core, network, rng, image)
            else:
                timing = schedule.latency(program), schedule.cycles_per_row(program)
                assert await check_rows(ctx, core, network) == timing

    simulate(core, bench)


@pytest.mark.parametrize("dsp", [True, False])
def test_the_ends_of_each_shift_and_width(dsp):
    core = FlashableCore(None, capacity=ROOMY, dsp=dsp, read_back=True)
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
            arithmetic = Arithmetic(weight_bits=8, feature_bits=input_bits, keeps_sign=classes == 2, **fields)
            network = random_sparse(seed, inputs=2, classes=classes, arithmetic=arithmetic)
            await flash(ctx, core, network)
            await check_rows(ctx, core, network)

    simulate(core, bench)


def test_a_core_with_layers_takes_networks_with_and_without_them():
    core = FlashableCore(None, capacity=replace(ROOMY, layers=True), read_back=True)
    schedule, layout = core.layout.schedule, {"classes": 2, "arithmetic": Arithmetic.standard(6, 2)}
    networks = [
        random_sparse(seed, input_bits=bits, layered=True, **layout) for seed, bits in [(1, 8), (2, 16)]
    ]

    async def bench(ctx):
        for network in *networks, gated_network(4):
            program, image = core.layout.program_of(network), await flash(ctx, core, network)
            timing = schedule.latency(program), schedule.cycles_per_row(program)
            assert await check_rows(ctx, core, network) == timing
            await check_rows(ctx, core, network, np.random.default_rng(0), image)

    simulate(core, bench)


def test_without_a_network_rows_still_get_an_answer():
    core = FlashableCore(None, capacity=BARE, read_back=True)
    (zeros := random_dense(Shape.create(1, 2, [1]))).weights[:] = 0

    async def bench(ctx):
        await check_rows(ctx, core, zeros.sparse())

    simulate(core, bench)


@pytest.mark.parametrize(
    ("network", "advice"),
    [
        (random_network(Shape.create(140, 2, [1])), "fewer columns"),
        (random_network(Shape.create(2, 6, [1])), "6 classes"),
        (random_network(Shape.create(2, 2, [1, 1])), "fewer --orders"),
        (random_network(Shape.create(2, 2, [1], input_bits=9)), "--input-bits 8"),
        (random_network(Shape.create(2, 2, [1], weight_bits=7)), "--weight-bits 6"),
        (random_network(Shape.create(6, 5, [4])), "--max-weights 100"),
        (random_sparse(0, arithmetic=Arithmetic.standard(6, 4), input_bits=8), "4 bits fewer"),
        (gated_network(), r"gates \(room for none"),
        (random_sparse(0, layered=True), r"layers of gates \(room for none"),
    ],
)
def test_a_model_that_does_not_fit_is_told_what_to_change(network, advice):
    with pytest.raises(InputError, match=advice):
        FlashableCore(network, capacity=BARE)
