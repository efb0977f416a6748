"""The `options` of a C kernel, which are those of nvcc or of an OpenCL compiler."""

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import TypeAlias

Options: TypeAlias = str | Sequence[str] | None

_MACRO = re.compile(r"(-D|-U|--define-macro\b=?|--undefine-macro\b=?)\s*(.*)", re.DOTALL)

# These choose a target, diagnostics or optimisations, or allow less accuracy than we give.
_HARMLESS = re.compile(
    r"""-O\d? | -[gGwv] | -W[\w=-]+ | -I.+ | -m64
    | --?(use_fast_math|lineinfo|generate-line-info|debug|device-debug|disable-warnings|verbose
        |restrict|keep|res-usage|resource-usage|expt-relaxed-constexpr|extra-device-vectorization)
    | -cl-(std=.+|opt-disable|mad-enable|no-signed-zeros|unsafe-math-optimizations|finite-math-only
        |fast-relaxed-math|denorms-are-zero|fp32-correctly-rounded-divide-sqrt|strict-aliasing
        |uniform-work-group-size|kernel-arg-info|nv-.+)""",
    re.VERBOSE,
)
# Likewise, with a value after "=" or in the next word.
_HARMLESS_WITH_VALUE = re.compile(
    r"""--?(I|include-path|optimize|std|arch|gpu-architecture|code|gpu-code|gencode|generate-code
        |maxrregcount|Xptxas|ptxas-options|ccbin|compiler-bindir|ftz|fmad|prec-div|prec-sqrt
        |diag-suppress)(?P<value>=.+)?""",
    re.VERBOSE,
)


def _words(options: Options) -> Iterator[str]:
    if isinstance(options, str):
        yield from shlex.split(options)
        return
    for option in options or ():
        if not isinstance(option, str):
            raise TypeError(f"each of options must be a str, not {type(option).__name__}")
        # To PyCUDA "-DK=1 + 2" is one option, and to PyOpenCL "-DJ=1 -DK=2" is two.
        is_one_macro = _MACRO.match(option) and not re.search(r"\s--?[A-Za-z]", option)
        yield from [option] if is_one_macro else shlex.split(option)


def _directive(flag: str, macro: str) -> str:
    if flag.startswith(("-U", "--undefine")):
        return f"#undef {macro}\n"
    name, equals, value = macro.partition("=")
    return f"#define {name} {value if equals else 1}\n"


def directives(options: Options) -> Iterator[str]:
    """A line of preamble for each -D and -U. Refuses any other option that may change a result."""
    words = _words(options)
    for word in words:
        if macro := _MACRO.match(word):
            yield _directive(macro[1], macro[2] or next(words, ""))
        elif setting := _HARMLESS_WITH_VALUE.fullmatch(word):
            if not setting["value"]:
                next(words, None)
        elif word == "-cl-single-precision-constant":
            raise ValueError(
                f"the option {word} is not supported; give each constant the suffix f, as in 0.1f"
            )
        elif not _HARMLESS.fullmatch(word):
            raise ValueError(
                f"the option {word!r} is not supported, and might change the result; "
                "leave it out, and put any definitions in the preamble"
            )


def in_either_order(keep: object, options: Options, preamble: str) -> tuple[Options, str]:
    """The options and the preamble. PyOpenCL has no `keep`, so by position they come one sooner."""
    if isinstance(keep, str | list | tuple):
        if options is None:
            return keep, preamble
        if isinstance(options, str) and not preamble:
            return keep, options
        raise TypeError(
            "after name come PyCUDA's keep, options and preamble, or PyOpenCL's options and "
            "preamble; these are neither, so pass them by keyword"
        )
    if keep not in (None, False, True):
        raise TypeError(f"keep must be a bool, or else PyOpenCL's options, not {keep!r}")
    # No C text starts with a hyphen, and every option does.
    if keep is None and isinstance(options, str) and not preamble and options.lstrip()[:1] != "-":
        return None, options
    return options, preamble
