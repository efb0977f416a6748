"""Tiling across steps, and the time to compile a nest: `python -m benchmarks.nests`."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import arrexpr as ax
from benchmarks.programs import TURNS, best_time

STEPS = 100


@ax.fuse
def diffuse(u: Any, v: Any, steps: int) -> None:
    for _ in range(steps):
        v[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        u, v = v, u


def one_sweep(u: Any, v: Any, _: int) -> None:
    ax.loop("v[i,j] = 0.25*(u[i-1,j] + u[i+1,j] + u[i,j-1] + u[i,j+1])", u=u, v=v)


def step_by_step(step: Callable[[Any, Any, int], None]) -> Callable[[Any, Any, int], None]:
    def run(u: Any, v: Any, steps: int) -> None:
        for _ in range(steps):
            step(u, v, 1)
            u, v = v, u

    return run


def tiling() -> None:
    """The untiled time is the better of two ways to take one step in each call."""
    print(f"| {STEPS} stencil steps | untiled, ms | tiled, ms | × as fast |\n|---|--:|--:|--:|")
    programs = diffuse, step_by_step(diffuse), step_by_step(one_sweep)
    for side in (256, 1024, 2048, 4096):
        start = np.random.default_rng(0).random((side, side))
        grids = [(start.copy(), start.copy(), STEPS) for _ in programs]
        for program, arguments in zip(programs, grids):
            program(*arguments)
            np.testing.assert_array_equal(arguments[0], grids[0][0])
        turns = [list(map(best_time, programs, grids)) for _ in range(TURNS)]
        tiled, *others = map(min, zip(*turns))
        untiled = min(others)
        print(f"| {side}² | {untiled * 1e3:,.1f} | {tiled * 1e3:,.1f} | {untiled / tiled:.2f} |")


NEST = """
for step in range(steps):
    worst = 0
    for j in range(m):
        upper[0, j] = c[0, j] / b[0, j]
        x[0, j] = d[0, j] / b[0, j]
        for k in range(1, n):
            pivot = b[k, j] - a[k, j] * upper[k - 1, j]
            upper[k, j] = c[k, j] / pivot
            x[k, j] = (d[k, j] - a[k, j] * x[k - 1, j]) / pivot
        for k in range(n - 2, -1, -1):
            x[k, j] -= upper[k, j] * x[k + 1, j]
    for i in range(1, n - 1):
        for j in range(1, m - 1):
            around = x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1]
            root = 1 + abs(around)
            count = 0
            while count < 20 and abs(root * root - abs(around)) > 1e-9:
                root = (root + abs(around) / root) / 2
                count += 1
            if around < 0:
                d[i, j] = -root
            else:
                d[i, j] = root
    for i in range(n):
        change = d[i, :] @ x[i, :]
        if change > worst:
            worst = change
    d[0, :] = d[1, :]
    if worst < 1e-6:
        break"""


def compiling() -> None:
    operands = {name: np.ones((4, 5)) for name in ("a", "b", "c", "d", "x", "upper")}
    times = []
    for repeat in range(200):
        text = NEST + "\n" * repeat  # a new text is compiled anew
        started = time.perf_counter()
        ax.loop(text, steps=0, n=4, m=5, **operands)
        times.append(1e3 * (time.perf_counter() - started))
    lines, median = len(NEST.split("\n")) - 1, statistics.median(times)
    print(f"\nA nest of {lines} lines: {times[0]:.2f} ms at first, and {median:.2f} as a median")


if __name__ == "__main__":
    compiling()
    tiling()
