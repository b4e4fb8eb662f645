"""How every benchmark times things and prints what it found."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence


def best_seconds(rivals: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Each rival's best time. They take turns, so that a slow spell of the machine hits all."""
    best = dict.fromkeys(rivals, float("inf"))
    for _ in range(rounds):
        for name, rival in rivals.items():
            began = time.perf_counter()
            rival()
            best[name] = min(best[name], time.perf_counter() - began)
    return best


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
