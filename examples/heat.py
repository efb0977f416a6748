"""Heat spreads over a plate whose edges wrap around, with one periodic `loop` a step."""

import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import arrexpr as ax

PICTURE = Path(__file__).resolve().parent.parent / "build" / "heat.png"
EDGE = 400
RATE = 0.2  # the explicit scheme is stable up to 0.25
SNAPSHOTS = (0, 200, 1500, 8000)

STEP = """
    around = u[(i-1) % n, j] + u[(i+1) % n, j] + u[i, (j-1) % n] + u[i, (j+1) % n]
    v[i,j] = u[i,j] + rate*(around - 4*u[i,j])
"""
# A hot ring, and a hot bar that touches the right edge.
START = "u[i,j] = 1.0 if 50 < hypot(i - 160, j - 150) < 75 or (300 < i < 340 and j > 270) else 0.0"


def step_with_numpy(u):
    around = np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1)
    return u + RATE * (around - 4 * u)


def simulate():
    u = ax.loop(START, ranges={"i": range(EDGE), "j": range(EDGE)})
    v = ax.loop(STEP, u=u, n=EDGE, rate=RATE)
    np.testing.assert_array_equal(v, step_with_numpy(u))
    for step in range(SNAPSHOTS[-1] + 1):
        if step in SNAPSHOTS:
            yield u.copy()
        u, v = ax.loop(STEP, u=u, v=v, n=EDGE, rate=RATE), u


def main():
    start = time.perf_counter()
    plates = list(simulate())
    print(f"{SNAPSHOTS[-1]} steps on {EDGE} x {EDGE} points in {time.perf_counter() - start:.2f} s")
    print(f"total heat at the start {plates[0].sum():.6f}, at the end {plates[-1].sum():.6f}")

    figure = Figure(figsize=(11, 3), dpi=110, layout="constrained")
    panels = figure.subplots(1, len(plates))
    for axes, step, plate in zip(panels, SNAPSHOTS, plates, strict=True):
        image = axes.imshow(plate, cmap="inferno", vmin=0, vmax=1)
        axes.set(title=f"step {step}", xticks=[], yticks=[])
    figure.colorbar(image, ax=panels, label="temperature")
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE)
    print(f"drew {PICTURE}")


if __name__ == "__main__":
    main()
