"""Rewrites a function's tree. A run of statements that may fuse becomes:

    try: .region = site.run(a, b)
    except NameError: .region = None
    if .region: x, y = .region
    else: the statements

`callees`, `loops` and `nests` rewrite the rest.
"""

import ast
from types import CodeType, FunctionType
from typing import Any

from arrexpr._fuse.callees import Callees
from arrexpr._fuse.hoisting import Hoister
from arrexpr._fuse.listing import Listing, ListingBuilder, helper_flags
from arrexpr._fuse.liveness import LOOPS, NONE, TRIES, WITHS, Future, Liveness
from arrexpr._fuse.loops import Loops
from arrexpr._fuse.nests import Nests
from arrexpr._fuse.planner import Part, Region
from arrexpr._fuse.sites import Sites
from arrexpr._fuse.source import Source
from arrexpr._fuse.survey import CALL, WORK, Level, Survey
from arrexpr._fuse.trees import (
    BLOCKS,
    SCOPES,
    STORE,
    assign,
    at,
    delete,
    function,
    is_temporary,
    load,
    replaced,
)

_ANSWER = ".region"


class _NotStored:
    """Replaces the old value of a variable that no later statement reads, and lets `del` work."""

    def __repr__(self) -> str:
        return "<not stored by arrexpr.fuse>"


class Rewriter:
    def __init__(self, original: FunctionType, source: Source) -> None:
        self.source = source
        self.survey = Survey(original, source.definition, helper_flags)
        self.hoister = Hoister(self.survey)
        self.liveness = Liveness()
        self.sites = Sites()
        self.callees = Callees(self.survey, self.sites)
        self.loops = Loops(self.hoister, self.sites)
        self.nests = Nests(self.hoister, self.liveness, self.sites)
        self.may_catch = False  # whether a handler or a context manager is around

    def run(self) -> CodeType | None:
        """None if there is nothing to fuse."""
        definition: Any = self.source.definition
        if type(definition) is ast.Lambda:
            result = at(definition.body, ast.Return(definition.body))
            made = function("<lambda>", definition.lineno, [result])
            definition = replaced(made, args=definition.args)
        always = frozenset(self.survey.visible_variables())
        body = self._block(definition.body, Future(NONE, NONE, always))
        if not self.sites.tried:
            return None
        code, original = self.source.compile(replaced(definition, body=body)), self.source.code
        if code.co_freevars != original.co_freevars:  # it is given the original's closure
            raise SyntaxError("the rewritten function has other free variables")
        return self.sites.fill(code).replace(co_qualname=original.co_qualname)

    def _blocks(self, node: Any, future: Future) -> tuple[dict[str, Any], int]:
        """A compound statement's blocks, and how many sites there were at the end of its body."""
        inside, is_loop = self.liveness.inside(node, future), isinstance(node, LOOPS)
        blocks: dict[str, Any] = {}
        if hasattr(node, "body"):
            self.loops.depth += is_loop
            blocks["body"] = self._block(node.body, inside)
            self.loops.depth -= is_loop
        count = len(self.sites.tried)
        for name in BLOCKS[1:]:
            if getattr(node, name, None):
                blocks[name] = self._block(getattr(node, name), future if is_loop else inside)
        for name in ("handlers", "cases"):
            if parts := getattr(node, name, None):
                blocks[name] = [replaced(it, body=self._block(it.body, inside)) for it in parts]
        return blocks, count

    def _statement(self, node: Any, future: Future) -> list[ast.stmt]:
        """One that is in no region."""
        tried = self.sites.tried
        first = len(tried)
        made = self.callees.with_sites(node)
        if type(node) in SCOPES or not (hasattr(node, "body") or type(node) is ast.Match):
            return [made]
        first = len(tried) if type(node) is ast.For else first
        could_catch = self.may_catch
        self.may_catch |= isinstance(node, TRIES + WITHS)
        blocks, last = self._blocks(node, future)
        self.may_catch = could_catch
        made = replaced(made, **blocks)
        if type(node) is ast.If:
            self.loops.note_branch(node, made, tried[first:])
        if type(node) not in (ast.For, ast.While) or not self.loops.may_copy(node):
            return [made]
        usual = self.loops.with_copies(node, made, tried[first:last]) if first < last else [made]
        return self.nests.around(node, future, usual)

    def _attempt(
        self, builder: ListingBuilder, run: list[ast.stmt], kept: list[str], unread: set[str]
    ) -> ast.stmt:
        """The statement that calls the region."""
        place = run[0]
        outputs = [builder.values[name] for name in kept]
        outputs = outputs or [builder.expression(ast.Constant(None))]  # an empty tuple is false
        lines = sorted({each.lineno for each in run if builder.flags_of(each) & WORK})
        region = Region(self.source.code.co_filename, tuple(lines), builder.has_pieces)
        site = self.sites.add(
            Part(
                region,
                Listing(
                    builder.items,
                    tuple(outputs),
                    frozenset(place for place, name in enumerate(kept) if name in unread),
                ),
                True,
            ),
            is_promising=bool(builder.flags & CALL)
            or any(it.kind == "slice" for it in builder.items),
        )
        inputs = [load(use, name) for name, use in builder.inputs.items()]
        call = assign(place, [_ANSWER], self.sites.call(place, site, "run", inputs))
        # A handler of MemoryError may read what the statements before the failing one have set.
        errors = (NameError, MemoryError) if self.may_catch and not builder.writes else NameError
        failure = assign(place, [_ANSWER], at(place, ast.Constant(None)))
        handler = ast.ExceptHandler(self.sites.constant(place, errors), None, [failure])
        return at(place, ast.Try([call], [at(place, handler)], [], []))

    def _results(self, builder: ListingBuilder, place: Any, kept: list[str]) -> list[ast.stmt]:
        """The statements that leave each variable as the user's would have, or unread."""
        targets: list[ast.expr] = [at(place, ast.Name(name, STORE)) for name in kept]
        unpack = ast.Assign([at(place, ast.Tuple(targets, STORE))], load(place, _ANSWER))
        stale, gone = [], []
        for name, is_bound in builder.assigned.items():
            if is_bound and name not in kept and self.survey.bindings[name] != 1:
                stale.append(name)
            elif not is_bound and (name in builder.inputs or not is_temporary(name)):
                gone.append(name)
        made: list[ast.stmt] = [at(place, unpack)] if kept else []
        if stale or gone:
            made.append(assign(place, stale + gone, self.sites.constant(place, _NotStored())))
        return made + delete(place, [_ANSWER, *gone])

    def _region(
        self, builder: ListingBuilder, run: list[ast.stmt], future: Future
    ) -> list[ast.stmt]:
        place, live = run[0], future.next | future.always
        bound = [name for name, is_bound in builder.assigned.items() if is_bound]
        unread = {name for name in bound if name not in live and builder.is_private(name)}
        dropped = unread - builder.holders()
        kept = [name for name in bound if name not in dropped]
        attempt = self._attempt(builder, run, kept, unread)
        answer, clear = load(place, _ANSWER), delete(place, [_ANSWER])
        unfused = clear + run
        level = self.survey.level
        if builder.has_pieces:
            # If one statement is refused after all, the work around it may still fuse.
            count = len(self.sites.tried)
            self.survey.level = Level.ONE_WRITE if builder.goes_past_write else Level.CAUTIOUS
            pieces = self._block(run, future)
            self.survey.level = level
            del self.sites.tried[count:]  # a loop does not wait for these to be reached
            is_plain = ast.Compare(answer, [ast.Is()], [at(place, ast.Constant(None))])
            unfused = [at(place, ast.If(at(place, is_plain), unfused, clear + pieces))]
        return [attempt, at(place, ast.If(answer, self._results(builder, place, kept), unfused))]

    def _next_useful(self, builder: ListingBuilder, statements: list[ast.stmt], start: int) -> int:
        """The next statement with work or an assignment to a subscript, or -1 if the run ends
        first. After a write, only those are worth the risk of a refusal."""
        for place in range(start, len(statements)):
            statement = statements[place]
            if not builder.accepts(statement):
                break
            if builder.flags_of(statement) & WORK or self.survey.is_store(statement):
                return place
        return -1

    def _gather(self, builder: ListingBuilder, statements: list[ast.stmt], start: int) -> int:
        """Adds a run of statements, and gives its end."""
        useful = -1
        for end in range(start, len(statements)):
            statement: Any = statements[end]
            if builder.writes and useful < end:
                useful = self._next_useful(builder, statements, end)
            if not builder.accepts(statement) or (builder.writes and useful < end):
                return end
            targets: Any = statement.targets if type(statement) is ast.Delete else []
            reads = self.liveness.effect(statement).reads.union(it.id for it in targets)
            if builder.reads_deleted(reads):
                return end
            if not builder.add(statement):
                return end + 1
        return len(statements)

    def _block(self, statements: list[ast.stmt], future: Future) -> list[ast.stmt]:
        # An exception leaves temporaries behind, which `locals()` would show once it is caught.
        if not (self.may_catch and self.survey.lists_variables()):
            statements = self.hoister.split(statements)
        futures = self.liveness.futures(statements, future)
        made: list[ast.stmt] = []
        end = 0
        while end < len(statements):
            start, builder = end, ListingBuilder(self.survey)
            starts = builder.starts(statements[start])
            end = self._gather(builder, statements, start) if starts else end + 1
            if not builder.flags & WORK:
                for place in range(start, end):
                    made += self._statement(statements[place], futures[place])
                continue
            made += self._region(builder, statements[start:end], futures[end - 1])
        return made
