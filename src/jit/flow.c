#include "jit/flow.h"

#include "jit/encoder.h"

#include <string.h>

void flow_start(Flow *flow, const Encoder *encoder, int lanes) {
    memset(flow, 0, offsetof(Flow, pool));
    flow->encoder = encoder;
    flow->lanes = lanes;
    flow->first_leaf = NO_VALUE;
    /* Value 0 stands in for whatever could not be made. */
    flow_add(flow, (FlowNode){.role = ROLE_COPY});
}

FlowValue flow_fail(Flow *flow) {
    flow->failed = true;
    return 0;
}

static bool is_invariant(const Flow *flow, const FlowNode *node) {
    bool invariant = node->role == ROLE_OPERATION || node->role == ROLE_BROADCAST ||
                     node->role == ROLE_CONSTANT || node->role == ROLE_TABLE;
    for (int index = 0; index < node->count; index++) {
        invariant &= flow->nodes[node->arguments[index]].invariant;
    }
    return invariant;
}

/* Nodes are chained by their first argument, which makes finding an equal one a short walk. */
FlowValue flow_add(Flow *flow, FlowNode node) {
    for (int index = node.count; index < MAX_OPERANDS; index++) {
        node.arguments[index] = NO_VALUE;
    }
    FlowValue *chain = node.count ? &flow->nodes[node.arguments[0]].first_user : &flow->first_leaf;
    for (FlowValue known = *chain; known != NO_VALUE; known = flow->nodes[known].next_sibling) {
        if (node.role != ROLE_STORE &&
            memcmp(&flow->nodes[known], &node, offsetof(FlowNode, invariant)) == 0) {
            return known;
        }
    }
    if (flow->length == MAX_NODES) {
        return flow_fail(flow);
    }
    node.invariant = is_invariant(flow, &node);
    node.reads_state = node.role == ROLE_STATE;
    for (int index = 0; index < node.count; index++) {
        node.reads_state |= flow->nodes[node.arguments[index]].reads_state;
    }
    node.complement = node.first_user = NO_VALUE;
    node.next_sibling = *chain;
    flow->nodes[flow->length] = node;
    *chain = (FlowValue)flow->length++;
    return *chain;
}

static FlowValue pooled(Flow *flow, FlowRole role, const void *bytes, int size) {
    int at = 0;
    while (at + size <= flow->pool_length && memcmp(flow->pool + at, bytes, size) != 0) {
        at += sizeof(uint64_t);
    }
    if (at + size > flow->pool_length) {
        at = flow->pool_length;
        if (at + size > MAX_POOL) {
            return flow_fail(flow);
        }
        memcpy(flow->pool + at, bytes, size);
        flow->pool_length += size;
    }
    return flow_add(flow, (FlowNode){.role = role, .immediate = at, .width = sizeof(uint64_t)});
}

FlowValue flow_constant(Flow *flow, Kind kind, uint64_t bits) {
    unsigned char bytes[sizeof bits];
    int width = width_of(kind);
    for (int at = 0; at < (int)sizeof bits; at++) {
        bytes[at] = (unsigned char)(bits >> 8 * (at & (width - 1)));
    }
    return pooled(flow, ROLE_CONSTANT, bytes, sizeof bytes);
}

FlowValue flow_real(Flow *flow, Kind kind, double number) {
    union {
        double number;
        uint64_t bits;
    } wide = {number};
    union {
        float number;
        uint32_t bits;
    } narrow = {(float)number};
    return flow_constant(flow, kind, kind == KIND_FLOAT64 ? wide.bits : narrow.bits);
}

FlowValue flow_table(Flow *flow, const unsigned char bytes[WIDEST_VECTOR]) {
    return pooled(flow, ROLE_TABLE, bytes, flow->encoder->vector_bytes);
}
