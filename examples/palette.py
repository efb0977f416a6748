"""Repaints a photograph that ships with matplotlib in eight colours, found by k-means."""

import time
from pathlib import Path

import numpy as np
from matplotlib import cbook, image
from matplotlib.figure import Figure

import arrexpr as ax

PICTURE = Path(__file__).resolve().parent.parent / "build" / "palette.png"
COLOURS = 8
ROUNDS = 30

# Neither step stores a matrix of pixels by colours.
NEAREST = "nearest[i] = argmin(sum((pixels[i,k] - palette[j,k])**2, over=k))"
# A colour that no pixel is nearest to has a mean of NaN, and stays as it is.
MEANS = """
    means = mean(pixels, by=nearest, groups=palette.shape[0], axis=0)
    where(isnan(means), palette, means)
"""


def find_palette(pixels):
    by_brightness = np.argsort(pixels.sum(axis=1))
    palette = pixels[by_brightness[np.linspace(0, len(pixels) - 1, COLOURS).astype(int)]]
    for _ in range(ROUNDS):
        nearest = ax.loop(NEAREST, pixels=pixels, palette=palette)
        palette = ax.evaluate(MEANS, pixels=pixels, nearest=nearest, palette=palette)
    return palette, ax.loop(NEAREST, pixels=pixels, palette=palette)


def main():
    with cbook.get_sample_data("grace_hopper.jpg") as file:
        photograph = image.imread(file, format="jpeg")
    pixels = ax.evaluate("rgb / 255", rgb=photograph.reshape(-1, 3), dtype="f4")
    start = time.perf_counter()
    palette, nearest = find_palette(pixels)
    print(f"{ROUNDS} rounds on {len(pixels):,} pixels in {time.perf_counter() - start:.2f} s")
    np.testing.assert_array_equal(nearest, ((pixels[:, None] - palette) ** 2).sum(2).argmin(1))

    repainted = ax.evaluate("palette[nearest]").reshape(photograph.shape)
    figure = Figure(figsize=(7, 4.4), dpi=110, layout="constrained")
    titles = ("photograph", f"{COLOURS} colours")
    for axes, title, shown in zip(
        figure.subplots(1, 2), titles, (photograph, repainted), strict=True
    ):
        axes.imshow(shown)
        axes.set(title=title, xticks=[], yticks=[])
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE)
    print(f"drew {PICTURE}")


if __name__ == "__main__":
    main()
