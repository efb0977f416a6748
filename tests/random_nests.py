"""Random loops in the language that `loop` and Python share, and operands for them."""

import random

import numpy as np

VECTORS = {"x": "f8", "y": "f8", "f": "f4", "p": "i8", "q": "i4", "u": "u1", "m": "?"}
MATRICES = {"a": "f8", "b": "f8", "g": "f4", "h": "i2"}
ARRAYS = {**VECTORS, **MATRICES}
PARAMETERS = [*ARRAYS, "n", "w", "c"]
REALS, WHOLES = ("s", "t", "r"), ("d", "e")


def operands(seed):
    """Some seeds give strided arrays, or arrays that share memory."""
    rng, choices = np.random.default_rng(seed), random.Random(seed)
    n = choices.choice([0, 1, 2, 5, 9, 17, 23, 41, 41, 70])

    def array(shape, dtype):
        values = rng.integers(0, max(n, 1), shape) if dtype[0] in "iu" else rng.normal(size=shape)
        return values > 0 if dtype == "?" else values.astype(dtype)

    made = {name: array(n, dtype) for name, dtype in VECTORS.items()}
    made |= {name: array((n, n), dtype) for name, dtype in MATRICES.items()}
    longer = array(2 * n + 1, "f8")
    made |= choices.choice(
        [{}] * 8
        + [
            {"y": made["x"]},
            {"y": made["x"][::-1]},
            {"x": longer[:n], "y": longer[1 : n + 1]},
            {"x": longer[: 2 * n : 2], "y": longer[1::2]},
            {"b": made["a"].T},
            {"b": made["a"]},
            {"x": made["a"][n // 2] if n else made["x"]},
            {name: np.asfortranarray(made[name]) for name in MATRICES},
        ]
    )
    return {**made, "n": n, "w": choices.choice([0, 1, 3, -2]), "c": choices.uniform(-1, 1)}


class Nest:
    """A tidy nest keeps to plain subscripts and fresh temporaries, so it can run side by side."""

    def __init__(self, seed, *, is_python):
        self.random, self.is_python = random.Random(seed), is_python
        self.is_tidy = self.chance(0.6)
        self.lines, self.counters, self.loops = [], [], 0
        self.reals, self.wholes = list(REALS), list(WHOLES)
        self.add(0, "s = 0; t = 0.5; r = c; d = 0; e = 1")
        for _ in range(self.pick(1, 1, 2)):
            self.pick(self.for_loop, self.for_loop, self.for_loop, self.time_loop)(0)

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def add(self, depth, line):
        self.lines.append("    " * depth + line)

    def index(self, axis=-1):
        counters = self.counters or ["0"]
        usual = counters[max(axis, -len(counters))]
        counter = usual if self.chance(0.7) else self.pick(*counters)
        if self.chance(0.85 if self.is_tidy else 0.5):
            return counter
        if self.is_tidy or self.chance(0.6):
            return self.pick(f"{counter} - 1", f"{counter} + 1", f"n - 1 - {counter}", "0", "-1")
        other = self.pick(*counters)
        return self.pick(
            f"p[{counter}]",
            f"({counter} + w) % n",
            f"{counter} // 2",
            f"{counter} - {other}",
            f"2 * {counter}",
            "d",
        )

    def element(self, kinds):
        name = self.pick(*(name for name, dtype in ARRAYS.items() if dtype[0] in kinds))
        return (
            f"{name}[{self.index()}]"
            if name in VECTORS
            else f"{name}[{self.index(-2)}, {self.index()}]"
        )

    def whole(self, depth):
        if depth <= 0 or self.chance(0.3):
            return self.pick(
                self.element("iu"),
                self.pick(*self.wholes, *self.counters, "w"),
                str(self.random.randrange(1, 9)),
            )
        a, b = self.whole(depth - 1), self.whole(depth - 1)
        forms = [f"({a} {sign} {b})" for sign in "++--*&|^"] + [
            f"({a} >> 1)",
            f"({a} << 3)",
            f"({a} // 3)",
            f"({a} % 7)",
        ]
        forms += [f"({a} if {self.condition(depth - 1)} else {b})"]
        forms += (
            []
            if self.is_tidy
            else [
                f"({a} // {b})",
                f"({a} % {b})",
                f"({a} >> {b})",
                f"(~{a})",
                f"int({self.real(0)})",
            ]
        )
        return self.pick(*forms, *([f"max({a}, {b})", f"abs({a})"] if self.is_python else []))

    def real(self, depth):
        if depth <= 0 or self.chance(0.2):
            return self.pick(
                self.element("f"),
                self.element("f"),
                self.pick(*self.reals, "c"),
                self.pick("0.5", "1.25", "3.0"),
            )
        a, b = self.real(depth - 1), self.real(depth - 1)
        forms = [f"({a} {sign} {b})" for sign in "++--**/"] + [
            f"(-{a})",
            f"({a} * {self.whole(depth - 1)})",
            f"np.sqrt(np.absolute({a}))",
        ]
        forms += [f"({a} if {self.condition(depth - 1)} else {b})", f"np.float32({a})"]
        if self.is_python:
            forms += [f"min({a}, {b})", f"max({a}, {b})", f"math.sin({a})", f"blend({a}, {b})"]
        return self.pick(*forms)

    def condition(self, depth):
        sign = self.pick("<", "<=", ">", "==", "!=")
        plain = [
            f"{self.real(depth)} {self.pick('<', '>=')} {self.real(0)}",
            f"{self.whole(depth)} {sign} {self.whole(0)}",
            self.element("?"),
        ]
        if depth > 0 and self.chance(0.3):
            left, word = self.condition(depth - 1), self.pick("and", "or", "and not")
            return f"({left} {word} {self.condition(depth - 1)})"
        return f"({self.pick(*plain)})"

    def slices(self, depth):
        k = self.index()
        self.add(
            depth,
            self.pick(
                f"a[{k}, 1:] = b[{self.index()}, :-1] * {self.real(0)} + x[1:]",
                f"a[{k}, :{k}] -= {self.real(0)} * a[:{k}, {k}]",
                f"b[:, {k}] += y / (1 + f * f)",
                "x[1:] = x[:-1] + y[:0:-1]",
                f"p[{k}] = (h[{k}, :{k}] * q[:{k}]).sum() % 5",
                f"y[{k}] = g[{k}, {k}:].max()",
                f"z = np.where(x > 0, x, y) + a[{k}]; y[:] = z[::-1]",
                f"x[{k}], y[{k}] = y[{k}], x[{self.index()}]",
                "x, y = y, x",
            ),
        )

    def assignment(self, depth):
        sign = self.pick("=", "=", "=", "+=", "-=")
        choice = self.random.random()
        if choice < 0.5:
            self.add(depth, f"{self.element('f')} {sign} {self.real(2)}")
        elif choice < 0.6:
            self.add(
                depth, f"{self.element('iu')} {sign} {self.whole(2)}{self.pick(' & 7', ' & 7', '')}"
            )
        elif choice < 0.65:
            self.add(depth, f"{self.element('?')} = {self.condition(1)}")
        elif choice < 0.85:
            self.add(depth, f"{self.pick(*self.reals)} {sign} {self.real(2)}")
        elif choice < 0.93:
            self.add(depth, f"{self.pick(*self.wholes)} {sign} {self.whole(1)}")
        else:
            self.slices(depth)

    def block(self, depth):
        for _ in range(self.pick(1, 1, 2, 3)):
            choice = self.random.random() if depth < 4 else 1
            if choice < 0.25 and self.loops < 2 + (depth < 3):
                self.pick(self.for_loop, self.for_loop, self.while_loop)(depth)
            elif choice < 0.4:
                self.branch(depth)
            else:
                self.assignment(depth)

    def branch(self, depth):
        self.add(depth, f"if {self.condition(1)}:")
        self.block(depth + 1)
        if self.chance(0.3):
            self.add(depth + 1, self.pick("break", "continue"))
        for header in self.pick([], [], ["else:"], [f"elif {self.condition(0)}:", "else:"]):
            self.add(depth, header)
            self.block(depth + 1)

    def while_loop(self, depth):
        count = f"count{depth}"
        self.add(depth, f"{count} = 0")
        self.add(depth, f"while {count} < 4 and {self.condition(1)}:")
        self.add(depth + 1, f"{count} += 1")
        self.loops += 1
        self.block(depth + 1)
        self.loops -= 1

    def for_loop(self, depth):
        counter, outer = "ijkl"[len(self.counters)], self.pick(*self.counters or ["n"])
        bounds = [
            "n",
            "n",
            "1, n - 1",
            "1, n - 1",
            "1, n",
            "n - 2, 0, -1",
            outer,
            f"{outer} + 1, n",
            "0, n, 2",
            "3",
        ]
        self.add(depth, f"for {counter} in range({self.pick(*bounds) if self.loops < 2 else 3}):")
        self.counters.append(counter)
        self.loops += 1
        before = self.reals, self.wholes
        if self.is_tidy and self.chance(0.8):
            self.add(
                depth + 1,
                f"s{counter} = {self.element('f')}; d{counter} = {self.pick('0', counter)}",
            )
            is_first = self.reals[0] == "s"
            self.reals = [*([] if is_first else self.reals), f"s{counter}"]
            self.wholes = [*([] if is_first else self.wholes), f"d{counter}"]
        self.block(depth + 1)
        self.reals, self.wholes = before
        self.loops -= 1
        self.counters.pop()

    def time_loop(self, depth):
        self.add(depth, f"for step in range({self.pick(2, 5, 11)}):")
        for to, source in self.pick(["ab", "ba"], ["ab"], ["ag", "ga", "bb"]):
            up = self.pick(1, 2)
            if self.chance(0.5):
                self.add(
                    depth + 1,
                    (
                        f"{to}[2:-2, 1:] = c * ({source}[{2 - up}:-{2 + up}, 1:]"
                        f" + {source}[3:-1, :-1]) + step"
                    ),
                )
            else:
                self.add(depth + 1, "for i in range(2, n - 2):")
                self.add(depth + 2, "for j in range(1, n):")
                self.add(
                    depth + 3,
                    f"{to}[i, j] = c * ({source}[i + {up}, j] - {source}[i - 1, j - 1]) + x[j]",
                )
            if self.chance(0.3):
                self.add(
                    depth + 1,
                    self.pick(
                        f"{to}[1, :] = -{source}[2, :]",
                        f"{to}[-1, :] = step",
                        f"{to}[0, :] = {to}[-1, :]",
                    ),
                )
        if self.chance(0.4):
            self.add(depth + 1, "a, b = b, a")

    @property
    def text(self):
        return "\n".join(self.lines)

    def function(self):
        """One that gives its variables, whether or not it has raised."""
        names = self.random.sample([*REALS, *WHOLES], self.pick(0, 0, 2, 5))
        body = "\n".join("        " + line for line in self.lines)
        return (
            "import math\ndef blend(a, b):\n    if a < b:\n        return a\n"
            "    a -= b\n    return a * 0.5\n"
            f"def f({', '.join(PARAMETERS)}):\n    error = None\n    try:\n{body}\n"
            f"    except {self.pick('Exception', 'KeyError')} as caught:\n"
            "        error = repr(caught)\n"
            f"    return [error, {', '.join(names)}]\n"
        )
