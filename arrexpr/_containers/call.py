"""A call that can be made again with other operands."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

from arrexpr import _core
from arrexpr._containers.schedule import Schedule
from arrexpr._operands import (
    LabelledData,
    Placeholder,
    as_array,
    library_of,
    refuse_container_subclass,
)

Operands = dict[Any, Any]


@dataclass(frozen=True)
class Key:
    """Says where an operand goes, and prints as its name."""

    group: str
    name: Hashable

    def __str__(self) -> str:
        return self.group if self.group == "neutral" else str(self.name)


@dataclass(frozen=True)
class Call:
    make: Callable[[Operands, bool], Any]  # given the operands, and whether only to explain
    operands: dict[Key, Any]
    has_out: bool
    explains: bool
    labelled: frozenset[Key] = frozenset()  # the operands that have had labels taken off

    @classmethod
    def of_front_end(
        cls,
        function: Callable[..., Any],
        parameters: Operands,
        keywords: Operands,
        found: Operands,
        explains: bool,
    ) -> Self:
        is_fold = function in (_core.reduce, _core.scan)
        neutral, extras = parameters.get("neutral"), parameters.get("stage2_args")
        groups: dict[str, Operands] = {
            "parameter": parameters,
            "keyword": {name: value for name, value in keywords.items() if name != "_mapped"},
            "found": dict(found),
            "stage2_args": {} if extras is None else dict(extras),
            "neutral": dict(enumerate(neutral)) if isinstance(neutral, tuple) else {},
        }
        if not is_fold:
            # An Expression's operand may be named as one of `evaluate`'s parameters. Only a
            # function needs to be a keyword, to come before a built-in.
            for name in [name for name, value in keywords.items() if not callable(value)]:
                groups["found"][name] = groups["keyword"].pop(name)

        def make(operands: Operands, explains: bool) -> Any:
            own = {group: dict(values) for group, values in groups.items()}
            for key, operand in operands.items():
                own[key.group][key.name] = operand
            arguments = own["parameter"] | own["keyword"]
            arguments.update(local_dict=own["found"], global_dict={})
            if own["stage2_args"]:
                arguments["stage2_args"] = own["stage2_args"]
            if own["neutral"]:
                arguments["neutral"] = tuple(own["neutral"].values())
            return _core.explain(function, **arguments) if explains else function(**arguments)

        operands = {
            Key(group, name): value
            for group, values in groups.items()
            for name, value in values.items()
            if library_of(value)
            and (group != "parameter" or name in ("where", "map_expr", "neutral", "by"))
        }
        return cls(make, operands, parameters.get("out") is not None, explains)

    @classmethod
    def of_einsum(cls, arguments: tuple[Any, ...], explains: bool) -> Self:
        subscripts, given, out, *options = arguments

        def make(operands: Operands, _: bool) -> Any:
            return _core.einsum(subscripts, tuple(operands.values()), out, *options)

        operands = {Key("operand", f"operand {number}"): it for number, it in enumerate(given)}
        return cls(make, operands, out is not None, explains)

    def of_library(self, library: str) -> dict[Key, Any]:
        return {key: it for key, it in self.operands.items() if library_of(it) == library}

    def replacing(self, operands: dict[Key, Any]) -> Self:
        return replace(self, operands=self.operands | operands)

    def run(self) -> Any:
        chunked = self.of_library("dask")
        if not chunked:
            return self._make_with(self.operands, self.explains)
        if self.has_out:
            raise TypeError(
                "a Dask result is computed later, so it has no out; use dask.array.store"
            )
        for key, operand in self.operands.items():
            refuse_container_subclass(operand, str(key))  # as for the data of a DataArray
        from arrexpr._containers.dask import distribute

        return distribute(self.schedule(), explains=self.explains)

    def _make_with(self, operands: dict[Key, Any], explains: bool) -> Any:
        marked = {key: LabelledData(operands[key]) for key in self.labelled}
        return self.make(operands | marked, explains)

    def schedule(self) -> Schedule:
        """What the call would run. Chunked arrays become placeholders, with them as source."""
        chunked = {
            key: placeholder(it, it, str(key)) for key, it in self.of_library("dask").items()
        }
        schedule: Schedule = self._make_with(self.operands | chunked, False)
        return schedule


def placeholder(source: object, array: Any, name: str) -> Placeholder:
    """Stands for a plain or a chunked array."""
    if library_of(array) != "dask":
        array = as_array(array, name)
    elif any(extent != extent for extent in array.shape):
        raise ValueError(f"{name} has chunks of unknown size; call its compute_chunk_sizes()")
    else:
        # A chunk's type shows in the empty one that Dask keeps.
        as_array(array._meta, f"a chunk of {name}")
    return Placeholder(source, array.shape, array.dtype)
