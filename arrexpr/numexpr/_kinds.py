"""numexpr's types, which it calls kinds, and the operations that each kind has.

A kind is known here by a letter: b, i, l, f, d and c for bool, int32, int64, float32, float64 and
complex128, and s for bytes. Anything else is n, and is left to the engine.
"""

import functools
from typing import Any

import numpy as np

# Each converts to those after it, so an int64 beside a float32 is a float32.
NUMBERS = "bilfdc"
DTYPES: dict[str, np.dtype[Any]] = dict(
    zip("bilfdcs", map(np.dtype, ("?", "i4", "i8", "f4", "f8", "c16", "S")))
)
NAMES = dict(
    zip("bilfdcsn", ("bool", "int", "long", "float", "double", "complex", "bytes", "none"))
)
CODES = {name: code for code, name in NAMES.items()} | {"str": "s"}
# What stands for each kind in a signature. Python's float means float32 there.
TYPES = dict(zip("bilfdcs", (bool, np.int32, np.int64, float, np.float64, complex, bytes)))

TRANSCENDENTAL = (
    *("sqrt", "exp", "expm1", "log", "log1p", "log2", "log10"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
)
PREDICATES = ("isnan", "isinf", "isfinite", "signbit")
REDUCTIONS = ("sum", "prod", "min", "max")

# The forms of each operation, narrowest first: the result's kind, then the arguments'.
_FORMS = {
    name: forms.split()
    for names, forms in (
        (("add", "sub", "mul", "pow"), "iii lll fff ddd ccc"),
        (("div",), "fff ddd ccc"),
        (("mod", "floordiv"), "iii lll fff ddd"),
        (("lshift", "rshift"), "iii lll"),
        (("and", "or", "xor"), "bbb iii lll"),
        (("invert",), "bb ii ll"),
        (("neg", "ones_like", "sign", "round"), "ii ll ff dd cc"),
        (("eq", "ne"), "bbb bii bll bff bdd bcc bss"),
        (("gt", "ge"), "bii bll bff bdd bss"),
        (("contains",), "bss"),
        (("copy",), "bb ii ll ff dd cc ss"),
        (("where",), "bbbb ibii lbll fbff dbdd cbcc"),
        ((*TRANSCENDENTAL, "abs", "conj"), "ff dd cc"),
        (("ceil", "floor", "trunc"), "ff dd"),
        (("fmod", "arctan2", "hypot", "nextafter", "copysign", "maximum", "minimum"), "fff ddd"),
        (("isnan", "isinf", "isfinite"), "bf bd bc"),
        (("signbit",), "bf bd"),
        (("real", "imag"), "dc"),
        (("complex",), "cdd"),
        (("sum", "prod"), "iin lln ffn ddn ccn"),
        (("min", "max"), "iin lln ffn ddn"),
    )
    for name in names
}


@functools.lru_cache(maxsize=256)
def code_of(dtype: np.dtype[Any]) -> str:
    """The kind that an array of this dtype is read as."""
    if dtype.kind in "iu":
        return "i" if np.can_cast(dtype, np.int32) else "l"
    if dtype.kind == "f":
        return "f" if dtype.itemsize <= 4 else "d"
    return {"b": "b", "c": "c", "S": "s"}.get(dtype.kind, "n")


def declared_code(kind: Any) -> str:
    """The kind that a type in a signature stands for."""
    return "f" if kind is float else "s" if kind is str else code_of(np.dtype(kind))


def widest(codes: str) -> str:
    """The kind in which values of these kinds are combined."""
    if "s" not in codes:
        return max(codes, key=NUMBERS.index)
    if codes.strip("s"):
        raise TypeError("a string cannot be combined with a number")
    return "s"


def _converts(given: str, wanted: str) -> bool:
    return given == wanted or 0 <= NUMBERS.find(given) < NUMBERS.find(wanted)


def argument_codes(operation: str, result: str, given: str) -> str:
    """The kinds that an operation converts its arguments to, for a result of that kind."""
    for form in _FORMS[operation]:
        if form[0] == result and all(map(_converts, given, form[1:])):
            return form[1:]
    # The part in brackets is in numexpr's words, which PyTables parses and pandas' tests match.
    kinds = " and ".join(NAMES[code] for code in given if code != "n")
    advice = "; for a power, write **" if operation == "xor" else ""
    raise NotImplementedError(
        f"{operation} does not take {kinds}{advice} "
        f"(couldn't find matching opcode for '{operation}_{result}{given}')"
    )
