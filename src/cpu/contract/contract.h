/* Contractions: output = alpha * sum(left * right) + beta * output, by the block-scatter method.
 *
 * Labels fall into four groups, the batch and the rows, columns and depth of a matrix product. Each
 * group is cut into boxes, and panels are packed straight from the tensors through the offsets of a
 * box's elements, so no transposed copy exists. A plan is plain data that the caller owns, and may
 * be shared by any number of runs. A run owns its workspace, which stays under CONTRACT_WORKSPACE.
 *
 * A result's bits depend on the depth's boxes and slices, and those not on the threads. */
#pragma once

#include "base/text.h"
#include "cpu/runtime/team.h"
#include "kernels/product.h"

enum { CONTRACT_WORKSPACE = 28 << 20 };

typedef enum { PARTY_LEFT, PARTY_RIGHT, PARTY_OUTPUT, PARTY_COUNT } Party;

/* Strides are in bytes, and 0 where a tensor lacks the axis: those that the output lacks are
 * summed. No extent is 0, and the output overlaps neither itself nor an operand. */
typedef struct {
    const Microkernel *kernel;
    ptrdiff_t size; /* of an element */
    int rank;
    const ptrdiff_t *extents;
    const ptrdiff_t *strides[PARTY_COUNT];
    /* Such an operand comes from a BoxSource. Its strides tell which axes it has, and in what order
     * it is best read. */
    bool computed[2];
    int threads; /* the most that a run may use */
} Contraction;

typedef enum { GROUP_ROWS, GROUP_COLUMNS, GROUP_DEPTH, GROUP_BATCH, GROUP_COUNT } GroupName;

typedef struct {
    ptrdiff_t extent;
    ptrdiff_t strides[PARTY_COUNT];
    ptrdiff_t block;           /* no piece is longer */
    ptrdiff_t pieces, quantum; /* all pieces but the last are multiples of the quantum */
    int axis;
    GroupName group;
} Label;

typedef struct {
    int count;
    uint8_t inside[MAX_RANK];  /* labels as a box's elements count through them, fastest first */
    uint8_t between[MAX_RANK]; /* and as the boxes do */
    ptrdiff_t extent, block, boxes; /* products over the labels */
} Group;

/* How a run is shared among threads. Pairs are for the rows and the columns. */
typedef struct {
    int workers;
    ptrdiff_t task_count;
    ptrdiff_t parts[2], batch_parts; /* into which tasks divide the boxes */
    ptrdiff_t kept[2];               /* boxes that a worker keeps packed */
    ptrdiff_t panel_strides[2], box_bytes[2];
    ptrdiff_t most_lines; /* of a box that is prefetched */
    ptrdiff_t worker_bytes;
    ptrdiff_t partial_bytes; /* of one box of one slice's sums */
    ptrdiff_t workspace_bytes;
} Division;

/* Here the left operand is the one that has the rows. */
typedef struct {
    const Microkernel *kernel;
    ptrdiff_t size;
    int rank, label_count;
    bool exchanged; /* the contraction's right operand has the rows */
    bool computed[2];
    bool prefetched[PARTY_COUNT]; /* its next box is asked for while this one is multiplied */
    ptrdiff_t slices;             /* parts of the depth that are summed apart, then added */
    double cost;                  /* in tenths of a cycle */
    Division division;
    Group groups[GROUP_COUNT];
    uint8_t by_stride[PARTY_COUNT][MAX_RANK]; /* a tensor's labels, least stride first */
    int tensor_ranks[PARTY_COUNT];
    Label labels[MAX_RANK];
} ContractPlan;

void contract_plan(const Contraction *contraction, ContractPlan *plan);

void contract_describe(const ContractPlan *plan, Text *text);

/* A box of a computed operand, by the contraction's axes. Along those that the operand lacks it
 * starts at 0 and has extent 1. The target is aligned and has the kernel's type, and is dense
 * in the order of the plan's `by_stride`. */
typedef struct {
    const ptrdiff_t *starts, *extents;
    char *target;
    const ptrdiff_t *target_strides;
} OperandBox;

/* Fills the box, or records an error in the worker. Workers call it at the same time. */
typedef bool BoxSource(void *context, Worker *worker, const OperandBox *box);

/* Data are of the kernel's type in native byte order, and need no alignment. */
typedef struct {
    struct {
        const char *data;
        BoxSource *source; /* for a computed operand */
        void *context;
    } operands[2];
    char *output;
    Scaling scaling;
    char *scalars; /* handed to the kernel */
} ContractData;

bool contract_run(const ContractPlan *plan, const ContractData *data, Runtime *runtime);

/* For a plan with one thread, given its workspace, which starts on a cache line. */
bool contract_run_alone(const ContractPlan *plan, const ContractData *data, Worker *worker,
                        char *memory);
