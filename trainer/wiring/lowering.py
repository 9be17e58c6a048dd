"""From a netlist to a model's network."""

from collections.abc import Sequence

import numpy as np

from ...model import Arithmetic, Gate, Network, One, Shape, Term, Wire
from ...model.arithmetic import DSP_BITS
from ...model.features import Feature
from ..kernels.netlist import Netlist
from .signals import Signals


def network_of(
    netlist: Netlist, order: Sequence[int], biases: Sequence[int], signals: Signals, template: Shape
) -> Network:
    """`order` lists the needed gates. A voter that never changes goes into its class's bias."""
    features: list[Feature] = [One()]
    numbers, all_pins, levels = {}, netlist.pins.tolist(), {}
    for gate in order:
        table, read, cases = int(netlist.tables[gate]), [], [0]
        for pin, signal in enumerate(all_pins[gate]):
            if signal in numbers or 0 < signal <= len(signals.bits):
                bit, is_inverted = (
                    (Wire(numbers[signal]), False) if signal in numbers else signals.feature(signal)
                )
                read.append(bit)
                cases = [case | (on != is_inverted) << pin for on in (0, 1) for case in cases]
            else:
                cases = [case | levels.get(signal, 0) << pin for case in cases]
        own = sum((table >> case & 1) << place for place, case in enumerate(cases))
        if read:
            numbers[gate] = len(features)
            features.append(Gate(tuple(read), own))
        else:
            levels[gate] = own
    units: list[dict[int, int]] = [{} for _ in biases]
    constants = np.array(biases)
    voters = zip(netlist.classes.tolist(), netlist.weights.tolist(), strict=True)
    for gate, (number, weight) in enumerate(voters, netlist.first):
        if gate in numbers:
            units[number][numbers[gate]] = weight
        else:
            constants[number] += weight * levels[gate]
    allowed, bits = template.weight_range, signals.source.encoder.input_bits
    constants = constants - constants.min() * (len(biases) > 2)
    for unit, constant in zip(units, constants.clip(allowed[0], allowed[-1]).tolist(), strict=True):
        unit |= {0: constant} if constant else {}
    return Network(
        inputs=len(signals.source.ranges),
        input_bits=bits,
        classes=template.classes,
        # With two bits a gate is 0 or 1, so the scores are plain counts.
        arithmetic=Arithmetic(
            weight_bits=template.weight_bits,
            feature_bits=min(bits, 2),
            unit_shift=0,
            unit_bits=DSP_BITS,
            product_shift=0,
            product_bits=DSP_BITS,
        ),
        features=tuple(features),
        outputs=tuple((Term((dict(sorted(unit.items())),)),) for unit in units[-template.outputs :]),
    )
