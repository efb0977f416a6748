"""Lookups and strided loads in whole calls, against NumPy, with machine code on and off."""

import numpy as np
import pytest

import arrexpr as ax

from support import assert_same, configured, random_array

pytestmark = pytest.mark.usefixtures("jit")

TYPES = ["?", "u1", "i2", "f2", "i4", "f4", "i8", "f8", "c8", "c16", "M8[s]"]
LENGTHS = [1, 3, 37, 1500, 40_001]


@pytest.fixture(params=[True, False], ids=["emitted", "blocks"])
def jit(request):
    with configured(jit=request.param):
        yield "machine code on" in ax.explain("x + 1", x=np.ones(2))


def agrees(text, **operands):
    assert_same(ax.evaluate(text, operands), eval(text, vars(np), operands))


@pytest.mark.parametrize("dtype", TYPES)
def test_elements_of_every_size_are_found_by_indices_of_every_type(dtype):
    rng = np.random.default_rng(0)
    t = rng.integers(0, 99, 120).astype(dtype)
    for index_type in ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]:
        for length in LENGTHS:
            k = rng.integers(0, 120, length).astype(index_type)
            if index_type[0] == "i" and rng.random() < 0.5:
                k[rng.integers(length)] = -rng.integers(1, 121)
            agrees("t[k]", t=t, k=k)
            agrees("where(k > 9, t[k >> 1], t[k])", t=t, k=k)
            agrees("m[k >> 4, k & 7]", m=t.reshape(15, 8), k=k)


@pytest.mark.parametrize(
    "text",
    [
        "t[k]",
        "m[k, k >> 1]",
        "sum(x * t[k])",
        "t[int64(x)] + (x - floor(x)) * (t[int64(x) + 1] - t[int64(x)])",
        "m[int64(x), k] * (1 - x) + m[int64(x) + 1, k] * x + m[int64(x), k + 1]",
    ],
)
def test_lookups_and_their_checks_are_one_loop(text, jit):
    rng = np.random.default_rng(1)
    t, m = rng.integers(0, 9, 50).astype(float), rng.integers(0, 9, (50, 50)).astype("f4")
    operands = {"t": t, "m": m, "k": rng.integers(0, 49, 4096), "x": rng.integers(0, 98, 4096) / 2}
    agrees(text, **operands)
    assert ("steps: 1 in machine code, 0 block" in ax.explain(text, operands)) == jit


@pytest.mark.parametrize(
    "text", ["t[k]", "2*t[k + 0] + 1", "sum(t[k])", "max(t[k])", "sin(t[k])", "m[k, 1]", "m[k] + 1"]
)
def test_the_first_bad_index_is_named_wherever_it_is(text):
    rng = np.random.default_rng(2)
    t, m = np.ones(9), np.ones((9, 4))
    for length in LENGTHS[:-1]:
        for bad in [9, -10, 2**32, 2**61, 2**63 - 1, -(2**63)]:
            k = rng.integers(-9 * rng.integers(2), 9, length)
            place = rng.integers(length)
            k[place], k[place + 1 :: 7] = bad, 11
            with pytest.raises(IndexError, match=f"index {bad} is out of bounds .* with size 9"):
                ax.evaluate(text, {"t": t, "m": m, "k": k})


def test_a_bad_row_is_named_before_an_earlier_bad_column():
    y, x = np.zeros((2, 200), int)
    y[150], x[3] = 7, 8
    with pytest.raises(IndexError, match="index 7 is out of bounds for axis 0"):
        ax.evaluate("m[y, x]", m=np.ones((5, 5)), y=y, x=x)


@pytest.mark.parametrize("size", [0, 5])
def test_an_index_that_is_masked_off_may_be_anything(size):
    t, k = np.arange(size) + 1.0, random_array(1500, "i8")
    k[::3] = np.arange(500) % 7
    inside = (k >= 0) & (k < size)
    expected = np.where(inside, np.append(t, 0)[np.where(inside, k, 0)], -1)
    assert_same(ax.evaluate("t[k] if inside else -1", t=t, k=k, inside=inside), expected)
    m = np.outer(t, np.ones(6))
    rows = ax.evaluate("m[k] if inside[:, None] else -1", m=m, k=k, inside=inside)
    assert_same(rows, np.outer(expected, np.ones(6)))


def test_floats_beyond_int32_are_cast_whole_beside_a_lookup():
    x = np.arange(300.0)
    x[[170, 200, 299]] = 2.0**31, -(2.0**31), 2.0**40 + 3
    agrees("t[int64(x) & 7] + int64(x)", t=np.arange(8), x=x)


def test_out_may_be_the_indices():
    t, k = np.arange(50)[::-1].copy(), np.arange(5000) % 50
    k[4000] = -1
    expected = t[k]
    assert_same(ax.evaluate("t[k]", t=t, k=k, out=k), expected)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "c16", "S3"])
@pytest.mark.parametrize("width", [2, 3, 4, 5, 16, 33, 300, 2500])
def test_rows_of_any_width_are_copied(width, dtype):
    rng = np.random.default_rng(width)
    t = rng.integers(0, 99, (256, width)).astype(dtype)
    texts = ["t[k]", "t[::-1, 1:][k]", "t[k[::-2]]", "t[k] == t[k[::-1]]", "t[k, ::2]"]
    if dtype != "S3":
        texts += ["t[k] * t[0] + 1", "sum(t[k], axis=-1)", "sum(t[k], axis=0)", "sum(t[k] > 9)"]
    for shape in [(3,), (40_000 // width,), (7, 3000 // width)]:
        for k in [rng.integers(0, 256, shape, "u1"), rng.integers(-256, 256, shape)]:
            for text in texts:
                agrees(text, t=t, k=k)
            agrees("u[:, k]", u=np.stack([t, t[::-1]]), k=k)
            out = np.zeros((*shape, width + 1), dtype)[..., 1:]
            assert_same(ax.evaluate("t[k]", t=t, k=k, out=out), t[k])


@pytest.mark.parametrize("index_type", ["u1", "u2", "i8"])
def test_a_row_lookup_is_an_operand_rather_than_a_step(index_type):
    t, k = np.arange(65536 * 3, dtype="f4").reshape(-1, 3), random_array(9000, "u2")
    plan = ax.explain("2*t[k]", t=t, k=k.astype(index_type))
    assert "1 of 3 operands packed" in plan.rpartition("pass ")[2]
    agrees("2*t[k]", t=t, k=k.astype(index_type))


@pytest.mark.parametrize("dtype", ["u1", "i4", "f4", "i8", "f8"])
@pytest.mark.parametrize("step", [2, 3, 6, 20, -1, -2, -5])
def test_short_strides_of_wide_elements_are_read_in_the_loop(step, dtype, jit):
    for length in LENGTHS:
        x = (np.arange(length * abs(step)) % 13).astype(dtype)[::step]
        y = np.arange(length).astype(dtype) % 5
        for text in ["x*y + 1", "sum(x*y)", "argmax(x)", "x // (y + 1)", "y[int64(x) % 1] + x"]:
            agrees(text, x=x, y=y)
    is_direct = jit and x.itemsize >= 4 and abs(x.strides[0]) <= 48
    assert ("0 of 3 operands packed" in ax.explain("x*y + 1", x=x, y=y)) == is_direct
    expected = x * y + 1
    assert_same(ax.evaluate("x*y + 1", x=x, y=y, out=x), expected)
