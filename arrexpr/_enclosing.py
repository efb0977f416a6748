"""Works out which names Python would not look up among the globals, in one piece of code.

A nested function holds only those variables of its enclosing functions that its own code mentions,
and a formula's text is no mention. Code has no link to the code around it, so that is searched for.
This runs once for each piece of code; src/python/call/scope.c keeps the answer.
"""

import dis
import gc
import inspect
import sys
from collections.abc import Iterator
from itertools import pairwise
from types import CodeType, FrameType, FunctionType

# As in scope.h's Doubt.
_UNBOUND, _ENCLOSED = 1, 2
_KNOWN_MODULES = ("numpy", "math")
# From Python 3.12, a comprehension is part of the code around it, and starts with this.
_SAVE = "LOAD_FAST_AND_CLEAR"

Names = dict[str, int | tuple[object]]


def _is_function(code: CodeType) -> bool:
    return bool(code.co_flags & inspect.CO_OPTIMIZED)


def _is_outermost(code: CodeType) -> bool:
    if _is_function(code):
        return not code.co_flags & inspect.CO_NESTED
    return code.co_name.startswith("<")  # as is_class_body in scope.c


def _may_be_generic(code: CodeType) -> bool:
    """From Python 3.12, `def f[T]` is nested in code that is freed once it has made `T`."""
    return sys.version_info >= (3, 12) and _is_function(code) and "<" not in code.co_qualname


def _path(outer: CodeType, inner: CodeType) -> list[CodeType] | None:
    if outer is inner:
        return [inner]
    for constant in outer.co_consts:
        if isinstance(constant, CodeType) and (path := _path(constant, inner)):
            return [outer, *path]
    return None


def _candidates(frame: FrameType) -> Iterator[CodeType]:
    """Code that may hold the frame's, the quickest to find first."""
    caller: FrameType | None = frame
    while caller:
        if caller.f_globals is frame.f_globals:
            yield caller.f_code
        caller = caller.f_back
    owner = frame.f_code.co_qualname.partition(".")[0]
    if isinstance(function := frame.f_globals.get(owner), FunctionType):
        yield function.__code__
    # This visits every object, so code that was unpickled without its owner is spared it.
    if owner in frame.f_globals or not owner.isidentifier():
        for referrer in gc.get_referrers(frame.f_globals):
            if type(referrer) is FunctionType:
                yield referrer.__code__


def _stored(instruction: dis.Instruction) -> tuple[str, ...]:
    """Python 3.13 joins two instructions into one, as in STORE_FAST_LOAD_FAST."""
    if not instruction.opname.startswith(("STORE_FAST", "STORE_DEREF")):
        return ()
    names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
    return names[: instruction.opname.count("STORE")]


def _surrounds(outer: dis.Instruction, inner: dis.Instruction) -> bool:
    """True also where Python was told to keep no columns, and the lines overlap."""
    first, last, start, end = outer.positions or (None,) * 4
    line, _, column, _ = inner.positions or (None,) * 4
    return (first or 0, start or 0) <= (line or 0, column or 0) <= (last or 0, end or sys.maxsize)


def _variables(code: CodeType, inner: CodeType | None) -> set[str]:
    """The code's own variables, as `inner` sees them. Those of a comprehension end with it."""
    names = {*code.co_varnames, *code.co_cellvars} if _is_function(code) else set()
    if dis.opmap.get(_SAVE, -1) not in set(code.co_code[::2]):
        return names
    instructions = list(dis.get_instructions(code))
    saves = [each for each in instructions if each.opname == _SAVE]
    stores = [(name, each) for each in instructions for name in _stored(each)]
    makers = [each for each in instructions if inner and each.argval is inner]
    for name in {save.argval for save in saves}:
        own = [save for save in saves if save.argval == name]
        inside = [any(_surrounds(save, it) for save in own) for to, it in stores if to == name]
        if any(_surrounds(save, maker) for save in own for maker in makers):
            names.add(name)
        # Positions may lack columns, so count too. A comprehension stores three times: an item,
        # and the saved value on either way out.
        elif all(inside) and len(inside) <= 3 * len(own) and name not in _parameters(code):
            names.discard(name)
    return names


def _imported(code: CodeType) -> Names:
    """The values of variables that nothing binds but an import from NumPy or math."""
    if not any(module in code.co_names for module in _KNOWN_MODULES):
        return {}
    values: Names = {}
    others: set[str] = set()
    module, value = None, None
    for instruction in dis.get_instructions(code):
        for name in _stored(instruction):
            if value is None or name in values:
                others.add(name)
            values[name], value = (value,), None
        if instruction.opname == "IMPORT_NAME":
            is_known = instruction.argval in _KNOWN_MODULES
            module = value = sys.modules[instruction.argval] if is_known else None
        elif instruction.opname == "IMPORT_FROM":
            value = vars(module).get(instruction.argval) if module else None
        elif instruction.opname != "EXTENDED_ARG":
            value = None
    others.update(_parameters(code))
    return {name: value for name, value in values.items() if name not in others}


def _parameters(code: CodeType) -> tuple[str, ...]:
    variadic = (code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)).bit_count()
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + variadic]


def _drop_globals(names: Names, code: CodeType) -> None:
    """The compiler's own choice shows where the code mentions a name, as after `global gain`."""
    if any(name in names for name in code.co_names):
        for instruction in dis.get_instructions(code):
            action, _, place = instruction.opname.partition("_")
            if action in ("LOAD", "STORE", "DELETE") and place in ("GLOBAL", "NAME"):
                names.pop(instruction.argval, None)


def hidden_names(frame: FrameType) -> Names | None:
    """Maps each such name to why it cannot be read, or to a tuple of its value.

    None if the code around the frame's is gone, so that any name may be one.
    """
    code = frame.f_code
    paths = (
        _path(outer, code)
        for is_root in (_is_outermost, _may_be_generic)
        for outer in _candidates(frame)
        if is_root(outer)
    )
    if not (path := next(filter(None, paths), None)):
        return None
    names: Names = {}
    for outer, inner in pairwise(path):
        names |= dict.fromkeys(_variables(outer, inner), _ENCLOSED)
        if _is_function(outer):
            names |= _imported(outer)
        if _is_function(inner) or inner is code:
            _drop_globals(names, inner)
    if _is_function(code):
        names |= dict.fromkeys([*_variables(code, None), *code.co_freevars], _UNBOUND)
    return names
