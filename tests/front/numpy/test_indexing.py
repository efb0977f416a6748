"""Integer arrays as subscripts, on any axes, against NumPy."""

import numpy as np
import pytest

import arrexpr as ax

TABLE_TYPES = ["?", "u1", "i2", "i4", "i8", "f2", "f4", "f8", "c8", "c16", ">f8", "S3", "M8[s]"]
INDEX_TYPES = ["i8", "i8", "i8", "i4", "i2", "i1", "u1", "u4", "u8", ">i4"]
SLICES = [":", ":", ":", "1:", "::2", "::-1", ":1", "-2:"]


def scattered(rng, array):
    """The same values, with the axes in any order in memory, and with gaps or backwards."""
    if not array.ndim or rng.random() < 0.4:
        return array
    order = rng.permutation(array.ndim)
    steps = rng.choice([1, 1, 2, -1, -3], array.ndim)
    room = np.zeros(np.abs(steps) * np.take(array.shape, order), array.dtype)
    view = room[tuple(slice(None, None, step) for step in steps)].transpose(np.argsort(order))
    view[...] = array
    return view


def random_indices(rng, length, common):
    shape = [extent if rng.random() < 0.8 else 1 for extent in common]
    shape = shape[rng.integers(len(shape) + 1) :] if rng.random() < 0.3 else shape
    if rng.random() < 0.02:
        shape = [*shape, 2]
    dtype = np.dtype(rng.choice(INDEX_TYPES))
    indices = rng.integers(0 if dtype.kind == "u" else -length, max(length, 1), shape)
    if indices.size and rng.random() < 0.06:
        low = dtype.kind == "i" and rng.random() < 0.5
        indices.flat[rng.integers(indices.size)] = -length - 1 if low else length
    return scattered(rng, indices.astype(dtype))


def random_case(rng):
    """A subscript of `t` as text, and its operands."""
    shape = rng.choice([0, 1, 2, 3, 5, 19], rng.integers(1, 5), p=[0.02, 0.1, 0.2, 0.3, 0.28, 0.1])
    table = rng.integers(0, 200, shape).astype(rng.choice(TABLE_TYPES))
    operands = {"t": scattered(rng, table)}
    common = rng.choice([0, 1, 2, 3, 37], rng.integers(1, 3), p=[0.02, 0.08, 0.2, 0.3, 0.4])
    items = []
    certain = rng.integers(len(shape))
    for axis, length in enumerate(shape):
        choice = 0 if axis == certain else rng.random()
        if choice < 0.35:
            operands[f"k{axis}"] = random_indices(rng, length, common)
            items.append(f"k{axis}")
        elif choice < 0.5:
            items.append(str(rng.integers(-length, length + (rng.random() < 0.1 or not length))))
        else:
            items.append(rng.choice(SLICES))
    if rng.random() < 0.3:
        start = end = rng.integers(len(items) + 1)
        while end < len(items) and items[end] == ":":
            end += 1
        items[start:end] = ["..."]
    elif items[-1] == ":":
        items.pop()
    while rng.random() < 0.2:
        items.insert(rng.integers(len(items) + 1), "None")
    return f"t[{', '.join(items)}]", operands


def axis_order(array):
    longer = [axis for axis in range(array.ndim) if array.shape[axis] > 1]
    return sorted(longer, key=lambda axis: array.strides[axis])


@pytest.mark.parametrize("seed", range(4))
def test_random_subscripts_give_numpys_values_layouts_and_errors(seed):
    rng = np.random.default_rng(seed)
    failures = 0
    for _ in range(500):
        text, operands = random_case(rng)
        try:
            expected = eval(text, {}, operands)
        except IndexError:
            failures += 1
            with pytest.raises(IndexError):
                ax.evaluate(text, **operands)
            continue
        result = ax.evaluate(text, **operands)
        assert result.shape == expected.shape, text
        if expected.ndim:
            assert result.dtype == expected.dtype.newbyteorder("="), text
        np.testing.assert_array_equal(result, expected, text)
        if expected.size and any(it.ndim for name, it in operands.items() if name != "t"):
            assert axis_order(result) == axis_order(expected), text
    assert 20 < failures < 200


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m[k, 0]", "index 4 is out of bounds for axis 0 of m with size 3"),
        ("m[:, k + 1]", "index 5 is out of bounds for axis 1 of m with size 5"),
        ("m[k % 3, -2 - k][..., None]", "index -6 is out of bounds for axis 1 of m with size 5"),
        ("m[1, k + 1]", "index 5 is out of bounds for axis 1 of m with size 5"),
    ],
)
def test_a_bad_index_is_named_with_its_axis_and_leaves_out_alone(text, message):
    m, k = np.ones((3, 5)), np.array([0, 1, 4, 2])
    out = np.zeros(eval(text, {"m": np.ones((9, 9))[: 3 if ":" in text else 9], "k": k}).shape)
    for options in [{}, {"out": out}]:
        with pytest.raises(IndexError, match=message):
            ax.evaluate(text, m=m, k=k, **options)
    assert not out.any()


def test_a_tuple_of_arrays_indexes_as_many_axes():
    m = np.arange(24.0).reshape(2, 3, 4)
    for j in [np.nonzero(m % 5 == 0), np.nonzero(m[..., 0] > 5), np.nonzero(m[:, 0, 0])]:
        np.testing.assert_array_equal(ax.evaluate("m[j]", m=m, j=j), m[j], strict=True)


def test_a_branch_not_taken_checks_no_axis():
    m = np.arange(12.0).reshape(3, 4)
    y, x = np.arange(-20, 20), np.arange(40) % 7
    inside = (abs(y) < 3) & (x < 4)
    expected = np.where(inside, m[y.clip(-3, 2), x.clip(0, 3)], -1)
    out = np.empty(40)
    ax.evaluate("m[y, x] if inside else -1", m=m, y=y, x=x, inside=inside, out=out)
    np.testing.assert_array_equal(out, expected)
    assert not ax.evaluate("m[7, 1] if y > 99 else 0", m=m, y=y).any()
    with pytest.raises(IndexError, match="index 7 is out of bounds for axis 0 of m"):
        ax.evaluate("m[7, 1] if y > 9 else 0", m=m, y=y)


@pytest.mark.parametrize("text", ["t.T[k, k]", "t[::-2, 5][k]", "t[k, ::400]", "z[k]"])
def test_a_strided_table_is_read_where_it_lies(text):
    records = np.zeros(1000, [("weight", "f8"), ("z", "c16")])
    records["z"] = np.arange(1000) * (1 + 2j)
    operands = {"t": np.arange(1e6).reshape(1000, 1000), "z": records["z"], "k": np.arange(-9, 9)}
    assert "temporary" not in ax.explain(text, operands)
    np.testing.assert_array_equal(ax.evaluate(text, operands), eval(text, operands))


def test_out_may_be_the_table():
    m, k = np.arange(900.0).reshape(30, 30), np.arange(30)[::-1]
    expected = m.T[k]
    np.testing.assert_array_equal(ax.evaluate("m.T[k]", m=m, k=k, out=m), expected)
