"""Sixteen float32 values that Numba code adds and multiplies as one, for loops that it cannot vectorise itself.

LLVM maps the vector to whatever registers the processor has. Nothing here checks bounds: arrays are C-contiguous
float32 and two-dimensional, and callers size them.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_instruction: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.VectorType(ir.IntType(32), LANES)
_ZIPS = ((0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15))


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("dunnock.Lanes")


_lanes = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define_operator(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda left, right: _lanes if left == right == _lanes else None)
    lower_builtin(operation, _Lanes, _Lanes)(
        lambda _context, builder, _signature, values: getattr(builder, instruction)(*values, flags=["contract"])
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, kind: Any, array: Any, row: Any, column: Any, vector: Any = _VECTOR) -> Any:
    """Build a pointer to the vector that starts at array[row, column]."""
    fields = context.make_array(kind)(context, builder, array)
    row_length = builder.extract_value(fields.shape, 1)
    item = builder.gep(fields.data, [builder.add(builder.mul(row, row_length), column)])
    return builder.bitcast(item, vector.as_pointer())


@_instruction
def spread(_typing: Any, value: Any) -> Any:
    """Put the same value in every lane."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INDEX([0] * LANES))

    return _lanes(types.float32), build


@_instruction
def if_greater(_typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Choose `then if left > right else otherwise`, lane by lane."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), *values[2:])

    return _lanes(_lanes, _lanes, _lanes, _lanes), build


@_instruction
def best_of(_typing: Any, scores: Any, tags: Any) -> Any:
    """Give the greatest score of any lane, and that lane's tag."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for distance in (8, 4, 2, 1):
            order = _INDEX([lane ^ distance for lane in range(LANES)])
            rivals = [builder.shuffle_vector(vector, vector, order) for vector in values]
            better = builder.fcmp_ordered(">", rivals[0], values[0])
            values = [builder.select(better, *pair) for pair in zip(rivals, values, strict=True)]
        firsts = [builder.extract_element(vector, ir.IntType(32)(0)) for vector in values]
        return context.make_tuple(builder, signature.return_type, firsts)

    return types.UniTuple(types.float32, 2)(_lanes, _lanes), build


@_instruction
def load(_typing: Any, array: Any, row: Any) -> Any:
    """Load a row of an array of shape (rows, LANES)."""

    def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], values[1].type(0)), align=4)

    return _lanes(array, types.intp), build


@_instruction
def store(_typing: Any, array: Any, row: Any, value: Any) -> Any:
    """Replace a row of an array of shape (rows, LANES)."""

    def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], values[1].type(0)), align=4)

    return types.void(array, types.intp, _lanes), build


@_instruction
def transpose_tile(_typing: Any, source: Any, row: Any, column: Any, target: Any) -> Any:
    """Set target[column:, row:] = source[row:, column:].T, for one square of LANES × LANES."""

    def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        origin, top, left, destination = values

        def pointer(kind: Any, array: Any, row: Any, column: Any, down: int, across: int, count: int) -> Any:
            row, column = builder.add(row, row.type(down)), builder.add(column, row.type(across))
            return _address(context, builder, kind, array, row, column, ir.VectorType(ir.FloatType(), count))

        def shuffle(first: Any, second: Any, *order: int) -> Any:
            return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(order))(list(order)))

        # Two squares of 4 × 4 at a time, side by side: AVX2 is slow to move values between the halves of a register.
        for down, across in product(range(0, LANES, 8), range(0, LANES, 4)):
            rows = [builder.load(pointer(source, origin, top, left, down + i, across, 4), align=4) for i in range(8)]
            rows = [shuffle(rows[i], rows[i + 4], *range(8)) for i in range(4)]
            for _ in range(2):
                rows = [shuffle(rows[i], rows[i + 2], *order) for i in range(2) for order in _ZIPS]
            for i, vector in enumerate(rows):
                builder.store(vector, pointer(target, destination, left, top, across + i, down, 8), align=4)

    return types.void(source, types.intp, types.intp, target), build
