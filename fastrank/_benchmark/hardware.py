"""What a benchmark ran on."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path


def _cpu_info() -> str:
    info = Path("/proc/cpuinfo")
    return info.read_text() if info.exists() else ""


def has_avx512() -> bool:
    """Whether this CPU is known to have it."""
    return "avx512f" in _cpu_info()


def hardware(*packages: str) -> str:
    """The machine, and the versions of some packages."""
    text = _cpu_info()
    found = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", text, re.MULTILINE))
    cpu = found.get("model name", platform.processor() or platform.machine())
    if "cpu family" in found:
        cpu += f" (family {found['cpu family']}, model {found['model']})"
    vectors = " with AVX-512" if has_avx512() else " with AVX2" if "avx2" in text else ""
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    return (
        f"{cpu}{vectors}, {os.cpu_count()} cores, {platform.system()}, "
        f"Python {platform.python_version()}, {versions}"
    )
