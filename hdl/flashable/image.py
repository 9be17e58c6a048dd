"""The order of a network's weights in the flashable core's memory."""

import numpy as np

from ...model import Network, Shape
from .schedule import Schedule


def lane_bits(lanes: int) -> int:
    """The low bits of a weight's address, which choose its lane."""
    return (lanes - 1).bit_length()


def weight_words(network: Network, lanes: int) -> np.ndarray:
    """The weights as [word, lane], with zeros up to a whole group of units and a power of two of lanes."""
    units = network.weights.reshape(-1, network.shape.fan_in)
    groups = np.pad(units, [(0, -len(units) % lanes), (0, 0)]).reshape(-1, lanes, units.shape[1])
    words = groups.transpose(0, 2, 1).reshape(-1, lanes)
    return np.pad(words, [(0, 0), (0, (1 << lane_bits(lanes)) - lanes)])


def weights_of(words: bytes, shape: Shape, lanes: int) -> np.ndarray:
    """The inverse of `weight_words`, from a byte for each weight."""
    groups = np.frombuffer(words, np.int8).reshape(-1, shape.fan_in, 1 << lane_bits(lanes))[:, :, :lanes]
    return groups.transpose(0, 2, 1).ravel()[: shape.weights].reshape(shape.weight_dims)


def weight_image(network: Network, lanes: int = 1, dsp: bool = True) -> list[int]:
    """What to write at each address of the core that was made with these options, in two's complement."""
    words = weight_words(network, Schedule.of(network.shape, lanes, dsp).lanes)
    return (words.ravel().astype(np.int16) % (1 << network.shape.weight_bits)).tolist()


def memory_file(network: Network, lanes: int = 1, dsp: bool = True) -> str:
    """`weight_image` as text for `$readmemh`."""
    image, bits = weight_image(network, lanes, dsp), network.shape.weight_bits
    options = f"--lanes {lanes}{'' if dsp else ' --no-dsp'}"
    heading = f"// {len(image)} words of {bits} bits, in the address order of a core made with {options}\n"
    return heading + "".join(f"{word:0{-(-bits // 4)}x}\n" for word in image)
