"""Chooses the rows that one pytest process times. It runs one library, since idle pools spin."""

import platform

from benchmarks.case import LIBRARIES
from benchmarks.families import FAMILIES, select


def pytest_addoption(parser):
    parser.addoption("--library", choices=LIBRARIES, default="arrexpr")
    parser.addoption("--family", choices=FAMILIES, action="append")
    parser.addoption("--cases", default="", help="a regular expression for the names of rows")
    parser.addoption("--exponent", type=int, action="append", help="a size, as a power of two")
    parser.addoption("--turns", type=int, default=1, help="how many times each row is timed")
    parser.addoption("--turn-pipe", type=int, help="for taking turns with other processes")


def pytest_generate_tests(metafunc):
    """A test is one turn of one variant. Its `place` in the order is the same in every process."""
    if "job" not in metafunc.fixturenames:
        return
    option = metafunc.config.option
    # By size, so that consecutive cases share their inputs.
    turns = [
        row
        for family in option.family or FAMILIES
        for row in sorted(select(family, option.cases, option.exponent), key=lambda row: row[2])
        for _ in range(option.turns)
    ]
    tests = [
        (place, name, case, size, label, job)
        for place, (name, case, size) in enumerate(turns)
        for label, job in case.jobs(option.library).items()
    ]
    names = [f"{place}: {name}: {label}" for place, name, _, _, label, _ in tests]
    metafunc.parametrize(("place", "name", "case", "size", "label", "job"), tests, ids=names)


def pytest_benchmark_generate_machine_info():
    """The BLAS kernel and OpenMP runtime in use, in place of a slow survey of the CPU."""
    import threadpoolctl

    pools = {
        " ".join(filter(None, (pool["prefix"], pool["version"], pool.get("architecture"))))
        for pool in threadpoolctl.threadpool_info()
    }
    return {"machine": platform.machine(), "pools": sorted(pools)}
