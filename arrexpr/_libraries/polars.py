"""A Polars Series. Its nulls are a mask, and its only label is its name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from arrexpr._columns import polars_values
from arrexpr._libraries.columns import Column, Kind
from arrexpr._libraries.folds import IN_PYTHON, name_of
from arrexpr._libraries.library import lazy
from arrexpr._libraries.operations import Keywords, Operation, is_lazy, of_method
from arrexpr._libraries.statistics import Unlabelled


class Polars(Unlabelled):
    name, title, filling = "polars", "Polars", "use fill_null"
    own_keywords = frozenset(("by", "window", "where", "initial", "axis", "keepdims", "dtype"))

    def value_of(self, container: Any, name: str) -> Any:
        dtype = container.dtype
        if not (dtype.is_integer() or dtype.is_float() or dtype == pl.Boolean) or "128" in str(
            dtype
        ):
            return Column(None, None, None, container.name, container)
        mask = lazy(container.is_null().to_numpy()) if container.null_count() else None
        values = (container if mask is None else container.fill_null(strategy="zero")).to_numpy()
        kind = Kind(values.dtype, None, True)
        return Column(kind, lazy(values), mask, container.name, container)

    def readable(self, column: Column, role: str) -> Column:
        if column.values is not None:
            return column
        values = lazy(polars_values(column.object, role))
        return Column(Kind(values.dtype, None, True), values, None, column.labels)

    def make(self, kind: Kind, values: Any, mask: Any, labels: Any) -> Any:
        if values.ndim != 1 or values.dtype.kind == "c":
            raise TypeError(
                f"a Polars Series cannot hold {values.dtype} of shape {values.shape}; "
                "pass each one's .to_numpy()"
            )
        series = pl.Series(labels, values)
        return series.set(pl.Series(mask), None) if mask is not None and mask.any() else series

    def kind_for(self, dtype: np.dtype[Any], like: Sequence[Column], has_mask: bool) -> Kind:
        return Kind(dtype, None, True)

    def common_labels(self, operation: Operation, arguments: Sequence[Any]) -> Any:
        return next(each.labels for each in arguments if type(each) is Column)

    def broadcasts(self, arguments: Sequence[Any]) -> bool:
        return len({it.shape for it in arguments if type(it) is Column or is_lazy(it)}) == 1

    def scalar_of(self, value: Any, is_missing: bool) -> Any:
        return None if is_missing else value.item()

    def copy_of(self, object: Any) -> Any:
        return object.clone()

    def defaults(self, operation: Operation) -> Keywords:
        return (
            {"ddof": 1} if operation.form == "method" and operation.name in ("var", "std") else {}
        )

    def apply_own(self, operation: Operation, arguments: Sequence[Any], keywords: Keywords) -> Any:
        name = name_of(operation)
        # NumPy's functions fail to call these methods of Polars, which take no `axis`.
        if operation.form == "function" and name in IN_PYTHON and "arg" not in name:
            keywords = {"ddof": 0} | keywords if name in ("var", "std") else keywords
            operation = of_method("product" if name == "prod" else name)._replace(name=name)
        elif name in ("&", "|", "^") and type(arguments[0]) is not Column:
            return self.by_library(operation, arguments, keywords)  # which names it otherwise
        return super().apply_own(operation, arguments, keywords)


LIBRARY = Polars
