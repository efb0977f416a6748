"""Random formulas agree with NumPy as graphs too."""

from hypothesis import given, settings

import arrexpr as ax

from random_expressions import cases


@settings(max_examples=400)
@given(cases())
def test_random_graphs_know_their_layout_and_agree_with_numpy(case):
    def run():
        results = case.apply(ax.lazy)
        for result, node in zip(results, case.results):
            assert isinstance(result, ax.LazyArray)
            if node.value is None:  # it fails on its values, which only computing shows
                continue
            assert (result.shape, result.dtype.type) == (node.value.shape, node.value.dtype.type)
        return ax.compute(*results)

    case.check(run)
