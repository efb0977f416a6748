"""The formula parser on its own, with Python's parser as the oracle where the languages agree."""

import ast
import random
import re
import warnings

import pytest

SYMBOLS = "+ - * @ / // % ** << >> & | ^ < <= > >= == != and or not - + ~"
CLASSES = (
    "Add Sub Mult MatMult Div FloorDiv Mod Pow LShift RShift BitAnd BitOr BitXor "
    "Lt LtE Gt GtE Eq NotEq"
)
SPELLINGS = dict(zip(f"{CLASSES} And Or Not USub UAdd Invert".split(), SYMBOLS.split()))
INFIX = SYMBOLS.split()[:21]


@pytest.fixture(scope="module")
def parse_all(run_harness):
    def run(texts, mode="results"):
        data = b"".join(text.encode(errors="surrogateescape") + b"\0" for text in texts)
        return run_harness("parse", mode, input=data).decode().split("\0")[:-1]

    return run


@pytest.fixture(scope="module")
def parse(parse_all):
    return lambda text, mode="results": parse_all([text], mode)[0]


def form(label, *children):
    return f"({' '.join([label, *children])})" if children else label


def tree(node):
    """Python's tree, as the harness prints ours."""
    spell = lambda operator: SPELLINGS[type(operator).__name__]  # noqa: E731
    match node:
        case None:
            return "None"
        case ast.Name(name):
            return name
        case ast.Constant(value):
            return "..." if value is ... else str(value)
        case ast.UnaryOp(operator, operand):
            return form(spell(operator), tree(operand))
        case ast.Compare(left, [ast.In() | ast.NotIn() as operator], [right]):
            return form("==in" if isinstance(operator, ast.In) else "!=in", tree(left), tree(right))
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            return form(spell(operator), tree(left), tree(right))
        case ast.BoolOp(operator, [*rest, last]):
            left = tree(ast.BoolOp(operator, rest) if len(rest) > 1 else rest[0])
            return form(spell(operator), left, tree(last))
        case ast.Compare(left, operators, rights):
            links = (form(spell(op), tree(right)) for op, right in zip(operators, rights))
            return form("chain", tree(left), *links)
        case ast.IfExp(condition, then, otherwise):
            return form("?", tree(condition), tree(then), tree(otherwise))
        case ast.Call(ast.Attribute(owner, name), arguments, keywords):
            return tree(ast.Call(ast.Name(f"method:{name}"), [owner, *arguments], keywords))
        case ast.Call(function, arguments, keywords):
            named = (form(f"keyword:{keyword.arg}", tree(keyword.value)) for keyword in keywords)
            return form("call", tree(function), *map(tree, arguments), *named)
        case ast.Attribute(value, name):
            return form(f".{name}", tree(value))
        case ast.Subscript(value, ast.Tuple(items)):
            return form("at", tree(value), *map(tree, items))
        case ast.Subscript(value, item):
            return form("at", tree(value), tree(item))
        case ast.Slice(start, stop, step):
            return form("slice", tree(start), tree(stop), tree(step))
        case ast.Tuple(items):
            return form("tuple", *map(tree, items))
        case ast.List(items):
            return form("list", *map(tree, items))
    raise AssertionError(ast.dump(node))


def random_text(rng, depth):
    if depth == 0:
        return rng.choice(["a", "b", "λ", "7", "2.5", "True", "None", "a.T"])
    forms = [f"_ {rng.choice(INFIX)} _"] * 12 + ["-_", "+_", "~_", "not _", "(_)", "(_).real"]
    forms += [
        "_ if _ else _",
        "f(_, _,)",
        "f(_, k=_)",
        "f((_, _), ())",
        "a[_:_, ..., ::_]",
        "a[_:]",
        "f([_, _], [], [_,])",
        "a[[_]]",
        "(_).sum(_, k=_).reshape()",
        "(_ in (_, _))",
        "_ not in [_]",
    ]
    return re.sub("_", lambda _: random_text(rng, rng.randrange(depth)), rng.choice(forms))


def is_doubtful_comparison(node):
    """A chain with a bit operator in it, or the like of a > 0 & (b > 0)."""
    match node:
        case ast.Compare(_, [_, _, *_]):
            return bool(re.search("[&|^]", ast.unparse(node)))
        case ast.Compare(_, [ast.In() | ast.NotIn()]):
            return bool(re.search("[&|^]", ast.unparse(node)))
        case ast.Compare(_, _, [ast.BinOp(ast.Constant(), _, ast.Compare())]):
            return True
        case ast.Compare(ast.BinOp(ast.Compare(), _, ast.Constant())):
            return True
    return False


def chains_membership(node):
    operators = node.ops if isinstance(node, ast.Compare) else []
    return len(operators) > 1 and any(isinstance(each, ast.In | ast.NotIn) for each in operators)


def test_random_text_parses_as_in_python_or_is_refused_as_in_python(parse_all):
    rng = random.Random(1)
    texts = [random_text(rng, 6) for _ in range(4000)]
    agreed = 0
    for text, ours in zip(texts, parse_all(texts, "formula"), strict=True):
        try:
            theirs = ast.parse(text, mode="eval").body
        except SyntaxError:
            assert ours.startswith("error"), text
            continue
        if "binds more tightly" in ours:
            assert any(map(is_doubtful_comparison, ast.walk(theirs))), text
        elif "cannot be chained" in ours:
            assert any(map(chains_membership, ast.walk(theirs))), text
        else:
            assert ours == form("block", tree(theirs)), text
            agreed += 1
    assert agreed > 3000


def test_random_numbers_are_read_as_in_python(parse_all):
    rng = random.Random(2)
    texts = ["".join(rng.choices("0011789_.exobjE", k=rng.randint(1, 6))) for _ in range(6000)]
    texts = [text for text in texts if text[0].isdigit()]
    for text, ours in zip(texts, parse_all(texts), strict=True):
        try:
            value = ast.literal_eval(text)
        except (SyntaxError, ValueError):
            assert ours.startswith("error"), text
            continue
        clean = ours.removeprefix("(block ").removesuffix(")")
        read = {int: lambda s: int(s, 0), float: float, complex: lambda s: complex(f"{s[2:]}j")}
        assert "_" not in clean and read[type(value)](clean) == value, text


def test_strings_are_read_as_in_python(parse_all):
    texts = ["'ab'", '""', "'é#'", r"'\n\t\\\'\q'", r"'\x41\101\0\u00e9\U0001F600\xe9'", r"r'\n\''"]
    texts += [r"b'\xff\u0041'", r"Rb'\x'", "u'a'", "'''a'\r\nb'''", "'a\\\nb'"]
    for text, ours in zip(texts, parse_all(texts), strict=True):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            value = ast.literal_eval(text)
        data = value if isinstance(value, bytes) else value.encode()
        assert ours == f"(block {type(value).__name__}:{data.hex()})"


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("a > 0 && b > 0 || c", "a > 0 and b > 0 or c"),
        ("!a == b", "(not a) == b"),
        ("!a + !b**2", "(not a) + (not b**2)"),
        ("a & b && c | d", "(a & b) and (c | d)"),
        ("a || b ? c + 1 : d ? e : f", "c + 1 if a or b else e if d else f"),
        ("a ? b ? c : d : e", "(c if b else d) if a else e"),
        ("a ?.5:.25", ".5 if a else .25"),
        ("x[c ? 1 : 2 : d ? 3 : 4]", "x[(1 if c else 2):(3 if d else 4)]"),
        ("x[:c ? y[1:] : 2, 0]", "x[:(y[1:] if c else 2), 0]"),
        ("f(c ? 1 : 2, k=c ? 3 : 4)", "f(1 if c else 2, k=3 if c else 4)"),
        ("numpy.sin(np . pi)", "np.sin(np.pi)"),
        ("x.astype(dtype='f4')", "x.astype('f4')"),
        ("\r\n    d = a - b;  # gap\r\n\td*d;\r\n", "d = a - b; d*d"),
        ("(a # first\n + b) \\\r\n * c", "(a + b) * c"),
        ("\ufeffa \u2212 b\u00d7c\u00a0+ 1e\u22123", "a - b*c + 1e-3"),
        ("1if a else 2", "1 if a else 2"),
        ("a, b,", "(a, b)"),
    ],
)
def test_other_spellings_mean_the_same(parse_all, text, plain):
    ours, expected = parse_all([text, plain])
    assert ours == expected and ours.startswith("(block")


@pytest.mark.parametrize(
    ("mode", "text", "expected"),
    [
        ("results", "2.e3*λ + 1.5e-3j - 1.0f", "(- (+ (* 2.e3 λ) j:1.5e-3) 1.0f)"),
        ("results", "p, q = a, 5\np", "(= (tuple p q) (tuple a 5)) p"),
        ("results", "x.shape[0].astype(np.int8)", "(astype (at (.shape x) 0) np.int8)"),
        ("results", "0 < (a & 3) < 2", "(chain 0 (< (& a 3)) (< 2))"),
        (
            "results",
            "np.linalg.norm(linalg.norm(x))",
            "(call np.linalg.norm (call np.linalg.norm x))",
        ),
        ("loop", "y[1:] @= A", "(@= (at y (slice 1 None None)) A)"),
        ("formula", "1, x, 0", "(tuple 1 x 0)"),
        ("loop", "y[i, j] += x[i]; z = 1", "(+= (at y i j) (at x i)) (= z 1)"),
    ],
)
def test_trees(parse, mode, text, expected):
    assert parse(text, mode) == f"(block {expected})"


def test_symbols_record_how_each_name_is_used(parse):
    text = "a = a + f(b, axis=np.e); t, u = a, a; v[i] = t; w[i] += u"
    assert parse(text, "symbols") == "a:ra f:c b:r t:a u:a v:t i:r w:rt"


# The caret belongs under the character after ‸.
REFUSED = {
    "a > 0 ‸& b > 0": "write (a > 0) & (b > 0)",
    "f(m ‸& a<(1|2) | b[0]==2, 1)": "write m & (a<(1|2)) | (b[0]==2)",
    "a*1,‸5": "write 1.5",
    "a*1‸,05": "write 1.05",
    "‸2,5*a": "write 2.5",
    "x1, ‸5": "write a point",
    "a.‸__class__": "attribute '__class__' is not supported",
    "x.‸sum": "write x.sum()",
    "x.‸sort()": "x.sort is not available",
    "x.‸sqrt()": "write sqrt(x)",
    "x.‸size(0)": "write x.shape[k]",
    "math.‸sin(x)": "need no prefix",
    "np.fft.‸fft(x)": "np.fft.fft is not available",
    "a ‸.* b": "elementwise without it",
    "(‸lambda: 1)()": "'lambda' is not supported",
    "[k ‸for k in a]": "no comprehension",
    "sum(k ‸for k in a)": "no comprehension",
    "‸[a, b]": "stack([...])",
    "f([a‸; b])": "part items with commas",
    "a > ‸@b": "write b",
    "0 < a ‸in b": "cannot be chained",
    "k in (1, 2) ‸& m": "write (k in (1, 2)) & m",
    "(x > 0) ‸& k not in (1, 2)": "write (x > 0) & (k not in (1, 2))",
    "a ‸is None": "compare with ==",
    "a ‸= b": "write ==",
    "(a ‸= b)": "write ==",
    "a + 1 ‸= b; a": "write ==",
    "where(‸a = 0, b, c)": "write a == 0",
    "x[0] ‸= 1; x": "arrexpr.loop",
    "a ‸+= 1; a": "write a = a + (...)",
    "(d ‸:= a)": "assign in a statement",
    "a ‸<> b": "write !=",
    "a ‸=> b": "write >=",
    "a ‸=== b": "write ==",
    "a ‸~= b": "write !=",
    "a ‸AND b": "write &&",
    "2‸x": "write 2*x",
    "2‸(a + b)": "write 2*(",
    "a ‸b": "write a*b",
    "3‸i": "imaginary",
    "10‸L": "drop the suffix",
    "‸007": "starts with a zero",
    "‸0x": "not a valid number",
    "s == ‸“ab”": "straight quotes",
    "x‸²": "x**2",
    "a ‸≤ b": "write <=",
    "a‸\u200b + b": "invisible",
    "‸f'{a}'": "f-strings",
    "s == ‸'ab": "never closed",
    "'‸\\ud800'": "does not name a character",
    "‸(a + b": "never closed",
    "a + b‸)": "closes no bracket",
    "f(a‸]": "does not match",
    "a[1:2:3‸:4]": "not expected",
    "a[‸]": "a value is missing",
    "a +‸": "a value is missing",
    "a +‸\nb": "put the formula in brackets",
    "‸a\n+ b": "never used",
    "a ‸? b": "has no ':'",
    "a ‸if b": "has no 'else'",
    "a == ‸not b": "needs brackets",
    "f(k=1, ‸k=2)": "given twice",
    "x.‸astype(a, b)": "one argument",
    "a ‸/* b */": "starts with #",
    "a // add ‸them": "starts with #",
    "sin ‸x": "write sin(x)",
    "np.sqrt ‸2*x": "write sqrt(2...)",
    "sin^2‸(x)": "sin(x)**2",
    "(a + 1)‸(a - 1)": "write * between them",
    "1 ‸000*a": "without spaces",
    "1\u202f‸000.5": "without spaces",
    "a ‸mod 2": "write %",
    "a ‸Or b": "write ||",
    "‸NOT a": "write !",
    "(float)‸a": "float32(x)",
    "double ‸d = a; d": "needs no type",
    "std‸::sin(a)": "leave out 'std::'",
    "Math.‸sin(a)": "need no prefix",
    "maximum(a‸; b)": "part arguments with commas",
    "a[1‸; 2]": "part subscripts with commas",
    "‸=a + 1": "leave out the '='",
    "‸>>> a + 1": "leave out the '>>>'",
    "1‸d0": "exponent with e",
    "90‸°": "radians(x)",
    "‸½*a": "fraction",
    "a‸\u2060 + b": "invisible",
    "a‸\xad + b": "invisible",
    "a‸\u2028+ b": "plain line break",
    "a > 0 ‸& (b > 0)": "write (a > 0) & (b > 0)",
    "(a > 0) ‸| 1 < b": "write (a > 0) | (1 < b)",
}


@pytest.mark.parametrize(("marked", "advice"), REFUSED.items())
def test_mistakes_are_refused_with_a_caret_and_the_likely_fix(parse, marked, advice):
    text = marked.replace("‸", "")
    message, line, caret = parse(text).split("\n")
    assert message.startswith("error: ") and advice in message
    assert line == "    " + text.split("\n")[0]
    assert caret == " " * (4 + marked.index("‸")) + "^"


def test_empty_text_and_bad_bytes_are_refused(parse):
    assert parse(" # nothing\n;") == "error: the expression is empty"
    assert "not valid UTF-8" in parse("a + \udcff")
    assert "are assignments" in parse("x[i] + 1", "loop")


def test_the_caret_allows_for_tabs_wide_characters_and_long_lines(parse):
    assert parse("d = 1\r\n\t\tλ +\t変数 + $").endswith(f"(line 2)\n    λ + 変数 + $\n{' ' * 15}^")
    _, line, caret = parse("λ+" * 500 + "$" + "+λ" * 500).split("\n")
    assert len(line) < 140 and line[len(caret) - 1] == "$"
    assert line.startswith("    ...") and line.endswith("...")


@pytest.mark.parametrize(
    ("text", "label", "count"),
    [
        ("-(" * 1000 + "a" + ")" * 1000, "(-", 1000),
        ("f(x[" * 500 + "a" + "])" * 500, "(call", 500),
        ("-" * 100_000 + "a", "(-", 100_000),
        ("a**" * 100_000 + "a", "(**", 100_000),
        ("a<" * 100_000 + "a", "(<", 100_000),
        ("a?" * 50_000 + "a" + ":a" * 50_000, "(?", 50_000),
        ("a if a else " * 50_000 + "a", "(?", 50_000),
        ("+".join(f"v{k}" for k in range(50_000)), "v", 50_000),
    ],
    ids=lambda value: str(value)[:8],
)
def test_deep_and_long_text_parses_on_a_small_stack(parse, text, label, count):
    assert parse(text).count(label) == count


def test_limits_are_exact(parse):
    assert "more than 1000 deep" in parse("(" * 1001 + "a" + ")" * 1001)
    assert parse("a".ljust(1_000_000)) == "(block a)"
    assert "the limit is 1000000" in parse("a".ljust(1_000_001))
    for write in (str, hex, oct, bin):
        assert parse(write(2**4096 - 1)) == f"(block {write(2**4096 - 1)})"
        assert "more than 4096 bits" in parse(write(2**4096))


def test_every_failed_allocation_is_reported(parse):
    text = "".join(f"t{k} = f(a[1:], k='s') < 2 < np.e ? -x.T : 0x1;" for k in range(200)) + "a"
    assert re.fullmatch("m{10,}", parse(text, "memory"))


@pytest.mark.parametrize(
    ("words", "best"),
    [
        ("sqtr sin sqrt square", "sqrt"),
        ("maximun minimum maximum", "maximum"),
        ("X y x", "x"),
        ("x y z xy", ""),
        ("velocity volume density", ""),
    ],
)
def test_only_a_near_name_is_suggested(parse, words, best):
    assert parse(words, "suggest") == best
