"""Views of contiguous arrays. NumPy's `view` and `reshape` each take Numba long to compile."""

from typing import Any

from numba.core import cgutils, types
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array


def _reinterpreted(context: Any, builder: Any, kind: Any, source: Any, shape: list[Any]) -> Any:
    """An array of another type and shape on the same memory, which keeps that memory alive."""
    element = context.get_data_type(kind.dtype)
    strides = [context.get_constant(types.intp, context.get_abi_sizeof(element))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    view = context.make_array(kind)(context, builder)
    data = builder.bitcast(source.data, element.as_pointer())
    populate_array(view, data, shape, strides, strides[-1], source.meminfo)
    return impl_ret_borrowed(context, builder, kind, view._getvalue())


@intrinsic  # type: ignore[untyped-decorator]
def viewed(typing_context: Any, array: Any, dtype: Any) -> Any:
    """As `array.view(dtype)`. Bytes that do not fill a last element are left out."""
    if array.layout != "C":
        return None
    result = array.copy(dtype=dtype.instance_type)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        *shape, last = cgutils.unpack_tuple(builder, source.shape)
        bits = builder.mul(last, last.type(array.dtype.bitwidth))
        length = builder.udiv(bits, last.type(result.dtype.bitwidth))
        return _reinterpreted(context, builder, result, source, [*shape, length])

    return result(array, dtype), write


@intrinsic  # type: ignore[untyped-decorator]
def as_rows(typing_context: Any, array: Any, rows: Any, width: Any) -> Any:
    """As `array[: rows * width].reshape(rows, width)`. This obeys NUMBA_BOUNDSCHECK."""
    if array.layout != "C":
        return None
    result = array.copy(ndim=2)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source, shape = context.make_array(array)(context, builder, values[0]), list(values[1:])
        if context.enable_boundscheck:
            past_the_end = builder.add(source.nitems, source.nitems.type(1))
            cgutils.do_boundscheck(context, builder, builder.mul(*shape), past_the_end)
        return _reinterpreted(context, builder, result, source, shape)

    return result(array, types.intp, types.intp), write
