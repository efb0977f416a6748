"""Random formulas agree with NumPy, and with themselves however they are run."""

import numpy as np
from hypothesis import given, settings

import arrexpr as ax

from random_expressions import cases
from support import assert_everywhere, configured, same_values


@settings(max_examples=1200)
@given(cases())
def test_random_formulas_agree_with_numpy_with_machine_code_on_and_off(case):
    def run():
        return case.check(lambda: ax.evaluate(case.text, **case.operands))

    with configured(threads=3):
        emitted = run()
    with configured(threads=1, jit=False):
        plain = run()
    for first, second, node in zip(emitted, plain, case.results):
        assert_everywhere(same_values(first, second) | ~node.promised, first, second)
    with configured(isa="baseline"):
        run()


@settings(max_examples=300)
@given(cases())
def test_random_formulas_fill_a_strided_out_and_nothing_around_it(case):
    if case.results[0].error:
        return
    frames = [np.ones((*node.value.shape, 3), node.value.dtype) for node in case.results]
    outs = tuple(frame[..., 1] for frame in frames)

    def run():
        ax.compile(case.text)(**case.operands, out=outs if len(outs) > 1 else outs[0])
        return tuple(out[()] if out.dtype.isnative else out.astype(out.dtype.type) for out in outs)

    case.check(run)
    assert all((frame[..., ::2] == 1).all() for frame in frames)
