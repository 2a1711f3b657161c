"""Eight float32 values as one number, for compiled code.

The kernels' inner loops are too short for the auto-vectoriser, so they say what they mean. These
are LLVM's generic vectors: one AVX register on x86, two NEON registers on ARM. Lanes support
``+ - * /``, with each other or with a scalar on the right.

Numba does not notice a change in this file: delete the ``*.nbi`` files after making one.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from imkern.runtime.compiler import inlined

WIDTH = 8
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


def _address(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> Any:
    """Where ``array[index]`` lies. Negative indices do not wrap; bounds are checked if Numba's are."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type)
    index = [context.cast(builder, part, value_type, types.intp) for part, value_type in parts]
    if context.enable_boundscheck:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(width - 1))]
        for corner in (index, last):
            cgutils.get_item_pointer(context, builder, array_type, array, corner, boundscheck=True)
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def _is_floats(array: Any, index: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C" and len(index) == array.ndim)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The eight values from ``array[index]`` on."""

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
            for distance in (4, 2, 1):
                folded = combine(builder, folded, _shuffle(builder, folded, folded, [i ^ distance for i in range(8)]))
            return builder.extract_element(folded, ir.IntType(32)(0))

        return types.float32(_lanes), emit

    return fold


total = _across(lambda builder, a, b: builder.fadd(a, b))
least = _across(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def transposed(typing: Any, rows: Any) -> Any:
    """A tuple of eight lanes, as an 8×8 matrix, turned over."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = cgutils.unpack_tuple(builder, arguments[0])
        for size in (1, 2, 4):  # swap the off-diagonal blocks of each size
            low = [i + (WIDTH - size if i & size else 0) for i in range(WIDTH)]
            for i in (i for i in range(WIDTH) if not i & size):
                pair = values[i], values[i + size]
                values[i] = _shuffle(builder, *pair, low)
                values[i + size] = _shuffle(builder, *pair, [lane + size for lane in low])
        return context.make_tuple(builder, signature.return_type, values)

    return rows(rows), emit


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


@inlined
def eight_rows(matrix: np.ndarray, rows: Any, column: int) -> Any:
    """``matrix[rows, column:column + 8]``, turned over."""
    return transposed(
        (
            load(matrix, (rows[0], column)),
            load(matrix, (rows[1], column)),
            load(matrix, (rows[2], column)),
            load(matrix, (rows[3], column)),
            load(matrix, (rows[4], column)),
            load(matrix, (rows[5], column)),
            load(matrix, (rows[6], column)),
            load(matrix, (rows[7], column)),
        )
    )


@inlined
def store_eight(matrix: np.ndarray, row: int, column: int, block: Any) -> None:
    store(matrix, (row, column), block[0])
    store(matrix, (row + 1, column), block[1])
    store(matrix, (row + 2, column), block[2])
    store(matrix, (row + 3, column), block[3])
    store(matrix, (row + 4, column), block[4])
    store(matrix, (row + 5, column), block[5])
    store(matrix, (row + 6, column), block[6])
    store(matrix, (row + 7, column), block[7])


@inlined
def transpose(matrix: np.ndarray, n_rows: int, n_columns: int, out: np.ndarray) -> None:
    for r in range(0, n_rows, WIDTH):
        rows = (r, r + 1, r + 2, r + 3, r + 4, r + 5, r + 6, r + 7)
        for column in range(0, n_columns, WIDTH):
            store_eight(out, column, r, eight_rows(matrix, rows, column))
