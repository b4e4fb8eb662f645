"""Seeds, and the keys that they give the generator."""

import hashlib
import secrets

import numpy as np

from .checks import checked_integer

Seed = int | np.random.SeedSequence | np.random.Generator | None


def settled_seed(seed: Seed) -> int:
    """One integer for any kind of seed. A Generator is advanced; None takes fresh entropy."""
    if seed is None:
        return secrets.randbits(63)
    if isinstance(seed, np.random.SeedSequence):
        return int(seed.generate_state(1, np.uint64)[0]) >> 1
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**63))
    return checked_integer("seed", seed, 0, 2**128 - 1)


def stream_key(text: str, seed: int) -> np.uint64:
    """The generator's key for a seed and a named use of it."""
    digest = hashlib.blake2b(f"{seed} {text}".encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))
