"""Arrays that are stored as JSON lists, and checked when they are read."""

from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, GetPydanticSchema, PlainSerializer

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

# Bounded, so that no file can make a score overflow.
Number: TypeAlias = Annotated[float, Field(ge=-1e9, le=1e9)]
_Hash: TypeAlias = Annotated[int, Field(ge=0, lt=2**32)]

StoredFloats: TypeAlias = Annotated[
    Floats,
    GetPydanticSchema(lambda _, schema_of: schema_of(list[Number])),
    AfterValidator(lambda numbers: np.array(numbers, np.float64)),
    PlainSerializer(lambda array: array.round(7).tolist()),
]
StoredHashes: TypeAlias = Annotated[
    Ints,
    GetPydanticSchema(lambda _, schema_of: schema_of(list[_Hash])),
    AfterValidator(lambda numbers: np.array(numbers, np.int64)),
    PlainSerializer(lambda array: array.tolist()),
]
