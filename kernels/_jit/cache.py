"""A disk cache for kernels that survives damage, full disks and simultaneous first runs."""

import contextlib
import hashlib
import os
import pickle
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core import caching, serialize


class _CheckedFiles:
    """One checksummed file for each signature and CPU.

    Numba's own store numbers its files in a shared index, which simultaneous first runs
    can mix up, and it hands a damaged file to LLVM.
    """

    def __init__(self, folder: str, stem: str) -> None:
        self._stem = os.path.join(folder, stem)

    def _path(self, key: Any) -> Path:
        signature, cpu, _ = key
        name = hashlib.sha256(repr((signature, cpu)).encode()).hexdigest()[:16]
        return Path(f"{self._stem}.{name}.nbc")

    def load(self, key: Any) -> Any:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:32], stored[32:]
        return pickle.loads(payload) if hashlib.sha256(payload).digest() == checksum else None

    def save(self, key: Any, compiled: Any) -> None:
        payload = serialize.dumps(compiled)
        path = self._path(key)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def flush(self) -> None:
        """There is no index to empty."""


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, in the folder that Numba picks, with safer files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk costs only the next start-up.
            super().save_overload(signature, compiled)
