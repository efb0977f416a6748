/* Values as words: their arithmetic, and the bounds of those that are not known yet. */
#include "procedure/procedure.h"

#include "kernels/plain/plain.h"

enum { LONGEST_STEP = 16 }; /* of a count */

int64_t word_from(Kind kind, const void *element) {
    int size = size_of(kind), spare = 64 - 8 * size;
    uint64_t bits = 0;
    memcpy(&bits, element, (size_t)size);
    return kind == KIND_BOOL               ? bits != 0
           : type_is_signed(type_of(kind)) ? (int64_t)(bits << spare) >> spare
                                           : (int64_t)bits;
}

int64_t word_of_real(Kind kind, double number) {
    float narrow = (float)number;
    return word_from(kind, kind == KIND_FLOAT32 ? (const void *)&narrow : (const void *)&number);
}

double real_of_word(Kind kind, int64_t word) {
    float narrow = 0;
    double wide = 0;
    memcpy(&narrow, &word, sizeof narrow);
    memcpy(&wide, &word, sizeof wide);
    return kind == KIND_FLOAT32 ? narrow : wide;
}

int64_t word_compute(Opcode opcode, Kind kind, Kind from, const int64_t *arguments) {
    union {
        int64_t word;
        float narrow;
        double wide;
    } cells[4] = {{0}};
    memcpy(cells + 1, arguments, operations[opcode].arity * sizeof *cells);
    char *slots[] = {(char *)cells, (char *)(cells + 1), (char *)(cells + 2), (char *)(cells + 3)};
    Step step = {.size = size_of(kind), .arguments = {1, 2, 3}};
    plain_step(opcode, type_of(kind), type_of(from))(slots, 1, &step);
    return word_from(kind, cells);
}

/* A uint64 of 2^63 or more is a negative word, so any negative bound means that nothing is known.
 */
Bounds bounds_of_kind(Kind kind) {
    int bits = 8 * size_of(kind);
    if (kind == KIND_BOOL) {
        return (Bounds){0, 1, false};
    }
    if (bits == 64 || is_real_kind(kind)) {
        return (Bounds){INT64_MIN, INT64_MAX, false};
    }
    return type_is_signed(type_of(kind))
               ? (Bounds){-(1LL << (bits - 1)), (1LL << (bits - 1)) - 1, false}
               : (Bounds){0, (1LL << bits) - 1, false};
}

typedef struct {
    __int128_t least, most;
} WideBounds;

static const WideBounds UNKNOWN = {(__int128_t)INT64_MIN - 1, INT64_MAX};

static WideBounds of_product(Bounds a, Bounds b) {
    const __int128_t corners[] = {(__int128_t)a.least * b.least, (__int128_t)a.least * b.most,
                                  (__int128_t)a.most * b.least, (__int128_t)a.most * b.most};
    WideBounds found = {corners[0], corners[0]};
    for (int at = 1; at < COUNT_OF(corners); at++) {
        found.least = corners[at] < found.least ? corners[at] : found.least;
        found.most = corners[at] > found.most ? corners[at] : found.most;
    }
    return found;
}

static WideBounds of_bits(Opcode opcode, Bounds a, Bounds b) {
    if (opcode == OP_AND && (a.least >= 0 || b.least >= 0)) {
        return (WideBounds){
            0, lesser(a.least >= 0 ? a.most : INT64_MAX, b.least >= 0 ? b.most : INT64_MAX)};
    }
    if (a.least < 0 || b.least < 0) {
        return UNKNOWN;
    }
    return (WideBounds){0, UINT64_MAX >> __builtin_clzll((uint64_t)(a.most | b.most | 1))};
}

static WideBounds of_operation(Opcode opcode, Bounds a, Bounds b) {
    bool is_plain_shift = b.least >= 0 && b.most < 63;
    switch (opcode) {
    case OP_CAST:
        return (WideBounds){a.least, a.most};
    case OP_ADD:
        return (WideBounds){(__int128_t)a.least + b.least, (__int128_t)a.most + b.most};
    case OP_SUBTRACT:
        return (WideBounds){(__int128_t)a.least - b.most, (__int128_t)a.most - b.least};
    case OP_NEGATE:
        return (WideBounds){-(__int128_t)a.most, -(__int128_t)a.least};
    case OP_ABSOLUTE:
        return a.least == INT64_MIN ? UNKNOWN : (WideBounds){0, greater(-a.least, a.most)};
    case OP_MULTIPLY:
        return of_product(a, b);
    case OP_MINIMUM:
        return (WideBounds){lesser(a.least, b.least), lesser(a.most, b.most)};
    case OP_MAXIMUM:
        return (WideBounds){greater(a.least, b.least), greater(a.most, b.most)};
    case OP_SELECT:
        return (WideBounds){lesser(a.least, b.least), greater(a.most, b.most)};
    case OP_AND:
    case OP_OR:
    case OP_XOR:
        return of_bits(opcode, a, b);
    case OP_SHIFT_LEFT:
        return is_plain_shift ? of_product(a, (Bounds){1LL << b.least, 1LL << b.most, false})
                              : UNKNOWN;
    case OP_SHIFT_RIGHT: {
        int shift = is_plain_shift ? (int)b.least : 0;
        return (WideBounds){lesser(a.least >> shift, 0), greater(a.most >> shift, 0)};
    }
    case OP_FLOOR_DIVIDE:
        return b.least >= 0 ? (WideBounds){lesser(a.least, 0), greater(a.most, 0)} : UNKNOWN;
    case OP_REMAINDER:
        return b.least >= 0 ? (WideBounds){0, greater(b.most - 1, 0)} : UNKNOWN;
    default:
        return UNKNOWN;
    }
}

static bool is_still_count(Opcode opcode, Bounds a, Bounds b) {
    bool takes_step = (opcode == OP_ADD || opcode == OP_SUBTRACT) && b.least >= -LONGEST_STEP &&
                      b.most <= LONGEST_STEP;
    bool picks = opcode == OP_SELECT || opcode == OP_MINIMUM || opcode == OP_MAXIMUM;
    return takes_step ? a.is_count
                      : picks && (a.is_count || b.is_count) && may_count(a) && may_count(b);
}

void find_bounds(Command *command) {
    Bounds *own = &command->bounds;
    *own = bounds_of_kind(command->kind);
    if (command->verb != VERB_COMPUTE || !type_is_integer(type_of(command->kind))) {
        return;
    }
    Command *const *arguments = command->arguments + (command->opcode == OP_SELECT);
    const Command *a = arguments[0], *b = arguments[command->count > 1];
    if (is_real_kind(a->kind) ||
        (a->kind == KIND_UINT64 && (a->bounds.least < 0 || b->bounds.least < 0))) {
        return;
    }
    WideBounds found = of_operation(command->opcode, a->bounds, b->bounds);
    if (command->kind == KIND_INT64 && command->count > 1 &&
        is_still_count(command->opcode, a->bounds, b->bounds)) {
        *own = (Bounds){greater((int64_t)found.least, -LARGEST_COUNT),
                        lesser((int64_t)found.most, LARGEST_COUNT), true};
        command->is_exact = true;
    } else if (found.least >= (command->kind == KIND_UINT64 ? 0 : own->least) &&
               found.most <= own->most) {
        *own = (Bounds){(int64_t)found.least, (int64_t)found.most, false};
        command->is_exact = true;
    }
}
