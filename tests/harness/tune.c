/* Runs the tuner's search on a scripted clock, and prints what it did as JSON.
 *
 *     tune model LEVEL2_BYTES
 *     tune search MODEL COSTS...
 *
 * COSTS has one argument for each candidate: what its runs take, separated by commas, the last
 * repeating. A negative one fails. */
#include "tune/search.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char **costs;
    double now;
    int runs;
} Script;

static bool run(void *context, size_t tile_size) {
    Script *script = context;
    char **costs = &script->costs[__builtin_ctzl(tile_size / SMALLEST_TILE)];
    char *rest = NULL;
    double cost = strtod(*costs, &rest);
    *costs = *rest ? rest + 1 : *costs;
    script->now += cost;
    printf("%s%zu", script->runs++ ? ", " : "", tile_size);
    return cost >= 0;
}

static double read_clock(void *context) {
    return ((Script *)context)->now;
}

static void search(size_t model, char **costs) {
    Script script = {costs, .now = 1000};
    Tuning tuning;
    printf("{\"runs\": [");
    bool found = tune_search(&(Subject){run, read_clock, &script}, model, &tuning);
    printf("], \"found\": %d, \"choice\": %zu, \"seconds\": [", found, tuning.choice);
    for (int candidate = 0, listed = 0; candidate < TILE_CANDIDATES; candidate++) {
        if (tuning.tried[candidate]) {
            printf("%s[%d, %g]", listed++ ? ", " : "", SMALLEST_TILE << candidate,
                   tuning.seconds[candidate]);
        }
    }
    printf("]}\n");
}

int main(int count, char **arguments) {
    if (count == 3 && strcmp(arguments[1], "model") == 0) {
        printf("%zu\n", tune_model((Caches){.level2 = strtoul(arguments[2], NULL, 10)}));
        return 0;
    }
    if (count == 3 + TILE_CANDIDATES && strcmp(arguments[1], "search") == 0) {
        search(strtoul(arguments[2], NULL, 10), arguments + 3);
        return 0;
    }
    return 2;
}
