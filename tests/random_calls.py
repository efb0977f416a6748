"""Random calls of NumPy's functions of whole arrays, nested in each other, as text.

Each writer gets a `Writer` and the term to work on, and returns the text of a call. Settings are
sometimes wrong on purpose. Values are small whole numbers, so that sums are exact in any order.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np

from support import LAYOUTS

DTYPES = ("?", "i1", "u1", "i4", "i8", "i8", "u8", "f2", "f4", "f8", "f8", "f8", "c8", "c16")
EXTENTS = (0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 6)
LARGEST = 2000
MISTAKES = (ValueError, TypeError, IndexError, OverflowError, ZeroDivisionError)


class Term(NamedTuple):
    text: str
    value: Any

    def __str__(self):
        return self.text

    @property
    def shape(self):
        return self.value.shape

    @property
    def rank(self):
        return self.value.ndim


def in_numpy(text, operands):
    """The value, or the exception."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return eval(text, {"np": np}, operands)
        except MISTAKES as error:
            return error


class Writer:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.operands = {}

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, odds):
        return self.rng.random() < odds

    def integer(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def number(self, low, high):
        """Written out, or as a variable."""
        value = self.integer(low, high)
        return self.name(self.pick(int, np.int64)(value)).text if self.chance(0.2) else str(value)

    def maybe(self, *keywords):
        return "".join(f", {keyword}" for keyword in keywords if self.chance(0.35))

    def axis(self, rank):
        return self.integer(-rank, rank - 1) if rank and self.chance(0.96) else rank + 1

    def axes(self, rank, count=None):
        count = self.integer(0, rank) if count is None else count
        axes = [int(k) - self.pick(0, rank) for k in self.rng.permutation(rank)[:count]]
        return tuple(axes + [self.axis(rank)] * self.chance(0.04))

    def shape(self, rank=None):
        rank = self.pick(0, 1, 1, 2, 2, 2, 3, 3, 4) if rank is None else rank
        return tuple(self.pick(*EXTENTS[self.chance(0.7) :]) for _ in range(rank))

    def dtype(self):
        return f"dtype=np.{np.dtype(self.pick(*DTYPES)).name}"

    def order(self, letters):
        return f"order='{self.pick(*letters)}'"

    def name(self, value):
        name = f"v{len(self.operands)}"
        self.operands[name] = value
        return Term(name, value)

    def hold(self, values):
        """The values in some layout."""
        if values.ndim and values.size:
            values = self.pick(*LAYOUTS.values(), self.shuffled)(values)
            values = values.astype(values.dtype.newbyteorder("="), copy=False)
        return self.name(values)

    def shuffled(self, values):
        order = self.rng.permutation(values.ndim)
        return values.transpose(order).copy().transpose(np.argsort(order))

    def array(self, shape=None, dtype=None, low=-3, high=3):
        shape = self.shape() if shape is None else tuple(shape)
        if shape and self.chance(0.02):
            shape = (*shape[:-1], shape[-1] + 1)
        dtype = np.dtype(dtype or self.pick(*DTYPES))
        values = self.rng.integers(0 if dtype.kind in "bu" else low, max(high, 0) + 1, shape)
        if dtype.kind == "c":
            values = values + 1j * self.rng.integers(-2, 3, shape)
        return self.hold(np.array(values, dtype))

    def table(self, length=None, dtypes=DTYPES, is_sorted=True, has_nan=True):
        length = self.pick(0, 1, 2, 3, 7, 8, 9, 30, 70) if length is None else length
        values = self.rng.integers(-6, 9, length).astype(self.pick(*dtypes))
        if has_nan and values.dtype.kind in "fc" and length:
            values[: self.pick(0, 0, 1, 2)] = self.pick(np.nan, np.inf, -np.inf)
        return self.hold(np.sort(values) if is_sorted else values)

    def call(self, name, x, rest=""):
        """As a function, or as a method where arrays have it."""
        if hasattr(np.ndarray, name) and x.rank and self.chance(0.4):
            return f"({x}).{name}({rest.removeprefix(', ')})"
        return f"np.{name}({x}{rest})"

    def beside(self, x, axis):
        """An array that differs from x only along the axis."""
        return self.array(
            self.pick(*EXTENTS) if k == axis % x.rank else n for k, n in enumerate(x.shape)
        )

    def sequence(self, x, other):
        items = [x, *(other() for _ in range(self.integer(0, 3)))]
        text = "".join(f"{items[k]}, " for k in self.rng.permutation(len(items)))
        return self.pick("[{}]", "({})").format(text)

    def nest(self, depth, last):
        """The text that `last` writes around at most depth - 1 other calls, which NumPy takes."""
        term = self.array()
        for _ in range(depth - 1):
            text = self.pick(*EXACT.values(), *GLUE * 3)(self, term)
            value = in_numpy(text, self.operands)
            if isinstance(value, np.ndarray) and value.size <= LARGEST and _is_small(value):
                term = Term(text, value)
        return last(self, term)


def _is_small(value):
    return not np.any(abs(value.astype(complex)) > 12) and np.all(value == np.round(value + 0.0))


def _matmul(w, x):
    stack = [w.pick(n, n, 1) for n in x.shape[:-2]][w.pick(0, 0, 1) :]
    other = w.array(w.pick((*stack, *x.shape[-1:], *w.shape(1)), x.shape[-1:]))
    if w.chance(0.3):
        return f"np.matmul({w.array((*w.shape(w.integer(0, 2)), *x.shape[-2:][:1]))}, {x})"
    return f"({x} @ {other})"


def _tensordot(w, x):
    if w.chance(0.4):
        count = w.integer(0, x.rank)
        return f"np.tensordot({x}, {w.array(x.shape[x.rank - count :] + w.shape(1))}, {count})"
    own = [int(k) for k in w.rng.permutation(x.rank)[: w.integer(0, x.rank)]]
    other = w.array((*w.shape(1), *(x.shape[k] for k in own)))
    return f"np.tensordot({x}, {other}, axes=({own}, {list(range(-len(own), 0))}))"


def _einsum(w, x):
    extents = dict(zip("abcdefgh", x.shape + w.shape(8)))
    terms = ["abcdefgh"[: x.rank]]
    terms += ["".join(w.pick(*"abce") for _ in range(w.integer(0, 2))) for _ in range(w.pick(1, 3))]
    others = ", ".join(str(w.array(map(extents.get, term), "f8")) for term in terms[1:])
    kept = "".join(label for label in sorted(set("".join(terms))) if w.chance(0.4))
    return f"np.einsum('{','.join(terms)}->{kept}', {x}, {others}).copy()"


def _reshape(w, x):
    shape, left = [], x.value.size
    for _ in range(w.integer(0, 3)):
        shape.append(w.pick(*(n for n in range(1, 7) if left % n == 0)))
        left //= shape[-1]
    shape.insert(w.integer(0, len(shape)), w.pick(left, left, -1, -1, -1, left + w.chance(0.3)))
    if x.rank and w.chance(0.3):
        return f"({x}).reshape({', '.join(map(str, shape))}{w.maybe(w.order('CF'))})"
    return f"np.reshape({x}, {w.pick(list, tuple)(shape)}{w.maybe(w.order('CF'))})"


def _moveaxis(w, x):
    count = w.integer(0, x.rank)
    return f"np.moveaxis({x}, {w.axes(x.rank, count)}, {w.axes(x.rank, count)})"


def _diagonal(name):
    def write(w, x):
        axes = w.axes(x.rank, 2) if x.rank > 1 else (0, 1)
        rest = w.maybe(f"offset={w.number(-3, 3)}", f"axis1={axes[0]}, axis2={axes[1]}")
        return w.call(name, x, rest)

    return write


def _concatenate(w, x):
    axis = w.axis(x.rank)
    items = w.sequence(x, lambda: w.beside(x, axis) if x.rank else w.array())
    options = w.pick("", "", "", f", {w.dtype()}", f", {w.dtype()}, casting='safe'")
    return f"np.concatenate({w.pick(items, items, x)}, {w.pick(axis, axis, None)}{options})"


def _side_by_side(name, axis_of):
    def write(w, x):
        axis = axis_of(x.rank)
        items = w.sequence(x, lambda: w.array(x.shape) if axis is None else w.beside(x, axis))
        return f"np.{name}({items})"

    return write


def _diff(w, x):
    axis = w.axis(x.rank)
    edges = [w.pick(1, 2.0, w.beside(x, axis) if x.rank else 0) for _ in range(2)]
    rest = w.maybe(f"n={w.number(-1, 4)}", f"prepend={edges[0]}", f"append={edges[1]}")
    return f"np.diff({x}, axis={axis}{rest})"


def _roll(w, x):
    shifts = w.pick(w.number(-7, 7), f"({w.number(-7, 7)}, {w.number(-2, 2)})")
    return f"np.roll({x}, {shifts}, {w.pick(None, w.axis(x.rank), w.axes(x.rank, 2))})"


def _repeat(w, x):
    axis = w.axis(x.rank)
    uneven = [w.integer(0, 3) for _ in range(min(x.shape[axis], 64) if axis < x.rank else 2)] or [2]
    return w.call(
        "repeat",
        x,
        w.pick(f", {uneven}, {axis}", f", {w.number(-bool(x.value.size), 5)}, axis={axis}", ", 2"),
    )


def _pad(w, x):
    def pairs(low, high):
        def pair():
            return f"({w.number(low, high)}, {w.number(low, high)})"

        each = "".join(f"{pair()}, " for _ in range(max(x.rank, 1)))
        return w.pick(w.number(low, high), pair(), f"({each})", f"[{each}]", f"({pair()},)")

    mode = w.pick("constant", "edge", "reflect", "symmetric", "wrap")
    values = w.maybe(f"constant_values={pairs(0, 3)}") if mode == "constant" else ""
    widths = pairs(-w.chance(0.05), w.pick(1, 2, 13 if x.rank < 3 else 3))
    return f"np.pad({x}, {widths}, '{mode}'{values})"


def _indices(w, shape, length):
    reach = length + w.chance(0.1)
    return w.array(shape, w.pick("i8", "i8", "i2", "u1"), -reach, min(reach - 1, 100))


def _take(w, x):
    axis = w.pick(None, w.axis(x.rank), w.axis(x.rank))
    length = x.shape[axis] if axis is not None and axis < x.rank else min(x.value.size, 100)
    mode = w.pick("raise", "raise", "wrap", "clip")
    indices = _indices(w, w.shape(w.integer(0, 2)), length if mode == "raise" else 2 * length)
    mode = mode if length else "raise"  # NumPy would wrap an empty axis for ever
    return w.call("take", x, f", {w.pick(indices, indices, 0, [0, -1])}, {axis}, mode='{mode}'")


def _take_along_axis(w, x):
    axis = w.axis(x.rank)
    if axis >= x.rank or w.chance(0.1):
        return f"np.take_along_axis({x}, {_indices(w, w.shape(1), min(x.value.size, 99))}, None)"
    shape = [
        w.pick(*EXTENTS) if k == axis % x.rank else w.pick(n, n, 1) for k, n in enumerate(x.shape)
    ]
    return f"np.take_along_axis({x}, {_indices(w, shape, x.shape[axis])}, {axis})"


def _select(w, x):
    count = w.integer(1, 3)
    tests = ", ".join(str(w.array(x.shape[w.pick(0, 0, 1) :], "?")) for _ in range(count))
    choices = [x, *(w.pick(w.array(x.shape), 2, 1.0) for _ in range(count - w.chance(0.95)))]
    return f"np.select([{tests}], [{', '.join(map(str, choices))}]{w.maybe(w.pick(3, 2.0, x))})"


def _spoiled(w, x):
    """With some NaN, infinities and halves."""
    odd = w.name(np.array([0, 0, 0, 0.5, np.nan, np.inf, -np.inf])[w.rng.integers(0, 7, x.shape)])
    return w.pick(x, f"({x} + {odd})")


def _searchsorted(w, x):
    rest = w.maybe(f"side='{w.pick('left', 'right')}'")
    if w.chance(0.2):
        table = w.table(is_sorted=False)
        return f"np.searchsorted({table}, {x}, sorter={w.hold(np.argsort(table.value))}{rest})"
    return w.call("searchsorted", w.table(dtypes=DTYPES[1:]), f", {_spoiled(w, x)}{rest}")


def _digitize(w, x):
    bins = f"{w.table(is_sorted=w.chance(0.9), has_nan=False)}{w.pick('', '[::-1]')}"
    return f"np.digitize({_spoiled(w, x)}, {bins}{w.maybe('right=True')})"


def _interp(w, x):
    if x.value.dtype.kind == "c" and not x.rank:
        x = w.array((), "f8")  # NumPy only warns of a complex scalar
    length = w.pick(1, 2, 3, 9, 40)
    heights = w.table(length + w.chance(0.03), is_sorted=False)
    if w.chance(0.3) and x.value.dtype.kind != "c":
        points = w.hold(w.rng.permutation(64)[:length] / 8 + 8 * w.rng.integers(-2, 3, length))
        return f"np.interp({x}, {points}, {heights}, period={w.pick(8, 8, -8.0, 0)})"
    points = w.table(length, ("f8", "f4", "i8", "u1"), has_nan=False)
    return f"np.interp({_spoiled(w, x)}, {points}, {heights}{w.maybe('left=-1.5', 'right=7')})"


def _isin(w, x):
    members = w.pick(w.table(is_sorted=False), w.table(is_sorted=False), w.array(), [1, 2.0, -3])
    many = w.array((2, 60), high=9)
    return (
        f"np.isin({w.pick(_spoiled(w, x), _spoiled(w, many))}, {members}{w.maybe('invert=True')})"
    )


def _new(name):
    def write(w, x):
        shape = w.pick(x.shape, list(w.shape()), w.number(-1, 4))
        fill = f", {w.pick(2, 300, 1.0, True, x)}" * (name == "full")
        return f"np.{name}({shape}{fill}{w.maybe(w.dtype(), w.order('CF'))})"

    return write


def _like(name):
    def write(w, x):
        fill = f", {w.pick(2, -1, 1.0, w.array(x.shape[1:], 'u1'))}" * (name == "full_like")
        return f"np.{name}({x}{fill}{w.maybe(w.dtype(), w.order('CFK'), f'shape={w.shape()}')})"

    return write


def _arange(w, x):
    bounds = [w.pick(w.number(-9, 9), w.integer(-30, 30) / 10) for _ in range(w.integer(1, 3))]
    bounds[2:] = [w.pick(-2, 0, 1, 3, 0.1, -0.7) for _ in bounds[2:]]
    dtype = w.pick("float16", "float32", "float64", "int8", "int64")
    bounds = [w.pick(1, 3) if str(b).startswith("v") and bounds[2:] == [0] else b for b in bounds]
    return f"np.arange({', '.join(map(str, bounds))}{w.maybe(f'dtype=np.{dtype}')})"


def _linspace(w, x):
    ends = w.pick(f"{x}, {w.array(x.shape[1:])}", f"0.1, {x}", f"{w.number(-3, 3)}, 2.3")
    rest = w.maybe("endpoint=False", "axis=-1", "dtype=np.complex128")
    return f"np.linspace({ends}, {w.number(-1, 7)}{rest})"


def _norm(w, x):
    axis = w.pick(None, w.axis(x.rank), w.axis(x.rank), w.axes(x.rank, 2))
    is_matrix = x.rank == 2 if axis is None else np.size(axis) == 2
    orders = ("'fro'", -1) if is_matrix else (0, 2, 3, 0.5, -2)
    order = w.pick(None, 1, "np.inf", "-np.inf", *orders)
    return f"np.linalg.norm({x}, {order}, {axis}{w.maybe('keepdims=True')})"


def _running(name):
    def write(w, x):
        x = _spoiled(w, x) if "nan" in name and x.value.dtype.kind != "c" else x
        x = Term(x, np.asarray(in_numpy(x, w.operands))) if isinstance(x, str) else x
        if "prod" in name:  # whose factors must keep it exact
            x = w.array(x.shape, low=-1, high=1)
        return w.call(name, x, w.maybe(f"axis={w.axis(x.rank)}", "dtype=np.complex128"))

    return write


def _accumulate(ufunc):
    def write(w, x):
        if ufunc in ("multiply", "divide"):
            x = w.array(x.shape, low=-1, high=1)
        elif ufunc in _ROUNDING_UFUNCS:
            x = w.array(x.shape, low=0)
        return f"np.{ufunc}.accumulate({x}{w.maybe(w.axis(x.rank))})"

    return write


def _mask(w, x):
    first = w.integer(0, max(x.rank - 1, 0))
    mask = w.array(x.shape[first : first + w.integer(1, 3)] or (2,), "?")
    return w.pick(f"({x})[{':, ' * first}{mask}]", f"({x})[np.real({x}) > 0]") if x.rank else str(x)


def _sliding_window_view(w, x):
    axes = w.pick(None, w.axis(x.rank), (w.axis(x.rank), w.axis(x.rank)))
    widths = "".join(
        f"{w.number(0, 3)}, " for _ in range(x.rank if axes is None else np.size(axes))
    )
    widths = w.pick(f"({widths})", f"[{widths}]", w.number(-1, 3)) if widths else "1"
    return f"np.lib.stride_tricks.sliding_window_view({x}, {widths}, {axes})"


def _bincount(w, x):
    if x.rank != 1 and w.chance(0.9):
        x = w.array(w.shape(1), w.pick("i8", "i8", "u1", "i2", "?"), -w.chance(0.1), 9)
    rest = w.maybe(f"weights={w.array(x.shape)}", f"minlength={w.number(-1, 12)}")
    return f"np.bincount({x}{rest})"


def _histogram(w, x):
    if x.value.dtype.kind in "bc":  # of which NumPy warns
        x = w.array(x.shape, "i2")
    edges = w.table(dtypes=("f8", "f4", "i8", "u1"), is_sorted=w.chance(0.9), has_nan=False)
    weights = w.array(x.shape, w.pick("f8", "f4", "i8", "i2", "c16"))
    ends = f"range=({w.number(-3, 1)}, {w.pick(1, 2.5, 3)})"
    rest = w.maybe(ends, "density=True", f"weights={weights}")
    bins = w.pick(w.number(0, 9), w.number(1, 9), edges)
    return f"np.histogram({_spoiled(w, x)}, {bins}{rest})[{w.pick(0, 0, 1)}]"


_ROUNDING_UFUNCS = ("divide", "logaddexp", "logaddexp2", "hypot")
_EXACT_UFUNCS = (
    *("add", "subtract", "multiply", "minimum", "maximum", "fmin", "fmax", "gcd", "lcm"),
    *(f"{kind}_{name}" for kind in ("logical", "bitwise") for name in ("and", "or", "xor")),
)

# These give whole numbers for whole numbers, so others may be nested around them.
EXACT = {
    "matmul": _matmul,
    "dot": lambda w, x: w.call(
        "dot", x, f", {w.array(w.pick((), x.shape[-1:], (*w.shape(1), *x.shape[-1:], 2)))}"
    ),
    "vdot": lambda w, x: f"np.vdot({x}, {w.array(w.pick(x.shape, x.shape[::-1]))})",
    "inner": lambda w, x: f"np.inner({x}, {w.array(w.shape(w.integer(0, 2)) + x.shape[-1:])})",
    "outer": lambda w, x: f"np.outer({x}, {w.array(w.shape(w.integer(0, 2)))})",
    "tensordot": _tensordot,
    "einsum": _einsum,
    "trace": _diagonal("trace"),
    "transpose": lambda w, x: w.call("transpose", x, w.maybe(w.axes(x.rank, x.rank))),
    "matrix_transpose": lambda w, x: f"np.matrix_transpose({x})",
    "swapaxes": lambda w, x: w.call("swapaxes", x, f", {w.axis(x.rank)}, {w.axis(x.rank)}"),
    "moveaxis": _moveaxis,
    "reshape": _reshape,
    "ravel": lambda w, x: w.call("ravel", x, w.maybe(w.order("CF"))),
    "flatten": lambda w, x: f"({x}).flatten({w.pick('', w.order('CF'))})",
    "expand_dims": lambda w, x: f"np.expand_dims({x}, {w.pick(-1, w.axes(x.rank + 2, 2))})",
    "squeeze": lambda w, x: w.call("squeeze", x, w.maybe(w.axis(x.rank))),
    "broadcast_to": lambda w, x: (
        f"np.broadcast_to({x}, {w.shape(1) + tuple(3 if n == 1 else n for n in x.shape)})"
    ),
    "flip": lambda w, x: f"np.flip({x}{w.maybe(w.pick(w.axis(x.rank), w.axes(x.rank)))})",
    "flipud": lambda w, x: f"np.flipud({x})",
    "fliplr": lambda w, x: f"np.fliplr({x})",
    "diagonal": _diagonal("diagonal"),
    "concatenate": _concatenate,
    "stack": lambda w, x: (
        f"np.stack({w.sequence(x, lambda: w.array(x.shape))}{w.maybe(w.axis(x.rank + 1))})"
    ),
    "hstack": _side_by_side("hstack", lambda rank: min(rank - 1, 1) if rank else None),
    "vstack": _side_by_side("vstack", lambda rank: 0 if rank > 1 else None),
    "column_stack": _side_by_side("column_stack", lambda rank: 1 if rank > 1 else None),
    "append": lambda w, x: f"np.append({x}, {w.pick(w.array(), 1, f'{w.array(x.shape)}, -1')})",
    "diff": _diff,
    "roll": _roll,
    "repeat": _repeat,
    "tile": lambda w, x: f"np.tile({x}, {w.pick(w.number(0, 7), w.shape(w.integer(0, 2)))})",
    "triu": lambda w, x: f"np.triu({x}{w.maybe(w.number(-3, 3))})",
    "tril": lambda w, x: f"np.tril({x}{w.maybe(w.number(-3, 3))})",
    "pad": _pad,
    "take": _take,
    "take_along_axis": _take_along_axis,
    "select": _select,
    "searchsorted": _searchsorted,
    "digitize": _digitize,
    "isin": _isin,
    "copy": lambda w, x: w.call("copy", x, w.maybe(w.order("CFK"))),
    "ascontiguousarray": lambda w, x: f"np.ascontiguousarray({x}{w.maybe('dtype=np.complex64')})",
    "eye": lambda w, x: (
        f"np.eye({w.number(-1, 4)}"
        f"{w.maybe(f'M={w.number(0, 4)}', f'k={w.number(-5, 5)}', w.dtype(), w.order('CF'))})"
    ),
    "arange": _arange,
    "lib.stride_tricks.sliding_window_view": _sliding_window_view,
    **{name: _running(name) for name in ("cumsum", "cumprod", "nancumsum", "nancumprod")},
    **{name: _new(name) for name in ("zeros", "ones", "full")},
    **{name: _like(name) for name in ("zeros_like", "ones_like", "full_like")},
}
ROUNDED = {
    "linalg.norm": _norm,
    "interp": _interp,
    "linspace": _linspace,
    **{f"{ufunc}.accumulate": _accumulate(ufunc) for ufunc in _ROUNDING_UFUNCS},
}
# These may compute a lazy array: its values decide a shape, or NumPy's own loop is the faster.
MEASURED = {
    "mask": _mask,
    "nonzero": lambda w, x: f"{w.call('nonzero', x)}[{w.pick(0, -1)}]",
    "flatnonzero": lambda w, x: f"np.flatnonzero({x})",
    "bincount": _bincount,
    "histogram": _histogram,
    **{f"{ufunc}.accumulate": _accumulate(ufunc) for ufunc in _EXACT_UFUNCS},
}

GLUE = (
    lambda w, x: f"({x} * {w.array(x.shape[w.pick(0, 1) :])})",
    lambda w, x: f"({x} + 1)",
    lambda w, x: f"np.where({w.array(x.shape, '?')}, {x}, 1)",
    lambda w, x: f"np.sum({x}, axis={w.axes(x.rank, 1)})",
    lambda w, x: f"({x})[{w.pick('::-1', '1:', '..., ::2', 'None')}]",
)
