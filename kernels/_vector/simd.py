"""Explicit vector code, for the loops that LLVM does not vectorise well by itself.

A function under `@emit` runs once, at compile time. Its arguments are `Value`s and
`Memory`s whose operators write portable LLVM instructions, so Python's own loops and lists
unroll into straight-line code in registers. Integers are unsigned throughout.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, types

from .._jit.decorators import CPU_FEATURES
from .._jit.typing import callable_in_kernels

#: 32-bit lanes in a register. It changes speed only, never a result.
LANES = 16 if "+avx512f" in CPU_FEATURES else 8

U8, U32, U64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
F32, F64 = ir.FloatType(), ir.DoubleType()


class Value:
    """A scalar or a vector in a register."""

    def __init__(self, builder: Any, raw: Any) -> None:
        self.builder, self.raw = builder, raw
        self.lanes: int = getattr(raw.type, "count", 0)
        self.element = raw.type.element if self.lanes else raw.type
        self.is_float = not isinstance(self.element, ir.IntType)

    def _wrap(self, raw: Any) -> "Value":
        return Value(self.builder, raw)

    def _type(self, element: Any) -> Any:
        return ir.VectorType(element, self.lanes) if self.lanes else element

    def like(self, other: "Operand") -> "Value":
        """Give a number, a number for each lane or a scalar this value's type."""
        if isinstance(other, Value):
            return other if other.lanes == self.lanes else other.to(self.element).splat(self.lanes)
        if isinstance(other, int | float) and self.lanes:
            other = [other] * self.lanes
        elif isinstance(other, range):
            other = list(other)
        return self._wrap(ir.Constant(self.raw.type, other))

    def _binary(self, name: str, other: "Operand") -> "Value":
        instruction = getattr(self.builder, f"f{name}" if self.is_float else name)
        return self._wrap(instruction(self.raw, self.like(other).raw))

    def __add__(self, other: "Operand") -> "Value":
        return self._binary("add", other)

    def __sub__(self, other: "Operand") -> "Value":
        return self._binary("sub", other)

    def __mul__(self, other: "Operand") -> "Value":
        return self._binary("mul", other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self._binary("div", other)

    def __and__(self, other: "Operand") -> "Value":
        return self._binary("and_", other)

    def __or__(self, other: "Operand") -> "Value":
        return self._binary("or_", other)

    def __xor__(self, other: "Operand") -> "Value":
        return self._binary("xor", other)

    def __lshift__(self, other: "Operand") -> "Value":
        return self._binary("shl", other)

    def __rshift__(self, other: "Operand") -> "Value":
        return self._binary("lshr", other)

    def compare(self, relation: str, other: "Operand") -> "Value":
        """Compare integers lane by lane."""
        return self._wrap(self.builder.icmp_unsigned(relation, self.raw, self.like(other).raw))

    def select(self, then: "Value", otherwise: "Operand") -> "Value":
        """Take `then` in the lanes where this comparison holds."""
        return self._wrap(self.builder.select(self.raw, then.raw, then.like(otherwise).raw))

    def call(self, name: str, *others: "Operand") -> "Value":
        """Apply an LLVM intrinsic such as `umin`, `sqrt` or `fma`."""
        args = [self.raw, *(self.like(other).raw for other in others)]
        suffix = self.element.intrinsic_name
        if self.lanes:
            suffix = f"v{self.lanes}{suffix}"
        return _intrinsic(self.builder, f"{name}.{suffix}", self.raw.type, args)

    def to(self, element: Any, *, signed: bool = False) -> "Value":
        """Convert between widths, or between integers and floats (which truncates, signed)."""
        if element == self.element:
            return self
        if self.is_float:
            convert = self.builder.fpext if element == F64 else self.builder.fptosi
        elif element in (F32, F64):
            convert = self.builder.sitofp if signed else self.builder.uitofp
        else:
            convert = (
                self.builder.zext if element.width > self.element.width else self.builder.trunc
            )
        return self._wrap(convert(self.raw, self._type(element)))

    def view(self, element: Any) -> "Value":
        """Reinterpret the bits, in more or fewer lanes if the new integers' width differs."""
        kind = self._type(element)
        if not self.is_float and element != F32 and self.lanes:
            kind = ir.VectorType(element, self.lanes * self.element.width // element.width)
        return self._wrap(self.builder.bitcast(self.raw, kind))

    def mask(self) -> "Value":
        """Pack a comparison's lanes into the bits of a scalar."""
        return self._wrap(self.builder.bitcast(self.raw, ir.IntType(self.lanes))).to(U64)

    def running_sum(self) -> "Value":
        """Each lane plus all those before it."""
        total, gap = self, 1
        while gap < self.lanes:
            total += self.like(0).pick(range(self.lanes - gap, 2 * self.lanes - gap), total)
            gap *= 2
        return total

    def splat(self, lanes: int) -> "Value":
        """Repeat a scalar in every lane."""
        empty = ir.Constant(ir.VectorType(self.element, 1), ir.Undefined)
        return self._wrap(self.builder.insert_element(empty, self.raw, U32(0))).pick([0] * lanes)

    def pick(self, lanes: Iterable[int], other: "Value | None" = None) -> "Value":
        """Gather lanes from this vector followed by `other`."""
        chosen = list(lanes)
        indices = ir.Constant(ir.VectorType(U32, len(chosen)), chosen)
        return self._wrap(self.builder.shuffle_vector(self.raw, (other or self).raw, indices))

    def reduce(self, name: str, lanes: int = 0) -> "Value":
        """Combine lanes with an intrinsic such as `umin`, to a scalar or until `lanes` are left."""
        half = self.lanes // 2
        if self.lanes == lanes or not half:
            return self if lanes else self.lane(0)
        low, high = self.pick(range(half)), self.pick(range(half, self.lanes))
        return low.call(name, high).reduce(name, lanes)

    def lane(self, index: int) -> "Value":
        """Extract one lane as a scalar."""
        return self._wrap(self.builder.extract_element(self.raw, U32(index)))


Operand = Value | int | float | Sequence[float]


def _intrinsic(builder: Any, name: str, result: Any, args: list[Any]) -> Value:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return Value(builder, builder.call(function, args))


class Strip(NamedTuple):
    """One turn of a loop over an array."""

    at: Value
    live: Value | None  # The lanes that lie within the array, where not all do.
    lanes: int = LANES


class Memory:
    """A contiguous array, taken flat. Accesses obey NUMBA_BOUNDSCHECK."""

    def __init__(self, context: Any, builder: Any, kind: Any, raw: Any) -> None:
        if kind.layout != "C":
            raise TypeError(f"expected a C-contiguous array, not {kind}")
        self._context, self._builder = context, builder
        array = context.make_array(kind)(context, builder, raw)
        self.element = context.get_data_type(kind.dtype)
        self.size = Value(builder, array.nitems)
        self.shape = [Value(builder, n) for n in cgutils.unpack_tuple(builder, array.shape)]
        self._data, self._first = array.data, self.size.like(0)

    def view(self, element: Any) -> "Memory":
        """The same bytes as integers of another width. Unlike NumPy's `view`, it costs nothing."""
        other = copy.copy(self)
        other.element = element
        other.size = self.size * self.element.width >> element.width.bit_length() - 1
        other._data = self._builder.bitcast(self._data, element.as_pointer())
        return other

    def counted_from(self, first: Value) -> "Memory":
        """The same elements, of which the first has this index."""
        other = copy.copy(self)
        other._data, other._first = self._builder.gep(self._data, [(first * -1).raw]), first
        return other

    def _pointer(self, at: Value, span: "Value | int", kind: Any) -> Any:
        if self._context.enable_boundscheck:
            for index in (at - self._first, at - self._first + span - 1):
                cgutils.do_boundscheck(self._context, self._builder, index.raw, self.size.raw)
        return self._builder.bitcast(self._builder.gep(self._data, [at.raw]), kind.as_pointer())

    def load(self, at: Value, lanes: int = LANES) -> Value:
        """Read `lanes` elements."""
        pointer = self._pointer(at, lanes, ir.VectorType(self.element, lanes))
        return Value(self._builder, self._builder.load(pointer, align=4))

    def store(self, at: Value, value: Value) -> None:
        """Write a vector."""
        self._builder.store(value.raw, self._pointer(at, value.lanes, value.raw.type), align=4)

    def item(self, at: Value) -> Value:
        """Read one element."""
        return Value(self._builder, self._builder.load(self._pointer(at, 1, self.element)))

    def pairs(self, indices: Value) -> tuple[Value, Value]:
        """Read the element at each lane's index, and the one after it."""
        loaded = [self.load(indices.lane(lane).to(U64), 2) for lane in range(indices.lanes)]
        while len(loaded) > 1:
            halves = zip(loaded[::2], loaded[1::2], strict=True)
            loaded = [low.pick(range(2 * low.lanes), high) for low, high in halves]
        both = loaded[0]
        return both.pick(range(0, both.lanes, 2)), both.pick(range(1, both.lanes, 2))

    def put(self, at: Value, value: Value) -> None:
        """Write one element, converting an integer to this array's width."""
        self._builder.store(value.to(self.element).raw, self._pointer(at, 1, self.element))

    def prefetch(self, at: Value) -> None:
        """Ask for an element's cache line, to write it soon. It need not exist."""
        pointer = self._builder.gep(self._data, [at.raw])
        args = [self._builder.bitcast(pointer, U8.as_pointer()), U32(1), U32(3), U32(1)]
        _intrinsic(self._builder, "prefetch.p0", ir.VoidType(), args)

    def _masked(self, name: str, at: Value, live: Value, value: Value) -> Value:
        pointer = self._pointer(at, live.mask().call("ctpop"), value.raw.type)
        storing = name == "store"
        args = [pointer, U32(4), live.raw]
        args.insert(0 if storing else 3, value.raw)
        full_name = f"masked.{name}.v{LANES}{self.element.intrinsic_name}.p0"
        return _intrinsic(
            self._builder, full_name, ir.VoidType() if storing else value.raw.type, args
        )

    def read(self, strip: Strip, offset: "Value | int" = 0, rest: "Value | int" = 0) -> Value:
        """Read a strip, with `rest` in the lanes past its end."""
        if strip.live is None:
            return self.load(strip.at + offset, strip.lanes)
        filler = strip.at.like(rest).to(self.element).splat(LANES)
        return self._masked("load", strip.at + offset, strip.live, filler)

    def write(self, strip: Strip, value: Value) -> None:
        """Write a strip, converting integers to this array's width."""
        value = value.to(self.element)
        if strip.live is None:
            self.store(strip.at, value)
        elif LANES == 16:
            self._masked("store", strip.at, strip.live, value)
        else:  # AVX2's masked store takes 14 cycles on AMD's cores.
            left, rest = strip.live.mask().call("ctpop"), Variable(value)
            for width in (4, 2, 1):
                with when((left & width).compare("!=", 0)):
                    self.store(strip.at + (left & -2 * width), rest.value.pick(range(width)))
                    rest.value = rest.value.pick(range(width, width + LANES))

    def _start_and_bytes(self, count: Value) -> tuple[Any, Any]:
        """Where the first `count` elements lie, which must be at least one."""
        width = self._context.get_abi_sizeof(self.element)
        return self._pointer(self._first, count, U8), (count * width).raw

    def clear(self) -> None:
        """Set every element to 0, by the C library."""
        with when(self.size.compare("!=", 0)):
            cgutils.memset(self._builder, *self._start_and_bytes(self.size), 0)

    def copy_from(self, source: "Memory") -> None:
        """Fill this array from the start of one of the same width, by the C library."""
        with when(self.size.compare("!=", 0)):
            target, size = self._start_and_bytes(self.size)
            cgutils.raw_memmove(
                self._builder, target, source._start_and_bytes(self.size)[0], size, 1
            )

    def fetch_add(self, at: Value, amount: Value) -> Value:
        """Add to one element atomically, and return what it held."""
        pointer = self._pointer(at, 1, self.element)
        return Value(
            self._builder, self._builder.atomic_rmw("add", pointer, amount.raw, "monotonic")
        )


def loop(stop: Value, step: Value | int = 1, start: Value | int = 0) -> Iterator[Value]:
    """Emit the body once, as a run-time loop that LLVM neither unrolls nor vectorises."""
    builder, index = stop.builder, Variable(stop.like(start))
    body, end = builder.append_basic_block(), builder.append_basic_block()
    builder.cbranch(index.value.compare("<", stop).raw, body, end)
    builder.position_at_end(body)
    yield index.value
    index.value += step
    again = builder.cbranch(index.value.compare("<", stop).raw, body, end)
    module = builder.module
    # A loop's metadata must start with a reference to itself.
    hints = module.add_metadata([end.name, builder.function.name])
    hints.operands = (hints, module.add_metadata(["llvm.loop.disable_nonforced"]))
    again.set_metadata("llvm.loop", hints)
    builder.position_at_end(end)


def each(size: Value) -> Iterator[Value]:
    """Emit a scalar body eight times in a loop, and once more in a loop over the remainder."""
    whole = size & -8
    for at in loop(whole, 8):
        yield from (at + i for i in range(8))
    yield from loop(size, start=whole)


def strips(size: Value, registers: int = 1) -> Iterator[Strip]:
    """Emit the body as a loop over whole registers, and once more for a masked remainder.

    LLVM's own remainder is a scalar loop, which for short arrays outlasts the vector one.
    A cheap body can ask for a first loop that takes several registers at a time.
    """
    wide, whole = size.like(0), size & -LANES
    if registers > 1:
        wide = size & -registers * LANES
        for at in loop(wide, registers * LANES):
            yield Strip(at, None, registers * LANES)
    for at in loop(whole, LANES, wide):
        yield Strip(at, None)
    with when(whole.compare("<", size)):
        yield Strip(whole, (size - whole).to(U32).splat(LANES).compare(">", range(LANES)))


class Variable:
    """A value that changes in a run-time loop."""

    def __init__(self, first: Value) -> None:
        self._builder = first.builder
        self._slot = cgutils.alloca_once_value(first.builder, first.raw)

    @property
    def value(self) -> Value:
        return Value(self._builder, self._builder.load(self._slot))

    @value.setter
    def value(self, new: Value) -> None:
        self._builder.store(new.raw, self._slot)


def when(condition: Value, *, likely: bool | None = None) -> AbstractContextManager[None]:
    """Emit the body as a run-time branch."""
    branch: AbstractContextManager[None] = condition.builder.if_then(condition.raw, likely)
    return branch


def emit(function: Callable[..., Value | None]) -> Callable[..., Any]:
    """Make `function` callable from kernels, with arrays, integers and named tuples of them.

    Integers arrive as 64 bits. If it is annotated to return a `Value`, callers get an int64.
    """
    result = types.int64 if function.__annotations__["return"] is Value else types.none

    def taken_as(kind: Any) -> Any:
        return kind if isinstance(kind, types.Array | types.BaseNamedTuple) else types.uint64

    def write(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
        def wrap(kind: Any, raw: Any) -> Any:
            if isinstance(kind, types.Array):
                return Memory(context, builder, kind, raw)
            if isinstance(kind, types.BaseNamedTuple):
                return kind.instance_class(*map(wrap, kind, cgutils.unpack_tuple(builder, raw)))
            return Value(builder, context.cast(builder, raw, kind, types.uint64))

        value = function(*map(wrap, kinds, values))
        return None if value is None else value.to(U64).raw

    callable_in_kernels(function, result, taken_as, write)
    return function
