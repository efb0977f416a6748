"""Which assignments join a region, what they store, and what takes over when they cannot."""

import re
import warnings

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from fused_and_plain import assert_does_the_same, define

import arrexpr as ax

from support import assert_same

pytestmark = pytest.mark.usefixtures("every_size")


def grids():
    return tuple(np.arange(30.0).reshape(5, 6) % (7 + k) for k in range(2))


def function_of(*lines):
    return define("def f(u, v):\n" + "".join(f"    {line}\n" for line in lines))


def checked_plan(*lines, make_arguments=grids):
    function = function_of(*lines)
    assert_does_the_same(function, make_arguments)
    return ax.explain(ax.fuse(function), *make_arguments())


def spaces(plan):
    return re.findall(r"pass \d+: (\w+ over \(.*?\))", plan)


def test_an_interior_update_and_its_boundary_rules_are_one_call():
    plan = checked_plan(
        "u[1:-1, 1:-1] = v[2:, 1:-1] + v[:-2, 1:-1]", "u[0] = u[1]", "u[:, -1] = 0", "v += u"
    )
    assert plan.count("pass 1:") == 1 and "temporary" not in plan
    assert spaces(plan) == [f"map over {it}" for it in ((3, 4), (6,), (5,), (5, 6))]


def test_a_copy_that_nothing_spoils_is_not_made():
    plan = checked_plan("old = u.copy()", "v[1:] = old[1:] - old[:-1]", "u *= 2")
    assert spaces(plan) == ["map over (4, 6)", "map over (5, 6)"]


def test_of_a_copy_only_what_outlives_the_write_is_kept():
    plan = checked_plan("old = u.copy()", "u[:] = v * 2", "v[0] = u[1] + old[2]")
    assert spaces(plan) == ["map over (6,)", "map over (5, 6)", "map over (6,)"]


def test_a_new_array_is_computed_in_parts_and_never_written_twice():
    plan = checked_plan("w = np.zeros_like(u)", "w[1:-1] = u[2:] - u[:-2]", "return w")
    assert spaces(plan) == ["map over (1, 6)", "map over (3, 6)", "map over (1, 6)"]


def test_an_array_that_numpy_would_not_fill_is_touched_only_where_it_is_assigned():
    plan = checked_plan("w = np.zeros((1000, 6))", "w[3] = u[0] * 2", "return w")
    assert spaces(plan) == ["map over (6,)"]


def test_a_masked_update_is_one_pass():
    plan = checked_plan("m = v > 2", "u[m] = u[m]**2 + v[m]")
    assert spaces(plan) == ["map over (5, 6)"]


def test_the_last_write_to_an_index_wins():
    def make_arguments():
        return np.zeros(5), np.array([4, 1, -1, 1, 4])

    plan = checked_plan("u[v] += v * 2 + np.arange(5)", make_arguments=make_arguments)
    assert "scatter over (5,)" in spaces(plan)


@pytest.mark.parametrize(
    "failure", ["v[0] = u[(v * 9).astype(int)][0, 0]", "v[9] = 1", "v[:2] = u", "v[0] = 1j"]
)
def test_the_writes_before_a_failure_are_made_once(failure):
    checked = function_of("u += 1", "u[0] *= v[1]", failure, "u += 1")
    assert_does_the_same(checked, grids)


@pytest.mark.parametrize("scalar", ["u.sum() * 1e300", "np.nan * u.max()", "u.sum() * 2"])
def test_a_scalar_that_an_integer_cannot_hold_raises(scalar):
    function = function_of(f"v[0] = {scalar}")
    assert_does_the_same(function, lambda: (np.arange(50.0), np.zeros(3, np.int8)))


def test_a_copy_between_crossing_views_is_numpys():
    checked_plan("u *= 2", "u[1, :5] = u[:, -2]", "v[:, 0] = v[2, 1:]")


def test_a_refused_statement_costs_only_its_own_fusion():
    plan = checked_plan("u += v * 2", "v[:] = np.float32(u)", "v -= u * u")
    assert plan.count("pass 1:") >= 2


def test_smaller_regions_go_on_all_through_a_loop():
    """Only NumPy's own statement would warn."""
    function = function_of("for k in range(60):", "    u[k] = (1 / v + v).sum()")
    results = [0.0] * 60
    with warnings.catch_warnings(record=True, action="always") as given:
        ax.fuse(function)(results, np.zeros(9))
    assert results == [np.inf] * 60 and not given


def test_the_work_around_another_librarys_product_is_fused():
    function = function_of("return (u @ (v*v + 1)) * 2 - v")
    matrix, vector = scipy.sparse.eye(6, format="csr"), np.arange(6.0)
    assert_same(ax.fuse(function)(matrix, vector), function(matrix, vector))
    assert spaces(ax.explain(ax.fuse(function), matrix, vector)) == ["map over (6,)"] * 2


def test_dask_joins_and_multiplies_its_own_arrays():
    function = function_of("return np.roll(u * 2 + 1, 1, 0) @ v.T - 1")
    u, v = grids()
    result = ax.fuse(function)(da.from_array(u, 2), da.from_array(v, 2))
    assert_same(result.compute(), function(u, v))


def test_writes_at_indices_do_not_go_over_the_whole_array():
    plan = checked_plan(
        "u[v] += 1.0",
        "u[v + 1] -= u[v]",
        make_arguments=lambda: (np.zeros(1000), np.array([3, 5, 9])),
    )
    assert plan.count("scatter over") == 2 and "(1000,)" not in plan


@pytest.mark.parametrize(
    ("statement", "share", "is_fused"),
    [
        *(("u[v] = u[v] * 2", 0.1, True), ("u[v] = u[v] * 2", 0.001, False)),
        *(("u[v] = np.sin(u[v])", 0.5, True), ("u[v] = np.sin(u[v])", 0.1, False)),
        *(("u[v[0]] *= 2.0", 0.5, True), ("u[v[0]] *= 2.0", 0.1, False)),
    ],
)
def test_a_sparse_mask_is_left_to_numpy(statement, share, is_fused):
    mask = np.random.default_rng(0).random((200, 200)) < share
    plan = checked_plan(statement, make_arguments=lambda: (np.zeros((200, 200)), mask))
    assert ("map over (200, 200)" in spaces(plan)) == is_fused


@pytest.mark.parametrize(
    ("expression", "is_fused"),
    [
        *(
            ("u.T @ u + 1", False),
            ("u.T @ v + 1", True),
        ),
        *(("np.interp(np.sort(u[0]), v[0], v[1])", False), ("np.interp(u[0], v[0], v[1])", True)),
    ],
)
def test_products_and_tables_that_numpy_does_faster_are_left_to_it(expression, is_fused):
    u = np.random.default_rng(0).random((40, 40))
    plan = ax.explain(ax.fuse(function_of(f"return {expression}")), u, np.sort(u))
    assert bool(re.search("contract|reduce|lookup", plan)) == is_fused
