"""A core inside your own Amaranth design: an alarm that lights for one class of flower.

Run it with `python examples/amaranth_design.py`.
"""

import numpy as np
from amaranth import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator
from sklearn.datasets import load_iris

from pisigma.hdl import FlashableCore
from pisigma.trainer import PiSigmaClassifier


class Alarm(wiring.Component):
    """Takes sensor readings, one after another, and says after each row whether it was of class `wanted`."""

    readings: In(stream.Signature(8))
    decided: Out(1)
    alarm: Out(1)

    def __init__(self, model, wanted):
        self.core = FlashableCore(model, lanes=2, raw_inputs=True)
        self.wanted = model.target.classes.index(wanted)
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        m.submodules.core = core = self.core
        m.d.comb += [
            core.s_axis.tdata.eq(self.readings.payload),
            core.s_axis.tvalid.eq(self.readings.valid),
            self.readings.ready.eq(core.s_axis.tready),
            core.m_axis.tready.eq(1),
        ]
        # An answer's last beat has the row's class, above its score.
        last_beat = core.m_axis.tvalid & core.m_axis.tlast
        m.d.sync += self.decided.eq(last_beat)
        with m.If(last_beat):
            m.d.sync += self.alarm.eq(core.m_axis.tdata[core.packing.score_field :] == self.wanted)
        return m


def main():
    iris = load_iris()
    millimetres, species = np.rint(iris.data * 10).astype(int), iris.target_names[iris.target]
    classifier = PiSigmaClassifier(orders=(2,), random_state=0).fit(millimetres, species)
    design, rows, alarms = Alarm(classifier.model_, "virginica"), millimetres[::5], []

    async def sensor(ctx):
        ctx.set(design.readings.valid, 1)
        for reading in rows.ravel().tolist():
            ctx.set(design.readings.payload, reading)
            await ctx.tick().until(design.readings.ready)
        ctx.set(design.readings.valid, 0)

    async def watcher(ctx):
        for _ in rows:
            alarms.extend(await ctx.tick().sample(design.alarm).until(design.decided))

    simulator = Simulator(design)
    simulator.add_clock(1e-6)
    simulator.add_testbench(sensor)
    simulator.add_testbench(watcher)
    simulator.run()
    assert alarms == list(classifier.predict(rows) == "virginica")
    print(f"The alarm lit for {sum(alarms)} of {len(rows)} rows, as the model says.")


if __name__ == "__main__":
    main()
