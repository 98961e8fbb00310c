"""A Numba type for eight doubles side by side, with the usual operators.

Numba vectorises only simple loops, and never `exp`. Writing kernels on `Lanes` keeps their sums in vector registers
whatever the loop looks like. LLVM splits the eight to fit the processor, so the same code runs everywhere.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8

Lanes = Any
"""In annotations: eight doubles, or eight truth values from a comparison."""

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_TRUTHS = ir.VectorType(ir.IntType(1), LANES)
_SUFFIX = f"v{LANES}f64"


class _LanesType(types.Type):
    pass


_lanes, _mask = _LanesType("lanes"), _LanesType("mask")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _DOUBLES if kind == _lanes else _TRUTHS)


def work_array(rows: int, columns: int) -> np.ndarray:
    """Zeros whose rows start on cache lines, when `columns` is a multiple of LANES. Straddling halves the speed."""
    spare = np.zeros(rows * columns + LANES)
    start = -spare.ctypes.data // 8 % LANES
    return spare[start : start + rows * columns].reshape(rows, columns)


def padded(count: int) -> int:
    """`count` rounded up to whole lanes."""
    return -(-count // LANES) * LANES


def _constant(value: float, kind: ir.VectorType = _DOUBLES) -> ir.Constant:
    return ir.Constant(kind, [value] * LANES)


def _convert(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    """An argument as the operation wants it: a number fills all lanes, and an array is its data and row length."""
    if wanted is types.Array:
        array = context.make_array(given)(context, builder, value)
        return array.data, builder.extract_value(array.shape, 1)
    if wanted != _lanes or given == _lanes:
        return context.cast(builder, value, given, wanted)
    scalar = context.cast(builder, value, given, types.float64)
    first = builder.insert_element(_constant(0.0), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _constant(0, ir.VectorType(ir.IntType(32), LANES)))


def _fits(given: Any, wanted: Any) -> bool:
    if wanted is types.Array:
        return isinstance(given, types.Array) and (given.ndim, given.layout, given.dtype) == (2, "C", types.float64)
    return given == wanted or (wanted != _mask and isinstance(given, types.Number))


def _define(result: Any, parameters: tuple[Any, ...], emit: Callable[..., Any], symbol: Any = None) -> Any:
    """Teach Numba an operation: a new function, or else an operator `symbol` with `Lanes` among its operands."""

    def only_in_kernels(*arguments: Any) -> Any:
        raise NotImplementedError("Lanes exist only inside compiled kernels.")

    def typed(*given: Any) -> Any:
        present = [kind for kind in given if kind is not None]
        ours = symbol is None or any(isinstance(kind, _LanesType) for kind in present)
        return result if ours and len(present) == len(parameters) and all(map(_fits, present, parameters)) else None

    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = zip(values, signature.args, parameters, strict=True)
        value = emit(builder, *(_convert(context, builder, *argument) for argument in arguments))
        return context.get_dummy_value() if result == types.void else value

    target = symbol or only_in_kernels
    type_callable(target)(lambda context: lambda a, b=None, c=None, d=None: typed(a, b, c, d))
    if symbol is None:
        lower_builtin(target, types.VarArg(types.Any))(lowered)
    elif len(parameters) == 1:
        lower_builtin(target, _LanesType)(lowered)
    else:
        for kinds in [(_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)]:
            lower_builtin(target, *kinds)(lowered)
    return target


def _llvm(name: str, result: ir.Type = _DOUBLES) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)

    return emit


def _address(builder: Any, array: Any, row: Any, column: Any) -> Any:
    data, width = array
    return builder.gep(data, [builder.add(builder.mul(row, width), column)])


def _vector_address(builder: Any, *place: Any) -> Any:
    return builder.bitcast(_address(builder, *place), _DOUBLES.as_pointer())


def _gather(builder: Any, array: Any, row: Any, columns: Any) -> Any:
    whole, values = builder.fptosi(columns, _INTEGERS), _constant(0.0)
    for index in map(ir.IntType(32), range(LANES)):
        value = builder.load(_address(builder, array, row, builder.extract_element(whole, index)))
        values = builder.insert_element(values, value, index)
    return values


def _exponent(builder: Any, values: Any) -> Any:
    biased = builder.lshr(builder.bitcast(values, _INTEGERS), _constant(52, _INTEGERS))
    # Writing the bits into the mantissa of 2**52 converts them without the instruction that AVX2 lacks.
    shifted = builder.bitcast(builder.or_(biased, builder.bitcast(_constant(2.0**52), _INTEGERS)), _DOUBLES)
    return builder.fsub(shifted, _constant(2.0**52 + 1023))


def _power_of_two(builder: Any, values: Any) -> Any:
    biased = builder.bitcast(builder.fadd(values, _constant(2.0**52 + 1023)), _INTEGERS)
    return builder.bitcast(builder.shl(biased, _constant(52, _INTEGERS)), _DOUBLES)


def _count(builder: Any, mask: Any) -> Any:
    return builder.ctpop(builder.zext(builder.bitcast(mask, ir.IntType(LANES)), ir.IntType(64)))


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _extreme(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


_ONE, _TWO, _PLACE = (_lanes,), (_lanes, _lanes), (types.Array, types.intp, types.intp)

for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(_lanes, _TWO, _arithmetic(_instruction), getattr(operator, _prefix + _name))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(_mask, _TWO, _comparison(_sign), getattr(operator, _name))
_define(_lanes, _ONE, lambda builder, a: builder.fneg(a), operator.neg)
_define(_mask, (_mask, _mask), lambda builder, a, b: builder.and_(a, b), operator.and_)
_define(_mask, (_mask, _mask), lambda builder, a, b: builder.or_(a, b), operator.or_)

fill = _define(_lanes, _ONE, lambda builder, a: a)
load = _define(_lanes, _PLACE, lambda builder, *at: builder.load(_vector_address(builder, *at), align=8))
store = _define(
    types.void,
    (*_PLACE, _lanes),
    lambda builder, *at: builder.store(at[3], _vector_address(builder, *at[:3]), align=8),
)
gather = _define(_lanes, (types.Array, types.intp, _lanes), _gather)
lane = _define(types.float64, (_lanes, types.intp), lambda builder, a, index: builder.extract_element(a, index))
where = _define(_lanes, (_mask, *_TWO), lambda builder, mask, a, b: builder.select(mask, a, b))
count = _define(types.intp, (_mask,), _count)
minimum = _define(_lanes, _TWO, _extreme("<"))
maximum = _define(_lanes, _TWO, _extreme(">"))
sqrt, floor, absolute, sin, asin = (
    _define(_lanes, _ONE, _llvm(f"{name}.{_SUFFIX}")) for name in ("sqrt", "floor", "fabs", "sin", "asin")
)
exponent = _define(_lanes, _ONE, _exponent)
"""floor(log2(x)) of positive numbers."""
power_of_two = _define(_lanes, _ONE, _power_of_two)
"""2**k of whole numbers."""

INFINITY = math.inf
