"""What the command line says on standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .._base.errors import printable_lines


def say(*parts: str) -> None:
    """Print a message."""
    print(*map(printable_lines, parts), file=sys.stderr, flush=True)


@contextlib.contextmanager
def compile_notice() -> Iterator[None]:
    """Say so, once, if Numba has to compile."""
    from numba.core import event
    from tqdm import tqdm

    class Listener(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                tqdm.write(
                    "Compiling the kernels for this machine; later runs reuse them.", sys.stderr
                )

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


@contextlib.contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[int, int], None]]:
    """A progress callback that draws a bar from its first call."""
    from tqdm import tqdm

    with contextlib.ExitStack() as stack:
        bars: list[Any] = []

        def show(done: int, total: int) -> None:
            if not bars:
                pause = 0.1 if sys.stderr.isatty() else 10  # A log file needs few updates.
                bar = tqdm(
                    total=total,
                    initial=done,
                    unit=f" {unit}",
                    mininterval=pause,
                    unit_scale=total > 9999,
                )
                bars.append(stack.enter_context(bar))
            bars[0].update(done - bars[0].n)

        yield show
