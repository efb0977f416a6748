/* Chooses a tile size: the length in bytes of a tile's edge. The search knows nothing of what it
 * times or of what clock it reads. The caller owns everything. */
#pragma once

#include "base/cpu.h"

enum { SMALLEST_TILE = 64, TILE_CANDIDATES = 8 };

/* The size that the caches suggest, which is one of the candidates. */
size_t tune_model(Caches caches);

typedef struct {
    bool (*run)(void *context, size_t tile_size); /* false ends the search */
    double (*clock)(void *context);               /* seconds */
    void *context;
} Subject;

typedef struct {
    size_t choice;
    bool tried[TILE_CANDIDATES];     /* candidate n has the size SMALLEST_TILE << n */
    double seconds[TILE_CANDIDATES]; /* the shortest of its runs */
} Tuning;

/* Doubles the size from the smallest until two in a row are worse than the best so far. The
 * model's size is always tried, and is chosen unless another is a tenth faster. */
bool tune_search(const Subject *subject, size_t model, Tuning *tuning);
