"""Whole programs under `@fuse`, unchanged: `python -m benchmarks.npbench CHECKOUT [NAME ...]`.

CHECKOUT is a copy of NPBench (github.com/spcl/npbench; Ziogas and others). Each program's NumPy
version runs in a process of its own, plain and fused in turn. Its results and all of its arguments
must agree, to the suite's own tolerances. A chaotic program, whose own results change by more when
its inputs move by one unit in the last place, must agree within ten times that change.

With `--numba`, each of the program's numba versions is timed too, and the fastest counts.
"""

import argparse
import contextlib
import copy
import importlib
import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import arrexpr as ax

SECONDS = 2.0  # that each program's turns may take, if there have been three of them
MOST_TURNS = 15
PATIENCE = 120  # seconds for a numba version to compile and take its turns


def load(
    checkout: Path, name: str, preset: str, version: str = "numpy"
) -> tuple[Callable[..., Any], list[Any], Any]:
    """The program, its arguments and the suite's description of it."""
    info = json.loads((checkout / "bench_info" / f"{name}.json").read_text())["benchmark"]
    sys.path.insert(0, str(checkout / "npbench" / "benchmarks" / info["relative_path"]))
    data = dict(info["parameters"][preset])
    if start := info.get("init"):
        initialise = getattr(importlib.import_module(info["module_name"]), start["func_name"])
        made = initialise(*(data[each] for each in start["input_args"]))
        data.update(zip(start["output_args"], made if len(start["output_args"]) > 1 else [made]))
    module = importlib.import_module(f"{info['module_name']}_{version}")
    return getattr(module, info["func_name"]), [data[each] for each in info["input_args"]], info


def run(program: Callable[..., Any], arguments: list[Any]) -> tuple[float, list[Any]]:
    arguments = copy.deepcopy(arguments)
    started = time.perf_counter()
    result = program(*arguments)
    seconds = time.perf_counter() - started
    return seconds, [*(result if isinstance(result, tuple) else [result]), *arguments]


def nudged(argument: Any) -> Any:
    is_real = isinstance(argument, np.ndarray) and argument.dtype.kind == "f"
    return np.nextafter(argument, np.inf) if is_real else argument


def distance(actual: Any, expected: Any) -> float:
    return float(np.linalg.norm(np.ravel(actual - expected)) / np.linalg.norm(np.ravel(expected)))


def agrees(actual: Any, expected: Any, info: Any, nearby: Any = None) -> bool:
    if type(actual) is not type(expected) or expected is None:
        return actual is expected
    if np.result_type(actual) != np.result_type(expected) or np.shape(actual) != np.shape(expected):
        return False
    if np.allclose(actual, expected, info.get("rtol", 1e-5), 1e-8, equal_nan=True):
        return True
    allowed = 0 if nearby is None else 10 * distance(nearby, expected)
    return distance(actual, expected) < max(allowed, info.get("norm_error", 1e-5))


def measure(checkout: Path, name: str, preset: str) -> dict[str, Any]:
    plain, arguments, info = load(checkout, name, preset)
    fused = ax.fuse(plain)
    expected = run(plain, arguments)[1]
    first, actual = run(fused, arguments)
    verdict = "right"
    if not all(agrees(*pair, info) for pair in zip(actual, expected, strict=True)):
        nearby = run(plain, list(map(nudged, arguments)))[1]
        fits = all(agrees(a, e, info, n) for a, e, n in zip(actual, expected, nearby))
        verdict = "chaotic" if fits else "wrong"
    del actual, expected
    turns: list[tuple[float, float]] = []
    while len(turns) < 3 or (len(turns) < MOST_TURNS and sum(map(sum, turns)) < SECONDS):
        turns.append((run(plain, arguments)[0], run(fused, arguments)[0]))
    numpy, ours = map(statistics.median, zip(*turns))
    return {"verdict": verdict, "numpy": numpy, "fused": ours, "first": first}


def time_version(checkout: Path, name: str, preset: str, version: str) -> float:
    """With no other library's idle threads beside it, and once it is compiled."""
    program, arguments, _ = load(checkout, name, preset, version)
    run(program, arguments)
    turns = [run(program, arguments)[0]]
    while len(turns) < MOST_TURNS and sum(turns) < SECONDS:
        turns.append(run(program, arguments)[0])
    return statistics.median(turns)


def best_numba(command: list[str], checkout: Path, name: str) -> float:
    """Infinite if no version works: some of the suite's do not compile."""
    times = [math.inf]
    for file in sorted(checkout.glob(f"npbench/benchmarks/**/{name}_numba_*.py")):
        timing = [*command, f"--version={file.stem.removeprefix(f'{name}_')}", name]
        with contextlib.suppress(subprocess.SubprocessError):
            done = subprocess.run(timing, capture_output=True, check=True, timeout=PATIENCE)
            times.append(json.loads(done.stdout))
    return min(times)


def summarise(rival: str, gains: list[float]) -> None:
    mean = statistics.geometric_mean(gains)
    print(f"geometric mean {mean:.2f} times {rival}, least {min(gains):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--preset", default="M")
    parser.add_argument("--alone", action="store_true", help="run one program in this process")
    parser.add_argument("--version", help="with --alone: time only this one")
    parser.add_argument("--numba", action="store_true")
    options = parser.parse_intermixed_args()
    if options.alone:
        which = options.checkout, options.names[0], options.preset
        print(
            json.dumps(
                time_version(*which, options.version) if options.version else measure(*which)
            )
        )
        return
    command = [sys.executable, "-m", __spec__.name, "--alone", f"--preset={options.preset}"]
    command.append(str(options.checkout))
    names = options.names or sorted(it.stem for it in options.checkout.glob("bench_info/*.json"))
    columns = ["NumPy, ms", "fused, ms", "first call, ms", "× NumPy"]
    columns += ["best numba, ms", "× the better"] * options.numba
    print(f"| Program | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    gains, leads, verdicts = [], [], {"right": [], "chaotic": [], "wrong": []}
    for name in names:
        row = json.loads(subprocess.check_output([*command, name]))
        gains.append(row["numpy"] / row["fused"])
        verdicts[row["verdict"]].append(name)
        cells = [f"{1e3 * row[key]:,.1f}" for key in ("numpy", "fused", "first")]
        cells.append(f"{gains[-1]:.2f}")
        if options.numba:
            numba = best_numba(command, options.checkout, name)
            leads.append(min(numba, row["numpy"]) / row["fused"])
            cells += [f"{1e3 * numba:,.1f}" if numba < math.inf else "", f"{leads[-1]:.2f}"]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"\n{len(verdicts['right'])} of {len(names)} right; chaotic: {verdicts['chaotic']}")
    summarise("NumPy", gains)
    if leads:
        summarise("the better of NumPy and numba", leads)
    if verdicts["wrong"]:
        raise SystemExit(f"wrong: {verdicts['wrong']}")


if __name__ == "__main__":
    main()
