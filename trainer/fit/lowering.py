"""From the trainer's dense network on some inputs to a model's sparse network on all of them."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...model import DenseNetwork, Encoder, Model, Network
from ...model.features import Flag, One, Scaled, Threshold
from ...model.network import Term
from ..job import Job


def on_all_inputs(network: DenseNetwork, inputs: Sequence[int], encoder: Encoder) -> Network:
    """The same function of everything that `encoder` gives, of which `network` reads these `inputs`."""
    sparse, flags, count = network.sparse(), set(encoder.flags), len(encoder.input_columns)
    # Of wider inputs, the dense network saw only the high bits.
    shift = encoder.input_bits - sparse.input_bits
    own = (Flag(place) if place in flags else Scaled(place, shift) for place in range(count))
    links = [
        Threshold(inputs[link.source], (link.threshold + 1 << shift) - 1) for link in network.shape.links
    ]
    numbers = [0, *(1 + place for place in inputs), *range(1 + count, 1 + count + len(links))]

    def moved(term: Term) -> Term:
        return Term(tuple({numbers[old]: w for old, w in unit.items()} for unit in term.units), term.shift)

    outputs = tuple(tuple(map(moved, terms)) for terms in sparse.outputs)
    return replace(
        sparse, inputs=count, input_bits=encoder.input_bits, features=(One(), *own, *links), outputs=outputs
    )


def fits_job(model: Model, job: Job) -> bool:
    """Whether the model is within the run's `max_weights`, and fits every core that it is for."""
    network, most = model.without_unread_columns().network, job.settings.max_weights
    if job.room and not job.room.holds(model.network if job.room.keeps_inputs else network):
        return False
    return not most or network.shape.weights <= most
