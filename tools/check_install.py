"""Checks an installed arrexpr on the main job. It needs only NumPy.

python tools/check_install.py [--openmp yes|no] [--numpy VERSION_PREFIX]
"""

import argparse
import inspect
import sys
import sysconfig
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import arrexpr as ax


def check_files() -> None:
    package = Path(ax.__file__).resolve().parent
    assert package.parent == Path(sysconfig.get_path("platlib")).resolve(), package
    for name in ("py.typed", "_core.pyi"):
        assert (package / name).exists(), f"{name} was not installed"


def check_main_job() -> None:
    x, y = np.random.default_rng(0).random((2, 700, 700))
    assert_array_equal(ax.evaluate("2*x + 3*y.T"), 2 * x + 3 * y.T, strict=True)
    assert_array_equal(ax.evaluate("x > y ? x : 0"), np.where(x > y, x, 0), strict=True)
    assert_allclose(
        ax.evaluate("exp(-x*x) * arcsinh(y)"), np.exp(-x * x) * np.arcsinh(y), rtol=1e-14
    )
    assert_allclose(ax.evaluate("sum(x*y, axis=0)"), (x * y).sum(axis=0), rtol=1e-13)
    assert_allclose(ax.reduce("0", "a+b", "x[i]*y[i]"), np.vdot(x, y), rtol=1e-12)
    w = x.ravel()
    best = ax.reduce(0, "w[b] > w[a] ? b : a", "i", range=range(w.size), stage2_args={"w": w})
    assert best == w.argmax()


def smooth(u: np.ndarray, rate: float) -> float:
    for _ in range(2):
        curvature = u[:-2] - 2 * u[1:-1] + u[2:]
        u[1:-1] += rate * curvature
    return np.abs(u).max()


def check_fuse() -> None:
    """Each CPython has its own bytecode, so this is tried with source and without."""
    scope = {"np": np}
    exec(inspect.getsource(smooth), scope)
    for function in (smooth, scope["smooth"]):
        fused, (u, v) = ax.fuse(function), np.tile(np.arange(99.0) ** 2, (2, 1))
        assert fused(u, 0.25) == function(v, 0.25)
        assert_array_equal(u, v, strict=True)
        explanation = ax.explain(fused, u, 0.25)
        assert "compiled: over its elements" in explanation
        assert "pass 1: reduce over (99,)" in explanation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--openmp", choices=("yes", "no"))
    parser.add_argument("--numpy", default="")
    expected = parser.parse_args()
    check_files()
    check_main_job()
    check_fuse()
    assert np.__version__.startswith(expected.numpy), np.__version__
    if expected.openmp:
        assert bool(ax.info()["openmp"]) == (expected.openmp == "yes"), ax.info()
    print(f"right on Python {sys.version.split()[0]}, NumPy {np.__version__}: {ax.info()}")


if __name__ == "__main__":
    main()
