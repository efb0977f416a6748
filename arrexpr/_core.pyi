from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias, final

from numpy.typing import ArrayLike, DTypeLike, NDArray

class _Lookup(Protocol):
    def __getitem__(self, name: str, /) -> Any: ...

_Out: TypeAlias = NDArray[Any] | tuple[NDArray[Any] | None, ...] | None
_Order: TypeAlias = Literal["K", "A", "C", "F"]
_Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]
_Range: TypeAlias = range | slice | None

@final
class Expression:
    @property
    def names(self) -> tuple[str, ...]: ...
    @property
    def text(self) -> str: ...
    def __call__(
        self,
        *arrays: Any,
        out: _Out = None,
        order: _Order = "K",
        casting: _Casting = "same_kind",
        dtype: DTypeLike | None = None,
        where: ArrayLike = True,
        **operands: Any,
    ) -> Any: ...

def evaluate(
    expr: str,
    local_dict: _Lookup | None = None,
    global_dict: _Lookup | None = None,
    out: _Out = None,
    order: _Order = "K",
    casting: _Casting = "same_kind",
    *,
    dtype: DTypeLike | None = None,
    where: ArrayLike = True,
    **operands: Any,
) -> Any: ...

evaluate_numexpr = evaluate

def compile(expr: str, names: Sequence[str] | None = None) -> Expression: ...
def explain(target: str | Callable[..., Any], /, *arguments: Any, **keywords: Any) -> str: ...
def reduce(
    neutral: Any,
    expr: str,
    map_expr: str | ArrayLike | None = None,
    *,
    stage2_args: Mapping[str, Any] | None = None,
    post: str | None = None,
    axis: SupportsIndex | tuple[SupportsIndex, ...] | None = None,
    keepdims: bool = False,
    dtype: DTypeLike | tuple[DTypeLike, ...] | None = None,
    out: _Out = None,
    range: _Range = None,
    local_dict: _Lookup | None = None,
    global_dict: _Lookup | None = None,
    **operands: Any,
) -> Any: ...
def make_kernel(*parts: object) -> object: ...
def call_kernel(
    source: object, arguments: tuple[Any, ...], range: _Range, out: object, explains: bool, /
) -> Any: ...
def einsum(*arguments: Any) -> Any: ...
def loop(
    text: str,
    *,
    ranges: Mapping[str, range] | None = None,
    local_dict: _Lookup | None = None,
    global_dict: _Lookup | None = None,
    **operands: Any,
) -> Any: ...
def run_program(
    program: tuple[Any, ...], space: NDArray[Any], /, *inputs: Any
) -> tuple[Any, ...]: ...
def get_num_threads() -> int: ...
def set_num_threads(n: int) -> int: ...
def get_tile_size() -> int: ...
def set_tile_size(n: int) -> None: ...
def autotune() -> dict[int, float]: ...
def info() -> dict[str, Any]: ...
def configure(*, jit: bool = ..., isa: str = ...) -> dict[str, Any]: ...
def fail_allocation(after: int, /) -> int: ...

_Structure: TypeAlias = tuple[tuple[Any, ...], ...]

def recipe(structure: _Structure, /) -> object: ...
def run_recipe(
    recipe: object,
    operands: tuple[Any, ...],
    explains: bool,
    out: _Out = None,
    order: _Order = "K",
    casting: _Casting = "same_kind",
    /,
) -> Any: ...
def describe_recipe(
    structure: _Structure, operands: tuple[Any, ...], /
) -> tuple[tuple[tuple[int, ...], Any], ...]: ...
def replay(
    watches: tuple[Any, ...],
    traces: tuple[Any, ...],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    /,
) -> Any: ...
def unchanged(watches: tuple[Any, ...], /) -> bool: ...
