"""Statistics of 400 million random points in a square, which never sit in memory together.

Dask makes the chunks and runs the tasks; arrexpr makes each task one fused pass. Needs
`pip install "dask[array]"`; run `python examples/dask_progress.py`.
"""

import math

import dask
import dask.array as da
from dask.diagnostics import ProgressBar

import arrexpr as ax

COUNT = 400_000_000
# A state of (count, mean, sum of squared deviations), merged pair by pair.
MERGE = """
    n = a[0] + b[0]
    d = b[1] - a[1]
    n, a[1] + d*b[0]/n, a[2] + b[2] + d*d*a[0]*b[0]/n
"""


def main() -> None:
    generator = da.random.default_rng(0)
    x, y = (generator.random(COUNT, chunks=4_000_000) for _ in range(2))

    # These build a task graph and return at once.
    pi = ax.evaluate("4 * mean(x*x + y*y < 1)", x=x, y=y)
    mean, spread = ax.reduce(
        (0.0, 0.0, 0.0), MERGE, "1, sqrt(x*x + y*y), 0", post="a[1], sqrt(a[2]/a[0])", x=x, y=y
    )

    with ProgressBar():
        pi, mean, spread = dask.compute(pi, mean, spread)

    exact_mean = (math.sqrt(2) + math.asinh(1)) / 3
    print(f"pi                        {pi:.5f}  (exactly {math.pi:.5f})")
    print(f"mean distance to a corner {mean:.5f}  (exactly {exact_mean:.5f})")
    print(
        f"its standard deviation    {spread:.5f}  (exactly {math.sqrt(2 / 3 - exact_mean**2):.5f})"
    )


if __name__ == "__main__":
    main()
