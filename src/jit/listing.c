#include "jit/listing.h"

#include "base/numbers.h"

#include <string.h>

typedef struct {
    FlowValue last_user; /* 0 for a value that nothing reads */
    int16_t depth;
    int8_t accumulator; /* one more than the number of the accumulator that it sets */
    bool wanted, shared, folded;
} Usage;

static void find_users(const Flow *flow, Usage *usages, bool invariant) {
    for (int value = flow->length - 1; value > 0; value--) {
        // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): it lets a negative length wrap
        const FlowNode *node = &flow->nodes[value];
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

static int argument_to_fold(const Flow *flow, const Usage *usages, const FlowNode *node) {
    int choices = node->flags & SWAPS_LAST ? 2 : 1;
    for (int index = node->count - 1; node->reach && index >= node->count - choices; index--) {
        const FlowNode *load = &flow->nodes[node->arguments[index]];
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
        const FlowNode *node = &flow->nodes[value];
        int index = usages[value].wanted ? argument_to_fold(flow, usages, node) : NOT_FOLDED;
        if (index != NOT_FOLDED) {
            usages[node->arguments[index]].folded = true;
        }
    }
}

/* A next state may overwrite the present one once nothing else reads that. */
static void aim_at_accumulators(const Flow *flow, Usage *usages) {
    FlowValue states[MAX_ACCUMULATORS] = {0};
    for (int value = 1; value < flow->length; value++) {
        const FlowNode *node = &flow->nodes[value];
        if (node->role == ROLE_STATE) {
            states[node->immediate] = value;
        }
        if (!usages[value].wanted || (node->role != ROLE_SEED && node->role != ROLE_UPDATE)) {
            continue;
        }
        FlowValue state = states[node->immediate];
        FlowValue next = node->arguments[0];
        const FlowNode *maker = &flow->nodes[next];
        bool clobbers = maker->flags & OVERWRITES_FIRST &&
                        (maker->arguments[1] == state || maker->arguments[2] == state);
        clobbers |= maker->flags & GATHERS && maker->arguments[0] == state;
        if (usages[state].last_user <= next && !clobbers && maker->role != ROLE_COLUMN) {
            usages[next].accumulator = (int8_t)(node->immediate + 1);
        }
    }
}

static bool takes_register(const FlowNode *node, const Usage *usage) {
    return !node->invariant && node->role != ROLE_STATE && usage->last_user && !usage->folded &&
           !usage->accumulator;
}

static void add_task(Listing *listing, const Flow *flow, Usage *usages, FlowValue value,
                     int *alive) {
    const FlowNode *node = &flow->nodes[value];
    ListedValue item = {value, NOT_FOLDED, (int8_t)(usages[value].accumulator - 1), 0,
                        !node->invariant && !usages[value].last_user};
    for (int index = 0; index < node->count; index++) {
        const FlowNode *argument = &flow->nodes[node->arguments[index]];
        Usage *usage = &usages[node->arguments[index]];
        usages[value].depth = (int16_t)greater(usages[value].depth, usage->depth + 1);
        item.folded = (int16_t)(usage->folded ? index : item.folded);
        if (usage->last_user == value) {
            item.dying |= 1U << index;
            alive[argument->bank] -= takes_register(argument, usage);
            usage->last_user = 0;
        }
    }
    alive[node->bank] += takes_register(node, &usages[value]);
    listing->pressure[node->bank] = (int)greater(listing->pressure[node->bank], alive[node->bank]);
    listing->depth = (int)greater(listing->depth, usages[value].depth);
    listing->items[listing->length++] = item;
}

static void list_tasks(Listing *listing, const Flow *flow, Usage *usages, bool invariant) {
    int alive[BANK_COUNT] = {0};
    memset(listing, 0, offsetof(Listing, items));
    for (int value = 1; value < flow->length; value++) {
        const FlowNode *node = &flow->nodes[value];
        if (usages[value].wanted && !usages[value].folded && node->invariant == invariant &&
            node->role != ROLE_STATE) {
            add_task(listing, flow, usages, value, alive);
        }
    }
}

void list_varying(Listing *listing, const Flow *flow, FlowRole role, int weight, int32_t *demand) {
    Usage usages[MAX_NODES];
    bool reads_elements = role != ROLE_STORE || !flow->accumulators;
    for (int value = 0; value < flow->length; value++) {
        FlowRole own = flow->nodes[value].role;
        usages[value] = (Usage){
            .wanted = own == role || ((own == ROLE_FAIL || own == ROLE_LOOKUP) && reads_elements)};
    }
    find_users(flow, usages, false);
    fold_loads(flow, usages);
    aim_at_accumulators(flow, usages);
    list_tasks(listing, flow, usages, false);
    for (int at = 0; at < listing->length; at++) {
        const FlowNode *node = &flow->nodes[listing->items[at].value];
        for (int index = 0; index < node->count; index++) {
            FlowValue argument = node->arguments[index];
            demand[argument] += flow->nodes[argument].invariant ? weight : 0;
        }
    }
}

void list_invariants(Listing *listing, const Flow *flow, const int32_t *demand) {
    Usage usages[MAX_NODES];
    for (int value = 0; value < flow->length; value++) {
        usages[value] = (Usage){.wanted = demand[value] > 0};
    }
    find_users(flow, usages, true);
    list_tasks(listing, flow, usages, true);
}
