#include "exec/sweep.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <string.h>

enum { FEWEST_ANCHORED = 9, MOST_ANCHORED = 256, MOST_CHANNELLED = 64 };
enum { PACKING_COST = 8, SHORTEST_PADDED_ROW = 8 * CACHE_LINE };

/* Where one operand's current row is, and how to reach the others. */
struct Track {
    char *row;
    const ptrdiff_t *strides; /* the operand's own, or `dense` */
    ptrdiff_t *dense;
    ptrdiff_t step; /* per element of the run */
    int32_t slot;
    const char *packed_from; /* what scratch holds, so a broadcast operand is packed only once */
    ptrdiff_t packed_size, packed_run;
    bool is_packed;
};

static void classify(const Sweep *sweep, Operand *operand, bool is_output) {
    const Nest *nest = &sweep->work.nest;
    operand->channel_pitch = operand->channels = 0;
    operand->uniform = !is_output && nest_is_uniform(nest, operand, sweep->run_start);
    bool is_index = operand->buffer == INDEX_BUFFER;
    operand->packed =
        operand->swapped || operand->unaligned ||
        (operand->uniform ? is_index : !nest_is_contiguous(nest, operand, sweep->run_start));
}

bool sweep_start(Sweep *sweep, Planner *planner, const Work *work, int run_start,
                 bool has_outputs) {
    const Nest *nest = &work->nest;
    *sweep = (Sweep){*work, run_start, has_outputs ? nest->operand_count : nest->input_count,
                     .packers = pack_table(planner->target.isa)};
    sweep->tile = ARENA_NEW(planner->arena, ptrdiff_t, 3 * nest->rank);
    if (!sweep->tile) {
        return false;
    }
    sweep->slack = sweep->tile + nest->rank;
    sweep->tile_counts = sweep->slack + nest->rank;
    for (int axis = 0; axis < nest->rank; axis++) {
        sweep->tile[axis] = 1;
    }
    for (int32_t index = 0; index < sweep->streamed; index++) {
        classify(sweep, &nest->operands[index], index >= nest->input_count);
    }
    return true;
}

static Opcode reading(const Operand *operand) {
    if (operand->uniform) {
        return OP_UNIFORM;
    }
    return operand->buffer == INDEX_BUFFER && !operand->packed ? OP_INDEX : OP_LOAD;
}

static bool trails(const Nest *nest, const Operand *first, const Operand *later) {
    return nest_same_view(nest, first, later) && later->offset >= first->offset &&
           later->offset - first->offset <= FARTHEST_FROM_ANCHOR;
}

/* A filter reads more views than there are registers, so those that lie close share a pointer. */
static void anchor_neighbours(const Nest *nest, const Operand **inputs, Instruction **reads,
                              int count) {
    while (count > 0) {
        const Operand *anchor = inputs[reads[0]->slot];
        for (int index = 1; index < count; index++) {
            const Operand *operand = inputs[reads[index]->slot];
            anchor = operand->offset < anchor->offset ? operand : anchor;
        }
        for (int index = count - 1; index >= 0; index--) {
            const Operand *operand = inputs[reads[index]->slot];
            if (trails(nest, anchor, operand)) {
                reads[index]->arguments[ANCHOR_SLOT] = anchor->slot;
                reads[index]->arguments[ANCHOR_OFFSET] =
                    (int32_t)(operand->offset - anchor->offset);
                reads[index] = reads[--count];
            }
        }
    }
}

/* `inputs` are by slot. */
static void adapt_reads(const Nest *nest, const Operand **inputs, Instruction *instructions,
                        int32_t length) {
    Instruction *direct[MOST_ANCHORED];
    int count = 0;
    for (Instruction *each = instructions; each < instructions + length; each++) {
        const Operand *operand = each->opcode == OP_LOAD ? inputs[each->slot] : NULL;
        if (operand) {
            each->opcode = (uint16_t)reading(operand);
        }
        if (operand && !operand->packed && operand->buffer != INDEX_BUFFER &&
            count < MOST_ANCHORED) {
            direct[count++] = each;
        }
    }
    if (count >= FEWEST_ANCHORED) {
        anchor_neighbours(nest, inputs, direct, count);
    }
}

const Kernel *sweep_compile(Sweep *sweep, Planner *planner, const Program *program,
                            bool streaming) {
    const Nest *nest = &sweep->work.nest;
    Arena arena = {.error = planner->arena->error};
    Instruction *instructions =
        arena_copy(&arena, program->instructions, program->length, sizeof(Instruction));
    const Operand **inputs = ARENA_NEW(&arena, const Operand *, program->slot_count);
    const Kernel *kernel = NULL;
    if (instructions && inputs) {
        for (int32_t index = 0; index < nest->input_count; index++) {
            inputs[nest->operands[index].slot] = &nest->operands[index];
        }
        adapt_reads(nest, inputs, instructions, program->length);
        Program adapted = {instructions, program->length, program->slot_count};
        kernel = planner_compile(planner, &adapted, streaming);
    }
    arena_free(&arena);
    if (kernel) {
        sweep->slot_count = (int32_t)greater(sweep->slot_count, kernel->slot_count);
        sweep->kernel_scratch =
            greater((ptrdiff_t)sweep->kernel_scratch, (ptrdiff_t)kernel->scratch);
    }
    return kernel;
}

ptrdiff_t sweep_packed_size(const Sweep *sweep) {
    ptrdiff_t size = 0;
    for (int32_t index = 0; index < sweep->streamed; index++) {
        const Operand *operand = &sweep->work.nest.operands[index];
        size += operand->packed ? operand->type.size : 0;
    }
    return size;
}

int64_t sweep_cost(const Sweep *sweep) {
    int64_t cost = 0;
    for (int32_t index = 0; index < sweep->streamed; index++) {
        cost += sweep->work.nest.operands[index].packed ? PACKING_COST : 0;
    }
    return cost;
}

/* In scratch, an operand is repeated only along the run, where kernels need it contiguous. */
static bool spans(const Sweep *sweep, const Operand *operand, int axis) {
    return axis >= sweep->run_start ? !operand->uniform : operand->strides[axis] != 0;
}

/* Bytes to add to a row of scratch. Transposing walks down the rows, which at a round pitch would
 * share a few sets of the cache. */
static ptrdiff_t row_padding(const Sweep *sweep, const Operand *operand, ptrdiff_t row_size) {
    if (row_size < SHORTEST_PADDED_ROW || operand->buffer == INDEX_BUFFER ||
        CACHE_LINE % type_word_size(operand->type) != 0 ||
        nest_fastest_axis(&sweep->work.nest, operand) >= sweep->run_start) {
        return 0;
    }
    return (divide_up(row_size, CACHE_LINE) | 1) * CACHE_LINE - row_size;
}

static size_t bookkeeping_size(const Sweep *sweep) {
    size_t rank = (size_t)sweep->work.nest.rank;
    return round_up(sweep->slot_count * sizeof(char *) + 3 * rank * sizeof(ptrdiff_t) +
                        sweep->streamed * (sizeof(Track) + rank * sizeof(ptrdiff_t)),
                    CACHE_LINE);
}

static size_t packed_bytes(const Sweep *sweep, const Operand *operand) {
    const Nest *nest = &sweep->work.nest;
    ptrdiff_t size = operand->type.size;
    for (int axis = nest->rank - 1; axis >= 0; axis--) {
        ptrdiff_t longest = lesser(sweep->tile[axis] + sweep->slack[axis], nest->extents[axis]);
        size *= spans(sweep, operand, axis) ? longest : 1;
        size += axis == sweep->run_start ? row_padding(sweep, operand, size) : 0;
    }
    return round_up(size, CACHE_LINE) + CACHE_LINE;
}

/* The input that lies so many elements after this one and has no scratch yet, or NULL. */
static Operand *find_channel(const Nest *nest, const Operand *first, ptrdiff_t elements) {
    int fastest = nest_fastest_axis(nest, first);
    if (nest->input_count > MOST_CHANNELLED || first >= nest->operands + nest->input_count ||
        first->buffer == INDEX_BUFFER || first->swapped || fastest < 0 ||
        magnitude(elements) * first->type.size >= magnitude(first->strides[fastest])) {
        return NULL;
    }
    for (Operand *other = nest->operands; other < nest->operands + nest->input_count; other++) {
        if (other->packed && !other->channel_pitch && nest_same_view(nest, first, other) &&
            other->offset == first->offset + elements * first->type.size) {
            return other;
        }
    }
    return NULL;
}

/* Gives scratch to the operand, or to the lowest of its neighbouring channels and those after. */
static void place_channels(Sweep *sweep, Operand *operand) {
    const Nest *nest = &sweep->work.nest;
    Operand *first = operand;
    for (Operand *earlier = first; earlier; earlier = find_channel(nest, first, -1)) {
        first = earlier;
    }
    size_t bytes = packed_bytes(sweep, first);
    for (Operand *each = first; each; each = find_channel(nest, first, ++first->channels)) {
        each->scratch = sweep->packed_scratch;
        each->channel_pitch = (ptrdiff_t)bytes;
        sweep->packed_scratch += bytes;
    }
}

size_t sweep_finish(Sweep *sweep) {
    const Nest *nest = &sweep->work.nest;
    for (int axis = 0; axis < nest->rank; axis++) {
        sweep->tile[axis] = lesser(sweep->tile[axis], nest->extents[axis]);
        sweep->tile_counts[axis] =
            divide_up(greater(nest->extents[axis] - sweep->slack[axis], 1), sweep->tile[axis]);
    }
    for (Operand *operand = nest->operands; operand < nest->operands + sweep->streamed; operand++) {
        while (operand->packed && !operand->channel_pitch) {
            place_channels(sweep, operand);
        }
    }
    return bookkeeping_size(sweep) + sweep->kernel_scratch + sweep->packed_scratch;
}

void sweep_describe(const Sweep *sweep, const Kernel *kernel, Text *text) {
    const Nest *nest = &sweep->work.nest;
    text_append(text, "  loop order (outermost first): ");
    for (int axis = 0; axis < nest->rank; axis++) {
        text_append(text, "%s%td%s", axis ? " x " : "", nest->extents[axis],
                    nest->reduced[axis] ? " reduced" : "");
    }
    text_append(text, "\n  tile: ");
    text_append_shape(text, nest->rank, sweep->tile);
    int packed = 0;
    for (int32_t index = 0; index < sweep->streamed; index++) {
        packed += nest->operands[index].packed;
    }
    text_append(text, ", %d of %d operands packed\n", packed, sweep->streamed);
    text_append(text, "  steps: %d in machine code, %d block kernels\n", kernel->emitted_steps,
                kernel->steps.count - kernel->emitted_steps);
}

static void attach(const Cursor *cursor, Worker *worker) {
    const Work *work = &cursor->sweep->work;
    cursor->slots[SLOT_SCALARS] = cursor->bindings->scalars;
    cursor->slots[SLOT_ERROR] = (char *)&worker->error;
    for (int32_t index = 0; index < work->attachment_count; index++) {
        const Attachment *attachment = &work->attachments[index];
        cursor->slots[attachment->slot] =
            attachment->object ? (char *)attachment->object
                               : cursor->bindings->scalars + attachment->scalar_offset;
    }
}

void cursor_start(Cursor *cursor, const Sweep *sweep, const Bindings *bindings, Worker *worker,
                  char *scratch) {
    ptrdiff_t rank = sweep->work.nest.rank;
    cursor->sweep = sweep;
    cursor->bindings = bindings;
    cursor->slots = (char **)scratch;
    cursor->tracks = (Track *)(cursor->slots + sweep->slot_count);
    cursor->origin = (ptrdiff_t *)(cursor->tracks + sweep->streamed);
    cursor->extents = cursor->origin + rank;
    cursor->row = cursor->extents + rank;
    cursor->kernel_scratch = scratch + bookkeeping_size(sweep);
    cursor->packed_scratch = cursor->kernel_scratch + sweep->kernel_scratch;
    for (int32_t index = 0; index < sweep->streamed; index++) {
        const Operand *operand = &sweep->work.nest.operands[index];
        ptrdiff_t step = operand->packed ? operand->type.size : operand_step(operand);
        ptrdiff_t *dense = cursor->row + (index + 1) * rank;
        cursor->tracks[index] = (Track){.strides = operand->packed ? dense : operand->strides,
                                        .dense = dense,
                                        .step = operand->uniform ? 0 : step,
                                        .slot = operand->slot};
    }
    attach(cursor, worker);
}

void cursor_seek(Cursor *cursor, int first, int end, ptrdiff_t number) {
    const Sweep *sweep = cursor->sweep;
    for (int axis = end - 1; axis >= first; axis--) {
        ptrdiff_t count = sweep->tile_counts[axis];
        ptrdiff_t place = number < count ? number : number % count;
        number = number < count ? 0 : number / count;
        cursor->origin[axis] = place * sweep->tile[axis];
        cursor->extents[axis] = place + 1 < count
                                    ? sweep->tile[axis]
                                    : sweep->work.nest.extents[axis] - cursor->origin[axis];
    }
}

char *cursor_address(const Cursor *cursor, const Operand *operand) {
    ptrdiff_t offset = operand->offset + cursor->bindings->slab * operand->slab_stride;
    for (int axis = 0; axis < cursor->sweep->work.nest.rank; axis++) {
        offset += cursor->origin[axis] * operand->strides[axis];
    }
    return address_plus(
        operand->buffer == INDEX_BUFFER ? NULL : cursor->bindings->buffers[operand->buffer],
        offset);
}

/* Lays the operand's part of the box out densely, and returns its size in bytes. `changed` is set
 * if that layout is not the last box's. */
static ptrdiff_t lay_out(const Cursor *cursor, const Operand *operand, Track *track,
                         ptrdiff_t *extents, bool *changed) {
    ptrdiff_t size = operand->type.size;
    for (int axis = cursor->sweep->work.nest.rank - 1; axis >= 0; axis--) {
        bool spanned = spans(cursor->sweep, operand, axis);
        ptrdiff_t stride = spanned ? size : 0;
        *changed = *changed || track->dense[axis] != stride;
        track->dense[axis] = stride;
        extents[axis] = spanned ? cursor->extents[axis] : 1;
        size *= extents[axis];
        size += axis == cursor->sweep->run_start ? row_padding(cursor->sweep, operand, size) : 0;
    }
    return size;
}

static void count_box(int64_t *values, int64_t start, int rank, const ptrdiff_t *extents,
                      const ptrdiff_t *strides) {
    ptrdiff_t filled = 1;
    values[0] = start;
    for (int axis = rank - 1; axis >= 0; axis--) {
        for (ptrdiff_t place = 1; place < extents[axis]; place++) {
            for (ptrdiff_t inner = 0; inner < filled; inner++) {
                values[place * filled + inner] = values[inner] + place * strides[axis];
            }
        }
        filled *= extents[axis];
    }
}

static void swap(const Cursor *cursor, const Operand *operand, const char *source, ptrdiff_t size) {
    ptrdiff_t word = type_word_size(operand->type);
    pack_swap(cursor->sweep->packers, cursor->packed_scratch + operand->scratch, source,
              size / word, word);
}

/* Whether the operand's part of the box is a single run, which lies in memory as in scratch. */
static bool is_one_run(const Cursor *cursor, const Operand *operand, ptrdiff_t size) {
    return size == cursor->run_length * operand->type.size &&
           nest_is_contiguous(&cursor->sweep->work.nest, operand, cursor->sweep->run_start) &&
           cursor->sweep->run_start == cursor->sweep->work.nest.rank - 1;
}

/* `extents` has room for one more axis, along which the channels lie. */
static void copy_in(const Cursor *cursor, const Operand *operand, const Track *track,
                    const char *source, ptrdiff_t *extents) {
    int rank = cursor->sweep->work.nest.rank;
    BoxCopy copy = {rank,         extents, operand->type.size, track->row,
                    track->dense, source,  operand->strides};
    ptrdiff_t strides[2][MAX_RANK + 2];
    if (operand->channels > 1) {
        copy.target_strides = memcpy(strides[0], track->dense, rank * sizeof(ptrdiff_t));
        copy.source_strides = memcpy(strides[1], operand->strides, rank * sizeof(ptrdiff_t));
        strides[0][rank] = operand->channel_pitch;
        strides[1][rank] = operand->type.size;
        extents[copy.rank++] = operand->channels;
    }
    pack_copy(cursor->sweep->packers, &copy);
}

static void pack(const Cursor *cursor, const Operand *operand, Track *track, bool is_input) {
    int rank = cursor->sweep->work.nest.rank;
    ptrdiff_t extents[MAX_RANK + 2];
    const char *source = track->row;
    bool changed = !track->is_packed || source != track->packed_from;
    ptrdiff_t size = lay_out(cursor, operand, track, extents, &changed);
    changed |= size != track->packed_size || cursor->run_length != track->packed_run;
    track->row = cursor->packed_scratch + operand->scratch;
    track->packed_from = source;
    track->packed_size = size;
    track->packed_run = cursor->run_length;
    track->is_packed = true;
    if (!is_input || !changed || !operand->channels) {
        return;
    }
    if (operand->buffer == INDEX_BUFFER) {
        count_box((int64_t *)track->row, (intptr_t)source, rank, extents, operand->strides);
        return;
    }
    if (operand->swapped && is_one_run(cursor, operand, size)) {
        swap(cursor, operand, source, size);
        return;
    }
    copy_in(cursor, operand, track, source, extents);
    if (operand->swapped) {
        swap(cursor, operand, track->row, size);
    }
}

void cursor_enter(Cursor *cursor) {
    const Sweep *sweep = cursor->sweep;
    const Nest *nest = &sweep->work.nest;
    for (int axis = 0; axis < sweep->run_start; axis++) {
        cursor->row[axis] = 0;
    }
    cursor->run_length =
        product_of(nest->rank - sweep->run_start, cursor->extents + sweep->run_start);
    for (int32_t index = 0; index < sweep->streamed; index++) {
        const Operand *operand = &nest->operands[index];
        cursor->tracks[index].row = cursor_address(cursor, operand);
        if (operand->packed) {
            pack(cursor, operand, &cursor->tracks[index], index < nest->input_count);
        }
    }
}

void cursor_aim(const Cursor *cursor, ptrdiff_t skip) {
    char **slots = cursor->slots;
    const Track *end = cursor->tracks + cursor->sweep->streamed;
    for (const Track *track = cursor->tracks; track < end; track++) {
        slots[track->slot] = address_plus(track->row, skip * track->step);
    }
}

bool cursor_next_row(Cursor *cursor) {
    const Track *end = cursor->tracks + cursor->sweep->streamed;
    for (int axis = cursor->sweep->run_start - 1; axis >= 0; axis--) {
        bool wraps = ++cursor->row[axis] == cursor->extents[axis];
        ptrdiff_t move = wraps ? 1 - cursor->extents[axis] : 1;
        for (Track *track = cursor->tracks; move && track < end; track++) {
            track->row = address_plus(track->row, move * track->strides[axis]);
        }
        if (!wraps) {
            return true;
        }
        cursor->row[axis] = 0;
    }
    return false;
}

void cursor_leave(const Cursor *cursor) {
    const Nest *nest = &cursor->sweep->work.nest;
    for (int32_t index = nest->input_count; index < cursor->sweep->streamed; index++) {
        const Operand *operand = &nest->operands[index];
        const Track *track = &cursor->tracks[index];
        if (!operand->packed) {
            continue;
        }
        if (operand->swapped) {
            swap(cursor, operand, cursor->packed_scratch + operand->scratch, track->packed_size);
        }
        pack_copy(cursor->sweep->packers,
                  &(BoxCopy){nest->rank, cursor->extents, operand->type.size,
                             cursor_address(cursor, operand), operand->strides,
                             cursor->packed_scratch + operand->scratch, track->dense});
    }
}
