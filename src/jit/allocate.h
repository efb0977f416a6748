/* Gives a listing's values registers and writes its instructions. Straight-line code needs one
 * pass for that, and nothing that varies is ever spilled. The caller owns the Allocator. */
#pragma once

#include "jit/encoder.h"
#include "jit/listing.h"

enum { MAX_COPIES = 8, MAX_STREAMS = 256, MAX_ROW_VECTORS = FOLD_LANES / 2 };

/* A stream is reached through its own pointer, which moves along it, or else through its slot and
 * a register that counts elements. */
typedef struct {
    int32_t slot;
    int size; /* bytes from one element to the next */
    int pointer, counter;
    bool is_written;
} StreamRegisters;

/* What a ROLE_LOOKUP needs of its table stays in general registers, of which a fold can spare six.
 */
enum { MAX_TABLES = 3 };

typedef struct {
    int32_t slot;
    int data, length;
} TableRegisters;

/* Where an invariant stays. With neither, it is read again from where it came from or, if it was
 * computed, is needed only to compute others. */
typedef struct {
    int16_t pinned; /* a register, or NO_REGISTER */
    int16_t cell;   /* a vector of the frame, or NO_REGISTER */
} Home;

typedef struct {
    const Flow *flow;
    Writer writer;
    size_t pool;    /* where the flow's pool is in the assembly */
    size_t failure; /* and the code that returns false */
    uint32_t free[BANK_COUNT];
    uint32_t reserved[BANK_COUNT]; /* for pinned invariants and accumulators */
    bool exhausted[BANK_COUNT];    /* the code written since is worthless */
    int position;                  /* the general register that counts elements, if one does */
    int index;                     /* the one that says where tables are written, if any are */
    int columns;                   /* the one that points to the present row's columns */
    int32_t slot_in_scratch;
    const StreamRegisters *stream_in_scratch;
    int stream_count;
    StreamRegisters streams[MAX_STREAMS];
    int table_count;
    TableRegisters tables[MAX_TABLES];
    uint8_t states[MAX_ACCUMULATORS][MAX_ROW_VECTORS];
    uint8_t stream_of[MAX_NODES];
    Home homes[MAX_NODES];
    uint8_t registers[MAX_NODES][MAX_COPIES];
} Allocator;

/* Runs a listing on consecutive vectors, taking each item for all of them before the next, so
 * that their chains of dependencies overlap. */
typedef struct {
    int first, copies; /* which vectors, counted from the streams' present positions */
    int elements;      /* in each: all the lanes, or for a single copy a smaller power of two */
    bool masked, streaming;
} Interleaving;

int allocator_reserve(Allocator *allocator, Bank bank);
void allocator_run(Allocator *allocator, const Listing *listing, Interleaving interleaving);

/* Where a stream's present element is. Valid until the next call that writes code. */
Address allocator_locate(Allocator *allocator, const StreamRegisters *stream);

/* Adds a multiple of one general register to another. */
void allocator_add_multiple(Allocator *allocator, int to, int from, int factor);

const TableRegisters *allocator_table(const Allocator *allocator, int32_t slot); /* or NULL */

/* For when control joins, or the scratch register or a counter was changed. */
void allocator_forget(Allocator *allocator);
