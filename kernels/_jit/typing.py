"""Make a Python object callable in kernels, by writing its instructions in place."""

from collections.abc import Callable
from typing import Any

from numba.core import types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin


def callable_in_kernels(
    target: Any, result: Any, taken_as: Callable[[Any], Any], write: Callable[..., Any]
) -> Any:
    """Register `write(context, builder, types, values)`, and return the target's Numba type.

    `taken_as` gives the type that an argument is cast to. `write` returns a value or None.
    """

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = target

        def generic(self, args: Any, kws: Any) -> Any:
            return signature(result, *map(taken_as, args))

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        value = write(context, builder, tuple(call.args), values)
        return context.get_dummy_value() if value is None else value

    kind = types.Function(Typing)
    infer_global(target, kind)
    lower_builtin(target, types.VarArg(types.Any))(lower)
    return kind
