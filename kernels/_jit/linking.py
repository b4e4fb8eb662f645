"""Let one kernel call another by symbol, as C object files do.

Numba copies a callee's code into every caller and optimises it there again, which for
these kernels triples the time of a first run. Here callers get a one-line stub instead.
"""

import hashlib
import importlib
from functools import partial
from typing import Any

from llvmlite import binding, ir


def symbol_of(function: Any, arguments: tuple[Any, ...]) -> str:
    """The name of one signature's code. A kernel's `__qualname__` holds the sources' digest."""
    digest = hashlib.sha256(repr((function.__module__, arguments)).encode()).hexdigest()
    return f"fastrank_{function.__qualname__}_{digest[:16]}"


def _load(module: str, name: str, arguments: tuple[Any, ...]) -> None:
    getattr(importlib.import_module(module), name).compile(arguments)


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
        stub = _stub(compiled, symbol)
        library._get_module_for_linking = lambda: stub
        # Callers inherit this, and Numba runs it before it loads one of them from a cache.
        library._reload_init = {partial(_load, function.__module__, function.__name__, arguments)}
        add_overload(compiled)

    dispatcher.add_overload = publish
