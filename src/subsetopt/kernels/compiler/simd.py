"""Explicit vector arithmetic for kernels.

    for b in blocks(n):
        out[b] = row[b] - scale * other[b]

handles a register of floats at a time: eight with AVX-512, and four elsewhere. Rows here are a few dozen entries long,
and on those the loops that LLVM vectorises by itself spend most of their time in overlap checks and scalar remainders.
The last block runs past n, so rows come from `padded_zeros`, and kernels keep the padding harmless.
"""

import ctypes
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from subsetopt.core.arrays import Floats

LINE = 8
"""The floats in a cache line. Arrays are laid out in these, so their shapes are the same on every machine."""

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 8 if "+avx512f" in _FEATURES.split(",") else 4
"""The floats in a block. On Arm, that is a pair of registers. Only compiled code may depend on it."""

_INDEX = ir.IntType(64)
_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)


def padded_zeros(*shape: int) -> Floats:
    """Return zeros whose rows start on cache lines and are padded to whole lines."""
    return _padded(np.zeros, shape)


def padded_empty(*shape: int) -> Floats:
    """The same without the zeros, for a large array of which a short search writes little."""
    return _padded(np.empty, shape)


def _padded(allocate: Callable[[int], Floats], shape: tuple[int, ...]) -> Floats:
    stride = (-(-shape[-1] // LINE) | 1) * LINE  # an odd number of lines spreads the rows over the cache's sets
    memory = allocate(math.prod(shape[:-1]) * stride + LINE)
    skip = -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % (8 * LINE)  # type: ignore[arg-type]
    return np.ndarray((*shape[:-1], stride), np.float64, memory, skip)


def _primitive(name: str, machine_type: ir.Type, base: type = types.Type, *arguments: Any) -> Any:
    kind = type(name, (base,), {"__module__": __name__})
    globals()[name] = kind  # cached kernels find their types by name
    register_model(kind)(lambda manager, instance: models.PrimitiveModel(manager, instance, machine_type))
    return kind(name, *arguments)


_lanes = _primitive("Lanes", _FLOATS)
_mask = _primitive("Mask", ir.VectorType(ir.IntType(1), WIDTH))
_block = _primitive("Block", _INDEX)
_CURSOR = ir.ArrayType(_INDEX, 2).as_pointer()  # the next position, and the end
_blocks = _primitive("Blocks", _CURSOR, types.SimpleIteratorType, _block)
_lines = _primitive("Lines", _CURSOR, types.SimpleIteratorType, types.UniTuple(_block, 2))
_span = _primitive("Span", _CURSOR, types.SimpleIteratorType, types.int64)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind in (_lanes, _mask):
        return value
    first = builder.insert_element(_FLOATS(ir.Undefined), context.cast(builder, value, kind, types.float64), _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _on_lanes(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Make a code generator that spreads scalar arguments over the lanes first."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_as_lanes(context, builder, *pair) for pair in zip(values, signature.args, strict=True)))

    return generate


def _llvm(builder: Any, name: str, *values: Any) -> Any:
    function_type = ir.FunctionType(_FLOATS, [_FLOATS] * len(values))
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, values)


# Iteration and indexing


def _start_cursor(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return cgutils.alloca_once_value(builder, cgutils.pack_array(builder, [_INDEX(0), *values][-2:]))


def _define_iteration(kind: Any, stride: int, item: Callable[..., Any] = lambda builder, at, stop: at) -> None:
    @lower_builtin("iternext", kind)
    @iternext_impl(RefType.UNTRACKED)
    def advance(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
        cursor, end = (cgutils.gep_inbounds(builder, values[0], 0, index) for index in (0, 1))
        at, stop = builder.load(cursor), builder.load(end)
        builder.assume(builder.icmp_signed(">=", at, _INDEX(0)))
        result.set_valid(builder.icmp_signed("<", at, stop))
        result.yield_(item(builder, at, stop))
        builder.store(builder.add(at, _INDEX(stride), flags=["nuw", "nsw"]), cursor)


def _halves(builder: Any, at: Any, stop: Any) -> Any:
    second = builder.add(at, _INDEX(LINE - WIDTH))
    return cgutils.pack_array(builder, [at, builder.select(builder.icmp_signed("<", second, stop), second, at)])


_define_iteration(_blocks, WIDTH)
_define_iteration(_lines, LINE, _halves)
_define_iteration(_span, 1)


@intrinsic
def blocks(_: Any, stop: Any) -> Any:
    """Iterate over the blocks that cover the positions below `stop`."""
    return _blocks(types.int64), _start_cursor


@intrinsic
def lines(_: Any, stop: Any) -> Any:
    """Iterate over the same blocks, as the first and the last of each cache line. A loop so keeps more sums in flight.

    The two may be one block, so read both before writing either.
    """
    return _lines(types.int64), _start_cursor


@intrinsic
def span(_: Any, begin: Any, stop: Any) -> Any:
    """Iterate as `range` does, from a number that is not negative. That spares each index its test for a minus sign."""
    return _span(types.int64, types.int64), _start_cursor


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    field = functools.partial(context.data_model_manager[signature.args[0]].get, builder, values[0])
    if context.enable_boundscheck:
        last = builder.add(values[1], _INDEX(WIDTH - 1))
        cgutils.do_boundscheck(context, builder, last, builder.extract_value(field("shape"), 0))
    return builder.bitcast(builder.gep(field("data"), [values[1]]), _FLOATS.as_pointer())


def _indexes_row(row: Any, index: Any) -> bool:
    return index == _block and (row.dtype, row.ndim, row.layout) == (types.float64, 1, "C")


type_callable(operator.getitem)(lambda _: lambda row, index: _lanes if _indexes_row(row, index) else None)
type_callable(operator.setitem)(lambda _: lambda row, index, value: types.none if _indexes_row(row, index) else None)


@lower_builtin(operator.getitem, types.Array, _block)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=8)


@lower_builtin(operator.setitem, types.Array, _block, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = _as_lanes(context, builder, values[2], signature.args[2])
    builder.store(value, _address(context, builder, signature, values), align=8)
    return context.get_dummy_value()


@intrinsic
def start(_: Any, block: Any) -> Any:
    """Return a block's first position."""
    return types.int64(block), lambda context, builder, signature, values: values[0]


@intrinsic
def positions(_: Any, block: Any) -> Any:
    """Return a block's positions, as floats."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(_as_lanes(context, builder, values[0], types.int64), _FLOATS(list(range(WIDTH))))

    return _lanes(block), generate


# Arithmetic, lane by lane. A scalar operand stands for the same value in every lane.


def _define_operator(function: Any, emit: Callable[..., Any], result: Any, operand: Any = _lanes) -> None:
    type_callable(function)(lambda _: lambda left, right: result if operand in (left, right) else None)
    for pair in ((operand, operand), (operand, types.Number), (types.Number, operand)):
        lower_builtin(function, *pair)(_on_lanes(emit))


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    for _prefix in ("", "i"):
        _define_operator(getattr(operator, _prefix + _name), getattr(ir.IRBuilder, _instruction), _lanes)
for _name, _symbol in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "==")):
    _define_operator(getattr(operator, _name), lambda builder, a, b, s=_symbol: builder.fcmp_ordered(s, a, b), _mask)
_define_operator(operator.and_, ir.IRBuilder.and_, _mask, _mask)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", b, a), b, a)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", b, a), b, a)


@intrinsic
def broadcast(_: Any, value: Any) -> Any:
    """Return lanes that all hold `value`."""
    return _lanes(value), _on_lanes(lambda builder, lanes: lanes)


@intrinsic
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    return _lanes(mask, yes, no), _on_lanes(ir.IRBuilder.select)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """Return the larger in each lane, and `a` where either is NaN."""
    return _lanes(a, b), _on_lanes(_larger)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """Return the smaller in each lane, and `a` where either is NaN."""
    return _lanes(a, b), _on_lanes(_smaller)


@intrinsic
def magnitude(_: Any, a: Any) -> Any:
    return _lanes(a), _on_lanes(lambda builder, lanes: _llvm(builder, "fabs", lanes))


@intrinsic
def root(_: Any, a: Any) -> Any:
    return _lanes(a), _on_lanes(lambda builder, lanes: _llvm(builder, "sqrt", lanes))


# Reductions over the lanes


def _fold(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, lanes: Any) -> Any:
        for distance in (WIDTH >> halvings for halvings in range(1, WIDTH.bit_length())):
            partners = ir.VectorType(ir.IntType(32), WIDTH)([lane ^ distance for lane in range(WIDTH)])
            lanes = combine(builder, lanes, builder.shuffle_vector(lanes, lanes, partners))
        return builder.extract_element(lanes, _INDEX(0))

    return _on_lanes(emit)


def _bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), _INDEX)


@intrinsic
def total(_: Any, a: Any) -> Any:
    return types.float64(a), _fold(ir.IRBuilder.fadd)


@intrinsic
def largest(_: Any, a: Any) -> Any:
    return types.float64(a), _fold(_larger)


@intrinsic
def smallest(_: Any, a: Any) -> Any:
    return types.float64(a), _fold(_smaller)


@intrinsic
def count(_: Any, mask: Any) -> Any:
    """Return the number of true lanes."""
    return types.int64(mask), _on_lanes(lambda builder, lanes: builder.ctpop(_bits(builder, lanes)))
