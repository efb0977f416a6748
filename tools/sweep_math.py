"""Measures the errors of the vector math on this CPU, for the table in docs/accuracy.md.

    python -m tools.sweep_math                 # every float32 argument: several minutes
    python -m tools.sweep_math --stride 101    # every 101st

It exits with 1 if an error exceeds its bound. tests/harness/math.c does the work.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from tools import toolchain


def build_harness() -> Path:
    tools = toolchain.find_toolchain()
    sources = [Path("tests/harness/math.c"), *toolchain.find_sources(["base", "ir"])]
    sources += [
        path for path in toolchain.find_sources(["kernels"]) if path.name.startswith("math")
    ]
    objects = tools.compile(sources)
    program = objects[0].with_name("sweep_math")
    toolchain.run([*tools.compiler, *map(str, objects), "-o", str(program), *tools.link_flags])
    return program


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure the errors of the vector math.")
    parser.add_argument("functions", nargs="*", help="all, unless named")
    parser.add_argument("--stride", type=int, default=1, help="between float32 bit patterns")
    parser.add_argument("--samples", type=int, default=2**22, help="random inputs in each range")
    options = parser.parse_args()
    if options.stride < 1:
        parser.error("the stride must be positive")
    harness = build_harness()
    status = 0
    print("isa function bits ULP x y digest", flush=True)
    for only in [[name] for name in options.functions] or [[]]:
        for arguments in ([options.samples, "best", *only], ["sweep", options.stride, *only]):
            status |= subprocess.run([harness, *map(str, arguments)], check=False).returncode != 0
    return status


if __name__ == "__main__":
    sys.exit(main())
