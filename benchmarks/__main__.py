"""Times arrexpr beside every installed peer, and prints, writes and draws the scoreboard.

Each library runs in a process of its own, a family at a time, in an order that rotates. Times are
stored, so `--peers` with no names times only arrexpr, against the peers' last times. The table
goes to build/benchmarks/; the chart of a whole run goes to docs/images/, of a part to build/.
"""

import argparse
import importlib.metadata
import importlib.util
import json
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

import arrexpr as ax
from benchmarks import report
from benchmarks.case import PEERS
from benchmarks.families import FAMILIES, select
from benchmarks.report import FOLDER, ROOT

THREAD_VARIABLES = ("ARREXPR", "OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")


def parse_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    add("--cases", default="", metavar="REGEX", help="only rows whose name matches")
    add("--sizes", nargs="+", type=int, choices=(14, 20, 24), default=(), help="as powers of two")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="those to time again")
    add("--isa", choices=("avx512", "avx2", "neon", "baseline"), help="sets ARREXPR_ISA")
    add("--threads", type=int, default=ax.get_num_threads(), help="for every library")
    add("--report", action="store_true", help="time nothing: report the stored times")
    return parser.parse_args()


def set_up_children(options):
    # Where they are set, these two hold OpenBLAS to a slower kernel than it would choose.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    os.environ.update({f"{name}_NUM_THREADS": str(options.threads) for name in THREAD_VARIABLES})
    os.environ.update(JAX_ENABLE_X64="1", JAX_PLATFORMS="cpu")
    if options.isa:
        os.environ["ARREXPR_ISA"] = options.isa
    # JAX has no thread setting but the CPUs that it may use.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])


def time_family(family, library, options, store):
    """Runs one pytest process and stores its times. Returns whether every result was right."""
    labels = {
        f"{family}: {name}": {label.partition(":")[0] for label in case.jobs(library)}
        for name, case, _ in select(family, options.cases, options.sizes)
    }
    if not any(labels.values()):
        return True
    output = FOLDER / "last.json"
    output.write_text("")
    command = [sys.executable, "-m", "pytest", "benchmarks/test_scoreboard.py", "-q", "--tb=short"]
    command += [f"--library={library}", f"--family={family}", f"--cases={options.cases}"]
    command += [f"--exponent={size}" for size in options.sizes]
    command += [f"--benchmark-json={output}", "--benchmark-quiet", "-p", "no:hypothesispytest"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout, done.stderr, file=sys.stderr)
    # A row that has failed must not keep its old time.
    for key, stale in labels.items():
        old = store["rows"].get(key, {})
        store["rows"][key] = {label: old[label] for label in old.keys() - stale}
    measured = json.loads(output.read_text() or "{}")
    for entry in measured.get("benchmarks", ()):
        about = entry["extra_info"]
        row, label = store["rows"][entry["group"]], about["label"]
        seconds = entry["stats"]["min" if "bytes" in about else "median"]
        row[label] = min(seconds, row.get(label, seconds))
        row["bytes"] = about.get("bytes")
    store["pools"] = sorted({*store["pools"], *measured.get("machine_info", {}).get("pools", ())})
    return done.returncode == 0


def processor_name():
    listing = Path("/proc/cpuinfo")
    found = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    return found[1] if found else platform.machine()


def collect(options, store):
    families = {}
    for family in options.families:
        for name, case, _ in select(family, options.cases, options.sizes):
            seconds = dict(store["rows"].get(f"{family}: {name}", {}))
            moved = seconds.pop("bytes", None)
            row = report.Row(name, seconds, case.yardstick and case.yardstick.label, moved)
            families.setdefault(family, []).append(row)
    return families


def main():
    options = parse_arguments()
    installed = [peer for peer in PEERS if importlib.util.find_spec(peer)]
    libraries = ["arrexpr", *(peer for peer in options.peers if peer in installed)]
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / f"times-{options.threads}-threads.json"
    store = json.loads(path.read_text()) if path.exists() else {"rows": {}, "pools": []}
    set_up_children(options)

    right = True
    for turn, family in enumerate(() if options.report else options.families):
        first = turn % len(libraries)
        for library in libraries[first:] + libraries[:first]:
            started = time.monotonic()
            right &= time_family(family, library, options, store)
            store["isa"] = options.isa or ax.info()["isa"]
            path.write_text(json.dumps(store, indent=1))
            print(f"{family}, {library}: {time.monotonic() - started:.0f} s", file=sys.stderr)

    if not (families := collect(options, store)):
        sys.exit("no case matches those options")
    caption = f"{processor_name()}, threads: {options.threads}, {store.get('isa', 'not timed')}"
    versions = (f"{report.TITLES[peer]} {importlib.metadata.version(peer)}" for peer in installed)
    setting = f"{caption}. {', '.join(versions)}. Thread pools: {', '.join(store['pools'])}."
    if reused := [report.TITLES[peer] for peer in installed if peer not in libraries]:
        setting += f" Not timed in this run (stored times, if any): {', '.join(reused)}."
    text = report.markdown(families, setting)
    (FOLDER / "scoreboard.md").write_text(text, encoding="utf-8")
    whole = len(families) == len(FAMILIES) and not (options.cases or options.sizes or options.isa)
    chart = (ROOT / "docs" / "images" if whole and right else FOLDER) / "scoreboard.png"
    report.draw(families, caption, chart)
    print(text, f"Wrote {FOLDER / 'scoreboard.md'} and {chart}", sep="\n")
    if not right:
        sys.exit("some cases failed, and have no time: see above")


if __name__ == "__main__":
    main()
