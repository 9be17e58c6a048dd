"""Differential evolution as a state machine. trainer/learning/kernel.py is the same in software."""

from typing import Any

from amaranth import Cat, Elaboratable, Module, Mux, ResetInserter, Signal, Value, signed
from amaranth.lib.memory import Memory

from ...model.learning import DRAW_BITS, LOSS_BITS, MEMBERS, STATUS, next_draw
from ..lib.arithmetic import NO_COLLISIONS, counter, exceeds, register, wire
from .fitness import Fitness
from .genes import Walk, crosses, moved_by, mutation_step, random_weight
from .ram import SinglePortRam

# The place of the serving weights' loss, after the members'.
_SERVING = MEMBERS


class Engine(Elaboratable):
    """Builds each trial in the core's spare bank, so that serving it takes only a switch of banks.

    It runs while `on`. It may use `load` in cycles that are `granted`. `port` is the core's `learn` port.
    """

    def __init__(self, fitness: Fitness, port: Any, controls: Any) -> None:
        self.fitness, self.ring, self.core = fitness, fitness.ring, fitness.core
        self.port, self.controls = port, controls
        self.on = Signal()
        self.granted = Signal()
        self.load = self.core.load.signature.create(path=("engine",))

        self.member = counter(MEMBERS - 1, "member")
        self.draw = register(DRAW_BITS, "draw")
        self.draws = Signal()
        self.weight = register(len(self.load.data), "weight")
        self.filling = Signal(init=1)
        self.refreshing = Signal()
        self.tries_serving = Signal()
        # These outlast a stop, to be read afterwards.
        self.best, self.best_loss, self.trials, self.cycles = (
            register(STATUS[name][0], name) for name in ("best", "best_loss", "trials", "cycles")
        )

    def elaborate(self, platform: Any) -> Any:
        m, port, core = Module(), self.port, self.core
        self.walk = Walk(m, core.path)
        m.submodules.population_ram = self.population = SinglePortRam(
            len(port.member_data), MEMBERS * core.addresses
        )
        self.source = Signal.like(self.member)
        fetched = self.population.read_data.as_signed()
        self.step = register(signed(max(len(fetched), 3)), "step")
        self.moved = wire(
            m, "clipped", moved_by(m, fetched, self.step, self.controls.largest_weight), len(fetched)
        )
        self.at_random = wire(m, "at_random", self.filling & self.controls.random_start)
        drawn = random_weight(self.draw, self.controls.largest_weight)
        m.d.comb += [
            self.population.write_data.eq(Mux(self.at_random, drawn, core.load.read_data)),
            self.load.read_bank.eq(core.load.bank ^ ~self.filling),
            self.source.eq(self.member),
            self.population.address.eq(Cat(self.source, self.walk.address)),
            self.population.read.eq(1),
            self.load.address.eq(self.walk.address),
            self.load.data.eq(self.weight),
            core.on_spare.eq(~self.tries_serving),
            port.member_read_data.eq(self.population.read_data),
            port.working.eq(self.on),
            *(
                getattr(port, name).eq(getattr(self, name))
                for name in ("best", "best_loss", "trials", "cycles")
            ),
        ]
        with m.If(self.draws):
            m.d.sync += self.draw.eq(next_draw(self.draw))
        with m.If(port.working):
            m.d.sync += self.cycles.eq(self.cycles + 1)
        self._hold_losses(m)

        losses_hold = Signal()
        with m.FSM() as machine:
            with m.State("START"), m.If(self.on):
                m.next = "TAKE"
            self._decide(m, losses_hold)
            self._build_trial(m)
            self._select(m)
            self._keep_bank(m)

        with m.If(machine.ongoing("START")):
            m.d.sync += self.draw.eq(self.controls.seed | 1)
        with m.If(wire(m, "starts", machine.ongoing("START") & self.on)):
            m.d.sync += [self.trials.eq(0), self.cycles.eq(0)]
        with m.If(~self.on):
            m.d.comb += self.ring.adopt.eq(1)
        with m.If(~self.on | machine.ongoing("DECIDE")):
            m.d.comb += [
                self.population.address.eq(Cat(port.member, port.member_address)),
                self.population.write.eq(port.member_write),
                self.population.write_data.eq(port.member_data),
            ]
            with m.If(port.member_write):
                m.d.sync += losses_hold.eq(0)
        return ResetInserter(~self.on)(m)

    def _hold_losses(self, m: Module) -> None:
        """Once `settled`, `beaten` says that the loss just added up is no better than that of `rival`."""
        m.submodules.losses = losses = Memory(
            shape=LOSS_BITS, depth=MEMBERS + 1, init=[], attrs=NO_COLLISIONS
        )
        read, self.store = losses.read_port(), losses.write_port()
        self.rival = counter(_SERVING, "rival")
        self.settling = Signal(2)
        not_limit = register(LOSS_BITS + 1, "not_limit")
        # A tie is enough among the members, but not against the serving weights.
        tie_wins = ~self.rival[-1]
        m.d.sync += not_limit.eq(~(Cat(1, read.data) + Cat(tie_wins, ~self.controls.toll, 1).as_signed())[1:])
        m.d.sync += self.settling.eq(self.settling >> 1)
        m.d.comb += [read.addr.eq(self.rival), self.store.data.eq(self.fitness.loss)]
        self.beaten = wire(m, "beaten", ~not_limit[-1] | (self.fitness.loss + not_limit[:-1])[-1])
        self.settled = ~self.settling[0]

    def _compare_with(self, m: Module, rival: Value | int) -> None:
        m.d.sync += [self.rival.eq(rival), self.settling.eq(-1)]

    def _store_loss(self, m: Module, place: Value | int) -> None:
        m.d.comb += [self.store.addr.eq(place), self.store.en.eq(1)]

    def _decide(self, m: Module, losses_hold: Signal) -> None:
        """New rows are taken up between generations, so that refreshing at most doubles the work."""
        ring, controls = self.ring, self.controls
        out_of_trials = exceeds(self.trials, controls.budget, or_equal=True)
        spent = out_of_trials | ~exceeds(self.best_loss, controls.target)
        with m.State("DECIDE"):
            m.d.comb += ring.adopt.eq((self.member == 0) | spent | controls.pause | ~losses_hold)
            with m.If(ring.adopt & ring.changed):
                m.d.sync += losses_hold.eq(0)
            with m.Elif(controls.pause | ~ring.full | losses_hold & spent):
                m.d.comb += self.port.working.eq(0)
            with m.Elif(losses_hold):
                m.next = "PICK"
            with m.Else():
                m.d.sync += [
                    losses_hold.eq(1),
                    self.refreshing.eq(1),
                    self.tries_serving.eq(1),
                    self.member.eq(0),
                ]
                m.next = "CLEAR"

    def _build_trial(self, m: Module) -> None:
        """Copy a member into the spare bank. Unless this is a refresh, mutate at least one weight of it."""
        controls, member, walk, draw = self.controls, self.member, self.walk, self.draw
        fetched, bits = self.population.read_data.as_signed(), len(member)
        first, second = register(bits, "first_offset"), register(bits, "second_offset")
        base = Mux(controls.random_base, member ^ first ^ second, self.best)
        minuend, step = register(fetched.shape(), "minuend"), self.step
        crossed = Signal()

        # Distinct offsets that are not zero make the parent and the three others all differ.
        with m.State("PICK"):
            offsets = draw[:bits], draw[bits : 2 * bits]
            m.d.comb += self.draws.eq(1)
            m.d.sync += [first.eq(offsets[0]), second.eq(offsets[1]), crossed.eq(0)]
            with m.If(offsets[0].any() & offsets[1].any() & (offsets[0] != offsets[1])):
                m.next = "ASK"
        with m.State("ASK"):
            with m.If(controls.copy_base & ~self.refreshing):
                m.d.comb += self.source.eq(base)
            m.d.sync += [self.rival.eq(member), step.eq(0)]
            m.next = "COPY"
        with m.State("COPY"):
            m.d.comb += self.source.eq(member ^ first)
            m.d.sync += self.weight.eq(self.moved)
            m.next = "WRITE"
            with m.If(crosses(draw, walk.at_bias, controls.crossover) & ~self.refreshing):
                m.next = "FIRST"
        with m.State("FIRST"):
            m.d.comb += self.source.eq(member ^ second)
            m.d.sync += minuend.eq(fetched)
            m.next = "SECOND"
        with m.State("SECOND"):
            m.d.comb += self.source.eq(base)
            m.d.sync += step.eq(mutation_step(m, minuend, fetched, draw))
            m.next = "MUTATE"
        with m.State("MUTATE"):
            m.d.sync += [self.weight.eq(self.moved), crossed.eq(1)]
            m.next = "WRITE"
        with m.State("WRITE"), m.If(self.granted):
            m.d.comb += [self.load.write.eq(1), walk.step.eq(1), self.draws.eq(~self.refreshing)]
            m.next = "ASK"
            with m.If(walk.at_last & (crossed | self.refreshing)):
                m.next = "CLEAR"

    def _select(self, m: Module) -> None:
        """Score a bank, and compare its loss with the parent's, the best member's and the serving one."""
        fitness, member = self.fitness, self.member
        with m.State("CLEAR"), m.If(fitness.idle & self.granted):
            m.d.comb += fitness.clear.eq(1)
            m.next = "SCORE"
        with m.State("SCORE"):
            m.d.comb += fitness.scoring.eq(1)
            with m.If(fitness.all_rows | self.beaten & ~self.refreshing):
                m.next = "JUDGE"
        with m.State("JUDGE"), m.If(fitness.idle):
            self._compare_with(m, self.best)
            with m.If(self.tries_serving):
                self._store_loss(m, _SERVING)
                m.d.sync += self.tries_serving.eq(0)
                m.next = "ASK"
            with m.Elif(self.refreshing):
                m.next = "RANK"
            with m.Elif(self.beaten):
                m.next = "NEXT"
            with m.Else():
                m.next = "TAKE"
        with m.State("RANK"), m.If(self.settled):
            with m.If(~self.beaten | self.refreshing & (member == 0)):
                m.d.sync += [self.best.eq(member), self.best_loss.eq(fitness.loss)]
            self._store_loss(m, member)
            self._compare_with(m, _SERVING)
            m.next = "PROMOTE"
        # With no row to serve in the core, the switch does not have to wait for one.
        with m.State("PROMOTE"), m.If(self.settled):
            with m.If(self.beaten):
                m.next = "NEXT"
            with m.Elif(self.granted & ~self.core.serving):
                m.d.comb += self.load.switch.eq(1)
                self._store_loss(m, _SERVING)
                m.next = "NEXT"
        with m.State("NEXT"), m.If(self.granted):
            m.d.sync += member.eq(member + 1)
            m.next = "DECIDE"
            with m.If(~self.refreshing):
                m.d.sync += self.trials.eq(self.trials + 1)
            with m.Elif(member.all()):
                m.d.sync += self.refreshing.eq(0)
            with m.Else():
                m.next = "ASK"

    def _keep_bank(self, m: Module) -> None:
        """Copy a winning trial into its parent's place, or at the start fill every member."""
        walk, at_random = self.walk, self.at_random
        # A read takes a cycle from the datapath, so it waits while a row is served.
        with m.State("TAKE"), m.If(self.granted & ~self.core.serving):
            m.d.comb += self.load.read.eq(1)
            m.next = "KEEP"
        with m.State("KEEP"):
            m.d.comb += [self.population.write.eq(1), walk.step.eq(1), self.draws.eq(at_random)]
            m.next = "TAKE"
            with m.If(walk.at_last & ~self.filling):
                m.next = "RANK"
            with m.Elif(walk.at_last):
                m.d.sync += self.member.eq(self.member + 1)
                with m.If(self.member.all()):
                    m.d.sync += self.filling.eq(0)
                    m.next = "DECIDE"
