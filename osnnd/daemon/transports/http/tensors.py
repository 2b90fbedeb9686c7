"""The tensors of the Open Inference Protocol, in JSON and in its binary extension."""

import math
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from osnnd.errors import Refused

_DTYPES = {
    **{f"FP{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"INT{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
    "BOOL": "|b1",
}


class Input(msgspec.Struct):
    """A tensor of a request."""

    name: str
    shape: Annotated[
        list[Annotated[int, msgspec.Meta(ge=1)]], msgspec.Meta(min_length=1, max_length=2)
    ]
    datatype: str
    parameters: dict[str, Any] = {}
    data: Any = None


class Output(msgspec.Struct):
    """A tensor that a request asks for."""

    name: str
    parameters: dict[str, Any] = {}


class Inference(msgspec.Struct):
    """A request."""

    inputs: list[Input]
    outputs: list[Output] | None = None
    id: str | None = None
    parameters: dict[str, Any] = {}


def read_rows(tensor: Input, binary: bytes) -> NDArray[Any]:
    """`binary` is all that follows the JSON."""
    if not (dtype := _DTYPES.get(tensor.datatype)):
        raise Refused("bad_message", "The datatype of x must be a number's, such as FP32.")
    try:
        if tensor.parameters.get("binary_data_size", 0) != len(binary):
            raise ValueError
        values = np.frombuffer(binary, dtype) if binary else np.array(tensor.data)
        if values.dtype.kind not in "biuf" or values.size != math.prod(tensor.shape):
            raise ValueError
    except ValueError:
        raise Refused(
            "bad_message",
            f"x does not hold {tensor.shape} numbers. Check its shape, datatype and data.",
        ) from None
    if not binary and tensor.datatype.startswith("FP"):  # as the binary form would round them
        with np.errstate(over="ignore"):
            values = values.astype(dtype)
    return values.reshape(-1, tensor.shape[-1])


def as_binary(datatype: str, values: list[Any]) -> bytes:
    if datatype != "BYTES":
        return np.array(values, _DTYPES[datatype]).tobytes()
    return b"".join(len(text).to_bytes(4, "little") + text for text in map(str.encode, values))
