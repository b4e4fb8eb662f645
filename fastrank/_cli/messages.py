"""What the command line says on standard error."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from .._base.errors import printable, printable_lines
from .._base.table import counted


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


class progress_bar(contextlib.ExitStack):
    """A context that is a progress callback, and that draws a bar from its first call."""

    def __init__(self, unit: str) -> None:
        super().__init__()
        self._unit, self._note, self._rounds = unit, "", 0
        self._bar: Any = None
        self._preparing, self._stale = "", False

    @property
    def begun(self) -> bool:
        """Whether it has been called."""
        return self._bar is not None

    def standing(self, furthest: Any, left: int) -> None:
        """Show how far a run with `until` has come."""
        self._rounds += bool(left)
        notes = [f"round {self._rounds}, {counted(left, 'scenario')} to go"] if left else []
        if furthest:  # It comes first, since a narrow terminal cuts off the end.
            what = "margin" if furthest.goal.startswith("winner") else f"se of {furthest.goal}"
            notes.insert(0, f"{what} {furthest.reached:.1e} for {furthest.wanted:.1e}")
        self._note = ", ".join(notes)
        self.preparing("")

    def preparing(self, what: str) -> None:
        """Say what set-up is going on, or "" when none is. A log file gets only the changes."""
        self._stale |= sys.stderr.isatty() or not what or not self._preparing
        self._preparing = what

    def __call__(self, done: int, total: int) -> None:
        from tqdm import tqdm

        note = printable(self._preparing or self._note)
        if not self.begun:
            pause = 0.1 if sys.stderr.isatty() else 10  # A log file needs few updates.
            style = {"unit": f" {self._unit}", "unit_scale": total > 9999, "postfix": note or None}
            self._bar = self.enter_context(
                tqdm(total=total, initial=done, mininterval=pause, **style)
            )
            self._stale = False
        self._bar.total, self._bar.unit_scale, self._bar.postfix = total, total > 9999, note
        self._bar.update(done - self._bar.n)
        if self._stale:
            self._stale = False
            self._bar.refresh()
