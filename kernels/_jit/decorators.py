"""The decorators that own every compile option."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import codegen, config, types
from numba.core.compiler_lock import global_compiler_lock

from .cache import KernelCache
from .linking import link_by_symbol
from .pipeline import KernelCompiler
from .support import check_numba

check_numba()

F = TypeVar("F", bound=Callable[..., Any])

CPU_FEATURES: str = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)

# Numba watches only a cached function's own file, so a changed callee would run stale code.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES + repr((numba.__version__, config.BOUNDSCHECK)).encode())


def _jit_enabled(function: F) -> F:
    """NUMBA_DISABLE_JIT is for stepping through one's own code. Vector code cannot run that way."""
    if not config.DISABLE_JIT:
        return function

    def enabled(*arguments: Any) -> Any:
        with global_compiler_lock:
            before, config.DISABLE_JIT = config.DISABLE_JIT, 0
            try:
                return function(*arguments)
            finally:
                config.DISABLE_JIT = before

    return cast(F, enabled)


def _decorator(**given: bool) -> Callable[[F], F]:
    options = {"forceinline": False} | given  # Otherwise a kernel would inherit its first caller's.

    def decorate(function: F) -> F:
        function.__qualname__ += "_" + _DIGEST.hexdigest()[:12]
        # No fastmath: it would make the bits depend on the CPU.
        jit = numba.njit(
            nogil=True,
            error_model="numpy",
            no_cfunc_wrapper=True,
            pipeline_class=KernelCompiler,
            **options,
        )
        dispatcher = _jit_enabled(jit)(function)
        dispatcher.compile = _jit_enabled(dispatcher.compile)
        if not options["forceinline"]:
            link_by_symbol(dispatcher)
            dispatcher._cache = KernelCache(function)

        # Numba would compile a further copy for each constant that a caller passes.
        resolve = dispatcher.get_call_template
        dispatcher.get_call_template = lambda args, kws: resolve(
            tuple(map(types.unliteral, args)), kws
        )
        return cast(F, dispatcher)

    return decorate


#: A serial kernel. It is built without Numba's runtime, so it cannot allocate.
kernel = _decorator(_nrt=False)
#: The same for one that only other kernels call, which compiles faster.
inner = _decorator(_nrt=False, no_cpython_wrapper=True)
#: A few lines to be inlined in their callers.
inline = _decorator(_nrt=False, no_cpython_wrapper=True, forceinline=True)
#: A serial kernel that makes or returns arrays.
allocating = _decorator()
#: The same for one that only other kernels call.
inner_allocating = _decorator(no_cpython_wrapper=True)
#: A thin `prange` loop over a serial kernel.
driver = _decorator(parallel=True, no_cpython_wrapper=True)
