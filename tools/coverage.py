"""Line coverage of src/ by gcov: `make coverage`, or `python -m tools.coverage [pytest options]`.

Builds an instrumented extension in place, runs the tests, and prints each file's missed lines.
It fails below 90%. `make build` brings the ordinary extension back.
"""

import json
import os
import subprocess
import sys
from collections import defaultdict

from tools.toolchain import ROOT

LEAST_SHARE = 0.9


def run_instrumented(pytest_options: list[str]) -> int:
    for stale in (ROOT / "build").rglob("*.gcda"):
        stale.unlink()
    environment = {**os.environ, "CC": "gcc", "CFLAGS": "-O0 --coverage", "LDFLAGS": "--coverage"}
    build = [sys.executable, "setup.py", "-q", "build_ext", "--inplace"]
    subprocess.run(build, cwd=ROOT, env=environment, check=True)
    tests = [sys.executable, "-m", "pytest", "-q", *pytest_options]
    return subprocess.run(tests, cwd=ROOT, env=environment, check=False).returncode


def read_counts() -> dict[str, dict[int, bool]]:
    """For each file, whether each of its lines ran in any of the objects that include it."""
    ran: dict[str, dict[int, bool]] = defaultdict(dict)
    notes = [str(path) for path in (ROOT / "build").rglob("*.gcno")]
    command = ["gcov", "--json-format", "--stdout", *notes]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    for report in output.splitlines():
        for source in json.loads(report)["files"]:
            if source["file"].startswith("src/"):
                lines = ran[source["file"]]
                for line in source["lines"]:
                    number = line["line_number"]
                    lines[number] = lines.get(number, False) or line["count"] > 0
    return ran


def report() -> float:
    total = missed = 0
    for name, lines in sorted(read_counts().items()):
        numbers = sorted(number for number, ran in lines.items() if not ran)
        total, missed = total + len(lines), missed + len(numbers)
        if numbers:
            print(f"{name}: {' '.join(map(str, numbers))}")
    print(f"{total - missed} of {total} lines ran: {1 - missed / total:.1%}")
    return 1 - missed / total


if __name__ == "__main__":
    status = run_instrumented(sys.argv[1:])
    sys.exit(int(report() < LEAST_SHARE) or status)
