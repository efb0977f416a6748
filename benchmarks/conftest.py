"""Chooses the rows that one pytest process times. It runs one library, since idle pools spin."""

import platform

from benchmarks.case import PEERS
from benchmarks.families import FAMILIES, select


def pytest_addoption(parser):
    parser.addoption("--library", choices=("arrexpr", *PEERS), default="arrexpr")
    parser.addoption("--family", choices=FAMILIES, action="append")
    parser.addoption("--cases", default="", help="a regular expression for the names of rows")
    parser.addoption("--exponent", type=int, action="append", help="a size, as a power of two")


def pytest_generate_tests(metafunc):
    if "job" not in metafunc.fixturenames:
        return
    option = metafunc.config.option
    rows = [
        (family, name, case, size, label, job)
        for family in option.family or FAMILIES
        # By size, so that consecutive cases share their inputs.
        for name, case, size in sorted(
            select(family, option.cases, option.exponent), key=lambda row: row[2]
        )
        for label, job in case.jobs(option.library).items()
    ]
    names = [f"{family}: {name}: {label}" for family, name, _, _, label, _ in rows]
    metafunc.parametrize(("family", "name", "case", "size", "label", "job"), rows, ids=names)


def pytest_benchmark_generate_machine_info():
    """The BLAS kernel and OpenMP runtime in use, in place of a slow survey of the CPU."""
    import threadpoolctl

    pools = {
        " ".join(filter(None, (pool["prefix"], pool["version"], pool.get("architecture"))))
        for pool in threadpoolctl.threadpool_info()
    }
    return {"machine": platform.machine(), "pools": sorted(pools)}
