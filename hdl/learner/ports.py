"""The ports between the learner's parts."""

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...model.learning import CONTROLS, LOSS_BITS, STATUS
from ...model.program import ImageFormat

CONTROL_PORT = wiring.Signature({name: Out(bits) for name, (bits, _) in CONTROLS.items()})

# The stored rows, as the engine sees them: only those that it last `adopt`ed, and only if they are a `full`
# window. Rows that came since make it `changed`. After `rewind`, they go into the core while `replay` is
# high, from the newest back, until all are `replayed`.
WINDOW_PORT = wiring.Signature(
    {"adopt": Out(1), "changed": In(1), "full": In(1), "rewind": Out(1), "replay": Out(1), "replayed": In(1)}
)

# The loss of the rows since `clear`. It is whole once `idle`.
LOSS_PORT = wiring.Signature({"clear": Out(1), "loss": In(LOSS_BITS), "idle": In(1)})


def label_port(bits: int) -> wiring.Signature:
    """The label of each stored row that starts. It is `valid` for one cycle, after one that `wanted` it."""
    return wiring.Signature({"label": Out(bits), "valid": Out(1), "wanted": In(1)})


def member_port(image: ImageFormat) -> wiring.Signature:
    """The population as its user sees it. `LearningCore` says what these mean."""
    return wiring.Signature(
        {
            "member": Out(STATUS["best"][0]),
            "member_address": Out((image.addresses - 1).bit_length()),
            "member_data": Out(image.capacity.weight_bits),
            "member_write": Out(1),
            "member_read_data": In(image.capacity.weight_bits),
        }
    )
