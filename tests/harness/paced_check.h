/* Runs steps that take one element after another, and compares them with the plain kernels called
 * for each element in turn. The memory here is static. */
#pragma once

#include "emitter_check.h"

enum { PACED_COUNT = 70, PACED_BINS = 9, MOST_PACED_STATES = 2 };

typedef struct {
    Opcode opcode;
    Type type;
    int32_t terms, seed, states; /* slots */
} PacedState;

static inline void add_paced_state(Sample *sample, PacedState *state, Pace pace) {
    Type type = state->type, part = type_part(type);
    bool is_pair = type_is_complex(type);
    int32_t term = is_pair ? add_halves(sample, OP_LOAD, part) : add_source(sample, OP_LOAD, type);
    state->terms = sample->slot_count - 1;
    int32_t old = is_pair ? add_halves(sample, OP_LOAD, part) : add_source(sample, OP_LOAD, type);
    state->seed = state->states = sample->slot_count - 1;
    if (pace == PACE_CHAIN) {
        state->states = add_slot(sample, OP_ACCUMULATOR, type, type);
        old = add_instruction(sample, OP_ACCUMULATOR, type, state->states, (int32_t[3]){old});
    }
    int32_t next = apply(sample, state->opcode, part, old, term, 0);
    if (is_pair) {
        int32_t second = apply(sample, state->opcode, part, old + 1, term + 1, 0);
        next = apply(sample, OP_PAIR, type, next, second, 0);
    }
    add_instruction(sample, OP_STORE, type, state->states, (int32_t[3]){next});
}

/* Leaves the right states in `contents`. */
static inline void fold_plainly(const PacedState *state, Pace pace, const int64_t *indices) {
    Type part = type_part(state->type);
    size_t size = (size_t)state->type.size;
    char *states = contents[state->states];
    for (ptrdiff_t at = 0; at < PACED_COUNT; at++) {
        char *target = states + (pace == PACE_CHAIN ? at : indices[at]) * size;
        memcpy(values[0],
               pace != PACE_CHAIN ? target
               : at               ? target - size
                                  : contents[state->seed],
               size);
        memcpy(values[1], contents[state->terms] + at * size, size);
        run_plain(plain_step(state->opcode, part, part), part, 0, values[2],
                  (char *[3]){values[0], values[1]});
        memcpy(target, values[2], size);
    }
}

static inline char *place_at_end(int32_t slot, const void *bytes, size_t size) {
    return memcpy(guarded_region(slot) + REGION - size, bytes, size);
}

static inline bool paced_step_agrees(const Sample *sample, StepFunction *step, Pace pace,
                                     const PacedState *states, int count) {
    char *slots[MAX_SLOTS] = {0};
    int64_t indices[PACED_COUNT], given[PACED_COUNT];
    for (int at = 0; at < PACED_COUNT; at++) {
        indices[at] = choose(sample->chooser, PACED_BINS);
        given[at] = indices[at] * (pace == PACE_OFFSETS ? states->type.size : 1);
    }
    int32_t last = sample->slot_count - 1;
    slots[last] = place_at_end(last, given, sizeof given);
    slots[last - 1] = address_plus(NULL, PACED_BINS);
    size_t written = pace == PACE_CHAIN ? PACED_COUNT : PACED_BINS;
    for (const PacedState *state = states; state < states + count; state++) {
        size_t size = (size_t)state->type.size;
        slots[state->terms] =
            place_at_end(state->terms, contents[state->terms], PACED_COUNT * size);
        slots[state->seed] = place_at_end(state->seed, contents[state->seed], size);
        slots[state->states] = place_at_end(state->states, contents[state->states], written * size);
        fold_plainly(state, pace, indices);
    }
    bool agrees = step(slots, 0, NULL) && step(slots, PACED_COUNT, NULL);
    for (int bad = 0; pace == PACE_INDICES && bad < 2; bad++) {
        *(int64_t *)slots[last] = bad ? -1 : PACED_BINS;
        agrees = agrees && !step(slots, PACED_COUNT, NULL);
    }
    for (const PacedState *state = states; agrees && state < states + count; state++) {
        agrees = output_agrees(type_part(state->type), slots[state->states],
                               contents[state->states], written * state->type.size);
    }
    return agrees;
}

static inline Verdict check_paced(Sample *sample, Isa isa, Pace pace, PacedState *states,
                                  int count) {
    for (int at = 0; at < count; at++) {
        add_paced_state(sample, &states[at], pace);
    }
    fill_inputs(sample);
    sample->slot_count += 2;
    Assembly assembly = {.isa = isa, .pace = pace};
    Program program = sample_program(sample);
    size_t offset = 0;
    Code code = {0};
    JitStatus status = jit_emit(&assembly, &program, &offset);
    bool agrees = status == JIT_EMITTED && jit_install(&assembly, &code) &&
                  paced_step_agrees(sample, jit_step(&code, offset), pace, states, count);
    jit_release(&code);
    jit_discard(&assembly);
    if (!agrees && status != JIT_TOO_LARGE) {
        print_sample(sample);
    }
    return agrees ? VERDICT_AGREES : status == JIT_TOO_LARGE ? VERDICT_TOO_LARGE : VERDICT_WRONG;
}
