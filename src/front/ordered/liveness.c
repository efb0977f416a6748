/* Which names each statement reads and assigns, and which may be read after it. */
#include "front/ordered/parts.h"

// NOLINTBEGIN(misc-no-recursion): the parser limits how deep blocks nest

typedef struct {
    NameSet next, broken, continued;
} Futures;

static NameSet joined(NameSet a, NameSet b) {
    for (int at = 0; at < NAME_WORDS; at++) {
        a.words[at] |= b.words[at];
    }
    return a;
}

static NameSet without(NameSet a, NameSet b) {
    for (int at = 0; at < NAME_WORDS; at++) {
        a.words[at] &= ~b.words[at];
    }
    return a;
}

/* A called name is left out, since it is no variable. */
static void add_reads(Ordered *ordered, NameSet *reads, const Node *root) {
    LIST(const Node *) waiting = {0};
    BUILDER_PUSH(ordered->builder, waiting, root);
    while (waiting.count) {
        const Node *node = waiting.items[--waiting.count];
        if (node->kind == NODE_NAME) {
            add_name(reads, node->symbol);
        }
        for (int32_t child = node->kind == NODE_CALL; child < node->count; child++) {
            BUILDER_PUSH(ordered->builder, waiting, node->children[child]);
        }
    }
}

static void note_assignment(Ordered *ordered, const Node *statement, StatementFacts *facts) {
    const Node *left = statement->children[0];
    for (int32_t item = 0; item < (left->kind == NODE_TUPLE ? left->count : 1); item++) {
        const Node *target = left->kind == NODE_TUPLE ? left->children[item] : left;
        if (target->kind == NODE_NAME) {
            add_name(&facts->assigned, target->symbol);
        }
        if (target->kind != NODE_NAME || statement->operator) {
            add_reads(ordered, &facts->reads, target);
        }
    }
    add_reads(ordered, &facts->reads, statement->children[1]);
}

StatementFacts *facts_of(Ordered *ordered, const Node *statement) {
    Builder *builder = ordered->builder;
    int32_t number =
        dictionary_intern(&ordered->fact_numbers, builder->arena, (const void *)&statement,
                          sizeof(Node *), ordered->facts.count);
    if (number == ABSENT) {
        builder_abandon(builder);
    }
    if (number < ordered->facts.count) {
        return ordered->facts.items[number];
    }
    StatementFacts *facts = BUILDER_NEW(builder, StatementFacts, 1);
    BUILDER_PUSH(builder, ordered->facts, facts);
    if (statement->kind == NODE_ASSIGN) {
        note_assignment(ordered, statement, facts);
        return facts;
    }
    for (int32_t number = 0; number < statement->count; number++) {
        const Node *child = statement->children[number];
        if (child->kind == NODE_BLOCK || statement->kind == NODE_BLOCK) {
            facts->assigned = joined(facts->assigned, facts_of(ordered, child)->assigned);
        } else if (statement->kind == NODE_FOR && number == 0) {
            add_name(&facts->assigned, child->symbol);
        } else {
            add_reads(ordered, &facts->reads, child);
        }
    }
    return facts;
}

static NameSet live_before(Ordered *ordered, const Node *statement, Futures futures, bool is_final);

static NameSet live_before_loop(Ordered *ordered, const Node *loop, NameSet next, bool is_final) {
    StatementFacts *facts = facts_of(ordered, loop);
    const Node *body = loop->children[loop->count - 1];
    if (!facts->has_exposed) {
        NameSet counter = {0};
        if (loop->kind == NODE_FOR) {
            add_name(&counter, loop->children[0]->symbol);
        }
        facts->exposed = without(live_before(ordered, body, (Futures){0}, false), counter);
        facts->exposed =
            loop->kind == NODE_FOR ? facts->exposed : joined(facts->exposed, facts->reads);
        facts->has_exposed = true;
    }
    facts->joined = joined(next, facts->exposed);
    if (is_final) {
        live_before(ordered, body, (Futures){facts->joined, facts->joined, facts->joined}, true);
    }
    return facts->joined;
}

static NameSet live_before(Ordered *ordered, const Node *statement, Futures futures,
                           bool is_final) {
    StatementFacts *facts = facts_of(ordered, statement);
    NameSet live = facts->joined = facts->after = futures.next;
    switch (statement->kind) {
    case NODE_BLOCK:
        for (int32_t child = statement->count - 1; child >= 0; child--) {
            live = futures.next =
                live_before(ordered, statement->children[child], futures, is_final);
        }
        break;
    case NODE_IF:
        live = statement->count > 2
                   ? live_before(ordered, statement->children[2], futures, is_final)
                   : live;
        live = joined(live, live_before(ordered, statement->children[1], futures, is_final));
        break;
    case NODE_FOR:
    case NODE_WHILE:
        live = live_before_loop(ordered, statement, live, is_final);
        break;
    case NODE_ASSIGN:
        live = without(live, facts->assigned);
        break;
    default:
        live = statement->kind == NODE_BREAK      ? futures.broken
               : statement->kind == NODE_CONTINUE ? futures.continued
                                                  : (NameSet){0};
    }
    facts->before = joined(joined(live, facts->reads), ordered->watched);
    return facts->before;
}

// NOLINTEND(misc-no-recursion)

void find_facts(Ordered *ordered, NameSet wanted) {
    const Node *root = ordered->text->syntax->root;
    ordered->assigned = facts_of(ordered, root)->assigned;
    live_before(ordered, root, (Futures){.next = joined(wanted, ordered->watched)}, true);
}
