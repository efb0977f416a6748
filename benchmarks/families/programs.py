"""Whole NumPy programs from twelve fields. Every library gets the same function, unchanged.

A compiler that refuses a function as it stands has no time on that row.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.case import Case, Fused, Loop, uniform

Array = NDArray[Any]


def asian_option(shocks: Array) -> tuple[float, float]:
    """The price by Monte Carlo, and its standard error."""
    spot, strike, rate, volatility = 100.0, 105.0, 0.03, 0.25
    dt = 1 / shocks.shape[1]
    returns = (rate - 0.5 * volatility**2) * dt + volatility * np.sqrt(dt) * shocks
    paths = spot * np.exp(np.cumsum(returns, axis=1))
    payoffs = np.exp(-rate) * np.maximum(paths.mean(axis=1) - strike, 0)
    return payoffs.mean(), payoffs.std() / np.sqrt(len(payoffs))


def edges(rgb: Array) -> Array:
    """Sobel's gradient, scaled to [0, 1], with weak edges removed."""
    grey = (0.299 * rgb[:, :, 0] + 0.587 * rgb[:, :, 1] + 0.114 * rgb[:, :, 2]) / 255
    down = grey[:-2] + 2 * grey[1:-1] + grey[2:]
    across = grey[:, :-2] + 2 * grey[:, 1:-1] + grey[:, 2:]
    strength = np.hypot(down[:, 2:] - down[:, :-2], across[2:] - across[:-2])
    return np.where(strength > strength.mean(), strength / strength.max(), 0.0)


def spectrum(samples: Array) -> Array:
    """Welch's estimate in decibels, from frames that overlap by half."""
    halves = samples.reshape(-1, 512)
    frames = np.concatenate((halves[:-1], halves[1:]), axis=1)
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(1024) / 1024)
    frames = (frames - frames.mean(axis=1, keepdims=True)) * window
    power = np.abs(np.fft.rfft(frames)) ** 2
    return 10 * np.log10(power.mean(axis=0) / np.sum(window**2))


def mixture(x: Array, means: Array) -> tuple[Array, Array, Array]:
    """Five steps of expectation-maximisation for a mixture of Gaussians."""
    weights, variances = np.ones(len(means)) / len(means), np.ones(len(means))
    for _ in range(5):
        densities = np.exp(-0.5 * (x[:, None] - means) ** 2 / variances)
        shares = weights * densities / np.sqrt(2 * np.pi * variances)
        shares = shares / shares.sum(axis=1)[:, None]
        counts = shares.sum(axis=0)
        means = (shares * x[:, None]).sum(axis=0) / counts
        variances = (shares * (x[:, None] - means) ** 2).sum(axis=0) / counts
        weights = counts / len(x)
    return weights, means, variances


def training_step(x: Array, y: Array, first: Array, second: Array) -> tuple[Array, Array]:
    """Gradient descent on the squared error of a network with one hidden layer."""
    hidden = np.tanh(x @ first)
    error = (hidden @ second - y) / len(x)
    hidden_error = (error @ second.T) * (1 - hidden**2)
    return first - 0.1 * (x.T @ hidden_error), second - 0.1 * (hidden.T @ error)


def orbits(axis: Array, eccentricity: Array, phase: Array) -> tuple[Array, Array]:
    """Positions after ten years, by Newton's method on Kepler's equation."""
    mean_anomaly = (phase + 2 * np.pi * 10 / axis**1.5) % (2 * np.pi)
    anomaly = mean_anomaly + eccentricity * np.sin(mean_anomaly)
    for _ in range(4):
        residual = anomaly - eccentricity * np.sin(anomaly) - mean_anomaly
        anomaly = anomaly - residual / (1 - eccentricity * np.cos(anomaly))
    x = axis * (np.cos(anomaly) - eccentricity)
    return x, axis * np.sqrt(1 - eccentricity**2) * np.sin(anomaly)


def shallow_water(height: Array, depth: Array) -> Array:
    """Ten steps of linear waves on a periodic, staggered grid."""
    u, v, step = np.zeros_like(height), np.zeros_like(height), 0.02
    for _ in range(10):
        u = u - 9.81 * step * (np.roll(height, -1, axis=1) - height)
        v = v - 9.81 * step * (np.roll(height, -1, axis=0) - height)
        east, north = depth * u, depth * v
        outflow = east - np.roll(east, 1, axis=1) + north - np.roll(north, 1, axis=0)
        height = height - step * outflow
    return height


def association(genotypes: Array, trait: Array) -> Array:
    """A t statistic for each marker. A missing genotype, -1, takes the marker's mean."""
    called = genotypes >= 0
    means = np.where(called, genotypes, 0).sum(axis=0) / called.sum(axis=0)
    centred = np.where(called, genotypes - means, 0.0)
    trait = trait - trait.mean()
    r = trait @ centred / np.sqrt((centred**2).sum(axis=0) * (trait**2).sum())
    return r * np.sqrt((len(trait) - 2) / (1 - r**2))


def page_rank(sources: Array, targets: Array) -> Array:
    pages = 100_000
    links = np.bincount(sources, minlength=pages)
    rank = np.full(pages, 1 / pages)
    for _ in range(10):
        passed = (rank / np.maximum(links, 1))[sources]
        stranded = np.sum(rank * (links == 0))
        rank = 0.15 / pages + 0.85 * (np.bincount(targets, passed, pages) + stranded / pages)
    return rank


def radial_distribution(positions: Array) -> Array:
    """g(r) of particles in a periodic unit box."""
    offsets = positions[:, None, :] - positions[None, :, :]
    offsets = offsets - np.rint(offsets)
    distances = np.sqrt((offsets**2).sum(axis=2))
    counts, radii = np.histogram(distances, 100, (0.005, 0.5))
    shells = 4 / 3 * np.pi * (radii[1:] ** 3 - radii[:-1] ** 3)
    return counts / (shells * len(positions) * (len(positions) - 1))


def runoff(rain: Array, temperature: Array, capacity: Array) -> Array:
    """A day-by-day model of snow and soil water in each cell, and the flow from them all."""
    snow, soil, flow = np.zeros_like(capacity), 0.5 * capacity, np.zeros(len(rain))
    for day in range(len(rain)):
        frozen = temperature[day] < 0
        melt = np.minimum(snow, 3 * np.maximum(temperature[day], 0))
        snow += np.where(frozen, rain[day], 0.0) - melt
        water = np.where(frozen, 0.0, rain[day]) + melt
        quick = water * (soil / capacity) ** 2
        soil = np.minimum(0.98 * soil + water - quick, capacity)
        flow[day] = np.mean(quick + 0.02 * soil)
    return flow


def inequality(income: Array, members: Array) -> tuple[float, float]:
    """Gini's coefficient and the poverty gap, after a progressive tax."""
    tax = 0.2 * np.clip(income - 12_000, 0, 38_000) + 0.4 * np.maximum(income - 50_000, 0)
    net = np.sort((income - tax) / np.sqrt(members))
    lorenz = np.cumsum(net) / net.sum()
    line = 0.6 * net[len(net) // 2]
    return 1 - 2 * lorenz.mean() + 1 / len(net), np.mean(1 - net[net < line] / line)


def normal(shape: int | tuple[int, ...], seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape)


def integers(low: int, high: int, shape: Any, dtype: str = "i8", seed: int = 0) -> Array:
    return np.random.default_rng(seed).integers(low, high, shape, dtype)


def program(name: str, function: Callable[..., Any], inputs: Callable[[], list[Array]]) -> Case:
    return Case(
        name,
        lambda _: dict(zip(function.__code__.co_varnames, inputs())),
        Fused(function),
        function,
        numba=Loop(function, fastmath=True, allocates=True),
        sizes=(1,),
        tolerance=1e-9,
        may_be_refused=True,
    )


CASES = [
    program("finance: Asian option", asian_option, lambda: [normal((40_000, 64))]),
    program("imaging: edges", edges, lambda: [integers(0, 256, (1080, 1920, 3), "u1")]),
    program("acoustics: power spectrum", spectrum, lambda: [normal(2**21)]),
    program(
        "statistics: Gaussian mixture",
        mixture,
        lambda: [normal(100_000) + 3 * integers(0, 4, 100_000), np.linspace(1, 8, 4)],
    ),
    program(
        "learning: training step",
        training_step,
        lambda: [
            normal((10_000, 64)),
            normal((10_000, 10), 1),
            normal((64, 128), 2) / 8,
            normal((128, 10), 3) / 11,
        ],
    ),
    program(
        "astronomy: Kepler orbits",
        orbits,
        lambda: [2 + uniform(300_000), 0.4 * uniform(300_000, 1), 6 * uniform(300_000, 2)],
    ),
    program(
        "oceans: shallow water",
        shallow_water,
        lambda: [uniform((600, 600)), 10 + 5 * uniform((600, 600), 1)],
    ),
    program(
        "genetics: association scan",
        association,
        lambda: [integers(-1, 3, (1000, 4000), "i1"), normal(1000)],
    ),
    program(
        "networks: PageRank",
        page_rank,
        lambda: [np.sort(integers(0, 100_000, 10**6)), integers(0, 100_000, 10**6, seed=1)],
    ),
    program("chemistry: radial distribution", radial_distribution, lambda: [uniform((1000, 3))]),
    program(
        "hydrology: snow and runoff",
        runoff,
        lambda: [
            10 * uniform((14, 200_000)),
            5 * normal((14, 200_000), 1),
            100 + 100 * uniform(200_000, 2),
        ],
    ),
    program(
        "economics: inequality",
        inequality,
        lambda: [30_000 * np.exp(0.7 * normal(10**6)), integers(1, 6, 10**6, seed=1)],
    ),
]
