"""Has a whole loop run as machine code; see src/python/fuse/nests.c. It becomes:

    .1 = site.nest()
    if .1 is None: the loop, rewritten as usual
    else:
        if "x" in .1: x = .1["x"]
        if False in .1: raise .1[False]
        if None in .1: the loop again, from the statement at which the machine code stopped

`statements`, `sequences` and `expressions` write the loop as text for the engine, and `resuming`
the last copy.
"""

import ast
import re
import sys
from typing import Any

from arrexpr._core import parse_nest
from arrexpr._errors import ExpressionError
from arrexpr._fuse.hoisting import Hoister
from arrexpr._fuse.liveness import Future, Liveness
from arrexpr._fuse.nests.expressions import NestText, UnspeakableError
from arrexpr._fuse.nests.resuming import Resumer
from arrexpr._fuse.nests.statements import Speller
from arrexpr._fuse.planner import Region
from arrexpr._fuse.sites import Sites
from arrexpr._fuse.trees import LOAD, assign, at, delete, load


class Nest:
    """What `explain` needs to know of a loop."""

    def __init__(self, region: Region, text: NestText, names: tuple[str, ...]) -> None:
        self.region, self.names = region, names
        self.text = "".join(text.lines).encode()
        self._origins, self._spellings = text.origins, text.spellings

    def source_line(self, text_line: int) -> int:
        return self._origins[text_line - 1]

    def source_line_at(self, position: int) -> int:
        return self.source_line(self.text.count(b"\n", 0, position) + 1)

    def in_users_words(self, message: str) -> str:
        return re.sub(r"\w+", lambda word: self._spellings.get(word[0], word[0]), message)


class Nests:
    def __init__(self, hoister: Hoister, liveness: Liveness, sites: Sites) -> None:
        self.hoister, self.liveness, self.sites = hoister, liveness, sites
        self.notes: dict[int, str] = {}  # by line, why a loop there is never compiled

    def _owner(self, loop: Any, speller: Speller) -> tuple[Any, ...]:
        text, survey = speller.text, self.hoister.survey
        source, names = parse_nest("".join(text.lines))
        reads = self.liveness.effect(loop).reads & speller.variables
        inputs = []
        for name in names:
            path = text.paths.get(name) or ((sys.intern(name),) if name in reads else None)
            is_wanted = name == speller.flag or name in speller.assigned & speller.wanted
            inputs.append((path, is_wanted, name in speller.watched))
        region = Region(survey.function.__code__.co_filename, (loop.lineno,))
        return source, tuple(inputs), tuple(text.guards.items()), Nest(region, text, names)

    def around(self, loop: Any, future: Future, usual: list[ast.stmt]) -> list[ast.stmt]:
        try:
            wanted = future.next
            if loop.orelse:
                wanted |= future.jump | self.liveness.of_block(loop.orelse).reads
            speller = Speller.of_loop(self.hoister.survey, loop, wanted, future.always)
            owner = self._owner(loop, speller)
        except (UnspeakableError, ExpressionError) as error:
            self.notes[loop.lineno] = str(error).partition("\n")[0]
            return usual
        site, answer = self.sites.add(owner, is_promising=True), self.hoister.temporary()
        clear = delete(loop, [answer])

        def if_given(key: str | bool | None, body: list[ast.stmt], *orelse: ast.stmt) -> ast.stmt:
            test = ast.Compare(at(loop, ast.Constant(key)), [ast.In()], [load(loop, answer)])
            return at(loop, ast.If(at(loop, test), body, list(orelse)))

        def given(key: str | bool | None) -> ast.expr:
            return at(loop, ast.Subscript(load(loop, answer), at(loop, ast.Constant(key)), LOAD))

        names = sorted(speller.assigned)
        after = [if_given(name, [assign(loop, [name], given(name))]) for name in names]
        after.append(if_given(False, [at(loop, ast.Raise(given(False)))]))
        resumer = Resumer(self.hoister, self.sites, speller.spans, answer)
        ended = [at(loop, ast.If(given(speller.flag), [at(loop, ast.Pass())], loop.orelse))]
        after.append(if_given(None, resumer.resume(loop, given(None)), *ended[: len(loop.orelse)]))
        declined = ast.Compare(load(loop, answer), [ast.Is()], [at(loop, ast.Constant(None))])
        return [
            assign(loop, [answer], self.sites.call(loop, site, "nest", [])),
            at(loop, ast.If(at(loop, declined), clear + usual, after + clear)),
        ]
