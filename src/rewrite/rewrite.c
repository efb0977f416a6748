#include "rewrite/rewrites.h"

static bool observe(Graph *graph, const RewriteOptions *options, const char *name) {
    return graph->error->kind == ERROR_NONE &&
           (!options->observe || options->observe(options->context, graph, name));
}

bool graph_rewrite(Graph *graph, const RewriteOptions *options) {
    enum { ANY = -1 };
    static const struct {
        const char *name;
        Rewrite *run;
        int kind; /* of the tensors without which it has nothing to do */
        bool precedes_chunking;
    } rewrites[] = {
        {"legalise", legalise, TENSOR_OPERATION, true},
        {"move reshapes", move_reshapes, TENSOR_RESHAPED, false},
        {"expand small dots", expand_small_dots, TENSOR_CONTRACTION, false},
        {"unroll reductions", unroll_reductions, TENSOR_REDUCTION, true},
        {"find contractions", find_contractions, TENSOR_REDUCTION, false},
        {"order statements", order_statements, ANY, false},
        {"scale contractions", scale_contractions, TENSOR_CONTRACTION, false},
        {"guard writes", guard_writes, ANY, false},
        {"store tangled results", store_tangled_results, ANY, false},
    };
    bool fine = observe(graph, options, "lower");
    for (int index = 0; fine && index < COUNT_OF(rewrites); index++) {
        if (!options->in_chunks || rewrites[index].precedes_chunking) {
            int kind = rewrites[index].kind;
            bool applies = kind == ANY || graph->kinds >> kind & 1;
            fine = (!applies || rewrites[index].run(graph, options)) &&
                   observe(graph, options, rewrites[index].name);
        }
    }
    return fine;
}
