"""Shows the progress of a long call: a line in a terminal, or a bar in a notebook."""

import html
import shutil
import sys
import time
from typing import Any, Self

# A shorter call shows nothing.
_DELAY_SECONDS = 1.0
_REFRESH_SECONDS = 0.25
_BAR_CHARACTERS = 24


def _is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


class Progress:
    """`is_wanted` is ``None`` to show it only where somebody can watch. `unit` names what is counted."""

    def __init__(self, is_wanted: bool | None, unit: str) -> None:
        self._is_wanted = is_wanted
        self._unit = unit
        self._started = time.monotonic()
        self._next_time = self._started + _DELAY_SECONDS
        self._width = 0
        self._notebook_output: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._notebook_output:
            self._notebook_output.update({"text/plain": ""}, raw=True)
        elif self._width:
            self._write("")

    def update(self, first: int, current: int, last: int, remark: str = "") -> None:
        now = time.monotonic()
        if now < self._next_time or last <= first:
            return
        self._next_time = now + _REFRESH_SECONDS
        if self._is_wanted is None:
            self._is_wanted = _is_notebook() or (sys.stderr is not None and sys.stderr.isatty())
        if not self._is_wanted:
            return
        fraction = min((current - first) / (last - first), 1.0)
        parts = [f"{fraction:4.0%} {self._unit} {current:,} of {last:,}"]
        if fraction > 0:
            parts.append(f"{_duration((now - self._started) * (1 / fraction - 1))} left")
        if remark:
            parts.append("".join(letter if letter.isprintable() else " " for letter in remark))
        text = ", ".join(parts)
        if _is_notebook():
            self._display({"text/html": f'<progress value="{fraction:.3f}"></progress> {html.escape(text)}'}, text)
        else:
            self._write(f"[{'#' * round(fraction * _BAR_CHARACTERS):{_BAR_CHARACTERS}}] {text}")

    def _display(self, bundle: dict[str, str], text: str) -> None:
        from IPython.display import display

        bundle["text/plain"] = text
        if self._notebook_output:
            self._notebook_output.update(bundle, raw=True)
        else:
            self._notebook_output = display(bundle, raw=True, display_id=True)

    def _write(self, line: str) -> None:
        """Replaces the last line, and leaves the cursor at its start, where a warning can overwrite it."""
        line = line[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line:{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width = len(line)
