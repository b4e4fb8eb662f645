"""Check at import that this Numba has the private parts on which the kernels rest.

Most are replaced or added to and not called, so a renamed one would fail without a word.
"""

import numba
from numba.core import caching, codegen, dispatcher

#: Methods and class attributes, and then what each class's `__init__` must set.
_ATTRIBUTES = {
    dispatcher.Dispatcher: ("add_overload", "get_call_template", "compile"),
    codegen.JITCodeLibrary: (
        "_get_module_for_linking",
        "get_pointer_to_function",
        "_optimize_functions",
        "_optimize_final_module",
    ),
    codegen.JITCPUCodegen: ("_module_pass_manager",),
    caching.CacheImpl: ("_locator_classes",),
    caching.FunctionCache: ("save_overload", "load_overload"),
}
_SET_BY = {
    dispatcher.Dispatcher.__init__: ("_cache",),
    codegen.CodeLibrary.__init__: ("_reload_init",),
    codegen.CPUCodeLibrary.__init__: ("_final_module", "_shared_module"),
    caching.Cache.__init__: ("_cache_file", "_cache_path", "_impl"),
}


def check_numba() -> None:
    """Raise ImportError unless the kernels can be compiled."""
    lacking = [n for owner, names in _ATTRIBUTES.items() for n in names if not hasattr(owner, n)]
    lacking += [
        n for init, names in _SET_BY.items() for n in names if n not in init.__code__.co_names
    ]
    if lacking:
        raise ImportError(
            f"Numba {numba.__version__} lacks {', '.join(lacking)}, on which fastrank relies; "
            "install fastrank again, so that pip picks a Numba that it was tested with"
        )
