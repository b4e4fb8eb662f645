"""The stated limits, and the checks that a job fits this machine."""

import shutil
from pathlib import Path

from .errors import InputError
from .machine import memory_bytes as memory_bytes

MAX_ROWS = 10**9  # Of those that are held in memory, whose doubled ranks are 32-bit.
MAX_NEGATIVES = 10**12
MAX_OBSERVATIONS = MAX_NEGATIVES + MAX_ROWS
MAX_THINNED_POSITIVES = 10**6  # Sums of their doubled ranks are 64-bit.
MAX_MODELS = 1024
MAX_FUSED_COLUMNS = 100_000  # Sums of fixed-point logarithms are 64-bit.
MAX_REPLICATES = 10**12  # Sums of squares are 128-bit.
MAX_POINTS = 250_000
MAX_FUSERS = 256
MAX_STAGES = 16  # `scratch_bytes` has room for so many.
MAX_BUDGETS = 100
MAX_ROC_POINTS = 100_000
MAX_SUBTYPES = 64
MAX_GRADES = 256
MAX_RESAMPLED_SCORES = 10**7
MAX_METRICS = 256
MAX_BINS = 10**7
MAX_THREADS = 1024
MAX_EXACT_OBSERVATIONS = 5_000_000
MAX_STUDY_BYTES = 64 << 20


def size_text(size: float) -> str:
    """Bytes in the unit that suits them."""
    power = min(5, max(0, (int(size).bit_length() - 1) // 10))
    return f"{size / 1024**power:,.1f} {('B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB')[power]}"


def check_memory(needed: int, mend: str) -> None:
    """Refuse a job that cannot fit in memory."""
    if needed > memory_bytes():
        raise InputError(
            f"this needs {size_text(needed)} of memory and may use "
            f"{size_text(memory_bytes())}; {mend}"
        )


def check_disk(needed: int, folder: Path) -> None:
    """Refuse a results file that cannot fit on its disk."""
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"the results need {size_text(needed)} of disk space and {folder} has "
            f'{size_text(free)} free; use keep="summary", fewer bins or another disk'
        )
