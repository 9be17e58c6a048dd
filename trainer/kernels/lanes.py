"""A small vector language for Numba: a value holds one int32 or float32 for each of `BLOCK` rows.

LLVM splits such a value over registers. Only `dot4` depends on the instruction set. Operators work on
lanes and scalars alike, a comparison gives -1 or 0, and arrays are addressed by flat element index.
"""

# The functions here are compiled from their emitters, so their Python bodies are empty.
# pyright: reportReturnType=false, reportArgumentType=false

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from .target import ISA

# Eight of AVX-512's 32 registers, or four of AVX2's 16, so that three such values stay out of memory.
BLOCK = 128 if ISA == "vnni" else 32

Lanes = Any
Function = TypeVar("Function", bound=Callable[..., Any])
_I8, _I16, _I32, _F32 = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.FloatType()
_FAST = ("contract", "reassoc", "nnan", "nsz")


class _LanesType(types.Type):
    def __init__(self, scalar: types.Type) -> None:
        self.scalar = scalar
        super().__init__(f"{scalar}x{BLOCK}")


_INTS, _FLOATS = _LanesType(types.int32), _LanesType(types.float32)
_OPERANDS = [(_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)]


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(_F32 if lanes == _FLOATS else _I32, BLOCK))


class _Emitter:
    """The arguments of one call, and shorthand for the instructions that it becomes."""

    def __init__(self, context: Any, builder: Any, kinds: tuple, values: tuple) -> None:
        self.context, self.ir, self.kinds, self.values = context, builder, kinds, values

    def scalar(self, index: int, kind: types.Type) -> Any:
        return self.context.cast(self.ir, self.values[index], self.kinds[index], kind)

    def lanes(self, index: int, kind: _LanesType) -> Any:
        if isinstance(self.kinds[index], _LanesType):
            return self.values[index]
        return self.splat(self.scalar(index, kind.scalar), BLOCK)

    def splat(self, value: Any, count: int) -> Any:
        first = self.ir.insert_element(ir.VectorType(value.type, 1)(None), value, _I32(0))
        return self.pick(first, [0] * count)

    def pick(self, vector: Any, indices: Any, second: Any = None) -> Any:
        mask = ir.VectorType(_I32, len(indices))(list(indices))
        return self.ir.shuffle_vector(vector, vector if second is None else second, mask)

    def element(self, index: int) -> Any:
        """A pointer to the element that arguments `index` and `index + 1` name."""
        array = self.context.make_array(self.kinds[index])(self.context, self.ir, self.values[index])
        return self.ir.gep(array.data, [self.scalar(index + 1, types.intp)])

    def load(self, index: int, kind: ir.Type) -> Any:
        return self.ir.load(self.ir.bitcast(self.element(index), kind.as_pointer()), align=1)

    def call(self, name: str, result: ir.Type, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        fast = _FAST if "f32" in name else ()
        return self.ir.call(cgutils.get_or_insert_function(self.ir.module, kind, name), values, fastmath=fast)


def _define(
    function: Callable[..., Any], result: Callable[..., Any], emit: Callable[[_Emitter], Any]
) -> None:
    """Teach Numba a function: `result` gives its type from the arguments', or None if it does not apply."""

    def lower(context: Any, builder: ir.IRBuilder, typed: Any, values: tuple) -> Any:
        return emit(_Emitter(context, builder, typed.args, values))

    class Template(AbstractTemplate):
        key = function

        def generic(self, kinds: tuple, keywords: dict) -> Any:
            kinds = tuple(map(types.unliteral, kinds))
            kind = result(*kinds)
            return None if kind is None else signature(kind, *kinds)

    infer_global(function, types.Function(infer(Template)))
    for pattern in _OPERANDS if function.__module__ != __name__ else [(types.VarArg(types.Any),)]:
        lower_builtin(function, *pattern)(lower)


def _primitive(result: Any, emit: Callable[[_Emitter], Any]) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        _define(function, (lambda *_: result) if isinstance(result, types.Type) else result, emit)
        return function

    return register


def _common(*kinds: types.Type) -> Any:
    found = {kind for kind in kinds if isinstance(kind, _LanesType)}
    return found.pop() if len(found) == 1 else None


def _lanes_of(kind: Any) -> _LanesType:
    return _FLOATS if isinstance(getattr(kind, "dtype", kind), types.Float) else _INTS


def _elementwise(on_ints: str | None, on_floats: str | None = None) -> Callable[[_Emitter], Any]:
    """An emitter of one LLVM instruction, or of one intrinsic if the name starts with `llvm.`."""

    def emit(e: _Emitter) -> Any:
        kind = _common(*e.kinds)
        name, suffix = (on_floats, "f32") if kind == _FLOATS else (on_ints, "i32")
        values = [e.lanes(index, kind) for index in range(len(e.kinds))]
        assert name, f"no such operation on {kind}"
        if name.startswith("llvm."):
            return e.call(f"{name}.v{BLOCK}{suffix}", values[0].type, *values)
        return getattr(e.ir, name)(*values, flags=_FAST if kind == _FLOATS else ())

    return emit


def _comparison(symbol: str) -> Callable[[_Emitter], Any]:
    def emit(e: _Emitter) -> Any:
        kind = _common(*e.kinds)
        compare = e.ir.fcmp_ordered if kind == _FLOATS else e.ir.icmp_signed
        return e.ir.sext(compare(symbol, e.lanes(0, kind), e.lanes(1, kind)), ir.VectorType(_I32, BLOCK))

    return emit


for _operator, *_names in (
    (operator.add, "add", "fadd"),
    (operator.iadd, "add", "fadd"),
    (operator.sub, "sub", "fsub"),
    (operator.mul, "mul", "fmul"),
    (operator.truediv, None, "fdiv"),
    (operator.floordiv, "udiv"),
    (operator.lshift, "shl"),
    (operator.rshift, "ashr"),
    (operator.and_, "and_"),
    (operator.or_, "or_"),
    (operator.xor, "xor"),
):
    _define(_operator, _common, _elementwise(*_names))
for _operator, _symbol in ((operator.lt, "<"), (operator.gt, ">"), (operator.eq, "=="), (operator.ne, "!=")):
    _define(_operator, lambda *kinds: _common(*kinds) and _INTS, _comparison(_symbol))


def _emit_load(e: _Emitter) -> Any:
    values = e.load(0, ir.VectorType(e.context.get_data_type(e.kinds[0].dtype), BLOCK))
    return values if e.kinds[0].dtype.bitwidth == 32 else e.ir.sext(values, ir.VectorType(_I32, BLOCK))


def _emit_store(e: _Emitter) -> Any:
    values = e.lanes(2, _lanes_of(e.kinds[0]))
    if (bits := e.kinds[0].dtype.bitwidth) < 32:
        values = e.ir.trunc(values, ir.VectorType(ir.IntType(bits), BLOCK))
    e.ir.store(values, e.ir.bitcast(e.element(0), values.type.as_pointer()), align=1)
    return e.context.get_dummy_value()


def _bits_at(e: _Emitter) -> Any:
    """A pointer to `BLOCK` bits, from the bit that arguments 0 and 1 name."""
    array = e.context.make_array(e.kinds[0])(e.context, e.ir, e.values[0])
    at = e.scalar(1, types.intp)
    byte = e.ir.gep(e.ir.bitcast(array.data, _I8.as_pointer()), [e.ir.lshr(at, at.type(3))])
    return e.ir.bitcast(byte, ir.IntType(BLOCK).as_pointer())


def _emit_load_bits(e: _Emitter) -> Any:
    bits = e.ir.bitcast(e.ir.load(_bits_at(e), align=1), ir.VectorType(ir.IntType(1), BLOCK))
    return e.ir.sext(bits, ir.VectorType(_I32, BLOCK))


def _emit_store_bits(e: _Emitter) -> Any:
    bits = e.ir.icmp_signed("<", e.values[2], e.values[2].type(None))
    e.ir.store(e.ir.bitcast(bits, ir.IntType(BLOCK)), _bits_at(e), align=1)
    return e.context.get_dummy_value()


def _emit_where(e: _Emitter) -> Any:
    kind = _common(*e.kinds[1:]) or _lanes_of(e.kinds[1])
    chosen = e.ir.icmp_signed("<", e.values[0], e.values[0].type(None))
    return e.ir.select(chosen, e.lanes(1, kind), e.lanes(2, kind))


def _emit_total(e: _Emitter) -> Any:
    if e.kinds[0] == _FLOATS:
        return e.call(f"llvm.vector.reduce.fadd.v{BLOCK}f32", _F32, _F32(-0.0), e.values[0])
    return e.call(f"llvm.vector.reduce.add.v{BLOCK}i32", _I32, e.values[0])


def _emit_dot4(e: _Emitter) -> Any:
    width = 16 if ISA == "vnni" else 8
    words, octets = ir.VectorType(_I32, width), ir.VectorType(_I8, 4 * width)
    inputs = e.load(1, ir.VectorType(_I8, 4 * BLOCK))
    weights = e.ir.bitcast(e.splat(e.load(3, _I32), width), octets)
    parts = []
    for first in range(0, BLOCK, width):
        sums = e.pick(e.values[0], range(first, first + width))
        part = e.pick(inputs, range(4 * first, 4 * (first + width)))
        if ISA == "vnni":
            sums = e.call("llvm.x86.avx512.vpdpbusd.512", words, sums, part, weights)
        elif ISA == "avx2":
            pairs = e.call("llvm.x86.avx2.pmadd.ub.sw", ir.VectorType(_I16, 2 * width), part, weights)
            sums = e.ir.add(sums, e.call("llvm.x86.avx2.pmadd.wd", words, pairs, pairs.type([1] * 2 * width)))
        else:
            for byte in range(4):
                taken = range(byte, 4 * width, 4)
                factors = e.ir.zext(e.pick(part, taken), words), e.ir.sext(e.pick(weights, taken), words)
                sums = e.ir.add(sums, e.ir.mul(*factors))
        parts.append(sums)
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [e.pick(low, range(2 * low.type.count), high) for low, high in pairs]
    return parts[0]


def _emit_callback(e: _Emitter) -> Any:
    e.ir.call(e.ir.inttoptr(e.values[0], ir.FunctionType(ir.VoidType(), []).as_pointer()), [])
    return e.context.get_dummy_value()


@_primitive(_INTS, _emit_dot4)
def dot4(sums: Lanes, inputs: np.ndarray, input_at: int, weights: np.ndarray, weight_at: int) -> Lanes:
    """Add to each row's sum its four unsigned bytes times the same four signed bytes."""


@_primitive(_lanes_of, lambda e: e.lanes(0, _lanes_of(e.kinds[0])))
def splat(value: float) -> Lanes: ...


@_primitive(_INTS, lambda e: ir.VectorType(_I32, BLOCK)(list(range(BLOCK))))
def lane_numbers() -> Lanes: ...


@_primitive(lambda array, _: _lanes_of(array), _emit_load)
def load(array: np.ndarray, at: int) -> Lanes: ...


@_primitive(types.none, _emit_store)
def store(array: np.ndarray, at: int, values: Lanes) -> None: ...


@_primitive(_INTS, _emit_load_bits)
def load_bits(array: np.ndarray, bit: int) -> Lanes:
    """-1 for each bit that is set, from this one on. It is the first of a byte."""


@_primitive(types.none, _emit_store_bits)
def store_bits(array: np.ndarray, bit: int, negative: Lanes) -> None: ...


@_primitive(lambda _, *choices: _common(*choices) or _lanes_of(choices[0]), _emit_where)
def where(negative: Lanes, then: Lanes, otherwise: Lanes) -> Lanes: ...


@_primitive(lambda kind: kind.scalar, _emit_total)
def total(values: Lanes) -> Any: ...


@_primitive(_common, _elementwise("llvm.smin", "llvm.minnum"))
def least(left: Lanes, right: Lanes) -> Lanes: ...


@_primitive(_common, _elementwise("llvm.umin"))
def least_unsigned(left: Lanes, right: Lanes) -> Lanes: ...


@_primitive(_common, _elementwise("llvm.smax", "llvm.maxnum"))
def greatest(left: Lanes, right: Lanes) -> Lanes: ...


@_primitive(_common, _elementwise(None, "llvm.floor"))
def floor(values: Lanes) -> Lanes: ...


@_primitive(_common, _elementwise(None, "llvm.sqrt"))
def sqrt(values: Lanes) -> Lanes: ...


@_primitive(_FLOATS, lambda e: e.ir.sitofp(e.values[0], ir.VectorType(_F32, BLOCK)))
def floats(values: Lanes) -> Lanes: ...


@_primitive(types.none, _emit_callback)
def call_back(address: int) -> None:
    """Call a C function of no arguments. Passing it as a number keeps the caller cacheable."""
