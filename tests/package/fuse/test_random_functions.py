"""Random functions do under `fuse` all that they do without it, on data that never rounds."""

import random

import numpy as np
import pytest
from fused_and_plain import define, outcome, passes_of

import arrexpr as ax

N = 4
PRELUDE = """
GAIN = 2
def twice(x, gain=1):
    y = x + x
    y += gain
    return y
def both(x, y): return x - y, np.maximum(x, y) * GAIN
def same(x): return x
def noted(log, x):
    log.append(np.copy(x))
    return x
def bump(x):
    if isinstance(x, np.ndarray) and x.flags.writeable and x.dtype.kind != "b":
        x += 1
    return 1
def regain():
    global GAIN
    GAIN = 5 - GAIN
    return GAIN
"""
# Views of an N by N array that have its shape, and that broadcast to it.
WHOLE = ["[:]", "[::-1]", "[:, ::-1]", ".T", "[...]", ".real", ".swapaxes(0, 1)", "[-n:]"]
PARTS = ["[0]", "[k]", "[:, 1:2]", "[None, -1]", "[k, :, None]", "[1, k]", "[rows[0]]"]
INDEXED = ["[rows]", "[:, rows]", "[0][rows]", "[rows > 0]", "[9]", "[1:]", "[:0]"]
SLICES = ["[1:]", "[:-1]", "[k:k+3]", "[:0:-1]"]
UNARY = [
    *(
        "-{}",
        "abs({})",
        "+{}",
        "np.square({} % 5)",
        "np.sign({})",
        "np.negative({})",
        "({} % 3)**2",
    ),
    *("({} % 3)**k", "np.clip({}, -2, s)", "({}).clip(0, 3)", "({}).astype('f4')", "np.round({})"),
    *("({} % 9).astype(np.int64)", "({}).copy()", "np.copy({})", "np.zeros_like({})", "same({})"),
    *("twice({})", "twice({}, gain=k)", "noted(log, {})", "np.roll({}, 1, 0)", "np.flip({})"),
    *("({}).conj()", "np.imag({})", "np.sort({})", "box.scaled({})", "np.transpose({})"),
    *("({}).reshape(n, 1, n)[:, 0]", "np.expand_dims({}, 0)[0]", "divmod({}, 3)[1]", "({} > 1)"),
]
REDUCTIONS = [
    *("np.sum({} % 5)", "({} % 5).sum(axis=0)", "np.max({}, axis=-1, keepdims=True)", "({}).min()"),
    *("({} % 5).mean(1)", "np.any({} > 3)", "({}).argmax(0)", "float(np.max({}))", "len({})"),
    *("np.add.reduce({} % 5, k)", "({}).shape[-1]", "np.count_nonzero({})", "({} % 5).sum(k)"),
]
BINARY = [
    *("({} + {})", "({} - {})", "({} * {} % 7)", "np.maximum({}, {})", "np.where(a > 0, {}, {})"),
    *("({} + {})", "({} < {})", "both({}, {})[1]", "({} if k else {})", "({} % 3 @ ({} % 3))"),
    *("({} * bump(a) + {})", "np.add.outer(({})[0], ({})[1])", "({} // 2 - {})"),
]
SCALARS = [
    "2",
    "s",
    "k",
    "0.5",
    "GAIN",
    "box.gain",
    "box.slow",
    "table['gain']",
    "(s + k)",
    "regain()",
]


class Box:
    def __init__(self, log, array):
        self.log, self.array, self.gain = log, array, 3

    def __repr__(self):
        return f"Box({self.array.tolist()})"

    @property
    def slow(self):
        self.log.append("slow")
        return 2

    def scaled(self, x):
        return x * self.gain - 1


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = ["a", "b", "c"]
        self.lines = []
        # Most functions keep to what fuses, so that their regions are long.
        self.wildness = self.random.choice([0.02, 0.1, 0.3])

    def is_wild(self):
        return self.random.random() < self.wildness

    def array(self):
        name = self.random.choice([*self.names, *self.names[-2:], "box.array"])
        return self.random.choice("tuvw") if self.is_wild() and self.is_wild() else name

    def expression(self, depth):
        pick, chance = self.random.choice, self.random.random()
        if depth == 0:
            return self.array() + (pick(WHOLE) if chance < 0.2 else "")
        inner = self.expression(depth - 1)
        if chance < 0.35:
            return pick(BINARY).format(inner, self.expression(self.random.randrange(depth)))
        if chance < 0.55:
            return pick(UNARY).format(inner)
        if chance < 0.65:
            return f"({inner}){pick(INDEXED if self.is_wild() else WHOLE)}"
        other = self.expression(self.random.randrange(depth))
        if chance < 0.8:
            small = pick(REDUCTIONS).format(other) if chance < 0.73 else f"({other}){pick(PARTS)}"
            return f"({inner} - {small})"
        return f"({pick(SCALARS)} {pick('*+-')} {inner})"

    def fresh(self):
        name = self.random.choice("tuvw")
        self.names += [name] * (name not in self.names)
        return name

    def simple(self):
        pick = self.random.choice
        value, other = (self.expression(self.random.randint(0, 3)) for _ in range(2))
        target, sign = self.array(), pick(["+", "-", "+", "%"])
        forms = [
            *[lambda: f"{self.fresh()} = {value}"] * 8,
            lambda: f"{self.fresh()} = {self.fresh()} = {value}",
            lambda: f"{self.fresh()}, {self.fresh()} = {pick(['both', ''])}({value}, {other})",
            lambda: f"{target} {sign}= {value}",
            lambda: f"{self.names[-1]} {sign}= {value}",
            lambda: f"{target}{pick(WHOLE[:3])} = {value}",
            lambda: f"{target}{pick(SLICES)} {pick(['', sign])}= ({value}){pick(SLICES)}",
            lambda: f"{target}[k] {pick(['', sign])}= ({value})[1]",
            lambda: f"{target}[0, k] {pick(['', sign])}= ({value} % 5).sum()",
            lambda: f"{target}[a > 0] {pick(['', sign])}= ({value})[a > 0]",
            lambda: f"np.add({value}, {other}, {pick(['', 'out='])}{target})",
            lambda: f"{self.fresh()} = np.clip({value}, -3, 3, out={target})",
            lambda: f"s = {pick(REDUCTIONS).format(value)}" if self.is_wild() else "s += k",
            lambda: f"log.append({value})",
            lambda: f"table['last'] = {value}",
        ]
        wild = [
            lambda: f"del {pick(self.names)}",
            lambda: f"{self.fresh()} = ({value})[0][rows * 3]",
            lambda: f"{self.fresh()} = (rows ** (rows - 1))[:0:-1][:1] + {value}",
            lambda: f"{self.fresh()} = {value} + k // (k - 1)",
            lambda: f"log.append((lambda: {self.names[-1]})())",
            lambda: "log.append(sorted(locals()))",
            lambda: f"log.append(ax.evaluate('{self.names[-1]} + 1'))",
            lambda: "rows[rows[0]:] = (rows + 1)[rows[0]:] % n",
        ]
        return pick(wild if self.is_wild() else forms)()

    def block(self, indent, count, is_in_loop=False):
        for _ in range(count):
            chance, pad = self.random.random(), "    " * indent
            test = f"np.max({self.expression(1)}) > 2"
            if chance < 0.85 or indent > 2:
                self.lines.append(pad + self.simple())
                continue
            if is_in_loop and chance < 0.89:
                self.lines.append(f"{pad}if {test}: {self.random.choice(['break', 'continue'])}")
                continue
            heads = self.random.choice(
                [
                    [f"if {test}:", "else:"],
                    ["if k:"],
                    ["for k in range(2):"],
                    ["for _ in range(3):", "else:"],
                    [f"while (turns := turns - 1) > 0 and {test}:"],
                    [f"while {test} and (turns := turns - 1) > 0:"],
                    ["try:", "except (ValueError, IndexError, TypeError, NameError):"],
                    ["try:", "finally:"],
                    ["with np.errstate(all='ignore'):"],
                ]
            )
            for head in heads:
                self.lines.append(pad + head)
                loops = head.startswith(("for", "while")) or (is_in_loop and head != "finally:")
                self.block(indent + 1, self.random.randint(1, 3), loops)

    def function(self):
        self.block(1, self.random.randint(1, 7))
        results = self.random.sample(self.names, self.random.randint(0, 2))
        self.lines.append(f"    return {', '.join([*results, self.expression(2)])}")
        head = "def f(a, b, c, s, k, n, rows, box, table, log, turns=5):"
        return "\n".join([PRELUDE, head, *self.lines, ""])


KEYS = [
    *(["[1:]", "[:-1]", "[:0:-1]", "[k:k+3]"], ["[0]", "[-1]", "[:, 0]", "[k]", "[:, -1]"]),
    *(
        ["[1:-1, 1:-1]", "[2:, 1:-1]", "[:2, :2]", "[::2, 1::2]"],
        ["[:]", "[...]", "[::-1]", ".T[:]"],
    ),
    *(["[0, 1]", "[k, -1]"], ["[rows]", "[:, rows]", "[:]"], ["[rows, rows[::-1]]", "[k, rows]"]),
]
MASKS = ["[a > 0]", "[rows > 1]", "[:, rows > 1]", "[{0} < 1]", "[rows > 0, 1:]", "[..., rows < 2]"]
NEW = ["{}.copy()", "np.zeros_like({})", "{} + 1", "np.copy({})", "{}[:]", "{} * {} % 7", "{}.T"]


class StoreWriter(Writer):
    """Runs of assignments to slices, masks and index arrays, with little between them."""

    def formula(self, keys):
        pick = self.random.choice
        x, y = (self.array() + pick(keys).format(self.array()) for _ in range(2))
        total = f"({self.array()} % 5).sum()"
        return pick([x, "s", "1", f"({x} + {y}) % 9", f"{x} - {total}", f"abs({x}) * k - {y}"])

    def simple(self):
        pick, chance, target = self.random.choice, self.random.random(), self.array()
        if chance < 0.25:
            value = pick(NEW).format(self.array(), self.array())
            return f"{self.fresh()} = {value}"
        if chance < 0.35:
            return f"{target} {pick('+-')}= {self.formula(KEYS[3])}"
        if chance < 0.4:
            return super().simple()
        keys = [pick(MASKS).format(target)] if chance < 0.55 else pick(KEYS)
        return f"{target}{pick(keys)} {pick(['', '', '+', '-'])}= {self.formula(keys)}"

    def block(self, indent, count, is_in_loop=False):
        self.lines += ["    " + self.simple() for _ in range(count + 2)]


# Each keeps the shape of an N by N array.
WHOLE_UNARY = [
    *("np.roll({}, k + 1, k)", "np.roll({}, (1, -1), (0, 1))", "np.roll({}, 5)", "np.triu({}, k)"),
    *("np.pad({}, 1, 'edge')[2:, :-2]", "np.pad(np.diff({}), ((0, 0), (k, 1 - k)))", "np.tril({})"),
    *(
        "np.pad({}, (2, 0), mode='wrap')[:n, :n]",
        "np.diff({}, k, 0)[[0, 1, 2, 2]]",
        "({}).T.copy()",
    ),
    *("({}).ravel()[::-1].reshape(n, -1)", "({}).reshape(2, n, 2).swapaxes(0, 1).reshape((n, n))"),
    *("({}).flatten().reshape(n, n)", "np.tile(({})[:2], (2, 1))", "({}).repeat(2, 1)[:, 1:-3]"),
    *("np.take({}, rows, axis=k)", "({})[rows[:, None], (rows + k) % n]", "np.ones_like({}, 'i2')"),
    *(
        "np.full((n, n), s) - ({}).trace()",
        "np.eye(n) * ({}).diagonal()",
        "np.ascontiguousarray({})",
    ),
    *(
        "np.arange(n) + np.squeeze(({})[None])",
        "np.linspace(0, 3, n)[:, None] * {}",
        "np.flipud({})",
    ),
    *("np.broadcast_to(({})[1], (n, n))", "np.zeros(a.shape, a.dtype) + {}", "np.full_like({}, 2)"),
    *("np.searchsorted([-1, 0, 2], {})", "np.isin({}, (1, 2))", "np.interp({}, [-4, 4], [0, 8])"),
    *("np.take_along_axis({}, rows[:, None], 1) + a", "np.copy({}, order='F')", "np.zeros((n, n))"),
    *("np.linalg.norm({} % 5, 1, axis=0) + b", "np.moveaxis({}, 0, -1)", "({}).ravel('F')[:n] + c"),
]
WHOLE_BINARY = [
    *("np.concatenate([({})[:1], ({})[1:]])", "np.hstack((({})[:, :3], ({})[:, 3:]))"),
    *(
        "np.stack([{}, {}], axis=-1).sum(-1)",
        "np.vstack([({})[0], ({})[1:]])",
        "({} % 3) @ ({} % 3)",
    ),
    *("np.dot({} % 3, ({} % 3)[0]) + a", "np.outer(({} % 3)[0], ({} % 3)[:, 1])", "({} + {})"),
    *("np.einsum('ij,kj->ik', {} % 3, {} % 3)", "np.tensordot({} % 3, {} % 3, 1)", "({} - {})"),
    *(
        "np.vdot({} % 3, {} % 3) - b",
        "np.select([a > 1, b > 1], [{}, {}], -1)",
        "({} % 3).dot({} % 3)",
    ),
    *("np.column_stack([({})[0], ({})[:, 1:]])", "np.einsum('ij,jk->ki', {} % 3, {} % 3)"),
]


class WholeWriter(StoreWriter):
    """The same, with products, pieces, reshapes, lookups and new arrays."""

    def expression(self, depth):
        pick, chance = self.random.choice, self.random.random()
        if depth == 0 or chance < 0.2:
            return super().expression(depth)
        if chance < 0.7:
            return pick(WHOLE_UNARY).format(self.expression(depth - 1))
        return pick(WHOLE_BINARY).format(self.expression(depth - 1), self.expression(depth - 1))

    def simple(self):
        return self.random.choice([Writer, Writer, StoreWriter]).simple(self)


def make_arguments(seed):
    pick = random.Random(seed).choice
    rng = np.random.default_rng(seed)
    dtypes = pick([["f8"], ["f8"], ["i8"], ["f8", "f4", "i4"], ["f8", "i2", "?", ">f8"]])
    block = rng.integers(-4, 5, (2 * N, 2 * N)).astype(pick(dtypes))
    views = [block[:N, :N], block[1 : N + 1, :N], block[::2, ::2], block[:N, :N].T]
    arrays = []
    for _ in range(4):
        own = rng.integers(-4, 5, (N, N)).astype(pick(dtypes), order=pick("CCCF"))
        arrays.append(pick([own, own, own, pick(views), pick([own, *arrays])]))
    arrays[2].flags.writeable = pick([True] * 15 + [False])
    log = []
    scalar = pick([2.0, -1.0, 3, np.float64(2), np.float32(0.5), np.int64(1), np.array(2.0)])
    rows = rng.integers(0, N, N)
    return *arrays[:3], scalar, pick([0, 1]), N, rows, Box(log, arrays[3]), {"gain": 2.0}, log


def check(seed, has_source=True, writer=Writer):
    text = writer(seed).function()
    plain, fused = (define(text, has_source=has_source) for _ in range(2))
    fused = ax.fuse(fused)
    for data in (seed, seed + 1, seed + 2, seed):
        actual, expected = (outcome(each, make_arguments(data)) for each in (fused, plain))
        assert actual == expected, f"seed {seed}, data {data}:\n{text[len(PRELUDE) :]}"


@pytest.mark.parametrize("batch", range(4))
def test_at_every_size(batch, every_size):
    for seed in range(batch * 150, (batch + 1) * 150):
        check(seed)


@pytest.mark.parametrize("batch", range(4, 6))
def test_with_the_usual_thresholds(batch, fusing):
    for seed in range(batch * 150, (batch + 1) * 150):
        check(seed)


@pytest.mark.parametrize("writer", [StoreWriter, WholeWriter])
def test_assignments_and_functions_of_whole_arrays(writer, every_size):
    for seed in [*range(200), 216, 305, 839, 953, 1365]:
        check(seed, writer=writer)


@pytest.mark.filterwarnings("ignore:.* runs unfused")
def test_without_source(every_size):
    for seed in range(1000, 1150):
        check(seed, has_source=False)


def test_the_functions_are_mostly_fused_and_mostly_return(every_size):
    counts = []
    for seed in range(100):
        try:
            counts.append(passes_of(define(Writer(seed).function()), *make_arguments(seed)))
        except Exception:
            continue
    assert len(counts) > 40
    assert sum(count > 0 for count in counts) > 0.8 * len(counts)
