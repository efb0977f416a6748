"""Shades a real elevation model with one `evaluate`, and takes its statistics with `reduce`.

The model, of the Jacksboro fault in Tennessee, ships with matplotlib. Run `make demo`.
"""

import math
import timeit
from pathlib import Path

import numpy as np
from matplotlib import cbook, colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

import arrexpr as ax

PICTURE = Path(__file__).resolve().parent.parent / "build" / "terrain.png"
METRES_A_DEGREE = 111_195

# The cosine of the angle between the ground's normal and the sun. z is int16, and north is up.
HILLSHADE = """
    east = (z[1:-1, 2:] - z[1:-1, :-2]) / (2*dx)
    north = (z[:-2, 1:-1] - z[2:, 1:-1]) / (2*dy)
    maximum((sun_up - east*sun_east - north*sun_north) / sqrt(1 + east**2 + north**2), 0)
"""
# A state of (count, mean, sum of squared deviations, lowest, highest), merged pair by pair.
MERGE = """
    n = a[0] + b[0]
    d = b[1] - a[1]
    n, a[1] + d*b[0]/n, a[2] + b[2] + d*d*a[0]*b[0]/n, min(a[3], b[3]), max(a[4], b[4])
"""


def shade(z, scene):
    return ax.evaluate(HILLSHADE, z=z, **scene)


def shade_with_numpy(z, scene):
    east = (z[1:-1, 2:] - z[1:-1, :-2]) / (2 * scene["dx"])
    north = (z[:-2, 1:-1] - z[2:, 1:-1]) / (2 * scene["dy"])
    lit = scene["sun_up"] - east * scene["sun_east"] - north * scene["sun_north"]
    return np.maximum(lit / np.sqrt(1 + east**2 + north**2), 0)


def statistics(z):
    """The mean, standard deviation, lowest and highest, in one pass."""
    neutral = (0.0, 0.0, 0.0, "inf", "-inf")
    return ax.reduce(neutral, MERGE, "1, z, 0, z, z", post="a[1], sqrt(a[2]/a[0]), a[3], a[4]", z=z)


def statistics_with_numpy(z):
    return z.mean(), z.std(), z.min(), z.max()


def summit(z):
    """The flat position of the highest point: the combiner looks heights up in an extra array."""
    heights = {"w": z.ravel()}
    return ax.reduce(0, "w[b] > w[a] ? b : a", "i", range=range(z.size), stage2_args=heights)


def race(title, ours, numpys, *arguments, tolerance=0):
    """Checks our answer against NumPy's, prints both times and returns the answer."""
    answer = ours(*arguments)
    np.testing.assert_allclose(answer, numpys(*arguments), rtol=tolerance)
    mine, theirs = (
        min(timeit.repeat(lambda f=f: f(*arguments), number=1, repeat=30)) for f in (ours, numpys)
    )
    agreement = f"within {tolerance:g}" if tolerance else "exactly"
    print(
        f"{title:<11} arrexpr {mine * 1e3:6.3f} ms   NumPy {theirs * 1e3:6.3f} ms   "
        f"{theirs / mine:4.1f} times as fast   agrees {agreement}"
    )
    return answer


def draw(z, light, peak, scene):
    colours = ListedColormap(colormaps["gist_earth"](np.linspace(0.35, 1, 256)))
    scale = ScalarMappable(Normalize(z.min(), z.max()), colours)
    tint = scale.to_rgba(z[1:-1, 1:-1])[..., :3]
    picture = ax.evaluate(
        "clip(tint * (0.15 + 1.15*light[..., None]), 0, 1)", tint=tint, light=light
    )

    rows, columns = light.shape
    across, down = scene["dx"] / 1000, scene["dy"] / 1000
    figure = Figure(figsize=(7, 6.2), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.imshow(picture, extent=(0, columns * across, 0, rows * down))
    place = (peak[1] - 0.5) * across, (rows - peak[0] + 0.5) * down
    axes.plot(*place, "^", color="crimson", markeredgecolor="white", label=f"{z[peak]} m")
    axes.legend(loc="lower left")
    axes.set(title="The Jacksboro fault, lit from the north-west", xlabel="km", ylabel="km")
    figure.colorbar(scale, ax=axes, label="elevation (m)", shrink=0.8)
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE)


def main():
    model = cbook.get_sample_data("jacksboro_fault_dem.npz")
    z, latitude = model["elevation"], math.radians((model["ymin"] + model["ymax"]) / 2)
    azimuth, altitude = math.radians(315), math.radians(45)
    scene = {
        "dx": float(model["dx"]) * METRES_A_DEGREE * math.cos(latitude),
        "dy": float(model["dy"]) * METRES_A_DEGREE,
        "sun_east": math.sin(azimuth) * math.cos(altitude),
        "sun_north": math.cos(azimuth) * math.cos(altitude),
        "sun_up": math.sin(altitude),
    }
    info = ax.info()
    print(
        f"{z.shape[0]} x {z.shape[1]} {z.dtype} heights; {info['isa']}, {info['threads']} threads"
    )

    light = race("hillshade", shade, shade_with_numpy, z, scene)
    mean, spread, low, high = race(
        "statistics", statistics, statistics_with_numpy, z, tolerance=1e-12
    )
    peak = np.unravel_index(summit(z), z.shape)
    np.testing.assert_equal(peak, np.unravel_index(z.argmax(), z.shape))
    print(f"{low} to {high} m, mean {mean:.1f} m, standard deviation {spread:.1f} m")
    print(f"the summit is at row {peak[0]}, column {peak[1]}, where NumPy finds it too")
    draw(z, light, peak, scene)
    print(f"saved {PICTURE}")


if __name__ == "__main__":
    main()
