"""Seeded formulas of several passes and periodic loops, with aliased outputs, in exact int64."""

import random

import numpy as np
import pytest

import arrexpr as ax

from support import configured

SHAPES = [
    (1,),
    (1, 1),
    (5, 5),
    (700, 130),
    (3000, 33),
    (20000, 3),
    (3, 20000),
    (257, 257),
    (40, 40, 40),
    (1100, 7, 9),
    (2, 9000, 5),
    (70001,),
    (1500, 64),
    (1030, 1, 65),
    (5, 6, 700, 4),
]


def array(rng, shape):
    g = np.random.default_rng(rng.getrandbits(32))
    order = list(range(len(shape)))
    if rng.random() < 0.25:
        rng.shuffle(order)
    steps = [rng.choice([1] * 8 + [-1, 2]) for _ in shape]
    base = g.integers(-9, 10, [shape[k] * abs(steps[k]) for k in order]).astype(
        rng.choice(["i8"] * 7 + [">i8"])
    )
    return base.transpose(np.argsort(order))[tuple(slice(None, None, s) for s in steps)]


def formula(rng, names, shape, depth):
    if depth == 0:
        return rng.choice(names)

    def sub():
        return formula(rng, names, shape, rng.randrange(depth // 2, depth))

    def full():
        return f"({sub()} + {rng.choice('ab')})"

    axis, kind = rng.randrange(len(shape)), rng.random()
    if kind < 0.3:
        f = rng.choice(["sum", "max", "min", "argmax", "argmin", "count_nonzero"])
        axes = rng.choice([axis, -1, -1, None])
        if "arg" not in f and rng.random() < 0.3:
            axes = tuple(k for k in range(len(shape)) if rng.random() < 0.6)
        terms = full() if rng.random() < 0.7 else f"({full()} * {sub()})"
        return f"{f}({terms}, axis={axes}, keepdims=True)"
    if kind < 0.42:
        return f"{full()}[{':, ' * axis}{rng.choice(['::-1', ':1', '-1:'])}]"
    if kind < 0.46 and shape == shape[::-1]:
        return f"{full()}.T"
    if kind < 0.54:
        return f"{rng.choice(['t', '(t * 3)', '(t + max(a))'])}[{sub()} % 11]"
    if kind < 0.6:
        return f"where({sub()} > 0, {sub()}, {sub()})"
    return f"({sub()} {rng.choice(['+', '-', '*', '+', '//', '%'])} {sub()})"


def check_formula(rng):
    shape = rng.choice(SHAPES)

    def part():
        return tuple(n if rng.random() < 0.5 else 1 for n in shape)

    env = {
        "a": array(rng, shape),
        "b": array(rng, shape),
        "c": array(rng, part()),
        "d": array(rng, part()),
        "t": array(rng, (11,)),
    }
    first = formula(rng, list("abcd"), shape, 3)
    results = [
        formula(rng, list("abcduu"), shape, rng.randint(1, 3)) for _ in range(rng.choice([1, 1, 2]))
    ]
    text = f"u = {first}; {', '.join(results)}"
    scope = {**vars(np), **env}
    scope["u"] = eval(first, scope)
    want = [np.array(eval(each, scope)) for each in results]
    options = {}
    if rng.random() < 0.6:
        outs = [
            rng.choice([env[n], env[n], env[n][::-1], array(rng, shape)])
            for n in rng.sample("ab", len(want))
        ]
        options["out"] = tuple(outs) if len(outs) > 1 else outs[0]
        text += "" if len(outs) > 1 else " + 0"  # a lone reduction is not broadcast to out
        mask = True
        if rng.random() < 0.2:
            mask = options["where"] = array(rng, part()) > 0
        want = [np.where(mask, w, o) for w, o in zip(want, outs, strict=True)]
    with configured(threads=rng.choice([1, 2, 3])):
        got = ax.evaluate(text, env, **options)
    got = got if isinstance(got, tuple) else (got,)
    return all(np.array_equal(g, w) for g, w in zip(got, want, strict=True)), (
        text,
        shape,
        list(options),
    )


def check_loop(rng):
    n, m = rng.choice([1, 2, 3, 7, 40, 300]), rng.choice([1, 2, 5, 33, 300])
    u, w = array(rng, (n, m)), array(rng, (3,))
    ranges = {
        name: rng.choice([range(e), range(e), range(e - 1, -1, -1), range(0, e, 2)])
        for name, e in (("i", n), ("j", m))
    }

    def subscript(own, extent, extra):
        factor, shift = rng.choice([1, 1, -1, 2, 37]), rng.randint(-4, 4)
        return rng.choice([own, f"({factor}*{own} + {shift}{rng.choice(['', *extra])}) % {extent}"])

    def read(extra):
        return f"u[{subscript('i', n, [*extra, ' + j'])}, {subscript('j', m, [*extra, ' - i'])}]"

    plain, inner = f"{read([])} - 3*{read([])} + i*j", f"{read([' + k', ' - k'])} * w[k]"
    f = rng.choice([None, None, "sum", "argmax"])
    left = rng.choice(["i, j", f"(i + 1) % {n}, (j - 2) % {m}"])
    target, operator = rng.choice("uv"), rng.choice(["=", "+="])
    right = plain + (f" + {f}({inner})" if f else "")
    text = (
        f"t = {right}; u[{left}] {operator} t" if target == "u" else f"v[{left}] {operator} {right}"
    )
    env = {"u": u, "w": w, "v": array(rng, (n, m))}
    i, j, k = np.ix_(ranges["i"], ranges["j"], range(3))
    scope = dict(env, i=i, j=j, k=k)
    value = eval(plain, scope) + (
        getattr(np, f)(eval(inner, scope), axis=2, keepdims=True) if f else 0
    )
    want, at = env[target].copy(), eval(left, scope)
    want[at] = value + (want[at] if operator == "+=" else 0)
    ax.loop(text, ranges=ranges, **{name: x for name, x in env.items() if name + "[" in text})
    return np.array_equal(env[target], want), (text, n, m, ranges)


@pytest.mark.parametrize("check", [check_formula, check_loop])
@pytest.mark.parametrize("first_seed", range(0, 160, 40))
def test_random_cases_agree_with_numpy(check, first_seed):
    for seed in range(first_seed, first_seed + 40):
        with np.errstate(all="ignore"):
            agrees, case = check(random.Random(seed))
        assert agrees, (seed, case)
