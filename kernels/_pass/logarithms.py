"""A fixed-point table of logarithms in which equal products have equal sums."""

from .._arrays import I64s
from .._jit.decorators import inline, kernel
from .._vector.primitives import bit_length, fill

LOG_BITS = 40
_LOG_TWO = 0.6931471805599453


@inline
def natural_log(number: int) -> float:
    """By the series for artanh, since a library's `log` differs between platforms."""
    exponent = bit_length(number) - 1
    mantissa = number / (1 << exponent)
    ratio, total = (mantissa - 1) / (mantissa + 1), 0.0
    for odd in range(35, 0, -2):
        total = total * ratio * ratio + 1 / odd
    return float(exponent * _LOG_TWO + 2 * ratio * total)


@kernel
def fill_logarithms(table: I64s) -> None:
    """Set `table[n]` to the sum of the rounded logarithms of n's prime factors."""
    fill(table, 0)
    for prime in range(2, table.size):
        if table[prime] == 0:
            logarithm, power = int(natural_log(prime) * 2.0**LOG_BITS + 0.5), prime
            while power < table.size:
                for multiple in range(power, table.size, power):
                    table[multiple] += logarithm
                if power > table.size // prime:
                    break
                power *= prime
