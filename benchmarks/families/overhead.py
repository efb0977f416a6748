"""The cost of a call on 100 elements, and of the first call of a new expression."""

import itertools

import numpy as np

import arrexpr as ax
from benchmarks.case import Case, Direct, Loop, numexpr
from benchmarks.families.arithmetic import linear, pair
from benchmarks.families.reduction import in_numexpr, squares, squares_loop

# Every element is under each of these limits, so each gives a new formula with the same result.
LIMITS = itertools.count(2)
# arrexpr reuses machine code when only a constant is new, so its operations must differ too.
# None of these changes a positive number.
IDENTITIES = itertools.cycle(
    itertools.product(
        ["abs({})", "({} * 1)", "({} + 0)", "({} - 0)", "({} / 1)", "(-(-{}))"], repeat=5
    )
)


def linear_loop(a, b):
    out = np.empty_like(a)
    for i in range(a.size):
        out[i] = 2 * a[i] + 3 * b[i]
    return out


def new_formula():
    first = "a"
    for identity in next(IDENTITIES):
        first = identity.format(first)
    return f"where(a < {next(LIMITS)}, 2*{first} + 3*b, b)"


def first_call_of(evaluate):
    return Direct(lambda a, b: evaluate(new_formula(), {"a": a, "b": b}))


def first_numba_call(a, b):
    import numba

    limit = next(LIMITS)

    @numba.njit
    def kernel(a, b, out):
        for i in range(a.size):
            out[i] = 2 * a[i] + 3 * b[i] if a[i] < limit else b[i]

    out = np.empty_like(a)
    kernel(a, b, out)
    return out


def first_jax_call(a, b):
    import jax

    limit = next(LIMITS)
    compiled = jax.jit(lambda a, b: jax.numpy.where(a < limit, 2 * a + 3 * b, b))
    return compiled(a, b).block_until_ready()


CASES = [
    Case(
        "2*a + 3*b, 100 elements",
        pair,
        "2*a + 3*b",
        linear,
        "2*a + 3*b",
        Loop(linear_loop, modes=("serial",), allocates=True),
        sizes=(100,),
    ),
    Case(
        "compiled 2*a + 3*b, 100 elements",
        pair,
        Direct(ax.compile("2*a + 3*b")),
        linear,
        numba=Loop(linear_loop, modes=("serial",), allocates=True),
        jax=None,
        sizes=(100,),
    ),
    Case(
        "sum((a-b)**2), 100 elements",
        pair,
        "sum((a-b)**2)",
        squares,
        in_numexpr("sum", "(a-b)**2"),
        Loop(squares_loop, fastmath=True, modes=("serial",)),
        sizes=(100,),
    ),
    Case(
        "first call of a new expression, 4,096 elements",
        pair,
        first_call_of(ax.evaluate),
        linear,
        first_call_of(numexpr),
        Direct(first_numba_call),
        Direct(first_jax_call),
        sizes=(4096,),
        numpy_competes=False,  # it has nothing to compile
        blosc2=Direct(lambda a, b: numexpr(new_formula(), {"a": a, "b": b})),
        torch=None,  # it takes seconds
    ),
]
