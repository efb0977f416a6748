/* Chooses the instructions for loads, stores and calls. An address is summed from the outermost
 * loop inwards, so that the innermost has only an index to add. */
#include "jit/procedure/instructions.h"

enum { MOST_SUMMANDS = (MOST_AXES + 1) * (MOST_TERMS + 1) + 1, LARGEST_OFFSET = 1 << 20 };

typedef struct {
    Command *base, *index;
    int shift;
    int64_t offset;
    Command *stride; /* from lane to lane */
} Location;

static Location locate(Selector *selector, const Command *access) {
    Command *zero = whole_constant(selector, 0), *summands[MOST_SUMMANDS];
    Location location = {single_of(selector, access->arguments[0]), zero, .stride = zero};
    int count = 0;
    for (int axis = 0; axis < access_rank(access); axis++) {
        Affine index = affine_of(access_index(access, axis));
        Command *stride = single_of(selector, access_stride(access, axis));
        summands[count++] = whole_operation(selector, WHOLE_MULTIPLY, stride,
                                            whole_constant(selector, index.constant));
        for (int at = 0; at < index.count; at++) {
            const Command *atom = index.terms[at].atom;
            Command *step = whole_operation(selector, WHOLE_MULTIPLY, stride,
                                            whole_constant(selector, index.terms[at].factor));
            location.stride = atom->verb == VERB_LANE
                                  ? whole_operation(selector, WHOLE_ADD, location.stride, step)
                                  : location.stride;
            summands[count++] = whole_operation(
                selector, WHOLE_MULTIPLY,
                single_of(selector, atom->verb == VERB_LANE ? atom->arguments[0] : atom), step);
        }
    }
    for (int depth = 0, left = count; left; depth++) {
        for (int at = 0; at < count; at++) {
            Command *summand = summands[at];
            if (depth_of(summand) != depth) {
                continue;
            }
            left--;
            if (is_constant_command(summand) && summand->number > -LARGEST_OFFSET &&
                summand->number < LARGEST_OFFSET && magnitude(location.offset) < LARGEST_OFFSET) {
                location.offset += summand->number;
            } else {
                location.base = whole_operation(selector, WHOLE_ADD, location.base, location.index);
                location.index = summand;
            }
        }
    }
    const Command *index = location.index;
    if (depth_of(index) < selector->builder->body->loops &&
        depth_of(location.base) < selector->builder->body->loops) {
        location.base = whole_operation(selector, WHOLE_ADD, location.base, location.index);
        location.index = zero;
    } else if (index->verb == VERB_MAKE && index->opcode == WHOLE_SHIFT_UP &&
               is_constant_command(index->arguments[1]) &&
               (uint64_t)index->arguments[1]->number <= 3) {
        location.index = index->arguments[0];
        location.shift = (int)index->arguments[1]->number;
    }
    return location;
}

static Location in_activation(Selector *selector, int64_t offset) {
    return (Location){instruct(selector, VERB_MAKE, DEED_ACTIVATION, AS_WHOLE, 0, 0, NULL),
                      whole_constant(selector, 0), .offset = offset};
}

static Location in_stage(Selector *selector, int stage, int offset) {
    return in_activation(selector,
                         (int64_t)offsetof(Activation, stages) + stage * STAGE_BYTES_EACH + offset);
}

static Command *as_address(Selector *selector, Location location) {
    Command *index = whole_operation(selector, WHOLE_SHIFT_UP, location.index,
                                     whole_constant(selector, location.shift));
    return whole_operation(selector, WHOLE_ADD,
                           whole_operation(selector, WHOLE_ADD, location.base, index),
                           whole_constant(selector, location.offset));
}

static int64_t form_at(Location location, int width, int bytes, bool extends) {
    return FORM_NUMBER(AccessForm, (AccessForm){(int32_t)location.offset, (uint8_t)location.shift,
                                                (uint8_t)width, (uint8_t)bytes, extends});
}

static Command *load_single(Selector *selector, Verb verb, Kind kind, Location location) {
    bool is_real = is_real_kind(kind);
    Command *value = instruct(selector, verb, DEED_LOAD, single_kind(kind),
                              form_at(location, size_of(kind), is_real ? SINGLE_BYTES : 0,
                                      is_real || kind_is_signed(kind)),
                              2, (Command *[]){location.base, location.index});
    return kind == KIND_BOOL ? instruct(selector, VERB_MAKE, WHOLE_SET_IF, AS_WHOLE, IF_NOT_ZERO, 2,
                                        (Command *[]){value, whole_constant(selector, 0)})
                             : value;
}

static Command *load_vector(Selector *selector, int width, Location location) {
    return instruct(selector, VERB_READ, DEED_LOAD, AS_VECTOR,
                    form_at(location, width, width * selector->lanes, false), 2,
                    (Command *[]){location.base, location.index});
}

static void store(Selector *selector, Command *value, int bytes, Location location) {
    instruct(selector, VERB_DO, DEED_STORE, AS_WHOLE,
             form_at(location, bytes, value->kind == AS_WHOLE ? 0 : bytes, false), 3,
             (Command *[]){location.base, location.index, value});
}

Command *read_cell(Selector *selector, Verb verb, Kind kind, int32_t offset) {
    return load_single(selector, verb, is_real_kind(kind) ? kind : KIND_INT64,
                       in_activation(selector, offset));
}

void write_cell(Selector *selector, Command *value, int32_t offset) {
    store(selector, value, sizeof(int64_t), in_activation(selector, offset));
}

/* Lanes that lie apart are stored one by one, by way of a stage. */
static void scatter(Selector *selector, Command *vector, int width, Command *address,
                    Command *stride) {
    store(selector, vector, width * selector->lanes, in_stage(selector, 0, 0));
    for (int lane = 0; lane < selector->lanes; lane++) {
        Command *element = load_single(selector, VERB_READ, unsigned_kind(width),
                                       in_stage(selector, 0, lane * width));
        store(selector, element, width, (Location){address, .index = whole_constant(selector, 0)});
        address = whole_operation(selector, WHOLE_ADD, address, stride);
    }
}

static void access_lanes(Selector *selector, const Command *access, Location location, int copy) {
    int width = size_of(access->kind);
    Command *value =
        access->verb == VERB_STORE
            ? vector_to_keep(selector, access->arguments[access->count - 1], copy, true)
            : NULL;
    bool adjoins = is_number(location.stride, width);
    location.offset += adjoins ? copy * selector->lanes * width : 0;
    Command *ahead = whole_operation(selector, WHOLE_MULTIPLY, location.stride,
                                     whole_constant(selector, copy * selector->lanes));
    Command *address =
        adjoins ? NULL
                : whole_operation(selector, WHOLE_ADD, as_address(selector, location), ahead);
    if (!value) {
        select_from_memory(
            selector, access, copy,
            adjoins ? load_vector(selector, width, location)
                    : instruct(selector, VERB_READ, DEED_LOAD_STRIDED, AS_VECTOR,
                               form_at((Location){0}, width, width * selector->lanes, false), 2,
                               (Command *[]){address, location.stride}));
    } else if (adjoins) {
        store(selector, value, width * selector->lanes, location);
    } else {
        scatter(selector, value, width, address, location.stride);
    }
}

void select_access(Selector *selector, const Command *access) {
    Location location = locate(selector, access);
    if (access->is_varying) {
        for (int copy = 0; copy < selector->copies; copy++) {
            access_lanes(selector, access, location, copy);
        }
    } else if (access->verb == VERB_STORE) {
        store(selector, single_of(selector, access->arguments[access->count - 1]),
              size_of(access->kind), location);
    } else {
        selector->selected[access->id].value =
            access->verb == VERB_LOAD ? load_single(selector, VERB_READ, access->kind, location)
                                      : as_address(selector, location);
    }
}

void select_perform(Selector *selector, const Command *command, int lanes) {
    build(selector->builder,
          (Command){VERB_DO, AS_WHOLE, DEED_PERFORM, .number = lanes, .object = command});
}

void select_call(Selector *selector, const Command *call) {
    int copies = call->is_varying ? selector->copies : 0;
    for (int at = 0; at < call->count; at++) {
        int bytes = size_of(call->arguments[at]->kind) * selector->lanes;
        for (int copy = 0; copy < copies; copy++) {
            store(selector, vector_to_keep(selector, call->arguments[at], copy, true), bytes,
                  in_stage(selector, at, copy * bytes));
        }
        if (!copies) {
            store(selector, single_of(selector, call->arguments[at]), sizeof(int64_t),
                  in_stage(selector, at, 0));
        }
    }
    select_perform(selector, call, copies ? copies * selector->lanes : 1);
    int width = size_of(call->kind);
    for (int copy = 0; copy < copies; copy++) {
        select_from_memory(
            selector, call, copy,
            load_vector(selector, width,
                        in_stage(selector, STAGE_RESULT, copy * width * selector->lanes)));
    }
    selector->selected[call->id].value =
        copies ? NULL
               : load_single(selector, VERB_READ, call->kind, in_stage(selector, STAGE_RESULT, 0));
}
