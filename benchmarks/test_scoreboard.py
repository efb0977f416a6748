"""Checks one library's result for a row against NumPy's, then times it."""

import functools
import hashlib
import pickle
import time
from pathlib import Path

import numpy as np

from benchmarks.case import prepare
from benchmarks.report import FOLDER

SECONDS_A_ROW = 0.12
SHORTEST_ROUND = 1e-4  # far above the cost of reading the clock
SAMPLES = 50_000


def summarise(results):
    """Each result's shape, dtype, sum and an even sample, which are small enough to store."""
    summaries = []
    for result in map(np.asarray, results if isinstance(results, tuple) else (results,)):
        flat = result.ravel()
        places = np.linspace(0, flat.size - 1, min(flat.size, SAMPLES)).astype(int)
        total = flat.sum(dtype="f8" if result.dtype.kind == "f" else None)
        summaries.append((result.shape, result.dtype, total, flat[places]))
    return summaries


@functools.cache
def digest_of_cases():
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def expected_for(name, case, inputs):
    """NumPy's summary, computed by the first process that needs it."""
    key = hashlib.sha256(f"{digest_of_cases()} {np.__version__} {name}".encode()).hexdigest()
    path = FOLDER / "expected" / key[:20]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(summarise(case.numpy(*inputs.values()))))
    return pickle.loads(path.read_bytes())


def check(results, expected, tolerance):
    for actual, (shape, dtype, total, sample) in zip(summarise(results), expected, strict=True):
        assert actual[:2] == (shape, dtype)
        allowed = tolerance * abs(sample).max() if dtype.kind in "fc" else 0
        np.testing.assert_allclose(actual[3], sample, rtol=0, atol=allowed)
        np.testing.assert_allclose(actual[2], total, rtol=0, atol=allowed * np.prod(shape))


def warm_up(call):
    """Calls until threads are awake and caches full, and returns the seconds that a call takes."""
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SECONDS_A_ROW / 5 or not count:
        call()
        count += 1
    return elapsed / count


@functools.cache
def sweeper():
    return np.ones(2**25)


def flush_caches():
    sweeper().sum()


@functools.lru_cache(maxsize=1)
def inputs_for(case, size):
    return case.inputs(size)


def test_speed(benchmark, request, family, name, case, size, label, job):
    inputs = inputs_for(case, size)
    expected = expected_for(f"{family} {name}", case, inputs)
    results = [summary[:2] for summary in expected]
    library = request.config.option.library
    call = prepare(library, label, job, inputs, results, case.into_out)
    started = time.perf_counter()
    first = call()
    seconds = time.perf_counter() - started
    if not label.startswith("yardstick"):
        check(first, expected, case.tolerance)
    del first

    benchmark.group = f"{family}: {name}"
    benchmark.extra_info.update(family=family, name=name, label=label.partition(":")[0])

    def timed():
        call()

    if case.cold:
        benchmark.extra_info["bytes"] = 2 * sum(array.nbytes for array in inputs.values())
        benchmark.pedantic(timed, setup=flush_caches, rounds=3)
    else:
        # A long first call is warm-up enough, unless it was long for compiling.
        if seconds < SECONDS_A_ROW or library not in ("numpy", "numexpr"):
            seconds = warm_up(call)
        iterations = max(1, round(SHORTEST_ROUND / seconds))
        rounds = max(3 if seconds > 0.05 else 7, round(SECONDS_A_ROW / (seconds * iterations)))
        benchmark.pedantic(call, rounds=rounds, iterations=iterations)
