"""Small vector loops and bit operations that several kernels use."""

from llvmlite import ir

from .simd import LANES, U64, Memory, Value, Variable, emit, strips

_ZERO_IS_DEFINED = ir.IntType(1)(0)


@emit
def fill(array: Memory, value: Value) -> None:
    """As `array[:] = value`."""
    for strip in strips(array.size, 4):
        array.write(strip, value.splat(strip.lanes))


@emit
def copy(source: Memory, target: Memory) -> None:
    """Fill `target` from the start of `source`."""
    target.copy_from(source)


@emit
def clear(array: Memory) -> None:
    """As `array[:] = 0`. This compiles sooner than `fill`."""
    array.clear()


@emit
def extremes(keys: Memory) -> Value:
    """The greatest of some 32-bit keys in the upper half, and the least in the lower."""
    first = keys.item(keys.size.like(0))
    low, high = Variable(first.splat(LANES)), Variable(first.splat(LANES))
    for strip in strips(keys.size, 4):
        some = keys.read(strip, rest=first)
        low.value = low.value.call("umin", some.reduce("umin", LANES))
        high.value = high.value.call("umax", some.reduce("umax", LANES))
    return (high.value.reduce("umax").to(U64) << 32) | low.value.reduce("umin").to(U64)


@emit
def bit_length(number: Value) -> Value:
    """As `int.bit_length`."""
    zeros = number.builder.ctlz(number.raw, _ZERO_IS_DEFINED)
    return number.like(64) - Value(number.builder, zeros)


@emit
def lowest_bit(number: Value) -> Value:
    """The position of the lowest set bit."""
    return Value(number.builder, number.builder.cttz(number.raw, _ZERO_IS_DEFINED))


@emit
def call_address(address: Value, *args: Value) -> Value:
    """Call a C function of 64-bit integers."""
    kind = ir.FunctionType(U64, [U64] * len(args))
    function = address.builder.inttoptr(address.raw, kind.as_pointer())
    return Value(address.builder, address.builder.call(function, [arg.raw for arg in args]))
