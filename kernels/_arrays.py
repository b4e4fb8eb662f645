"""The array types that kernels take, all C-contiguous."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
U32s = NDArray[np.uint32]
U64s = NDArray[np.uint64]
I64s = NDArray[np.int64]
F32s = NDArray[np.float32]
F64s = NDArray[np.float64]
Integers = NDArray[Any]
