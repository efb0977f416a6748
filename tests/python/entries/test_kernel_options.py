"""A C kernel's compiler options, in PyCUDA's order of parameters and in PyOpenCL's."""

import pickle

import numpy as np
import pytest

import arrexpr as ax


@pytest.mark.parametrize(
    "options",
    [
        "-DK=3",
        "-D K=3 -cl-fast-relaxed-math -cl-std=CL1.2 -w -I /some/where",
        "-D'K=(1 + 2)'",
        ["-DK=(1 + 2)", "-arch", "sm_80", "--use_fast_math", "-Xptxas", "-v", "--std=c++17"],
        ["-DJ=1 -DK=J+2"],
        ("-D K=3", "-DOFF", "-UOFF"),
        ["--define-macro", "K=3"],
    ],
)
def test_options_are_taken_in_either_librarys_order(options):
    preamble = "#ifndef K\n#define K 1\n#endif\n#ifdef OFF\n#define K 2\n#endif"
    z = np.zeros(1, "i4")
    for rest, keywords in [
        ((), {"options": options, "preamble": preamble}),
        ((False, options, preamble), {}),
        ((None, options, preamble), {}),
        ((options,), {"preamble": preamble}),
        ((options, preamble), {}),
    ]:
        z[0] = 0
        ax.ElementwiseKernel("int *z", "z[i] = K", "name", *rest, **keywords)(z)
        assert z[0] == 3
        total = ax.ReductionKernel("i4", "0", "a+b", "K", "int *z", "name", *rest, **keywords)
        assert pickle.loads(pickle.dumps(total))(z) == 3


@pytest.mark.parametrize("rest", [(None, "#define K 3"), ([], "#define K 3"), (None, "-DK=3")])
def test_what_follows_no_options_is_understood(rest):
    assert ax.ReductionKernel("i4", "0", "a+b", "K", "", "name", *rest)(range=slice(1)) == 3


@pytest.mark.parametrize(
    ("rest", "error", "message"),
    [
        ((["-cl-single-precision-constant"],), ValueError, "suffix f"),
        ((False, "-include defaults.h"), ValueError, "'-include' is not supported"),
        ((False, ["-Xcompiler", "-DK=3"]), ValueError, "'-Xcompiler' is not supported"),
        ((False, ["K=3"]), ValueError, "'K=3' is not supported"),
        (([3],), TypeError, "must be a str"),
        (({"-DK=3"},), TypeError, "keep must be a bool"),
        ((["-DK=3"], ["-DJ=3"]), TypeError, "by keyword"),
    ],
)
def test_options_that_cannot_be_obeyed_are_refused(rest, error, message):
    with pytest.raises(error, match=message):
        ax.ElementwiseKernel("int *z", "z[i] = 1", "name", *rest)


def test_a_context_is_refused():
    with pytest.raises(TypeError, match="context, leave it out"):
        ax.ElementwiseKernel(object(), "int *z", "z[i] = 1")
    with pytest.raises(TypeError, match="context, leave it out"):
        ax.ReductionKernel(object(), np.int32, "0", "a+b")
