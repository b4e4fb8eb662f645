"""Let one kernel call another by symbol, as C object files do.

Numba copies a callee's code into every caller and optimises it there again, which for
these kernels triples the time of a first run. Here callers get a one-line stub instead.
"""

import hashlib
import importlib
from functools import partial
from typing import Any

from llvmlite import binding, ir
from numba.core.errors import NumbaError


def symbol_of(function: Any, arguments: tuple[Any, ...]) -> str:
    """The name of one signature's code. A kernel's `__qualname__` holds the sources' digest."""
    digest = hashlib.sha256(repr((function.__module__, arguments)).encode()).hexdigest()
    return f"fastrank_{function.__qualname__}_{digest[:16]}"


def _shape_of(kind: Any) -> Any:
    """A type, with the members of any tuples in it, which its name leaves out."""
    return [str(kind), *map(_shape_of, getattr(kind, "types", ()))]


def _load(
    module: str, name: str, arguments: tuple[Any, ...], symbol: str = "", result: Any = None
) -> None:
    """What a cached caller runs before it is loaded. It may have been compiled by another release.

    Numba watches only a user's own file. So the symbol that the caller knows is pointed at
    today's code, provided that this takes and returns the same.
    """
    kernel = getattr(importlib.import_module(module), name)
    try:
        if symbol:
            kernel.compile(arguments)
            if _shape_of(kernel.overloads[arguments].signature.return_type) == result:
                today = symbol_of(kernel.py_func, arguments)
                return binding.add_symbol(symbol, binding.address_of_symbol(today))  # type: ignore[no-any-return]
    except NumbaError:
        pass
    raise RuntimeError(
        f"a function with cache=True calls fastrank's {name}, and was compiled with another "
        "release of fastrank; save its file again, or delete its __pycache__ folder"
    )


def _stub(compiled: Any, symbol: str) -> Any:
    """A module in which the compiled function's own name jumps to `symbol`."""
    module = compiled.codegen.create_library(symbol).create_ir_module(symbol)
    function = compiled.target_context.declare_function(module, compiled.fndesc)
    function.linkage = "linkonce_odr"
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(builder.call(ir.Function(module, function.ftype, symbol), function.args))
    # Numba's cache learns from this module that the Python entry point exists.
    entry = ir.Function(
        module, ir.FunctionType(ir.VoidType(), []), compiled.fndesc.llvm_cpython_wrapper_name
    )
    entry.linkage = "linkonce_odr"
    ir.IRBuilder(entry.append_basic_block()).ret_void()
    return binding.parse_assembly(str(module))


def link_by_symbol(dispatcher: Any) -> None:
    """Publish each of a dispatcher's signatures under a name that is the same in every process."""
    add_overload, function = dispatcher.add_overload, dispatcher.py_func

    def publish(compiled: Any) -> None:
        library, arguments = compiled.library, tuple(compiled.signature.args)
        symbol = symbol_of(function, arguments)
        binding.add_symbol(symbol, library.get_pointer_to_function(compiled.fndesc.llvm_func_name))
        stub, result = _stub(compiled, symbol), _shape_of(compiled.signature.return_type)
        library._get_module_for_linking = lambda: stub
        # Callers inherit this, and Numba runs it before it loads one of them from a cache.
        library._reload_init = {
            partial(_load, function.__module__, function.__name__, arguments, symbol, result)
        }
        add_overload(compiled)

    dispatcher.add_overload = publish
