"""Find the constants of kernels/_pass/lattice.py again. Others would change its random stream.

python -m bench.lattice_constants
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

DIMENSIONS, LONGEST_BITS, WEIGHT = 32, 16, 0.1


def _errors(total: NDArray[np.float64], number: int, bits: int) -> NDArray[np.float64]:
    """The P2 error of each lattice of 2**4 to 2**bits points, with one more dimension."""
    joined = total[:: len(total) >> bits] * _factor(number, bits)
    return np.array([joined[:: 1 << k].mean() - 1 for k in range(bits - 3)])


def _factor(number: int, bits: int) -> NDArray[np.float64]:
    x = (np.arange(1 << bits) * number & (1 << bits) - 1) / (1 << bits)
    return 1 + WEIGHT * 2 * np.pi**2 * (x * x - x + 1 / 6)


def generating_vector() -> list[int]:
    """Component by component, the odd number whose errors are the least over all the sizes.

    The low 12 bits are searched whole, and then the bits above them.
    """
    total, chosen = _factor(1, LONGEST_BITS), [1]

    def best(numbers: range, bits: int) -> int:
        errors = np.array([_errors(total, number, bits) for number in numbers])
        return numbers[((errors / errors.min(0)) ** 4).sum(1).argmin()]

    while len(chosen) < DIMENSIONS:
        low = best(range(1, 1 << 11, 2), 12)
        chosen.append(best(range(low, 1 << LONGEST_BITS, 1 << 12), LONGEST_BITS))
        total = total * _factor(chosen[-1], LONGEST_BITS)
    return chosen


def probit_series() -> tuple[float, float, list[float]]:
    """A scale, an offset and a polynomial P for the size x of a normal that has two tails t.

    With L = -2 log t and v = (L + 2.5)**-0.5, x is L v P(scale v + offset).
    """
    low, high = 47.0**-0.5, 2.5**-0.5
    nodes = np.cos(np.pi * (np.arange(2000) + 0.5) / 2000)
    v = (low + high + nodes * (high - low)) / 2
    minus_twice_log = v**-2 - 2.5
    weight, size = minus_twice_log * v, -ndtri(np.exp(-minus_twice_log / 2) / 2)
    series = np.polynomial.polynomial.polyfit(nodes, size / weight, 8, w=weight)
    return 2 / (high - low), (low + high) / (low - high), [float(f"{c:.9g}") for c in series]


if __name__ == "__main__":
    print(generating_vector(), *probit_series(), sep="\n")
