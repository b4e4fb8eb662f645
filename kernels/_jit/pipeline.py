"""Numba's compiler, without the work that the kernels do not need.

Numba optimises each function, then its whole module twice, and then makes machine code of it, also
of one that is only ever inlined. One pass over the module gives the same code much sooner.
"""

import gc
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The code of a kernel that counts no references, so that there are none to prune."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _InlineLibrary(_KernelLibrary):
    """The code of a function that its callers take in and optimise."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == binding.Linkage.external:
                self._shared_module.get_function(function.name).linkage = "linkonce_odr"
            if not function.is_declaration:
                function.linkage = "available_externally"  # No machine code is made of these.


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    """What the decorators give Numba as its `pipeline_class`."""

    def compile_extra(self, function: Any) -> Any:
        """Compile one function for one signature."""
        state, collecting = self.state, gc.isenabled()
        if not state.flags.nrt:
            kind = _InlineLibrary if state.flags.forceinline else _KernelLibrary
            state.library = kind(state.targetctx.codegen(), function.__qualname__)
            state.library.enable_object_caching()
        gc.disable()  # Compiling makes millions of objects that last, and collecting finds few.
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()
