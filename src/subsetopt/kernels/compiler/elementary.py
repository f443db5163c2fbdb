"""The exponential and the logarithm of a block of floats at a time, each good to a few units in the last place."""

import math
from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from subsetopt.kernels.compiler.simd import _FLOATS, WIDTH, _lanes, _larger, _llvm, _on_lanes, _smaller

LEAST_EXPONENT = -300.0
"""`exp` takes anything lower as this. Products of its results so stay clear of subnormal numbers, which are slow."""

_GREATEST_EXPONENT = 700.0
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_MANTISSA_BITS, _BIAS = 52, 1023
_ROUNDER = 2.0**_MANTISSA_BITS  # adding this rounds to a whole number, and leaves that in the lowest bits
_LN2_HEAD = math.floor(math.log(2) * 2**32) / 2**32  # its multiples by an exponent are exact
_LN2_TAIL = 1.9082149292705877e-10


def _floats(value: float) -> Any:
    return _FLOATS([float(value)] * WIDTH)


def _integers(value: int) -> Any:
    return _INTEGERS([value] * WIDTH)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Sum neighbouring terms in pairs, and then the pairs. That is Estrin's scheme, whose chains are short."""
    terms = [_floats(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [_llvm(builder, "fmuladd", odd, x, even) for even, odd in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], builder.fmul(x, x)
    return terms[0]


def _exp(builder: Any, x: Any) -> Any:
    """e^x = 2^k e^r, with k whole and |r| at most half of ln 2."""
    x = _smaller(builder, _larger(builder, x, _floats(LEAST_EXPONENT)), _floats(_GREATEST_EXPONENT))
    biased = _llvm(builder, "fmuladd", x, _floats(1 / math.log(2)), _floats(_ROUNDER + _BIAS))
    k = builder.fsub(biased, _floats(_ROUNDER + _BIAS))
    r = _llvm(builder, "fmuladd", k, _floats(-_LN2_TAIL), _llvm(builder, "fmuladd", k, _floats(-_LN2_HEAD), x))
    power = builder.bitcast(builder.shl(builder.bitcast(biased, _INTEGERS), _integers(_MANTISSA_BITS)), _FLOATS)
    return builder.fmul(power, _polynomial(builder, r, [1 / math.factorial(i) for i in range(13)]))


def _log(builder: Any, x: Any) -> Any:
    """ln x = k ln 2 + 2 artanh((m - 1) / (m + 1)), where x = 2^k m and m is within a factor of root 2 of one."""
    scaled = builder.bitcast(builder.fmul(x, _floats(math.sqrt(2))), _INTEGERS)
    biased = builder.lshr(scaled, _integers(_MANTISSA_BITS))
    rounded = builder.bitcast(builder.or_(biased, builder.bitcast(_floats(_ROUNDER), _INTEGERS)), _FLOATS)
    k = builder.fsub(rounded, _floats(_ROUNDER + _BIAS))
    exponent = builder.shl(builder.sub(biased, _integers(_BIAS)), _integers(_MANTISSA_BITS))
    m = builder.bitcast(builder.sub(builder.bitcast(x, _INTEGERS), exponent), _FLOATS)
    s = builder.fdiv(builder.fsub(m, _floats(1)), builder.fadd(m, _floats(1)))
    series = _polynomial(builder, builder.fmul(s, s), [2 / (2 * i + 1) for i in range(10)])
    return _llvm(builder, "fmuladd", k, _floats(math.log(2)), builder.fmul(s, series))


@intrinsic
def exp(_: Any, x: Any) -> Any:
    """Return e^x, which is always positive and finite unless x is NaN."""
    return _lanes(x), _on_lanes(_exp)


@intrinsic
def log(_: Any, x: Any) -> Any:
    """Return ln x, for x from 1e-300 to 1e300."""
    return _lanes(x), _on_lanes(_log)
