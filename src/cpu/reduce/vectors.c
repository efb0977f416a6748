/* A matrix times a vector is a reduction like any other, but for its leaves: a kernel does each in
 * one call, straight from the matrix. */
#include "cpu/reduce/parts.h"

enum {
    SHORTEST_DOT = 8, /* real numbers */
    SHORTEST_ADDED = 3,
    LONGEST_RUN = 4096,
    LEAF_ELEMENTS = 1 << 16,
    LEAST_ROWS = 16,
    COMPLEX_OPERATIONS = 11, /* four parts, four products, two sums and a pair */
    MOST_ROWS = 256,         /* that a leaf adds one after another */
};

/* A dot's term is a product, to which the identity is added. Nothing else may be computed. */
static bool only_multiplies(const ReduceWork *reduce, Type type) {
    int operations_left = type_is_complex(type) ? COMPLEX_OPERATIONS : 2;
    for (int32_t value = 0; value < reduce->map.length; value++) {
        const Instruction *instruction = &reduce->map.instructions[value];
        operations_left -= instruction->count > 0 && instruction->opcode != OP_STORE;
    }
    return reduce->is_dot && reduce->work.nest.input_count == 2 && operations_left >= 0 &&
           reduce->work.attachment_count == 0;
}

/* The nest has the kept axes first. The last kept axis and the last reduced one are the matrix's.
 */
bool plan_matrix_vector(const Planner *planner, ReduceWork *reduce, ReducePlan *plan, int kept) {
    Nest *nest = &reduce->work.nest;
    const Microkernel *kernels = product_microkernel(planner->target.isa, plan->states->type);
    int last = nest->rank - 1;
    if (!only_multiplies(reduce, plan->states->type) || !kernels || !kernels->dot_rows || !kept) {
        return false;
    }
    plan->matrix = nest->operands[1].strides[kept - 1] != 0;
    const Operand *matrix = &nest->operands[plan->matrix], *vector = &nest->operands[!plan->matrix];
    ptrdiff_t size = matrix->type.size;
    bool along = matrix->strides[last] == size && vector->strides[last];
    if (matrix->swapped || vector->swapped || matrix->buffer == INDEX_BUFFER ||
        vector->buffer == INDEX_BUFFER || vector->strides[kept - 1] ||
        !(along || matrix->strides[kept - 1] == size) ||
        nest->extents[along ? last : kept - 1] * (size / type_part(matrix->type).size) <
            (along ? SHORTEST_DOT : SHORTEST_ADDED)) {
        return false;
    }
    if (!along) {
        nest_move_axis(nest, kept - 1, last);
    }
    plan->strategy = along ? REDUCE_IN_LANES : REDUCE_ACROSS;
    plan->lanes = 1;
    plan->first_reduced = kept - !along;
    plan->end_reduced = nest->rank - !along;
    plan->row_axis = along ? kept - 1 : last - 1;
    plan->multiply_leaf = along ? kernels->dot_rows : kernels->add_rows;
    return true;
}

/* Only a vector along the rows is ever packed. */
void tile_matrix_vector(ReducePlan *plan) {
    Sweep *sweep = &plan->sweep;
    Nest *nest = &sweep->work.nest;
    int last = nest->rank - 1;
    nest->operands[plan->matrix].packed = false;
    Operand *vector = &nest->operands[!plan->matrix];
    vector->packed = !vector->uniform && !nest_is_contiguous(nest, vector, last);
    sweep->tile[last] = divide_up(nest->extents[last], divide_up(nest->extents[last], LONGEST_RUN));
    sweep->tile[plan->row_axis] =
        greater(lesser(LEAF_ELEMENTS / sweep->tile[last] / LEAST_ROWS * LEAST_ROWS, MOST_ROWS),
                plan->strategy == REDUCE_ACROSS ? 2 * LEAST_ROWS : LEAST_ROWS);
}

void multiply_leaf(const ReducePlan *plan, const Cursor *cursor, char *result) {
    const Operand *operands = plan->sweep.work.nest.operands;
    const Operand *matrix = &operands[plan->matrix], *vector = &operands[!plan->matrix];
    cursor_aim(cursor, 0);
    plan->multiply_leaf(
        &(MatrixVector){cursor->slots[matrix->slot], cursor->extents[plan->row_axis],
                        cursor->run_length, matrix->strides[plan->row_axis],
                        cursor->slots[vector->slot], vector->strides[plan->row_axis], result});
}
