"""Helpers for writing vector code in LLVM's own language, which numba then inlines."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

INDEX = ir.IntType(64)
I32, F32, F64 = ir.IntType(32), ir.FloatType(), ir.DoubleType()
LANES = 8


def vector(element: Any, count: int = LANES) -> Any:
    return ir.VectorType(element, count)


class Writer:
    """An IR builder with short cuts. Addresses count in elements of the array that they are in."""

    def __init__(self, builder: Any) -> None:
        self.ir = builder

    def at(self, pointer: Any, *offsets: Any) -> Any:
        for offset in offsets:
            pointer = self.ir.gep(pointer, [INDEX(offset) if isinstance(offset, int) else offset])
        return pointer

    def load(self, kind: Any, pointer: Any, *offsets: Any) -> Any:
        address = self.ir.bitcast(self.at(pointer, *offsets), kind.as_pointer())
        return self.ir.load(address, align=4)

    def store(self, value: Any, pointer: Any, *offsets: Any) -> None:
        address = self.ir.bitcast(self.at(pointer, *offsets), value.type.as_pointer())
        self.ir.store(value, address, align=4)

    def splat(self, value: Any, lanes: int = LANES) -> Any:
        """The value in every lane."""
        blank = vector(value.type, lanes)(None)
        return self.ir.shuffle_vector(
            self.ir.insert_element(blank, value, I32(0)), blank, vector(I32, lanes)(None)
        )

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.ir.call(
            cgutils.get_or_insert_function(self.ir.module, signature, name), arguments
        )

    def variable(self, start: Any) -> Any:
        return cgutils.alloca_once_value(self.ir, start)

    def loop(self, start: Any, stop: Any) -> Any:
        return cgutils.for_range(self.ir, stop, start=start)


def data_of(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """The address of an array's first element."""
    return context.make_array(kind)(context, builder, array).data
