"""Builds a case's loop in C with gcc, on glibc's vector math library, libmvec."""

import ctypes
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

FLAGS = ["-O3", "-march=native", "-ffast-math", "-fopenmp", "-mprefer-vector-width=512", "-fPIC"]
TYPES = {"f": "float", "d": "double", "D": "double"}  # a complex number is two doubles
SOURCE = """
#include <math.h>
double run({parameters}) {{
    const long n = {n}, m = {m};
    double total = 0;
    {before}
    #pragma omp {directive} reduction(+: total)
    for (long i = 0; i < n; i++) {{
        {body}
    }}
    return total;
}}
"""


@dataclass(frozen=True)
class InC:
    """The body of a loop over `i < n`. The first input's length is `n`, and the last one's `m`.

    Inputs are flat and keep their names. Results are `out` and `out2`, or the scalar `total`.
    """

    body: str
    before: str = ""
    modes: tuple[str, ...] = ("serial", "parallel")


def can_build() -> bool:
    """glibc 2.35 is the first with vector forms of all the functions, and only on x86-64."""
    name, version = platform.libc_ver()
    is_recent = name == "glibc" and tuple(map(int, version.split("."))) >= (2, 35)
    return is_recent and platform.machine() == "x86_64" and bool(shutil.which("gcc"))


def build(source: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        code, library = Path(folder, "loop.o"), Path(folder, "loop.so")
        command = ["gcc", *FLAGS, "-c", "-xc", "-", "-o", code]
        subprocess.run(command, input=source, text=True, check=True)
        assert b"_ZGV" in code.read_bytes(), "the loop calls none of libmvec's functions"
        # Linked with -ffast-math, the library would flush subnormals to zero once loaded.
        subprocess.run(["gcc", "-shared", "-fopenmp", code, "-o", library, "-lm"], check=True)
        return ctypes.CDLL(str(library))


def prepare_c(
    loop: InC, parallel: bool, inputs: dict[str, Any], results: list[tuple[Any, Any]]
) -> Callable[[], Any]:
    arrays = list(inputs.values())
    results = [(shape, dtype) for shape, dtype in results if shape]
    dtypes = {name: array.dtype for name, array in inputs.items()}
    dtypes |= {name: dtype for name, (_, dtype) in zip(("out", "out2"), results)}
    parameters = (f"{TYPES[dtype.char]} *restrict {name}" for name, dtype in dtypes.items())
    # In a nest it is the inner loops that are vectorised.
    directive = "parallel for" + " simd" * ("for (" not in loop.body)
    source = SOURCE.format(
        parameters=", ".join(parameters),
        n=len(arrays[0]),
        m=len(arrays[-1]),
        before=loop.before,
        directive=f"{directive} if(parallel: {parallel:d})",
        body=loop.body,
    )
    run = build(source).run
    run.argtypes, run.restype = [ctypes.c_void_p] * len(dtypes), ctypes.c_double
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]

    def call() -> Any:
        outs = tuple(np.empty(*result) for result in results)
        total = run(*pointers, *(out.ctypes.data for out in outs))
        return outs or total

    return call
