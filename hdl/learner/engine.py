"""Differential evolution as a state machine. trainer/learning/kernel.py is the same in software."""

from typing import Any

from amaranth import Cat, Module, Mux, ResetInserter, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...model.learning import DRAW_BITS, LOSS_BITS, MEMBERS, STATUS, next_draw
from ...model.program import ImageFormat
from ..flashable.banks import load_port
from ..lib.arithmetic import counter, exceeds, register, wire
from .genes import Walk, crosses, moved_by, mutation_step, random_weight
from .ports import CONTROL_PORT, LOSS_PORT, WINDOW_PORT, member_port
from .ram import SinglePortRam, table_attributes

# The place of the serving weights' loss, after the members'.
_SERVING = MEMBERS
_FIGURES = "best", "best_loss", "trials", "cycles"


class Engine(wiring.Component):
    """The evolution of the weights in a core's program, whatever its shape. It runs while `on`.

    It builds each trial in the spare bank, so that serving it takes only a switch. It may use `load` in
    cycles that are `granted`. While it scores a trial, stored rows must run `on_spare`.
    """

    def __init__(self, image: ImageFormat) -> None:
        self._image = image
        super().__init__(
            {
                "controls": In(CONTROL_PORT),
                "members": In(member_port(image)),
                "load": Out(load_port(image, read_back=True)),
                "window": Out(WINDOW_PORT),
                "total": Out(LOSS_PORT),
                "on": In(1),
                "granted": In(1),
                "on_spare": Out(1),
                "working": Out(1),
                **{name: Out(STATUS[name][0]) for name in _FIGURES},
            }
        )
        self.member = counter(MEMBERS - 1, "member")
        self.draw = register(DRAW_BITS, "draw")
        self.draws = Signal()
        self.word = register(image.word_bits, "word")
        self.filling = Signal(init=1)
        self.refreshing = Signal()
        self.tries_serving = Signal()
        # These outlast a stop, to be read afterwards.
        self.held = {name: register(STATUS[name][0], f"held_{name}") for name in _FIGURES}

    def elaborate(self, platform: Any) -> Any:
        m, members, image, held = Module(), self.members, self._image, self.held
        self.walk = Walk(m, image, self.load.read_data)
        m.submodules.population_ram = self.population = SinglePortRam(
            len(members.member_data), MEMBERS * (image.addresses - image.first_step)
        )
        self.source = Signal.like(self.member)
        fetched = self.population.read_data.as_signed()
        self.step = register(signed(max(len(fetched), 3)), "step")
        self.moved = wire(
            m, "clipped", moved_by(m, fetched, self.step, self.controls.largest_weight), len(fetched)
        )
        self.at_random = wire(m, "at_random", self.filling & self.controls.random_start & self.walk.at_gene)
        drawn = random_weight(self.draw, self.controls.largest_weight)
        member, address = (
            Signal.like(self.source, name="addressed_member"),
            Signal.like(self.walk.address, name="member_address"),
        )
        m.d.comb += [
            self.population.write_data.eq(Mux(self.at_random, drawn, self.load.read_data)),
            self.source.eq(self.member),
            member.eq(self.source),
            address.eq(self.walk.address),
            self.population.address.eq(Cat(member, address - image.first_step)),
            self.population.read.eq(1),
            self.load.address.eq(self.walk.address),
            self.load.data.eq(self.word),
            self.load.read_bank.eq(self.load.bank),
            members.member_read_data.eq(self.population.read_data),
            self.working.eq(self.on),
            *(getattr(self, name).eq(figure) for name, figure in held.items()),
        ]
        with m.If(self.draws):
            m.d.sync += self.draw.eq(next_draw(self.draw))
        with m.If(self.working):
            m.d.sync += held["cycles"].eq(self.cycles + 1)
        self._hold_losses(m)

        losses_hold = Signal()
        with m.FSM() as machine:
            with m.State("START"), m.If(self.on):
                m.next = "ASK"
            self._decide(m, losses_hold)
            self._build_trial(m)
            self._select(m)
            self._keep_bank(m)

        with m.If(machine.ongoing("START")):
            m.d.sync += self.draw.eq(self.controls.seed | 1)
        with m.If(wire(m, "starts", machine.ongoing("START") & self.on)):
            m.d.sync += [held["trials"].eq(0), held["cycles"].eq(0)]
        with m.If(~self.on):
            m.d.comb += self.window.adopt.eq(1)
        with m.If(~self.on | machine.ongoing("DECIDE")):
            m.d.comb += [
                member.eq(members.member),
                address.eq(members.member_address),
                self.population.write.eq(members.member_write),
                self.population.write_data.eq(members.member_data),
            ]
            with m.If(members.member_write):
                m.d.sync += losses_hold.eq(0)
        scores = machine.ongoing("SCORE") | machine.ongoing("JUDGE")
        m.d.comb += self.on_spare.eq(self.on & scores & ~self.tries_serving)
        return ResetInserter(~self.on)(m)

    def _hold_losses(self, m: Module) -> None:
        """Once `settled`, `beaten` says that the loss just added up is no better than that of `rival`."""
        m.submodules.losses = losses = Memory(
            shape=LOSS_BITS, depth=MEMBERS + 1, init=[], attrs=table_attributes(self._image.capacity)
        )
        read, self.store = losses.read_port(), losses.write_port()
        self.rival = counter(_SERVING, "rival")
        self.settling = Signal(2)
        not_limit = register(LOSS_BITS + 1, "not_limit")
        # A tie is enough among the members, but not against the serving weights.
        tie_wins = ~self.rival[-1]
        m.d.sync += not_limit.eq(~(Cat(1, read.data) + Cat(tie_wins, ~self.controls.toll, 1).as_signed())[1:])
        m.d.sync += self.settling.eq(self.settling >> 1)
        m.d.comb += [read.addr.eq(self.rival), self.store.data.eq(self.total.loss)]
        self.beaten = wire(m, "beaten", ~not_limit[-1] | (self.total.loss + not_limit[:-1])[-1])
        self.settled = ~self.settling[0]

    def _compare_with(self, m: Module, rival: Value | int) -> None:
        m.d.sync += [self.rival.eq(rival), self.settling.eq(-1)]

    def _store_loss(self, m: Module, place: Value | int) -> None:
        m.d.comb += [self.store.addr.eq(place), self.store.en.eq(1)]

    def _decide(self, m: Module, losses_hold: Signal) -> None:
        """New rows are taken up between generations, so that refreshing at most doubles the work."""
        window, controls = self.window, self.controls
        out_of_trials = exceeds(self.trials, controls.budget, or_equal=True)
        spent = out_of_trials | ~exceeds(self.best_loss, controls.target)
        with m.State("DECIDE"):
            m.d.comb += window.adopt.eq((self.member == 0) | spent | controls.pause | ~losses_hold)
            with m.If(window.adopt & window.changed):
                m.d.sync += losses_hold.eq(0)
            with m.Elif(controls.pause | ~window.full | losses_hold & spent):
                m.d.comb += self.working.eq(0)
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
        """Copy the serving program into the spare bank, with a member's genes, and mutate at least one.

        A refresh mutates none. The first pass, while `filling`, copies all as it is, the records too.
        """
        controls, member, walk, draw = self.controls, self.member, self.walk, self.draw
        fetched, bits = self.population.read_data.as_signed(), len(member)
        first, second = register(bits, "first_offset"), register(bits, "second_offset")
        base = Mux(controls.random_base, member ^ first ^ second, self.best)
        minuend, step = register(fetched.shape(), "minuend"), self.step
        crossed, is_gene, weight = Signal(), Signal(), self.word[: len(fetched)]

        # Distinct offsets that are not zero make the parent and the three others all differ.
        with m.State("PICK"):
            offsets = draw[:bits], draw[bits : 2 * bits]
            m.d.comb += self.draws.eq(1)
            m.d.sync += [first.eq(offsets[0]), second.eq(offsets[1]), crossed.eq(0)]
            with m.If(offsets[0].any() & offsets[1].any() & (offsets[0] != offsets[1])):
                m.next = "ASK"
        with m.State("ASK"), m.If(self.granted):
            m.d.comb += self.load.read.eq(1)
            with m.If(controls.copy_base & ~self.refreshing):
                m.d.comb += self.source.eq(base)
            m.d.sync += [self.rival.eq(member), step.eq(0)]
            m.next = "COPY"
        with m.State("COPY"):
            m.d.comb += [self.source.eq(member ^ first), walk.looks.eq(1)]
            m.d.sync += [self.word.eq(self.load.read_data), is_gene.eq(0)]
            m.next = "WRITE"
            with m.If(walk.at_gene & ~self.filling):
                m.d.sync += [weight.eq(self.moved), is_gene.eq(1)]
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
            m.d.sync += [weight.eq(self.moved), crossed.eq(1)]
            m.next = "WRITE"
        with m.State("WRITE"), m.If(self.granted):
            m.d.comb += [self.load.write.eq(1), walk.moves.eq(1), self.draws.eq(is_gene & ~self.refreshing)]
            m.next = "ASK"
            with m.If(walk.at_last & self.filling):
                m.next = "TAKE"
            with m.Elif(walk.at_last & (crossed | self.refreshing)):
                m.next = "CLEAR"

    def _select(self, m: Module) -> None:
        """Score a bank, and compare its loss with the parent's, the best member's and the serving one."""
        total, window, member, held = self.total, self.window, self.member, self.held
        with m.State("CLEAR"), m.If(total.idle & self.granted):
            m.d.comb += [total.clear.eq(1), window.rewind.eq(1)]
            m.next = "SCORE"
        with m.State("SCORE"):
            m.d.comb += window.replay.eq(self.on)
            with m.If(window.replayed | self.beaten & ~self.refreshing):
                m.next = "JUDGE"
        with m.State("JUDGE"), m.If(total.idle):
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
                m.d.sync += [held["best"].eq(member), held["best_loss"].eq(total.loss)]
            self._store_loss(m, member)
            self._compare_with(m, _SERVING)
            m.next = "PROMOTE"
        with m.State("PROMOTE"), m.If(self.settled):
            with m.If(self.beaten):
                m.next = "NEXT"
            with m.Elif(self.granted):
                m.d.comb += self.load.switch.eq(1)
                self._store_loss(m, _SERVING)
                m.next = "NEXT"
        with m.State("NEXT"), m.If(self.granted):
            m.d.sync += member.eq(member + 1)
            m.next = "DECIDE"
            with m.If(~self.refreshing):
                m.d.sync += held["trials"].eq(self.trials + 1)
            with m.Elif(member.all()):
                m.d.sync += self.refreshing.eq(0)
            with m.Else():
                m.next = "ASK"

    def _keep_bank(self, m: Module) -> None:
        """Copy a winning trial into its parent's place, or at the start fill every member."""
        walk, at_random = self.walk, self.at_random
        with m.State("TAKE"), m.If(self.granted):
            m.d.comb += [self.load.read.eq(1), self.load.read_bank.eq(~self.load.bank)]
            m.next = "KEEP"
        with m.State("KEEP"):
            m.d.comb += [
                self.population.write.eq(1),
                walk.looks.eq(1),
                walk.moves.eq(1),
                self.draws.eq(at_random),
            ]
            m.next = "TAKE"
            with m.If(walk.at_last & ~self.filling):
                m.next = "RANK"
            with m.Elif(walk.at_last):
                m.d.sync += self.member.eq(self.member + 1)
                with m.If(self.member.all()):
                    m.d.sync += self.filling.eq(0)
                    m.next = "DECIDE"
