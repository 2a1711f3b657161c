"""A register's worth of float32 values as one number, for compiled code: 16 with AVX-512, and else 8.

The kernels' inner loops are too short for the auto-vectoriser, so they say what they mean. These
are LLVM's generic vectors: one register on x86, two NEON registers on ARM. Lanes support
``+ - * /``, with each other or with a scalar on the right.

Numba does not notice a change in this file: delete the ``*.nbi`` files after making one.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, overload, register_model

from imkern.runtime.compiler import hot, inlined


def _target_features() -> list[str]:
    """Those for which Numba compiles. Naming another processor sets the host's aside."""
    is_host = config.CPU_NAME is None and config.CPU_FEATURES is None
    return (codegen.get_host_cpu_features() if is_host else config.CPU_FEATURES or "").split(",")


WIDTH = 16 if "+avx512f" in _target_features() else 8
LOG_WIDTH = WIDTH.bit_length() - 1
_POWERS = [1 << bit for bit in range(LOG_WIDTH)]
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front: Any) -> None:
        super().__init__(manager, front, _FLOATS)


def _shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(_INTEGERS, order))


def _as_lanes(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if value_type == _lanes:
        return value
    scalar = context.cast(builder, value, value_type, types.float32)
    first = builder.insert_element(ir.Constant(_FLOATS, None), scalar, ir.IntType(32)(0))
    return _shuffle(builder, first, first, [0] * WIDTH)


def _elementwise(build: Callable[..., Any]) -> Any:
    """An intrinsic from a function that emits code for a tuple of lanes or scalars."""

    @intrinsic
    def apply(typing: Any, operands: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = cgutils.unpack_tuple(builder, arguments[0])
            return build(builder, *(_as_lanes(context, builder, *pair) for pair in zip(values, operands)))

        return _lanes(operands), emit

    return apply


def _define(function: Any, instruction: str) -> None:
    apply = _elementwise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))

    @overload(function, jit_options={"forceinline": True})
    def implement(a: Any, b: Any) -> Any:
        def run(a: Any, b: Any) -> Any:
            return apply((a, b))

        return run if a == _lanes else None


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)

_spread = _elementwise(lambda builder, a: a)
_if_less = _elementwise(lambda builder, a, b, yes, no: builder.select(builder.fcmp_ordered("<", a, b), yes, no))
# Adding 1.5·2²³ left a whole number in the low bits; moved to the exponent, it is a power of two.
_power_of_two = _elementwise(
    lambda builder, a: builder.bitcast(
        builder.shl(builder.add(builder.bitcast(a, _INTEGERS), _INTEGERS([127] * WIDTH)), _INTEGERS([23] * WIDTH)),
        _FLOATS,
    )
)


@inlined
def spread(value: Any) -> Any:
    """The same value in every lane."""
    return _spread((value,))


@inlined
def if_less(a: Any, b: Any, yes: Any, no: Any) -> Any:
    return _if_less((a, b, yes, no))


@inlined
def minimum(a: Any, b: Any) -> Any:
    return _if_less((a, b, a, b))


@inlined
def maximum(a: Any, b: Any) -> Any:
    return _if_less((b, a, a, b))


@inlined
def decay(x: Any) -> Any:
    """exp(−x) for x ≥ 0, to about one unit in the last place; 0 from where float32 would underflow."""
    shifted = minimum(x, 87.0) * -np.log2(np.e) + 12582912.0
    whole = shifted - 12582912.0
    rest = (whole * -0.693359375 - minimum(x, 87.0)) + whole * 2.12194440e-4  # ln 2, in two parts
    series = rest * (1 / 5040) + 1 / 720
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = series * rest + coefficient
    return if_less(x, 87.0, series * _power_of_two((shifted,)), 0.0)


def _indices(context: Any, builder: Any, index_type: Any, index: Any) -> list[Any]:
    parts = zip(cgutils.unpack_tuple(builder, index), index_type)
    return [context.cast(builder, part, value_type, types.intp) for part, value_type in parts]


def _pointer(context: Any, builder: Any, array_type: Any, value: Any, index: list[Any], width: int) -> Any:
    """Where ``array[index]`` lies. Negative indices do not wrap; bounds are checked if Numba's are."""
    array = context.make_array(array_type)(context, builder, value)
    if context.enable_boundscheck:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(width - 1))]
        for corner in (index, last):
            cgutils.get_item_pointer(context, builder, array_type, array, corner, boundscheck=True)
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> Any:
    """Of an intrinsic whose first arguments are an array and an index."""
    index = _indices(context, builder, signature.args[1], arguments[1])
    return _pointer(context, builder, signature.args[0], arguments[0], index, width)


def _is_floats(array: Any, index: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C" and len(index) == array.ndim)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The lanes from ``array[index]`` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, WIDTH)
        return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return (_lanes(array, index), emit) if _is_floats(array, index) else None


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, WIDTH)
        builder.store(arguments[2], builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return (types.void(array, index, _lanes), emit) if _is_floats(array, index) else None


@intrinsic
def item(typing: Any, array: Any, index: Any) -> Any:
    """``array[index]``, without the test for a negative index that would slow an inner loop."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, 1))

    return array.dtype(array, index), emit


def _across(combine: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def fold(typing: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            folded = arguments[0]
            for distance in reversed(_POWERS):
                partners = [lane ^ distance for lane in range(WIDTH)]
                folded = combine(builder, folded, _shuffle(builder, folded, folded, partners))
            return builder.extract_element(folded, ir.IntType(32)(0))

        return types.float32(_lanes), emit

    return fold


total = _across(lambda builder, a, b: builder.fadd(a, b))
least = _across(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def any_less(typing: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *arguments), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_lanes, _lanes), emit


def _turned(builder: Any, rows: list[Any]) -> list[Any]:
    """The transpose of a square of lanes: the off-diagonal blocks of each size are swapped."""
    rows = list(rows)
    for size in _POWERS:
        low = [i + (WIDTH - size if i & size else 0) for i in range(WIDTH)]
        for i in (i for i in range(WIDTH) if not i & size):
            pair = rows[i], rows[i + size]
            rows[i] = _shuffle(builder, *pair, low)
            rows[i + size] = _shuffle(builder, *pair, [lane + size for lane in low])
    return rows


@intrinsic
def copy_turned(typing: Any, matrix: Any, rows: Any, corner: Any, out: Any, out_corner: Any) -> Any:
    """Write the transpose of the square at a corner of ``matrix[rows]`` to a corner of ``out``. Rows may be None."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def line(array: int, place: int, k: int, row_numbers: Any) -> Any:
            """The k-th lanes of a square. The array and its corner are given by their places among the arguments."""
            row, column = _indices(context, builder, signature.args[place], arguments[place])
            row = builder.add(row, row.type(k))
            if row_numbers is not None:
                number = builder.load(_pointer(context, builder, rows, row_numbers, [row], 1))
                row = context.cast(builder, number, rows.dtype, types.intp)
            address = _pointer(context, builder, signature.args[array], arguments[array], [row, column], WIDTH)
            return builder.bitcast(address, _FLOATS.as_pointer())

        row_numbers = None if rows == types.none else arguments[1]
        square = [builder.load(line(0, 2, k, row_numbers), align=4) for k in range(WIDTH)]
        for k, values in enumerate(_turned(builder, square)):
            builder.store(values, line(3, 4, k, None), align=4)

    is_valid = _is_floats(matrix, corner) and _is_floats(out, out_corner)
    return (types.void(matrix, rows, corner, out, out_corner), emit) if is_valid else None


@intrinsic
def keep_rolled(typing: Any) -> Any:
    """Stop LLVM from unrolling the loop around this call. For a handful of turns, that only spills registers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        marker = cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), []), "llvm.sideeffect")
        builder.call(marker, [], attrs=("convergent",))

    return types.void(), emit


_FLUSH_BITS = 0x8040  # x86's flush-to-zero and denormals-are-zero


@intrinsic
def _swap_float_mode(typing: Any, keep: Any, add: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(32)
        if not binding.get_process_triple().startswith("x86_64"):
            return word(0)  # denormals cost nothing on ARM
        cell = cgutils.alloca_once(builder, word)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
        address = [builder.bitcast(cell, cgutils.voidptr_t)]
        builder.call(cgutils.get_or_insert_function(builder.module, function_type, "llvm.x86.sse.stmxcsr"), address)
        before = builder.load(cell)
        builder.store(builder.or_(builder.and_(before, arguments[0]), arguments[1]), cell)
        builder.call(cgutils.get_or_insert_function(builder.module, function_type, "llvm.x86.sse.ldmxcsr"), address)
        return before

    return types.int32(types.int32, types.int32), emit


@inlined
def flush_denormals() -> Any:
    """Treat denormals, which are very slow on x86, as zero in this thread. Returns the mode to restore."""
    return _swap_float_mode(np.int32(-1), np.int32(_FLUSH_BITS))


@inlined
def restore_denormals(mode: Any) -> None:
    _swap_float_mode(np.int32(0), mode)


@inlined
def padded(count: int) -> int:
    return (count + WIDTH - 1) // WIDTH * WIDTH


def aligned_zeros(*shape: int) -> np.ndarray:
    """Float32 zeros whose lanes never straddle two cache lines."""
    size = int(np.prod(shape))
    spare = np.zeros(size + 16, np.float32)
    skip = -spare.ctypes.data % 64 // 4
    return spare[skip : skip + size].reshape(shape)


@hot
def transpose(matrix: np.ndarray, n_rows: int, n_columns: int, out: np.ndarray) -> None:
    for row in range(0, n_rows, WIDTH):
        for column in range(0, n_columns, WIDTH):
            copy_turned(matrix, None, (row, column), out, (column, row))
