#include "rewrite/rewrites.h"

static bool observe(Graph *graph, const RewriteOptions *options, const char *name) {
    return graph->error->kind == ERROR_NONE &&
           (!options->observe || options->observe(options->context, graph, name));
}

bool graph_rewrite(Graph *graph, const RewriteOptions *options) {
    static const struct {
        const char *name;
        Rewrite *run;
        bool precedes_chunking;
    } rewrites[] = {
        {"legalise", legalise, true},
        {"expand small dots", expand_small_dots, false},
        {"unroll reductions", unroll_reductions, true},
        {"find contractions", find_contractions, false},
        {"guard writes", guard_writes, false},
        {"store tangled results", store_tangled_results, false},
    };
    bool fine = observe(graph, options, "lower");
    for (int index = 0; fine && index < COUNT_OF(rewrites); index++) {
        if (!options->in_chunks || rewrites[index].precedes_chunking) {
            fine = rewrites[index].run(graph, options) &&
                   observe(graph, options, rewrites[index].name);
        }
    }
    return fine;
}
