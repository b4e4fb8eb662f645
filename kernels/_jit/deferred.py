"""Kernels that are compiled only for the jobs that need them.

Numba compiles everything that a kernel could call. A `Deferred` one is called through a slot
instead, which stays empty until a job has the `needs` that lead to it. So a feature adds nothing
to the first run of a job that does not use it.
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


class _Needs:
    """The needs of this process's jobs so far."""

    asked = 0
    met = 0  # It differs only while kernels are compiled or loaded.


def need(needs: int) -> None:
    """Compile or load every kernel that these needs lead to, for its callers present and future."""
    if needs & ~_Needs.met:
        with global_compiler_lock:
            _Needs.asked |= needs
            for deferred in list(_BY_KERNEL.values()):
                if deferred.is_needed:
                    deferred.fill()
            _Needs.met |= needs


def need_in_kernels(needs: int) -> Callable[[], None]:
    """A `need` for kernels to call. It runs when they are compiled or loaded, not after."""
    hook = partial(need, needs)

    def write(context: Any, *_: Any) -> None:
        context.active_code_library._reload_init.add(hook)
        hook()

    callable_in_kernels(hook, types.none, types.unliteral, write)
    return hook


class Deferred:
    """Stands for a kernel that returns nothing, and that only a job with all `needs` reaches."""

    def __init__(self, kernel: Any, needs: int) -> None:
        self._kernel, self._needs = kernel, needs
        self._slots: dict[tuple[Any, ...], ctypes.c_void_p] = {}
        _BY_KERNEL[kernel] = self
        callable_in_kernels(self, types.none, types.unliteral, self._lower)

    def __call__(self, *arguments: Any) -> None:
        """Only kernels can call it."""
        raise TypeError("a deferred kernel is for other kernels to call")

    @property
    def is_needed(self) -> bool:
        """Whether some job may reach it."""
        return not self._needs & ~_Needs.asked

    def fill(self) -> None:
        """Compile or load the kernel for the callers that it has so far."""
        for arguments, slot in list(self._slots.items()):
            if not slot.value:
                self._fill(arguments)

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
        if self.is_needed:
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
