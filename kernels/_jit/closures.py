"""Hand a kernel and its arguments to a parallel loop as two addresses.

Numba's parallel loops cannot take nested tuples, and compile slowly for each array that they do
take. With a closure, the loop is one line that takes three integers.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

_WORD = ir.IntType(64)


@intrinsic  # type: ignore[untyped-decorator]
def closure(typing_context: Any, kernel: Any, arguments: Any) -> Any:
    """The address of a C function, and of a tuple that lasts until the calling kernel returns.

    The function takes the tuple's address and a thread's number. It runs
    `kernel(*arguments, thread)`, and returns 1 if that raised an error and else 0.
    """
    call = kernel.get_call_type(typing_context, (*arguments, types.int64), {})

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = cgutils.alloca_once_value(builder, values[1])
        name = builder.module.get_unique_name("closure")
        function = ir.Function(builder.module, ir.FunctionType(_WORD, [_WORD, _WORD]), name)
        function.linkage = "internal"
        body, (address, thread) = ir.IRBuilder(function.append_basic_block()), function.args
        members = cgutils.unpack_tuple(body, body.load(body.inttoptr(address, stored.type)))
        compiled = kernel.dispatcher.get_compile_result(call)
        context.add_linking_libs([compiled.library])
        status, _ = context.call_internal_no_propagate(
            body, compiled.fndesc, call, [*members, thread]
        )
        body.ret(body.zext(status.is_error, _WORD))
        addresses = [builder.ptrtoint(pointer, _WORD) for pointer in (function, stored)]
        return context.make_tuple(builder, signature.return_type, addresses)

    return types.UniTuple(types.int64, 2)(kernel, arguments), write
