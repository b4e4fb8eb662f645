"""Kernels that are compiled only for the jobs that need them.

Numba compiles everything that a kernel could call. A `Deferred` one is called through a slot
instead, which stays empty until Python asks for it. So a feature adds nothing to the first run
of a job that does not use it.
"""

import ctypes
import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.core.compiler_lock import global_compiler_lock

from .linking import symbol_of
from .typing import callable_in_kernels

_BY_KERNEL: dict[Any, "Deferred"] = {}


def _declare(module: str, name: str, arguments: tuple[Any, ...]) -> None:
    """What a cached caller runs before it is loaded."""
    _BY_KERNEL[getattr(importlib.import_module(module), name)].slot(arguments)


def _need(module: str, name: str) -> None:
    _BY_KERNEL[getattr(importlib.import_module(module), name)].need()


class Deferred:
    """Stands for a kernel that returns nothing. Call `need` before a job that may reach it."""

    def __init__(self, kernel: Any) -> None:
        self._kernel, self._needed = kernel, False
        self._slots: dict[tuple[Any, ...], ctypes.c_void_p] = {}
        _BY_KERNEL[kernel] = self
        callable_in_kernels(self, types.none, types.unliteral, self._lower)

    def __call__(self, *arguments: Any) -> None:
        """Only kernels can call it."""
        raise TypeError("a deferred kernel is for other kernels to call")

    def need(self) -> None:
        """Compile or load the kernel for its callers, present and future."""
        if not self._needed:
            with global_compiler_lock:
                for arguments in list(self._slots):
                    self._fill(arguments)
                self._needed = True

    def need_if(self, reached: object) -> None:
        """Call `need` if a job will reach the kernel."""
        if reached:
            self.need()

    def need_in_kernels(self) -> Callable[[], None]:
        """A `need` for kernels to call. It runs when they are compiled or loaded, not after."""
        function = self._kernel.py_func
        hook = partial(_need, function.__module__, function.__name__)

        def write(context: Any, *_: Any) -> None:
            context.active_code_library._reload_init.add(hook)
            hook()

        callable_in_kernels(hook, types.none, types.unliteral, write)
        return hook

    def _fill(self, arguments: tuple[Any, ...]) -> None:
        self._kernel.compile(arguments)
        symbol = symbol_of(self._kernel.py_func, arguments)
        self._slots[arguments].value = binding.address_of_symbol(symbol)

    def slot(self, arguments: tuple[Any, ...]) -> str:
        """The symbol of the slot for these argument types."""
        symbol = symbol_of(self._kernel.py_func, arguments) + "_slot"
        if arguments not in self._slots:
            self._slots[arguments] = ctypes.c_void_p()
            binding.add_symbol(symbol, ctypes.addressof(self._slots[arguments]))
        if self._needed:
            self._fill(arguments)
        return symbol

    def _lower(self, context: Any, builder: Any, kinds: Any, values: Any) -> None:
        function, convention = self._kernel.py_func, context.call_conv
        symbol, module = self.slot(kinds), builder.module
        hook = partial(_declare, function.__module__, function.__name__, kinds)
        context.active_code_library._reload_init.add(hook)
        pointer = convention.get_function_type(types.none, kinds).as_pointer()
        target = builder.load(
            module.globals.get(symbol) or ir.GlobalVariable(module, pointer, symbol)
        )
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, target)):
            convention.return_user_exc(
                builder, RuntimeError, (f"{function.__name__} was not prepared",)
            )
        status, _ = convention.call_function(builder, target, types.none, kinds, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)


def every_deferred() -> list[Deferred]:
    """Those of the modules that have been imported, in an order that every process shares."""
    by_name = {f"{k.py_func.__module__} {k.__name__}": each for k, each in _BY_KERNEL.items()}
    return [by_name[name] for name in sorted(by_name)]
