#include "jit/schedule.h"

#include "base/numbers.h"

#include <string.h>

typedef struct {
    Value last_user; /* 0 for a value that nothing reads */
    int16_t depth;
    int8_t accumulator; /* one more than the number of the accumulator that it sets */
    bool wanted, shared, folded;
} Usage;

static void find_users(const Flow *flow, Usage *usages, bool invariant) {
    for (int value = flow->length - 1; value > 0; value--) {
        // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): it lets a negative length wrap
        const Node *node = &flow->nodes[value];
        if (!usages[value].wanted || node->invariant != invariant) {
            continue;
        }
        for (int index = 0; index < node->count; index++) {
            Usage *usage = &usages[node->arguments[index]];
            usage->shared = usage->last_user != 0;
            usage->last_user = usage->shared ? usage->last_user : value;
            usage->wanted = true;
        }
    }
}

static int argument_to_fold(const Flow *flow, const Usage *usages, const Node *node) {
    int choices = node->flags & SWAPS_LAST ? 2 : 1;
    for (int index = node->count - 1; node->reach && index >= node->count - choices; index--) {
        const Node *load = &flow->nodes[node->arguments[index]];
        if (load->role == ROLE_LOAD && !usages[node->arguments[index]].shared &&
            load->width * flow->lanes == node->reach) {
            return index;
        }
    }
    return NOT_FOLDED;
}

/* A load may move down to its one user, but not past a store. */
static void fold_loads(const Flow *flow, Usage *usages) {
    for (int value = 1; value < flow->length && flow->nodes[value].role != ROLE_STORE; value++) {
        const Node *node = &flow->nodes[value];
        int index = usages[value].wanted ? argument_to_fold(flow, usages, node) : NOT_FOLDED;
        if (index != NOT_FOLDED) {
            usages[node->arguments[index]].folded = true;
        }
    }
}

/* A next state may overwrite the present one once nothing else reads that. */
static void aim_at_accumulators(const Flow *flow, Usage *usages) {
    Value states[MAX_ACCUMULATORS] = {0};
    for (int value = 1; value < flow->length; value++) {
        const Node *node = &flow->nodes[value];
        if (node->role == ROLE_STATE) {
            states[node->immediate] = value;
        }
        if (!usages[value].wanted || (node->role != ROLE_SEED && node->role != ROLE_UPDATE)) {
            continue;
        }
        Value state = states[node->immediate];
        Value next = node->arguments[0];
        const Node *maker = &flow->nodes[next];
        bool clobbers = maker->flags & OVERWRITES_FIRST &&
                        (maker->arguments[1] == state || maker->arguments[2] == state);
        if (usages[state].last_user <= next && !clobbers && maker->role != ROLE_COLUMN) {
            usages[next].accumulator = (int8_t)(node->immediate + 1);
        }
    }
}

static bool takes_register(const Node *node, const Usage *usage) {
    return !node->invariant && node->role != ROLE_STATE && usage->last_user && !usage->folded &&
           !usage->accumulator;
}

static void add_task(Schedule *schedule, const Flow *flow, Usage *usages, Value value, int *alive) {
    const Node *node = &flow->nodes[value];
    Task task = {value, NOT_FOLDED, (int8_t)(usages[value].accumulator - 1), 0};
    for (int index = 0; index < node->count; index++) {
        const Node *argument = &flow->nodes[node->arguments[index]];
        Usage *usage = &usages[node->arguments[index]];
        usages[value].depth = (int16_t)greater(usages[value].depth, usage->depth + 1);
        task.folded = (int16_t)(usage->folded ? index : task.folded);
        if (usage->last_user == value) {
            task.dying |= 1U << index;
            alive[argument->bank] -= takes_register(argument, usage);
            usage->last_user = 0;
        }
    }
    alive[node->bank] += takes_register(node, &usages[value]);
    schedule->pressure[node->bank] =
        (int)greater(schedule->pressure[node->bank], alive[node->bank]);
    schedule->depth = (int)greater(schedule->depth, usages[value].depth);
    schedule->tasks[schedule->length++] = task;
}

static void list_tasks(Schedule *schedule, const Flow *flow, Usage *usages, bool invariant) {
    int alive[BANK_COUNT] = {0};
    memset(schedule, 0, offsetof(Schedule, tasks));
    for (int value = 1; value < flow->length; value++) {
        const Node *node = &flow->nodes[value];
        if (usages[value].wanted && !usages[value].folded && node->invariant == invariant &&
            node->role != ROLE_STATE) {
            add_task(schedule, flow, usages, value, alive);
        }
    }
}

void schedule_varying(Schedule *schedule, const Flow *flow, Role role, int weight,
                      int32_t *demand) {
    Usage usages[MAX_NODES];
    for (int value = 0; value < flow->length; value++) {
        usages[value] = (Usage){.wanted = flow->nodes[value].role == role};
    }
    find_users(flow, usages, false);
    fold_loads(flow, usages);
    aim_at_accumulators(flow, usages);
    list_tasks(schedule, flow, usages, false);
    for (int at = 0; at < schedule->length; at++) {
        const Node *node = &flow->nodes[schedule->tasks[at].value];
        for (int index = 0; index < node->count; index++) {
            Value argument = node->arguments[index];
            demand[argument] += flow->nodes[argument].invariant ? weight : 0;
        }
    }
}

void schedule_invariants(Schedule *schedule, const Flow *flow, const int32_t *demand) {
    Usage usages[MAX_NODES];
    for (int value = 0; value < flow->length; value++) {
        usages[value] = (Usage){.wanted = demand[value] > 0};
    }
    find_users(flow, usages, true);
    list_tasks(schedule, flow, usages, true);
}
