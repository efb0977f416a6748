#include "cpu/contract/folding.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "cpu/kernel/nan_watch.h"

#include <string.h>

enum {
    PROGRAM_SLOTS = PAIR_RESULT + FOLD_COLUMNS,
    MOST_TEMPORARIES = 2 * LONGEST_PAIR_PROGRAM,
    ROW_BYTES = FOLD_LANES * sizeof(double),
    MOST_LEAVES = PAIR_BOX_DEPTH / FOLD_DEPTH,
    GROUP = 8, /* rows that are moved to and from the output at once */
};

/* Block kernels take one row at a time, so that their temporaries fit on a worker's stack. */
static void run_steps(const Kernel *kernel, char *const *given, ptrdiff_t count, ptrdiff_t size) {
    char *slots[PROGRAM_SLOTS + MOST_TEMPORARIES];
    memcpy(slots, given, PROGRAM_SLOTS * sizeof *slots);
    _Alignas(CACHE_LINE) char temporaries[MOST_TEMPORARIES][ROW_BYTES];
    for (int32_t index = 0; index < kernel->temporaries.count; index++) {
        slots[kernel->first_temporary + index] = temporaries[index];
    }
    for (;; count -= FOLD_LANES) {
        for (int32_t index = 0; index < kernel->steps.count; index++) {
            kernel->steps.items[index].run(slots, FOLD_LANES, &kernel->steps.items[index]);
        }
        if (count == FOLD_LANES) {
            return;
        }
        for (int slot = PAIR_EARLIER; slot <= PAIR_RESULT; slot++) { /* only a combiner goes on */
            slots[slot] += FOLD_LANES * size;
        }
    }
}

/* later = combine(earlier, later), over whole rows. */
static void combine(const ProductTile *tile, const char *earlier, char *later, ptrdiff_t rows) {
    const FoldingMicrokernel *pairs = tile->context;
    const Kernel *kernel = pairs->combine;
    char *slots[PROGRAM_SLOTS] = {[SLOT_SCALARS] = tile->scalars};
    slots[PAIR_EARLIER] = (char *)earlier;
    slots[PAIR_LATER] = slots[PAIR_RESULT] = later;
    if (kernel->temporaries.count == 0) {
        kernel_run(kernel, slots, rows * FOLD_LANES, NULL);
    } else {
        run_steps(kernel, slots, rows * FOLD_LANES, pairs->work.type.size);
    }
}

static inline __attribute__((always_inline)) void
move_runs(const ProductTile *tile, char *values, ptrdiff_t size, ptrdiff_t run, bool stores) {
    for (ptrdiff_t column = 0; column < tile->columns; column++) {
        char *output = tile->output + tile->column_offsets[column];
        for (ptrdiff_t row = 0; row < tile->rows; row += run) {
            char *far = output + tile->row_offsets[row];
            char *near = values + (column * FOLD_LANES + row) * size;
            memcpy(stores ? far : near, stores ? near : far, (size_t)(run * size));
        }
    }
}

/* Between the output and a dense tile. Each case copies a constant number of bytes. */
static void move_tile(const ProductTile *tile, char *values, ptrdiff_t size, bool stores) {
    if (tile->whole_vectors && size == sizeof(double)) {
        move_runs(tile, values, sizeof(double), GROUP, stores);
    } else if (tile->whole_vectors) {
        move_runs(tile, values, sizeof(float), GROUP, stores);
    } else if (size == sizeof(double)) {
        move_runs(tile, values, sizeof(double), 1, stores);
    } else {
        move_runs(tile, values, sizeof(float), 1, stores);
    }
}

/* Takes a dense tile to the output, and spoils it. */
static void deliver(const ProductTile *tile, char *values) {
    static const _Alignas(CACHE_LINE) char zeros[FOLD_COLUMNS * ROW_BYTES];
    const PairWork *work = &((const FoldingMicrokernel *)tile->context)->work;
    if (!tile->scaling.overwrites) {
        _Alignas(CACHE_LINE) char earlier[sizeof zeros];
        if (tile->rows < FOLD_LANES) {
            memset(earlier, 0, sizeof earlier);
        }
        move_tile(tile, earlier, work->type.size, false);
        combine(tile, earlier, values, tile->columns);
    } else if (work->from_zero) {
        combine(tile, zeros, values, tile->columns);
    }
    move_tile(tile, values, work->type.size, true);
}

/* What the fold does to one leaf, without machine code. */
static void fold_by_rows(const ProductTile *tile, ptrdiff_t first, ptrdiff_t end, char *states) {
    const FoldingMicrokernel *pairs = tile->context;
    ptrdiff_t size = pairs->work.type.size;
    char *slots[PROGRAM_SLOTS] = {[SLOT_SCALARS] = tile->scalars};
    for (ptrdiff_t depth = first; depth < end; depth++) {
        for (ptrdiff_t column = 0; column < FOLD_COLUMNS; column++) {
            slots[PAIR_LEFT] = (char *)tile->row_panel + depth * FOLD_LANES * size;
            slots[PAIR_RIGHT] = (char *)tile->column_panel + (depth * FOLD_COLUMNS + column) * size;
            slots[PAIR_EARLIER] = slots[PAIR_RESULT] = states + column * FOLD_LANES * size;
            run_steps(depth == first ? pairs->first : pairs->advance, slots, FOLD_LANES, size);
        }
    }
}

/* Leaves a dense tile of states for each leaf. Without `code` it uses the block kernels. */
static void fold_leaves(const ProductTile *tile, StepFunction *code, char *states) {
    ptrdiff_t size = ((const FoldingMicrokernel *)tile->context)->work.type.size;
    char *slots[PROGRAM_SLOTS];
    slots[SLOT_SCALARS] = tile->scalars;
    for (ptrdiff_t first = 0; first < tile->depth; first += FOLD_DEPTH) {
        ptrdiff_t end = lesser(first + FOLD_DEPTH, tile->depth);
        slots[PAIR_LEFT] = (char *)tile->row_panel + first * FOLD_LANES * size;
        slots[PAIR_RIGHT] = (char *)tile->column_panel + first * FOLD_COLUMNS * size;
        for (ptrdiff_t column = 0; column < FOLD_COLUMNS; column++, states += FOLD_LANES * size) {
            slots[PAIR_RESULT + column] = states;
        }
        if (code) {
            code(slots, (end - first) * FOLD_LANES, NULL);
        } else {
            fold_by_rows(tile, first, end, slots[PAIR_RESULT]);
        }
    }
}

static bool fold_hastily(const ProductTile *tile, StepFunction *code, char *states) {
    nan_watch_start();
    fold_leaves(tile, code, states);
    return !nan_watch_fired();
}

static void multiply(const ProductTile *tile) {
    const FoldingMicrokernel *pairs = tile->context;
    const Step *fold = pairs->fold;
    _Alignas(CACHE_LINE) char states[MOST_LEAVES * FOLD_COLUMNS * ROW_BYTES];
    ptrdiff_t bytes = (ptrdiff_t)pairs->work.type.size * FOLD_COLUMNS * FOLD_LANES;
    ptrdiff_t leaves = divide_up(tile->depth, FOLD_DEPTH);
    if (!fold || !fold->hasty || !fold_hastily(tile, fold->hasty, states)) {
        fold_leaves(tile, fold ? fold->careful : NULL, states);
    }
    for (; leaves > 1; leaves -= leaves / 2) {
        combine(tile, states + (leaves - leaves / 2) * bytes, states, leaves / 2 * FOLD_COLUMNS);
    }
    deliver(tile, states);
}

static void update(const ProductTile *box, const char *values, ptrdiff_t stride) {
    ptrdiff_t size = ((const FoldingMicrokernel *)box->context)->work.type.size;
    _Alignas(CACHE_LINE) char dense[ROW_BYTES] = {0};
    ProductTile tile = *box;
    tile.columns = 1;
    tile.whole_vectors = false;
    for (ptrdiff_t column = 0; column < box->columns; column++) {
        for (ptrdiff_t row = 0; row < box->rows; row += FOLD_LANES) {
            tile.rows = lesser(FOLD_LANES, box->rows - row);
            tile.row_offsets = box->row_offsets + row;
            tile.column_offsets = box->column_offsets + column;
            memcpy(dense, values + column * stride + row * size, (size_t)(tile.rows * size));
            deliver(&tile, dense);
        }
    }
}

/* Of the arithmetic alone: a tile's loads and stores are shared among many terms. */
static int64_t work_cost(const Program *program) {
    int64_t cost = 0;
    for (int32_t value = 0; value < program->length; value++) {
        Opcode opcode = program->instructions[value].opcode;
        cost += opcode > OP_STORE ? operations[opcode].cost : 0;
    }
    return cost;
}

FoldingMicrokernel *pair_kernel_new(Planner *planner, const PairWork *work) {
    FoldingMicrokernel *pairs = ARENA_NEW(planner->arena, FoldingMicrokernel, 1);
    if (!pairs) {
        return NULL;
    }
    const FoldPackers *packers = fold_packers(planner->target.isa, work->type.size);
    int64_t cost = 1 + work_cost(&work->map) + work_cost(&work->combine);
    pairs->work = *work;
    pairs->work.may_fuse = planner->target.isa != ISA_BASELINE;
    pairs->kernel = (Microkernel){
        .rows = FOLD_LANES,
        .columns = FOLD_COLUMNS,
        .lanes = GROUP,
        .depth = PAIR_BOX_DEPTH,
        .keeps_depth = true,
        .cost = (int)(cost * FOLD_LANES * FOLD_COLUMNS * work->type.size / 8),
        .pack_rows = packers->pack_rows,
        .pack_columns = packers->pack_columns,
        .multiply = multiply,
        .update = update,
        .context = pairs,
    };
    return pairs;
}

typedef enum { FORM_FOLD, FORM_FIRST, FORM_ADVANCE } FoldingForm;

/* Where a sum's term is a square, makes its next state with one rounding rather than two. Squares
 * cannot cancel, so that only makes the sum more accurate. */
static int32_t fused(ProgramBuilder *builder, int32_t next, int32_t earlier, int32_t term) {
    Instruction sum = builder->instructions.items[next];
    Instruction product = builder->instructions.items[term];
    int32_t root = product.arguments[0];
    bool adds_term =
        sum.opcode == OP_ADD && ((sum.arguments[0] == earlier && sum.arguments[1] == term) ||
                                 (sum.arguments[0] == term && sum.arguments[1] == earlier));
    return adds_term && type_is_float(sum.type) && product.opcode == OP_MULTIPLY &&
                   product.arguments[1] == root
               ? program_add(builder, (Instruction){OP_FMA, 3, sum.type, 0, {root, root, earlier}})
               : next;
}

/* Adds the work of one column of the tile. */
static bool add_column(ProgramBuilder *builder, const PairWork *work, bool exchanged,
                       FoldingForm form, int32_t column) {
    Type type = work->type;
    int32_t by_slot[PAIR_RESULT + 1], result = PAIR_RESULT + column;
    by_slot[exchanged ? PAIR_RIGHT : PAIR_LEFT] = program_source(builder, OP_LOAD, type, PAIR_LEFT);
    by_slot[exchanged ? PAIR_LEFT : PAIR_RIGHT] =
        form == FORM_FOLD ? program_source(builder, OP_COLUMN, type, column)
                          : program_source(builder, OP_UNIFORM, type, PAIR_RIGHT);
    if (by_slot[PAIR_LEFT] == NO_VALUE || by_slot[PAIR_RIGHT] == NO_VALUE ||
        !program_inline(builder, &work->map, by_slot)) {
        return false;
    }
    if (form != FORM_FIRST) {
        by_slot[PAIR_LATER] = by_slot[PAIR_RESULT];
        by_slot[PAIR_EARLIER] =
            form == FORM_FOLD
                ? program_unary(builder, OP_ACCUMULATOR, type, result, by_slot[PAIR_LATER])
                : program_source(builder, OP_LOAD, type, PAIR_EARLIER);
        if (by_slot[PAIR_EARLIER] == NO_VALUE ||
            !program_inline(builder, &work->combine, by_slot)) {
            return false;
        }
        if (work->may_fuse) {
            by_slot[PAIR_RESULT] =
                fused(builder, by_slot[PAIR_RESULT], by_slot[PAIR_EARLIER], by_slot[PAIR_LATER]);
        }
    }
    return program_unary(builder, OP_STORE, type, result, by_slot[PAIR_RESULT]) != NO_VALUE;
}

static const Kernel *compile_form(Planner *planner, const PairWork *work, bool exchanged,
                                  FoldingForm form) {
    Arena arena = {.error = planner->arena->error};
    ProgramBuilder builder = {.arena = &arena};
    Program program;
    bool built = true;
    for (int32_t column = 0; built && column < (form == FORM_FOLD ? FOLD_COLUMNS : 1); column++) {
        built = add_column(&builder, work, exchanged, form, column);
    }
    const Kernel *kernel = built && program_finish(&builder, PROGRAM_SLOTS, &program)
                               ? planner_compile(planner, &program, false)
                               : NULL;
    arena_free(&arena);
    return kernel;
}

bool pair_kernel_compile(Planner *planner, FoldingMicrokernel *pairs, bool exchanged) {
    const PairWork *work = &pairs->work;
    const Kernel *fold =
        planner->target.emit ? compile_form(planner, work, exchanged, FORM_FOLD) : NULL;
    if (planner->arena->error->kind != ERROR_NONE) {
        return false;
    }
    if (fold && fold->steps.count == 1) {
        pairs->fold = fold->steps.items;
    } else {
        pairs->first = compile_form(planner, work, exchanged, FORM_FIRST);
        pairs->advance = pairs->first ? compile_form(planner, work, exchanged, FORM_ADVANCE) : NULL;
    }
    if (pairs->fold || pairs->advance) {
        pairs->combine = planner_compile(planner, &work->combine, false);
    }
    if (pairs->combine && planner->explanation) {
        text_append(planner->explanation, "  each pair of factors is mapped and combined %s\n",
                    pairs->fold ? "in registers" : "by block kernels");
    }
    pairs->work.map = pairs->work.combine = (Program){0}; /* they are the caller's */
    return pairs->combine != NULL;
}
