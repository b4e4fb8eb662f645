"""Single uniform and binomial draws. They call the platform's `log` and `lgamma`."""

import math

import numpy as np

from .._jit.decorators import inner
from .._random import random_words

Address = tuple[np.uint64, int, int]  # key, stream, replicate


@inner
def uniform(address: Address, position: int, half: int) -> float:
    """One of the two numbers between 0 and 1 that a position in a stream has."""
    bits = np.uint64(random_words(address[0], position, address[1], address[2], half))
    return float((np.int64(bits >> np.uint64(12)) + 0.5) * 2.0**-52)


@inner
def binomial(trials: int, chance: float, address: Address, position: int) -> tuple[int, int]:
    """Draw from the stream at `position`; return the count and the next position."""
    p = min(chance, 1 - chance)
    if trials == 0 or p <= 0:
        count = 0
    elif trials * p < 10:
        left, mass, count = uniform(address, position, 0), math.exp(trials * math.log1p(-p)), 0
        position += 1
        while left > mass > 0 and count < trials:
            left -= mass
            mass *= (trials - count) / (count + 1) * p / (1 - p)
            count += 1
    else:
        # Hörmann's transformed rejection with squeeze (BTRS, 1993).
        spread = math.sqrt(trials * p * (1 - p))
        b = 1.15 + 2.53 * spread
        a = -0.0873 + 0.0248 * b + 0.01 * p
        mode = math.floor((trials + 1) * p)
        while True:
            u, v = uniform(address, position, 0) - 0.5, uniform(address, position, 1)
            position += 1
            edge = 0.5 - abs(u)
            count = math.floor(min(max((2 * a / edge + b) * u + trials * p + 0.5, -1), trials + 1))
            if not 0 <= count <= trials:
                continue
            if edge >= 0.07 and v <= 0.92 - 4.2 / b:
                break
            log_ratio = (
                (math.lgamma(mode + 1.0) - math.lgamma(count + 1.0))
                + (math.lgamma(trials - mode + 1.0) - math.lgamma(trials - count + 1.0))
                + (count - mode) * math.log(p / (1 - p))
            )
            if math.log(v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b)) <= log_ratio:
                break
    return (trials - count if chance > 0.5 else count), position
