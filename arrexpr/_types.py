"""The types of parameters that several functions share."""

from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray

Out: TypeAlias = NDArray[Any] | tuple[NDArray[Any] | None, ...] | None
Order: TypeAlias = Literal["K", "A", "C", "F"]
Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]
Range: TypeAlias = range | slice | None
