"""A disk cache for kernels that survives damage, full disks and simultaneous first runs."""

import contextlib
import hashlib
import pickle
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core import caching, config, serialize


class _CheckedFiles:
    """One checksummed file for each signature and CPU.

    Numba's own store numbers its files in a shared index, which simultaneous first runs
    can mix up, and it hands a damaged file to LLVM.
    """

    def __init__(self, folder: str, first_choice: str, stem: str) -> None:
        self._folder, self._first_choice, self._stem = folder, first_choice, stem

    def _name(self, key: Any) -> str:
        signature, cpu, _ = key
        return (
            f"{self._stem}.{hashlib.sha256(repr((signature, cpu)).encode()).hexdigest()[:16]}.nbc"
        )

    def load(self, key: Any) -> Any:
        # Numba passes over a folder that it cannot write to, such as the filled one of an image.
        for folder in self._folder, self._first_choice:
            with contextlib.suppress(OSError):
                stored = Path(folder, self._name(key)).read_bytes()
                checksum, payload = stored[:32], stored[32:]
                if hashlib.sha256(payload).digest() == checksum:
                    return pickle.loads(payload)
        return None

    def save(self, key: Any, compiled: Any) -> None:
        payload = serialize.dumps(compiled)
        path = Path(self._folder, self._name(key))
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def flush(self) -> None:
        """There is no index to empty."""


class _ReadOnlyLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """The last resort, where no folder can be written to."""

    def ensure_cache_path(self) -> None:
        """Accept the folder as it is."""


class _Locating(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (*caching.CacheImpl._locator_classes, _ReadOnlyLocator)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, in the folder that Numba picks, with safer files."""

    _impl_class = _Locating

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        usual = caching.UserProvidedCacheLocator if config.CACHE_DIR else caching.InTreeCacheLocator
        first_choice = usual(function, function.__code__.co_filename).get_cache_path()
        self._cache_file = _CheckedFiles(self._cache_path, first_choice, self._impl.filename_base)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk costs only the next start-up.
            super().save_overload(signature, compiled)
