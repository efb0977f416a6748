"""Figures on other libraries' objects: `python -m benchmarks.libraries [GIBIBYTES]`.

Each formula is timed against the library's own spelling of it, and the results are compared. Then a
formula goes from one HDF5 file to another in a new process, whose peak memory is reported.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import arrexpr as ax
from benchmarks.report import FOLDER

Job = tuple[str, str, dict[str, Any], Callable[[], Any]]  # a title, our text, operands, theirs

COLUMNS, ROWS_AT_ONCE = 4096, 1024
STORED_FORMULA = "(x - mean(x)) * exp(-x*x)"


def pandas_jobs(rng: np.random.Generator) -> Iterator[Job]:
    import pandas as pd

    for rows in (100, 10**7):
        frame = pd.DataFrame(rng.random((rows, 3)), columns=["a", "b", "c"])
        frame.loc[::9, "a"] = np.nan
        for text in ("a*b", "a*b + c", "(a - a.mean()) / a.std()"):
            code = compile(text, "<formula>", "eval")
            yield f"{rows} rows", text, frame, lambda c=code, f=frame: eval(c, {}, f)
    small = frame[:100].copy()
    yield "100 x 3 frame", "f*f + f", {"f": small}, lambda: small * small + small
    a, k = frame.a, pd.Series(rng.integers(0, 1000, len(frame)))
    names = {"a": a, "k": k}
    yield "1,000 groups", "a - mean(a, by=k)[k]", names, lambda: a - a.groupby(k).transform("mean")


def xarray_jobs(rng: np.random.Generator) -> Iterator[Job]:
    import pandas as pd
    import xarray as xr

    days = pd.date_range("2000-01-01", periods=3650)
    data = rng.random((len(days), 48, 64))
    t = xr.DataArray(np.where(data < 0.01, np.nan, data), {"time": days}, ("time", "lat", "lon"))
    month, title = t.time.dt.month, "3650 x 48 x 64"
    names = {"t": t, "month": month}
    text = "t - mean(t, by=month)[month]"
    yield title, text, names, lambda: t.groupby(month) - t.groupby(month).mean()
    yield title, "mean(t, window=30, dim='time')", names, lambda: t.rolling(time=30).mean()


def masked_jobs(rng: np.random.Generator) -> Iterator[Job]:
    a, b = (np.ma.masked_less(rng.random(10**7), 0.1) for _ in range(2))
    yield "10^7, masked", "(a - b) / (a + b)", {"a": a, "b": b}, lambda: (a - b) / (a + b)


def compare(title: str, text: str, names: Any, theirs: Callable[[], Any]) -> None:
    def ours() -> Any:
        return ax.evaluate(text, names)

    first, second = (np.ma.filled(np.asanyarray(job()), np.nan) for job in (ours, theirs))
    np.testing.assert_allclose(first, second, 1e-9, 1e-12)
    timers = [timeit.Timer(job) for job in (theirs, ours)]
    turns = [timer.autorange()[0] for timer in timers]
    rounds = [[it.timeit(n) / n for it, n in zip(timers, turns)] for _ in range(5)]
    library, own = 1e3 * np.min(rounds, axis=0)
    print(f"| {title} | `{text}` | {library:.3g} | {own:.3g} | {library / own:.1f} |")


def stream(source: Path, target: Path) -> tuple[float, float]:
    """The time, and the process's peak resident memory in MiB, as Linux counts it."""
    with h5py.File(source) as given, h5py.File(target, "w") as made:
        x = given["x"]
        out = made.create_dataset("y", x.shape, x.dtype, chunks=x.chunks)
        start = time.perf_counter()
        ax.evaluate(STORED_FORMULA, x=x, out=out)
        seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        block = x[-ROWS_AT_ONCE:]  # the file repeats it, so it has the same mean
        expected = (block - block.mean()) * np.exp(-block * block)
        np.testing.assert_allclose(out[-ROWS_AT_ONCE:], expected, 1e-9, 1e-12)
    return seconds, peak


def time_files(gibibytes: int) -> None:
    block = np.random.default_rng(0).random((ROWS_AT_ONCE, COLUMNS))
    rows = gibibytes * 2**30 // block[0].nbytes
    # Beside the build, since the usual temporary folder may itself be in memory.
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        source, target = Path(folder, "x.h5"), Path(folder, "y.h5")
        with h5py.File(source, "w") as file:
            x = file.create_dataset("x", (rows, COLUMNS), "f8", chunks=(256, 512))
            for row in range(0, rows, ROWS_AT_ONCE):
                x[row : row + ROWS_AT_ONCE] = block
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, peak = pool.submit(stream, source, target).result()
    print(f"{STORED_FORMULA} over {gibibytes} GiB of HDF5: {seconds:.1f} s in {peak:.0f} MiB")


def main() -> None:
    time_files(int(sys.argv[1]) if sys.argv[1:] else 4)  # first, as a child inherits the peak
    print(
        "| Operands | Formula | Library, ms | arrexpr, ms | Times as fast |\n|---|---|--:|--:|--:|"
    )
    rng = np.random.default_rng(0)
    for jobs in (pandas_jobs, xarray_jobs, masked_jobs):
        for job in jobs(rng):
            compare(*job)


if __name__ == "__main__":
    main()
