"""Find when a machine's vibration changes, from two simulated sensors.

Run it with a file name, such as changes.png, to get a picture too (needs the `plot` extra).
"""

import sys

import numpy as np
import pandas as pd

import nnklcpp as nk

rng = np.random.default_rng(0)
steps = np.arange(1500)
period = np.where(steps < 400, 24, 11)
vibration = np.sin(2 * np.pi * np.cumsum(1 / period)) + 0.2 * rng.normal(size=len(steps))
current = rng.normal(5 + 1.0 * (steps >= 750), np.where(steps < 1150, 0.3, 1.2))
times = pd.date_range("2024-03-01", periods=len(steps), freq="min", name="time")
sensors = pd.DataFrame({"vibration": vibration, "current": current}, times)

result = nk.detect_changes(sensors)
print("The vibration speeds up at row 400; the current rises at 750, and gets noisy at 1150.")
for row, time, p in zip(result.change_points, result.change_times, result.pvalues, strict=True):
    print(f"found a change at row {row}, {time}, with p = {p:.1g}")
print("before row 400:", nk.detect_changes(sensors[:400]))

if len(sys.argv) > 1:
    top, _ = nk.plot.changes(sensors, result)
    top.figure.savefig(sys.argv[1], dpi=90)
