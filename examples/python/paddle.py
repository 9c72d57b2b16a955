"""A paddle calms a tank, steered by the water level that a gauge reads in front of it.

A long wave of height η moves the water at η √(g / depth). A paddle that gives way at that speed reflects nothing.
"""

import math

import meniscus

DEPTH, PADDLE, INTERVAL = 0.2, 0.25, 0.01

scene = meniscus.Scene.from_dict(
    {
        "box": {"size": [2.3, 0.4], "boundary": {"x": "slip_wall", "y": ["slip_wall", "open"]}},
        "fluid": {"spacing": 0.0125},
        # A hump of water at the far end starts the wave.
        "fill": [
            {"region": {"box": {"min": [0.3, 0], "max": [2.3, DEPTH]}}},
            {"region": {"box": {"min": [1.8, DEPTH], "max": [2.3, DEPTH + 0.05]}}},
        ],
        "solid": [
            {
                "shape": {"box": {"min": [0.2, 0], "max": [0.3, 0.38]}},
                "density": 8000,
                "lock": ["y", "rz"],
                "slip": True,
            }
        ],
        "gauge": {"front": {"height": 0.42}, "far": {"height": 2.2}},
        "stage": [{"duration": 5}],
    }
)


def remaining_waves(gain: float) -> float:
    """The range of the level at the far end, after the wave has met the paddle."""
    simulation = meniscus.Simulation(scene)
    position = PADDLE
    simulation.carry([position, 0.19])
    levels = []
    while not simulation.is_finished:
        simulation.advance_to(simulation.time + INTERVAL)
        gauges = simulation.measure().gauges
        position -= gain * (gauges["front"] - DEPTH) * INTERVAL
        simulation.move_to([position, 0.19])
        if simulation.time > 2:
            levels.append(gauges["far"])
    return max(levels) - min(levels)


held, steered = remaining_waves(0), remaining_waves(math.sqrt(9.81 / DEPTH))
print(
    f"The waves that come back are {1000 * held:.0f} mm high from a fixed paddle, and {1000 * steered:.0f} mm from a steered one."
)

assert steered < held / 2
