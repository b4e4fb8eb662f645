"""Logarithms and exponentials by their series, since a library's differ between platforms."""

import numpy as np

from .._arrays import I64s
from .._jit.decorators import inline, inner, kernel
from .._vector.primitives import bit_length, clear

#: Fixed-point logarithms have this many binary places.
LOG_BITS = 40
_LOG_TWO = 0.6931471805599453
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


@inline
def natural_log(number: int) -> float:
    """The logarithm of a whole number, to the last place, by the series for artanh."""
    exponent = bit_length(number) - 1
    mantissa = number / (1 << exponent)
    ratio, total = (mantissa - 1) / (mantissa + 1), 0.0
    for odd in range(35, 0, -2):
        total = total * ratio * ratio + 1 / odd
    return float(exponent * _LOG_TWO + 2 * ratio * total)


@inline
def quick_log(number: float) -> float:
    """The logarithm of any positive number, to 1e-12, by a shorter piece of the same series."""
    bits = np.float64(number).view(np.int64) - _ROOT_HALF_BITS
    mantissa = np.int64((bits & (2**52 - 1)) + _ROOT_HALF_BITS).view(np.float64)
    ratio, total = (mantissa - 1) / (mantissa + 1), 0.0
    for odd in (13, 11, 9, 7, 5, 3, 1):
        total = total * (ratio * ratio) + 1 / odd
    return float(np.int32(bits >> 52) * _LOG_TWO + 2 * ratio * total)


@inner
def decay(x: float) -> float:
    """exp(-x), for x from 0."""
    halvings = min(int(x / _LOG_TWO + 0.5), 1023)
    rest, total = max(halvings * _LOG_TWO - x, -1.0), 1.0
    for power in range(14, 0, -1):
        total = 1 + total * rest * (1 / power)
    return float(total * np.int64((1023 - halvings) << 52).view(np.float64))


@inline
def _prime_logarithm(prime: int) -> int:
    return int(natural_log(prime) * 2.0**LOG_BITS + 0.5)


@kernel
def fill_logarithms(table: I64s) -> None:
    """Set `table[n]` to the sum of the rounded logarithms of n's prime factors.

    Equal products of ranks then have equal sums of logarithms, and so tie as they should.
    """
    clear(table)
    for prime in range(2, table.size):
        if table[prime] == 0:
            logarithm, power = _prime_logarithm(prime), prime
            while power < table.size:
                for multiple in range(power, table.size, power):
                    table[multiple] += logarithm
                if power > table.size // prime:
                    break
                power *= prime


@inner
def factored_logarithm(number: int, table: I64s) -> int:
    """What `fill_logarithms` would give a number, also one that lies past its table."""
    total, factor = 0, 2
    while number >= table.size:
        if factor * factor > number:
            return total + _prime_logarithm(number)
        if number % factor:
            factor += 1 + factor % 2
        else:
            total, number = total + _prime_logarithm(factor), number // factor
    return int(total + table[number])
