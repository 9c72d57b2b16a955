"""What driving a simulation from Python costs: `python benches/python.py [BACKEND]`, with the package installed."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from typing import Any

import meniscus

BACKEND: Any = sys.argv[1] if len(sys.argv) > 1 else "auto"
REPEATS = 5


def melt(cells: int, steps: int) -> meniscus.Scene:
    scene = meniscus.Scene.builtin("melt")
    scene.set("fill.0.cells", [cells] * 3)
    scene.set("stage.0.steps", steps)
    return scene


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def stepping(steps: int) -> None:
    """The command measures every 100 steps. Its own figure leaves out its set-up and its files."""

    def command() -> float:
        with tempfile.TemporaryDirectory() as folder:
            options = ["--backend", BACKEND, "--out", folder, "--set", f"stage.0.steps={steps}"]
            subprocess.run([sys.executable, "-m", "meniscus", "run", "melt", *options], check=True, capture_output=True)
            return float(meniscus.Run(folder).summary["particle_steps_per_second"])

    def in_slices(measures: bool) -> float:
        simulation = meniscus.Simulation(melt(20, steps), BACKEND)
        simulation.measure()
        started = time.perf_counter()
        for _ in range(steps // 100):
            simulation.advance(100)
            if measures:
                simulation.measure()
        return 32_000 * steps / (time.perf_counter() - started)

    rounds = [(command(), in_slices(False), in_slices(True)) for _ in range(REPEATS)]
    speeds = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, speed in zip(["the command", "advance(100)", "advance(100) and measure()"], speeds, strict=True):
        print(f"32,000 atoms, {name}: {speed / 1e6:.1f} million atom-steps/s, {speed / speeds[0]:.1%}")


def million_atoms() -> None:
    simulation = meniscus.Simulation(melt(64, 10**9), BACKEND)
    kept = []
    readers: dict[str, Callable[[], object]] = {
        "snapshot().positions": lambda: simulation.snapshot().positions,
        "the same, keeping every array": lambda: kept.append(simulation.snapshot().positions),
        "a whole snapshot": lambda: simulation.snapshot().forces,
        "set_positions": lambda: simulation.set_positions(simulation.snapshot().positions),
    }
    for name, read in readers.items():
        times = []
        for _ in range(3 * REPEATS):
            simulation.advance(10)
            times.append(seconds(read))
        print(f"1,048,576 atoms, {name}: {1000 * statistics.median(times):.1f} ms, at first {1000 * times[0]:.1f}")

    delays = []
    # At several phases of the slices in which the steps are taken.
    for wait in (0.5 + 0.017 * index for index in range(10)):
        threading.Timer(wait, os.kill, [os.getpid(), signal.SIGINT]).start()
        started = time.perf_counter()
        try:
            simulation.advance(progress=False)
        except KeyboardInterrupt:
            delays.append(time.perf_counter() - started - wait)
    print(f"1,048,576 atoms, Ctrl-C: at most {1000 * max(delays):.0f} ms")


if __name__ == "__main__":
    plan = melt(20, 10**6).check(backend=BACKEND)
    print(f"On {plan.backend} ({plan.device}); medians")
    stepping(2000 if plan.backend == "cpu" else 100_000)
    million_atoms()
